"""Tell genes, annotations and samples apart in a matrix of any format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cupdask.errors import InputError, some_of
from cupdask.readers.cells import is_missing, is_total, name_key
from cupdask.readers.matrix import check_samples

# Best first: symbols are what mutation files and gene lists use.
GENE_COLUMNS = (
    *("hugosymbol", "genesymbol", "hgncsymbol", "symbol", "genename", "gene", "genes", "geneid"),
    *("ensemblgeneid", "ensemblid", "name", "feature", "featureid", "idref", "probe", "probeid"),
    *("indexlevel0", "entrezgeneid", "entrezid"),
)
_ANNOTATIONS = {
    *GENE_COLUMNS,
    *("description", "genetype", "genebiotype", "biotype", "locusid", "cytoband", "transcriptids"),
    *("note", "notes", "comment", "comments", "remarks"),
    *("chr", "chrom", "chromosome", "start", "end", "strand", "length", "genelength", "effectivelength"),
}
# What R, pandas and Xena call a first column that names or numbers the rows.
_ROW_NAMES = {"", "x", "id", "index", "rownames", "unnamed0", "sample"}
_SAMPLE_COLUMNS = {"sampleid", "samplename", "tumorsamplebarcode", "patient", "patientid"}
# The columns of Salmon, kallisto, RSEM and STAR, whose files hold one sample each.
_QUANTITIES = {"numreads", "estcounts", "expectedcount", "scaledestimate", "normalizedcount", "unstranded"}
_SUMMARY_ROWS = {"n_unmapped", "n_multimapping", "n_nofeature", "n_ambiguous"}


@dataclass(frozen=True)
class GeneSlabs:
    """An open matrix: its samples, and a stream of genes with their genes x samples values."""

    samples: tuple[str, ...]
    slabs: Iterator[tuple[Sequence[str], NDArray[np.float32]]]


def split_columns(names: Sequence[str], path: str) -> tuple[int, list[int]]:
    """Give the position of the column of genes, and those of the samples."""
    keys = [name_key(name) for name in names]
    # Xena calls its column of genes `sample`, so that name says nothing about the way round.
    if keys[0] in _SAMPLE_COLUMNS:
        raise InputError(
            f"{path} starts with the column {names[0]!r}, so its rows look like samples. "
            "Transpose it: one row a gene, one column a sample."
        )
    if quantities := [name for name, key in zip(names, keys, strict=True) if key in _QUANTITIES]:
        raise InputError(
            f"{path} has the column {some_of(quantities)}, so it holds the quantities of one sample. "
            "Merge such files into a matrix with one column a sample."
        )
    gene = next((keys.index(key) for key in GENE_COLUMNS if key in keys), 0)
    first = int(keys[0] in _ROW_NAMES)
    samples = [at for at in range(first, len(keys)) if at != gene and keys[at] not in _ANNOTATIONS]
    check_samples([names[at] for at in samples], path)
    return gene, samples


def is_gene(name: str) -> bool:
    """Say whether a row's name is a gene's, rather than absent or that of a counting tool's summary."""
    return not (is_missing(name) or name.startswith("__") or name.lower() in _SUMMARY_ROWS or is_total(name))
