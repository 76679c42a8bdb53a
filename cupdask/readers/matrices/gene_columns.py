"""Tell genes, samples, quantities and annotations apart by their names, and so which way round a matrix is."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, zip_longest

from cupdask.errors import InputError, some_of
from cupdask.readers.genome.gene_names import plain_name
from cupdask.readers.hints import Hints
from cupdask.readers.matrices.matrix import Matrix, check_samples
from cupdask.readers.text.cells import is_missing, is_total, name_key
from cupdask.readers.text.header import first_position

# Names are as `name_key` makes them. Best first: symbols are what mutation files and gene lists use.
SYMBOL_COLUMNS = (
    *("hugosymbol", "genesymbol", "genesymbols", "hgncsymbol", "symbol", "genename", "geneshortname"),
    "featurename",
)
TRANSCRIPT_COLUMNS = ("targetid", "transcriptid", "transcript", "tx", "txid", "txname", "isoformid", "trackingid")
_PROBE_COLUMNS = ("idref", "probe", "probeid")
GENE_COLUMNS = (
    *SYMBOL_COLUMNS,
    *("gene", "genes", "geneid", "ensemblgeneid", "ensemblid", "name", "feature", "featureid"),
    *_PROBE_COLUMNS,
    *TRANSCRIPT_COLUMNS,
    *("indexlevel0", "entrezgeneid", "entrezid"),
)
# These could as well head a column of samples.
VAGUE_GENE_COLUMNS = {"name", "indexlevel0"}
SAMPLE_COLUMNS = ("sampleid", "samplename", "tumorsamplebarcode", "barcode")
PATIENT_COLUMNS = ("patient", "patientid")
ANNOTATIONS = {
    *GENE_COLUMNS,
    *("description", "genetype", "genebiotype", "biotype", "locusid", "cytoband", "transcriptids"),
    *("note", "notes", "comment", "comments", "remarks"),
    *("chr", "chrom", "chromosome", "start", "end", "strand", "length", "genelength", "effectivelength"),
}
_ABOUT_SAMPLES = {
    *SAMPLE_COLUMNS,
    *PATIENT_COLUMNS,
    *("sample", "cancertype", "sampletype", "biopsysite", "sex", "age", "assay", "purity", "label", "class"),
    *("note", "notes", "comment", "comments", "remarks"),
}
# What R, pandas and Xena call a first column that names or numbers the rows.
ROW_NAMES = {"", "x", "id", "index", "rownames", "unnamed0", "sample"}
# Columns that are named for what they measure, and not for a sample. Best first.
_PROGRAM_QUANTITIES = (
    *("tpm", "adjtpm", "unstranded", "normalizedcount", "rawcount", "fpkm", "rpkm"),
    *("expectedcount", "numreads", "estcounts", "tpmunstranded"),
)
QUANTITIES = (*_PROGRAM_QUANTITIES, "count", "counts", "readcount", "reads", "value", "expression", "cpm")
TRANSCRIPT = re.compile(r"ENST\d{11}|[NX][MR]_\d|UC\d{3}[A-Z]{3}", re.IGNORECASE)
_SUMMARY_ROWS = {"n_unmapped", "n_multimapping", "n_nofeature", "n_ambiguous", "--control"}

# Ids, large families and familiar genes: nobody names samples so, and any list of genes has some.
_SURELY_A_GENE = re.compile(
    r"ENS[GT]\d{11}.*|[NX][MR]_\d+.*|\d+(_[a-z])?_at|ILMN_\d+|A_\d\d_P\d+|[\w?-]+\|\d+|(?-i:[A-Z][A-Z\d-]+) \(\d+\)|"
    r"C\d+ORF\d+|SLC\d+A\d+|COL\d+A\d|CYP\d+[A-Z]\d+|BRCA[12]|"
    r"(ZNF|KRT|RPL|RPS|TMEM|CCDC|LINC|MUC|SOX|CDH|ABC[A-G]|HOX[A-D]|FOX[A-R]|GATA|PAX|ERBB)\d+|A1BG|A1CF|A2M|"
    r"AAAS|ACTB|GAPDH|TSPAN6|DDX11L1|TP53|EGFR|KRAS|BRAF|PTEN|MYC|PIK3CA|CDKN2A|ALB|ESR1|KLK3|CDX2|NKX2-1|VIM",
    re.IGNORECASE,
)


def gene_position(names: Sequence[str]) -> int:
    """The position of the column that best names genes, or else of the first."""
    return first_position(names, GENE_COLUMNS) or 0


def has_transcript_rows(names: Sequence[str], first_cells: Sequence[str]) -> bool:
    """Say whether each row is a transcript, beside which another column names its gene."""
    keys, gene = [name_key(name) for name in names], gene_position(names)
    if any(key in _PROBE_COLUMNS for key in keys):
        return False
    is_named = any(key in TRANSCRIPT_COLUMNS for at, key in enumerate(keys) if at != gene)
    return is_named or (gene > 0 and any(map(TRANSCRIPT.match, first_cells)))


def split_columns(names: Sequence[str], path: str) -> tuple[int, list[int]]:
    """In a table with a row for each gene, give the position of their names, and those of the samples."""
    keys, gene = [name_key(name) for name in names], gene_position(names)
    first = int(keys[0] in ROW_NAMES)
    samples = [
        at for at in range(first, len(keys)) if at != gene and keys[at] not in ANNOTATIONS and not is_total(names[at])
    ]
    strays = [names[at] for at in samples if keys[at] in (*QUANTITIES, *SAMPLE_COLUMNS, "sample")]
    if strays and len(samples) > 1:
        raise InputError(f"{path}: the column {some_of(strays)} is no sample. Give a column for each sample.")
    check_samples([names[at] for at in samples], path)
    return gene, samples


def split_turned_columns(names: Sequence[str]) -> tuple[int, list[int]]:
    """In a table with a row for each sample, give the position of their ids, and those of the genes."""
    keys = [name_key(name) for name in names]
    sample = first_position(names, ("sample", "sampleid", "samplename")) or 0
    first = int(keys[0] in ROW_NAMES)
    return sample, [at for at in range(first, len(keys)) if at != sample and keys[at] not in _ABOUT_SAMPLES]


def chosen_quantity(names: Sequence[str], wanted: str | None, path: str) -> int | None:
    """The position of the column that --quantity names, or else of the best quantity, if there is one."""
    if wanted and (chosen := first_position(names, [name_key(wanted)])) is not None:
        return chosen
    # A plain column of counts, as in HTSeq's files, leaves nothing to choose.
    if wanted and first_position(names, _PROGRAM_QUANTITIES) is not None:
        raise InputError(f"--quantity is {wanted!r}, but {path} has the columns {some_of(names, 10)}. Choose one.")
    return first_position(names, QUANTITIES)


def is_gene(name: str) -> bool:
    """Say whether a row's name is one gene's, rather than absent, shared or that of a counting tool's summary."""
    is_summary = name.startswith("__") or name.lower() in _SUMMARY_ROWS or is_total(name)
    return not (is_summary or is_missing(name) or "///" in name)


