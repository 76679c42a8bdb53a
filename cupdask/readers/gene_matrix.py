"""Stream a table of genes by samples: expression, or gene-level copy number."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from cupdask.errors import InputError
from cupdask.readers.gene_columns import GeneSlabs, is_gene
from cupdask.readers.gene_parquet import open_parquet_matrix
from cupdask.readers.gene_text import open_text_matrix
from cupdask.readers.matrix import Matrix

# A file is opened by the first entry that ends its name.
_FORMATS: dict[str, Callable[[str], AbstractContextManager[GeneSlabs]]] = {
    ".parquet": open_parquet_matrix,
    ".pq": open_parquet_matrix,
    "": open_text_matrix,
}


def matrix_samples(path: str) -> tuple[str, ...]:
    """List the samples of a matrix, from its header alone."""
    with _open(path) as matrix:
        return matrix.samples


def read_gene_matrix(path: str) -> Iterator[Matrix]:
    """Stream slabs of genes, each with all samples. Repeated genes pass through; summary rows do not."""
    n_genes = 0
    with _open(path) as matrix:
        for genes, values in matrix.slabs:
            rows = [row for row, gene in enumerate(genes) if is_gene(gene)]
            if rows:
                n_genes += len(rows)
                kept = values if len(rows) == len(genes) else values[rows]
                yield Matrix(matrix.samples, tuple(genes[row] for row in rows), kept.T)
    if not n_genes:
        raise InputError(f"{path} has a header but no genes. Check that it was written in full.")


def _open(path: str) -> AbstractContextManager[GeneSlabs]:
    return next(opener for suffix, opener in _FORMATS.items() if path.lower().endswith(suffix))(path)
