"""Operations on each row of a matrix of groups by classes, which NumPy is slow at because the rows are short.

Matrices are C-contiguous float32, with the classes padded to whole vectors.
"""

import numpy as np

from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.compiling import kernel
from cupdask.numerics.group_lasso.simd import LANES, lane_sum, load, row_dot, spread, store

TINY = np.float32(1e-18)  # stands in for a length of zero in a divisor; float32 can still square it


@kernel
def row_dots(left: FloatArray, right: FloatArray) -> FloatArray:
    """The dot product of each row of `left` with the same row of `right`."""
    out = np.empty(len(left), np.float32)
    for j in range(len(out)):
        out[j] = row_dot(left, right, j)
    return out


@kernel
def inner(left: FloatArray, right: FloatArray) -> float:
    """The sum of the products of two matrices' values."""
    total = spread(0)
    for j in range(len(left)):
        for k in range(0, left.shape[1], LANES):
            total = total + load(left, j, k) * load(right, j, k)
    return lane_sum(total)


def row_norms(matrix: FloatArray) -> FloatArray:
    """The Euclidean length of each row."""
    return np.sqrt(row_dots(matrix, matrix))


@kernel
def longest_row(matrix: FloatArray) -> float:
    """The Euclidean length of the longest row, or NaN if there is one."""
    square = np.float32(0)
    for j in range(len(matrix)):
        square = np.maximum(square, row_dot(matrix, matrix, j))
    return np.sqrt(square)


@kernel
def scale_rows(matrix: FloatArray, factors: FloatArray) -> FloatArray:
    """Multiply each row by its own factor."""
    out: FloatArray = np.empty(matrix.shape, np.float32)
    for j in range(len(out)):
        for k in range(0, out.shape[1], LANES):
            store(out, j, k, load(matrix, j, k) * spread(factors[j]))
    return out


@kernel
def regroup(rows: FloatArray, numbers: IntArray, wanted: IntArray) -> FloatArray:
    """Given the `rows` of the groups `numbers`, give those of the groups `wanted`. Both lists ascend.

    A group that is not among `numbers` gets zeros.
    """
    out: FloatArray = np.empty((len(wanted), rows.shape[1]), np.float32)
    source = 0
    for j in range(len(wanted)):
        while source < len(numbers) - 1 and numbers[source] < wanted[j]:
            source += 1
        for k in range(0, out.shape[1], LANES):
            store(out, j, k, load(rows, source, k) if numbers[source] == wanted[j] else spread(0))
    return out


def nonzero_groups(coef: FloatArray) -> IntArray:
    """The numbers of the rows in use, which always include the intercept's."""
    in_use = row_dots(coef, coef) > 0
    in_use[0] = True
    return in_use.nonzero()[0]


@kernel
def centre_rows(matrix: FloatArray, present: FloatArray) -> None:
    """Subtract each row's mean, in place, over the classes where the single row `present` is 1."""
    n_present = row_dot(present, present, 0)
    for j in range(len(matrix)):
        total = spread(0)
        for k in range(0, matrix.shape[1], LANES):
            total = total + load(matrix, j, k)
        mean = spread(lane_sum(total) / n_present)
        for k in range(0, matrix.shape[1], LANES):
            store(matrix, j, k, load(matrix, j, k) - mean * load(present, 0, k))