def is_surely_a_gene(name: str) -> bool:
    """Say whether a name is a gene's, a transcript's or a probe's, without any table to look it up in."""
    return _SURELY_A_GENE.fullmatch(name) is not None


def names_genes(header: Sequence[str]) -> bool:
    """Say whether a header calls one of its columns that of the genes."""
    return first_position(header, (key for key in GENE_COLUMNS if key not in VAGUE_GENE_COLUMNS)) is not None


def names_samples(header: Sequence[str]) -> bool:
    """Say whether a header calls its first column that of the samples. Xena calls its genes `sample`."""
    return name_key(header[0]) in (*SAMPLE_COLUMNS, *PATIENT_COLUMNS)


def has_genes_across(header: Sequence[str], first_cells: Sequence[str], hints: Hints) -> bool:
    """Say whether a table seems to have a column for each gene, given its header and the start of its first column."""
    if names_samples(header) or names_genes(header):
        return names_samples(header)
    return look_like_genes(header, first_cells, hints)


def look_like_genes(names: Sequence[str], others: Sequence[str], hints: Hints) -> bool:
    """Say whether there is evidence that `names` are the genes of a matrix, and `others` its samples.

    The first of these to tell them apart decides: the user's sample ids, familiar genes, and the user's gene names.
    """
    lead = (
        _lead(others, names, lambda name: name == hints.only or name in hints.listed)
        or _lead(names, others, is_surely_a_gene)
        or _lead(names, others, lambda name: plain_name(name) in hints.known_genes)
    )
    return lead > 0


def check_orientation(slabs: Iterable[Matrix], header: Sequence[str], path: str, hints: Hints) -> Iterator[Matrix]:
    """Yield the slabs, and then refuse the table unless its names show which are the genes and which the samples.

    A header that says so itself needs no check.
    """
    if names_samples(header) or names_genes(header):
        yield from slabs
        return
    gene_lists, sample_lists = set(), set()
    for slab in slabs:
        gene_lists.add(slab.features)
        sample_lists.add(slab.samples)
        yield slab
    genes, samples = list(chain(*sorted(gene_lists))), list(chain(*sorted(sample_lists)))
    if genes and not look_like_genes(genes, samples, hints):
        raise InputError(
            f"{path} does not show which are the genes and which the samples: {some_of(genes, 2)}, or "
            f"{some_of(samples, 2)}. Name its first column 'gene' or 'sample_id'."
        )


def _lead(first: Iterable[str], second: Iterable[str], passes: Callable[[str], bool]) -> int:
    """1 if more of the `first` names pass than of the `second`, -1 if fewer, or 0. It stops as soon as it knows."""
    for one, other in zip_longest(filter(passes, first), filter(passes, second)):
        if one is None or other is None:
            return 1 if other is None else -1
    return 0
