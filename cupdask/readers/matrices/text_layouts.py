"""Read a text table of genes: a matrix either way round, a long table, or one sample's, as from Salmon or STAR."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cupdask.errors import InputError, some_of
from cupdask.readers.hints import Hints
from cupdask.readers.matrices.gene_columns import (
    ANNOTATIONS,
    GENE_COLUMNS,
    PATIENT_COLUMNS,
    QUANTITIES,
    ROW_NAMES,
    SAMPLE_COLUMNS,
    TRANSCRIPT_COLUMNS,
    check_orientation,
    chosen_quantity,
    gene_position,
    has_genes_across,
    has_transcript_rows,
    is_gene,
    is_surely_a_gene,
    names_genes,
    names_samples,
    split_columns,
    split_turned_columns,
)
from cupdask.readers.matrices.matrix import (
    FEWEST_TO_JUDGE_REPEATS,
    SLAB_VALUES,
    Matrix,
    as_float32,
    check_samples,
    name_row_labels,
    number_rows,
)
from cupdask.readers.owners import Owners
from cupdask.readers.text.cells import NumberError, are_missing, is_number, is_total, name_key, parse_numbers
from cupdask.readers.text.header import first_position, without_trailing_blanks
from cupdask.readers.text.table import Table, open_table

# What each program writes besides the usual annotations and quantities, as patterns for `name_key`'s names.
_PROGRAM_COLUMNS = {
    "kallisto": "efflength",
    "RSEM": "isopct.*|posterior.*|pme(tpm|fpkm)|(tpm|fpkm)(ci(lower|upper)bound|coefficientof.*)|scaledestimate",
    "STAR": "stranded(first|second)|fpkm(uq)?unstranded",
    "StringTie": "reference|coverage",
    "Cufflinks": "classcode|nearestrefid|tssid|locus|coverage|fpkm(conflo|confhi|status)",
    "Isofox": "introniclength|transcriptcount|genesetid|(un)?splicedfragments|rawtpm|fitresiduals|lowmapqualfrags",
}
_PROGRAM_COLUMN = re.compile("|".join(_PROGRAM_COLUMNS.values()))
# Cufflinks writes 0 for a gene that it gave up on.
_FAILED = pa.array(["HIDATA", "FAIL"])

MAX_LONG_ROWS = 20_000_000

_SAMPLE_COLUMNS = (*SAMPLE_COLUMNS, "sample")

_STAR_COLUMNS = ("gene_id", "unstranded", "stranded_first", "stranded_second")


def sample_quantity(names: Sequence[str], wanted: str | None, path: str) -> int | None:
    """The position of the column to read if the table is one sample's, or None if no column is named as a quantity.

    Every other column must be known, and occur once: any that is not could tell several samples apart.
    """
    gene = gene_position(names)
    others = [name for at, name in enumerate(names) if at != gene and (at > 0 or name_key(name) not in ROW_NAMES)]
    keys = [name_key(name) for name in others]
    if not any(key in QUANTITIES for key in keys) or any(map(is_surely_a_gene, others)):  # CPM is a gene too
        return None
    chosen = chosen_quantity(names, wanted, path)
    if repeated := [name for name, key in zip(others, keys, strict=True) if key in QUANTITIES and keys.count(key) > 1]:
        raise InputError(
            f"{path} has several columns of {repeated[0]!r}, and so several samples. "
            "Give it one header row, with each sample's name above its column."
        )
    heading_keys = {*ANNOTATIONS, *QUANTITIES, name_key(wanted or "")}
    unknown = [
        name for name in others if name_key(name) not in heading_keys and not _PROGRAM_COLUMN.fullmatch(name_key(name))
    ]
    if unknown:
        raise InputError(
            f"{path} has a column of one sample's quantity, but also {some_of(unknown)}, so it may hold several. "
            "Name a column of samples' ids 'sample_id', name each column of values for its sample, or remove the rest."
        )
    return chosen


def one_sample(table: Table, gene: int, quantity: int, sample: str) -> Matrix:
    """Read a sample's genes and values whole. Cohorts come as thousands of such files, so Arrow does the splitting."""
    transcript, status = (first_position(table.names, keys) for keys in (TRANSCRIPT_COLUMNS, ["fpkmstatus"]))
    places = list(dict.fromkeys(at for at in (gene, transcript, status) if at is not None))
    transcripts: list[pa.Array] = []
    genes: list[pa.Array] = [pa.array([], pa.string())]
    values = [np.empty(0, np.float32)]
    for labels, numbers in _labelled_values(table, places, quantity):
        genes.append(labels[0])
        values.append(numbers if status is None else np.where(pc.is_in(labels[-1], _FAILED), np.nan, numbers))
        if transcript not in (None, gene):
            transcripts.append(labels[1].filter(pc.invert(are_missing(labels[1]))))
    n_distinct = pc.count_distinct(pa.chunked_array(transcripts, pa.string())).as_py()
    if FEWEST_TO_JUDGE_REPEATS <= n_distinct <= sum(map(len, transcripts)) / 2:
        raise InputError(
            f"{table.path} lists its transcripts more than once, as if several samples lay one below another. "
            "Give each sample a file, or add a column 'sample_id'."
        )
    names = pa.concat_arrays(genes)
    lines = pc.binary_join(pa.ListArray.from_arrays([0, len(names)], names), "\n")[0].as_py()
    return Matrix((sample,), _each_line(lines) if len(names) else (), np.concatenate(values)[None])


