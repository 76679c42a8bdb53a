"""Each problem's class weights, and the means and SDs that standardise its columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from cupdask.errors import InputError
from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.group_lasso.blocks import kernels
from cupdask.numerics.group_lasso.problem import LabelledRows, Problem
from cupdask.numerics.row_blocks import RowBlocks

Slice: TypeAlias = sparse.csr_array | FloatArray

SLICE_ROWS = 4096
FIRST_ROWS = 8  # of each block, for a first mean
ROUNDING = 1e-14  # a column whose SD is below this share of its mean is constant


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
