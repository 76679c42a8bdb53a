"""The one float32 copy of the rows that all problems share, in tiles that fit the cache, and their columns' moments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from cupdask.errors import InputError
from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.group_lasso import kernels
from cupdask.numerics.group_lasso.problem import LabelledRows, Problem
from cupdask.numerics.group_lasso.simd import padded
from cupdask.numerics.row_blocks import RowBlocks

Slice: TypeAlias = sparse.csr_array | FloatArray

SLICE_ROWS = 4096
FIRST_ROWS = 8  # of each block, for a first mean
ROUNDING = 1e-14  # a column whose SD is below this share of its mean is constant
DENSE_SHARE = 0.3  # a column with more non-zeros than this is stored in full


@dataclass(frozen=True)
class Moments:
    """Weighted statistics of each problem's training rows.

    `class_weight` is (n_problems, n_classes). `density`, the share of non-zero values, `mean` and `sd` are
    (n_problems, n_features). `sd` is zero for the columns that a problem cannot use: the constant and the masked
    ones.
    """

    class_weight: FloatArray
    density: FloatArray
    mean: FloatArray
    sd: FloatArray


def measure(rows: RowBlocks[LabelledRows], n_classes: int, problems: Sequence[Problem]) -> Moments:
    """Work out the moments of each problem's training rows.

    It takes two round trips, as deviations from a rough first mean stay exact where the mean dwarfs the SD.
    """
    folds = [problem.held_out for problem in problems]
    class_weight, sums = rows.sum(_block_moments, n_classes, folds, None)
    if not class_weight.any(axis=1).all():
        raise InputError("No rows with a positive weight are left to train on.")
    centre = sums[:, 1] / class_weight.sum(axis=1, keepdims=True)
    class_weight, sums = rows.sum(_block_moments, n_classes, folds, centre)
    if not np.isfinite(sums).all():
        raise InputError("X holds values that are missing, infinite or too large to square.")
    density, offset, square = np.moveaxis(sums, 1, 0) / class_weight.sum(axis=1, keepdims=True)
    sd = np.sqrt(np.maximum(square - offset**2, 0))
    sd[sd <= ROUNDING * np.abs(centre)] = 0
    for problem, problem_sd in zip(problems, sd, strict=True):
        if problem.columns is not None:
            problem_sd[~problem.columns] = 0
    return Moments(class_weight, density, centre + offset, sd)


def training_weight(weight: FloatArray, fold: IntArray, held_out: int | None) -> FloatArray:
    """The rows' weights in a fit, which are zero in the fold that is held out."""
    return weight if held_out is None else weight * (fold != held_out)


def slices(block: LabelledRows) -> Iterator[tuple[slice, Slice]]:
    """Cut X into float64 matrices of about equal height, CSR or C-contiguous, so that it is never copied whole."""
    n_rows = block.X.shape[0]
    n_slices = max(1, -(-n_rows // SLICE_ROWS))
    for number in range(n_slices):
        part = slice(number * n_rows // n_slices, (number + 1) * n_rows // n_slices)
        if sparse.issparse(block.X):
            X = sparse.csr_array(block.X[part], dtype=np.float64, copy=True)
            X.sum_duplicates()
            yield part, X
        else:
            yield part, np.ascontiguousarray(block.X[part], dtype=np.float64)


def _entries(X: Slice) -> tuple[IntArray, IntArray | None, FloatArray]:
    """Where each row starts among the values, the values' columns unless all are stored, and the values."""
    if isinstance(X, np.ndarray):
        return np.arange(len(X) + 1, dtype=np.uint64) * X.shape[1], None, X.ravel()
    return X.indptr.astype(np.uint64), X.indices.astype(np.uint64), X.data


def _heaviest(weight: FloatArray) -> FloatArray:
    """Zero all but the few largest weights. Those rows' mean lies within root(n_rows) SDs of the mean of all."""
    kept = np.zeros_like(weight)
    heaviest = np.argsort(-weight, kind="stable")[:FIRST_ROWS]
    kept[heaviest] = weight[heaviest]
    return kept


def _block_moments(
    block: LabelledRows, n_classes: int, folds: Sequence[int | None], centres: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    """Each problem's class weights and column sums. Without `centres`, they cover only a few rows, for a first mean."""
    if len(block.y) and not 0 <= block.y.min() <= block.y.max() < n_classes:
        raise InputError(f"Class numbers must lie between 0 and {n_classes - 1}.")
    weights = [training_weight(block.weights(), block.fold, fold) for fold in folds]
    if centres is None:
        centres, weights = np.zeros((len(folds), block.X.shape[1])), [_heaviest(weight) for weight in weights]
    sums = np.zeros((len(folds), 3, block.X.shape[1]))
    for part, X in slices(block):
        entries = _entries(X)
        for weight, centre, problem_sums in zip(weights, centres, sums, strict=True):
            stored = np.zeros_like(problem_sums)
            total = kernels.add_column_moments(*entries, weight[part], centre, stored)
            zeros = total - stored[0]
            stored[1] -= zeros * centre
            stored[2] += zeros * centre**2
            problem_sums += stored
    return np.array([np.bincount(block.y, weight, n_classes) for weight in weights], dtype=float), sums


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
