"""Stream a table of genes by samples: expression, or gene-level copy number."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager

import numpy as np
import pandas as pd

from cupdask.errors import InputError
from cupdask.readers.gene_columns import GeneSlabs, is_gene
from cupdask.readers.gene_names import gene_name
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


def one_column_a_gene(slab: Matrix) -> Matrix:
    """Put the symbols in upper case and, of a gene that is repeated, keep each sample's largest value."""
    genes = pd.Index(slab.features, dtype=str).str.upper()
    if genes.is_unique:
        return Matrix(slab.samples, tuple(genes), slab.values)
    merged = pd.DataFrame(slab.values.T).groupby(genes, sort=False).max()
    return Matrix(slab.samples, tuple(merged.index), merged.to_numpy().T)


def read_whole_gene_matrix(path: str, symbols: Mapping[str, str] | None = None) -> Matrix:
    """Read a small table, such as one of normal tissues, at once."""
    slabs = list(read_gene_matrix(path))
    genes = tuple(gene_name(gene, symbols or {}) for slab in slabs for gene in slab.features)
    return one_column_a_gene(Matrix(slabs[0].samples, genes, np.hstack([slab.values for slab in slabs])))


def _open(path: str) -> AbstractContextManager[GeneSlabs]:
    return next(opener for suffix, opener in _FORMATS.items() if path.lower().endswith(suffix))(path)
