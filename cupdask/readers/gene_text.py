"""Open a gene x sample matrix of delimited text."""

from collections.abc import Iterator
from contextlib import contextmanager

from cupdask.errors import InputError
from cupdask.readers.cells import is_number, name_key
from cupdask.readers.gene_columns import GENE_COLUMNS, GeneSlabs, split_columns
from cupdask.readers.header import without_trailing_blanks
from cupdask.readers.matrix import name_row_labels, number_rows
from cupdask.readers.table import open_table


@contextmanager
def open_text_matrix(path: str) -> Iterator[GeneSlabs]:
    """Read the header, and stream the rows on demand."""
    with open_table(path, _score_header) as table:
        if not table.has_header:
            raise InputError(
                f"{path} has no header above rows of numbers. "
                "Start it with a line of 'gene' and then the samples' names."
            )
        name_row_labels(table)
        gene, columns = split_columns(table.names, path)
        is_named = name_key(table.names[gene]) in GENE_COLUMNS
        if not is_named and all(is_number(row[gene]) for row in table.first_rows() if row[gene]):
            raise InputError(
                f"{path} has no column of genes: its first column holds numbers. "
                "Add one called 'gene' or, if these are Entrez ids, call it 'Entrez_Gene_Id'."
            )
        yield GeneSlabs(
            tuple(table.names[at] for at in columns),
            (([name for (name,) in rows.labels], rows.values) for rows in number_rows(table, [gene], columns)),
        )


def _score_header(cells: list[str], below: list[str]) -> int:
    """Rate a row by its width, if it names the column of genes or lies, as wide, above numbers."""
    if len(cells) > 1 and any(name_key(cell) in GENE_COLUMNS for cell in cells[:3]):
        return len(cells) + 2
    if not cells or len(cells) < len(without_trailing_blanks(below)) - 1:
        return 0
    # Samples may be numbered, but then the corner cell is empty or absent.
    if cells[0] and len(cells) >= len(without_trailing_blanks(below)) and any(map(is_number, cells[1:])):
        return 0
    return len(cells) if any(map(is_number, below[1:])) else 0