@lru_cache(maxsize=1)  # the files of a cohort list the same genes, and then share one tuple of them
def _each_line(text: str) -> tuple[str, ...]:
    return tuple(text.split("\n"))


def _labelled_values(
    table: Table, labels: Sequence[int], quantity: int
) -> Iterator[tuple[list[pa.Array], NDArray[np.float32]]]:
    """Stream the columns of text at `labels`, of which the first names the gene, with one column of numbers."""
    for rows in table.columns([*labels, quantity], fewest_cells=max(*labels, quantity) + 1):
        *names, cells = rows.columns
        try:
            values = as_float32(parse_numbers(cells))
        except NumberError as error:
            raise InputError(
                f"{table.path}, line {rows.lines[error.index]}: the value {some_of([cells[error.index]])} of "
                f"{some_of([names[0][error.index]])} {error}."
            ) from None
        yield names, values


def is_long(names: Sequence[str]) -> bool:
    """Say whether a header has both a column of genes and one of samples or patients."""
    owner, gene, quantity = (
        first_position(names, keys) for keys in ((*_SAMPLE_COLUMNS, *PATIENT_COLUMNS), GENE_COLUMNS, QUANTITIES)
    )
    return owner is not None and (names_genes(names) or (gene is not None and quantity is not None))


def _read_long(table: Table, hints: Hints) -> Iterator[Matrix]:
    """Turn a long table into slabs of samples. A gene and sample without a row are unmeasured."""
    names, path = table.names, table.path
    sample, quantity = first_position(names, _SAMPLE_COLUMNS), chosen_quantity(names, hints.quantity, path)
    if sample is None or quantity is None:
        raise InputError(
            f"{path} has a row for each gene and sample, under {some_of(names, 6)}. "
            "Name its column of samples 'sample_id', and its column of values 'value'."
        )
    gene_codes, sample_codes, values, genes, samples = _read_rows(table, gene_position(names), sample, quantity, hints)
    if not samples:
        return
    check_samples(samples, path)
    if len(samples) == 1:
        samples = (hints.sample_of(path, samples[0]),)

    # A sample's second row of a gene gets a column of its own, to be merged as a matrix's repeated gene is.
    repeats = pd.Series(values).groupby(sample_codes * len(genes) + gene_codes, sort=False).cumcount().to_numpy()
    columns, distinct = pd.factorize(repeats * len(genes) + gene_codes)
    features = tuple(genes[code] for code in distinct % len(genes))
    step = max(SLAB_VALUES // len(features), 1)
    for start in range(0, len(samples), step):
        some, rows = samples[start : start + step], sample_codes // step == start // step
        slab = np.full((len(some), len(features)), np.nan, np.float32)
        slab[sample_codes[rows] - start, columns[rows]] = values[rows]
        yield Matrix(some, features, slab)


def _read_rows(
    table: Table, gene: int, sample: int, quantity: int, hints: Hints
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32], tuple[str, ...], tuple[str, ...]]:
    """Each row's gene and sample as codes, and its value; then the genes and samples that the codes stand for."""
    parts: tuple[list[pa.Array], list[pa.Array]] = [], []
    values = [np.empty(0, np.float32)]
    owners = Owners(table, [at for at in range(len(table.names)) if at not in (gene, quantity)], (), hints, sample)
    for labels, numbers in _labelled_values(table, [gene, sample, *owners.others], quantity):
        owners.check(labels[1], dict(zip(owners.others, labels[2:], strict=True)))
        codes = labels[0].dictionary_encode()
        kept = np.array([is_gene(name) for name in codes.dictionary.to_pylist()])[codes.indices.to_numpy()]
        for part, column in zip(parts, labels, strict=False):
            part.append(column.filter(kept))
        values.append(numbers[kept])
        if sum(map(len, values)) > MAX_LONG_ROWS:
            raise InputError(f"{table.path} has more than {MAX_LONG_ROWS:,} rows. Split it by sample.")
    genes, samples = (pa.chunked_array(part, pa.string()).combine_chunks().dictionary_encode() for part in parts)
    gene_codes, sample_codes = (column.indices.to_numpy().astype(np.int64) for column in (genes, samples))
    gene_names, sample_names = (tuple(column.dictionary.to_pylist()) for column in (genes, samples))
    return gene_codes, sample_codes, np.concatenate(values), gene_names, sample_names


