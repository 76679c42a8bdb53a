"""The one float32 copy of the rows that all problems share, in tiles that fit the processor's cache."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.group_lasso.blocks import kernels
from cupdask.numerics.group_lasso.blocks.moments import Moments, Slice, slices
from cupdask.numerics.group_lasso.problem import LabelledRows
from cupdask.numerics.group_lasso.simd import padded

DENSE_SHARE = 0.3  # a column with more non-zeros than this is stored in full


@dataclass(frozen=True)
class Layout:
    """The order and scaling of the columns in every tile.

    A column of ones comes first, and then (X[:, features] - centre) / scale. The first `n_dense` are stored in full.
    Those are centred, for float32 would lose a small SD beside a large mean.
    """

    features: IntArray
    centre: FloatArray
    scale: FloatArray
    n_dense: int

    @classmethod
    def of(cls, moments: Moments) -> "Layout":
        """Lay out the columns that at least one problem can use."""
        usable = (moments.sd > 0).any(axis=0)
        dense = usable & (moments.density.max(axis=0) > DENSE_SHARE)
        features = np.concatenate([np.flatnonzero(dense), np.flatnonzero(usable & ~dense)])
        # Following the problem with the least spread keeps an outlier in one fold from blurring the rest.
        tightest = np.where(moments.sd > 0, moments.sd, np.inf).argmin(axis=0)[features]
        centre = moments.mean[tightest, features] * dense[features]
        return cls(features, centre, moments.sd[tightest, features], 1 + int(dense.sum()))


class Columns(NamedTuple):
    """Some of a tile's columns, as uint32 numbers within its dense and its sparse part."""

    dense: IntArray
    sparse: IntArray

    @classmethod
    def of(cls, columns: IntArray, layout: Layout) -> "Columns":
        """Split ascending column numbers into the dense and the sparse ones."""
        split, columns = columns.searchsorted(layout.n_dense), columns.astype(np.uint32)
        return cls(columns[:split], columns[split:] - layout.n_dense)


@dataclass(frozen=True)
class Tile:
    """A few thousand rows in the form that the kernels read, padded with rows of no weight.

    `dense` is (n_dense, n_rows). `starts`, `rows` and `values` hold the other columns, in compressed sparse form.
    `row_starts` counts their entries in the rows above each row. `y`, `fold` and `weight` have one value for each row.
    """

    dense: FloatArray
    starts: IntArray
    rows: IntArray
    values: FloatArray
    row_starts: IntArray
    y: IntArray
    fold: IntArray
    weight: FloatArray
    offsets: FloatArray | None

    def product(self, columns: Columns, coef: FloatArray) -> FloatArray:
        """Multiply some columns by their coefficients: X[:, columns] @ coef."""
        out = kernels.aligned_zeros(len(self.y), coef.shape[1])
        kernels.add_dense_product(self.dense, columns.dense, coef, out)
        if len(columns.sparse):
            rest = coef[len(columns.dense) :]
            kernels.add_sparse_product(self.starts, self.rows, self.values, columns.sparse, rest, out)
        return out

    def transposed_product(self, columns: Columns, terms: FloatArray) -> FloatArray:
        """Sum the rows' terms, weighted by each of some columns: X[:, columns].T @ terms."""
        out = np.empty((len(columns.dense) + len(columns.sparse), terms.shape[1]), np.float32)
        kernels.dense_transposed_product(self.dense, columns.dense, terms, out)
        if len(columns.sparse):
            rest = out[len(columns.dense) :]
            kernels.sparse_transposed_product(self.starts, self.rows, self.values, columns.sparse, terms, rest)
        return out

    def squared_transposed_product(self, columns: Columns, terms: FloatArray) -> FloatArray:
        """As `transposed_product`, with every value of X squared."""
        dense = self.dense[columns.dense]
        squares = replace(self, dense=np.square(dense, out=dense), values=self.values**2)
        return squares.transposed_product(Columns(np.arange(len(dense), dtype=np.uint32), columns.sparse), terms)

    def gram(self, columns: Columns, weight: FloatArray) -> FloatArray:
        """The weighted Gram matrix of some columns: X[:, columns].T @ diag(weight) @ X[:, columns]."""
        root = np.sqrt(weight)
        dense = self.dense[columns.dense]
        dense *= root
        if not len(columns.sparse):
            return dense @ dense.T
        terms = kernels.aligned_zeros(len(self.y), padded(len(dense)))
        np.multiply(dense.T, root[:, None], out=terms[:, : len(dense)])
        mixed = self.transposed_product(Columns(columns.dense[:0], columns.sparse), terms)[:, : len(dense)]
        lower = np.zeros((len(columns.sparse),) * 2, np.float32)
        filing = self.row_starts.copy(), np.empty(len(self.rows), np.uint32), np.empty_like(self.values)
        kernels.add_sparse_gram(
            self.starts, self.rows, self.values, columns.sparse, weight, self.row_starts, filing, lower
        )
        return np.block([[dense @ dense.T, mixed.T], [mixed, symmetric(lower)]])


def symmetric(lower: FloatArray) -> FloatArray:
    """The symmetric matrix that has the same lower triangle."""
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)


def cut_into_tiles(block: LabelledRows, layout: Layout) -> list[Tile]:
    """Copy a block of rows into tiles of about equal height."""
    weight = block.weights()
    return [_tile(X, block, part, weight[part], layout) for part, X in slices(block)]


def _tile(X: Slice, block: LabelledRows, part: slice, weight: FloatArray, layout: Layout) -> Tile:
    y, fold = block.y[part], block.fold[part]
    # An odd number of steps keeps the dense columns from all competing for the same lines of the cache.
    height = (-(-len(y) // kernels.ROW_STEP) | 1) * kernels.ROW_STEP
    padding = (0, height - len(y))
    split = layout.n_dense - 1
    dense = np.zeros((layout.n_dense, height), np.float32)
    dense[0] = 1
    full, places = X, layout.features[:split]
    if not isinstance(full, np.ndarray):
        full, places = full[:, places].toarray(), np.arange(split)
    kernels.standardise(full, places.astype(np.uint64), layout.centre[:split], layout.scale[:split], dense[1:])
    rest = sparse.csc_array(X[:, layout.features[split:]])
    rest.eliminate_zeros()
    values = rest.data / np.repeat(layout.scale[split:], np.diff(rest.indptr))
    row_sizes = np.bincount(rest.indices, minlength=height)
    return Tile(
        dense=dense,
        starts=rest.indptr.astype(np.int64),
        rows=rest.indices.astype(np.uint16),
        values=values.astype(np.float32),
        row_starts=(row_sizes.cumsum() - row_sizes).astype(np.uint32),
        y=np.pad(y, padding).astype(np.uint32),
        fold=np.pad(fold, padding),
        weight=np.pad(weight, padding),
        offsets=None if block.offsets is None else np.pad(block.offsets[part], (padding, (0, 0))),
    )