def read_text_matrix(path: str, hints: Hints) -> Iterator[Matrix]:
    """Stream the slabs of a delimited table or a spreadsheet, in any layout that can be recognised."""
    with open_table(path, _score_header) as table:
        if table.has_header:
            name_row_labels(table)
        else:
            _name_counts(table)
        first_cells = [row[0] for row in table.first_rows()]
        of_transcripts = has_transcript_rows(table.names, first_cells)
        for slab in _slabs(table, first_cells, hints):
            yield replace(slab, of_transcripts=of_transcripts)


def genes_in_rows(table: Table, gene: int, columns: Sequence[int]) -> Iterator[Matrix]:
    """Stream a table whose column `gene` names the rows, and whose `columns` are samples."""
    samples = tuple(table.names[at] for at in columns)
    check_samples(samples, table.path)
    for rows in number_rows(table, [gene], columns):
        yield Matrix(samples, tuple(name for (name,) in rows.labels), rows.values.T)


def _slabs(table: Table, first_cells: Sequence[str], hints: Hints) -> Iterator[Matrix]:
    names, path, above = table.names, table.path, table.row_above()
    if above and name_key(above[0]) == "hybridizationref":
        yield from _mage_tab(table, above, hints)
    elif len(above) == len(names) > 2 and all(above[1:]):
        raise InputError(
            f"{path} has two header rows: {some_of(above[1:], 2)} above {some_of(names[1:], 2)}. "
            "Keep the one that names the samples or genes."
        )
    elif is_long(names):
        yield from _read_long(table, hints)
    elif not names_samples(names) and (quantity := sample_quantity(names, hints.quantity, path)) is not None:
        _require_genes(table, gene_position(names))
        yield one_sample(table, gene_position(names), quantity, hints.sample_of(path))
    elif has_genes_across(names, first_cells, hints):
        yield from check_orientation(_samples_in_rows(table), names, path, hints)
    else:
        gene, columns = split_columns(names, path)
        _require_genes(table, gene)
        yield from check_orientation(genes_in_rows(table, gene, columns), names, path, hints)


def _mage_tab(table: Table, samples: Sequence[str], hints: Hints) -> Iterator[Matrix]:
    """Firehose's merged tables name each column's sample in one row, and its quantity in the next."""
    quantities = table.names[1:]
    chosen = chosen_quantity(quantities, hints.quantity, table.path)
    if len(samples) != len(table.names) or (chosen is None and len(set(quantities)) > 1):
        raise InputError(
            f"{table.path} has two header rows. They must be equally long, and --quantity must choose "
            f"among {some_of(dict.fromkeys(quantities), 6)}."
        )
    columns = [at for at, name in enumerate(quantities, 1) if name == quantities[chosen or 0]]
    table.rename(samples)
    return genes_in_rows(table, 0, columns)


def _samples_in_rows(table: Table) -> Iterator[Matrix]:
    sample, columns = split_turned_columns(table.names)
    genes = tuple(table.names[at] for at in columns)
    seen: list[str] = []
    for rows in number_rows(table, [sample], columns):
        kept = [row for row, (name,) in enumerate(rows.labels) if not is_total(name)]
        samples = tuple(rows.labels[row][0] for row in kept)
        seen += samples
        if samples:
            yield Matrix(samples, genes, rows.values[kept])
    check_samples(seen, table.path)


def _name_counts(table: Table) -> None:
    """HTSeq and STAR write no header."""
    if len(table.names) == len(_STAR_COLUMNS) and table.names[0] == "N_unmapped":
        table.rename(_STAR_COLUMNS)
    elif len(table.names) == 2 and not is_number(table.names[0]):
        table.rename(("gene", "count"))
    else:
        raise InputError(
            f"{table.path} has no header above rows of numbers. "
            "Start it with a line of 'gene' and then the samples' names."
        )


def _require_genes(table: Table, gene: int) -> None:
    is_named = name_key(table.names[gene]) in GENE_COLUMNS
    if not is_named and all(is_number(row[gene]) for row in table.first_rows() if row[gene]):
        raise InputError(
            f"{table.path} has no column of genes: its first column holds numbers. Add one named 'gene'. "
            "If these are Entrez ids, name it 'Entrez_Gene_Id', and if they are samples, 'sample_id'."
        )


def _score_header(cells: list[str], below: list[str]) -> int:
    """Rate a row by its width, if it names the column of genes or samples or lies, as wide, above numbers."""
    keys = [name_key(cell) for cell in cells[:3]]
    if len(cells) > 1 and (names_samples(cells) or any(key in GENE_COLUMNS for key in keys)):
        return len(cells) + 2
    if not cells or len(cells) < len(without_trailing_blanks(below)) - 1:
        return 0
    # Above two columns, neither a title nor a gene whose value is missing names a sample.
    if len(below) == 2 and (is_surely_a_gene(cells[0]) or (len(cells) == 1 and re.search(r"[ `]", cells[0]))):
        return 0
    # Samples may be numbered, but then the corner cell is empty, absent or Xena's.
    is_row = keys[0] not in ("", "sample") and len(cells) >= len(without_trailing_blanks(below))
    if is_row and any(map(is_number, cells[1:])):
        return 0
    return len(cells) if any(map(is_number, below[1:])) else 0
