"""The compiled loops. Matrices are C-contiguous float32, with classes last and padded to whole vectors.

Products take a list of `columns`, so that those outside the working set cost nothing. Indices are unsigned
in inner loops, which spares numba's test for negative ones.
"""

import numpy as np

from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.compiling import kernel
from cupdask.numerics.group_lasso.simd import (
    LANES,
    exp,
    lane_max,
    lane_sum,
    load,
    maximum,
    row_dot,
    spread,
    spread_at,
    store,
)

ROW_STEP = 8  # dense products need a multiple of this many rows
RUN = 64  # long float32 sums of like terms drift, so they are added up in runs of this many
STREAMS = 32  # the processor reads ahead in only about this many columns at once
BAND_ROWS = 256  # X is transposed in bands of this many rows, whose cache lines serve several columns
LOWEST_LOGIT = -40.0  # keeps products of probabilities clear of subnormal numbers, which are slow


@kernel
def add_dense_product(dense: FloatArray, columns: IntArray, coef: FloatArray, out: FloatArray) -> None:
    """Add the product of dense columns and their coefficients: out += dense[columns].T @ coef.

    Eight rows at a time hide the latency of the additions.
    """
    for first in range(0, len(columns), STREAMS):
        for i in range(0, out.shape[0], ROW_STEP):
            for k in range(0, out.shape[1], LANES):
                a, b, c, d = load(out, i, k), load(out, i + 1, k), load(out, i + 2, k), load(out, i + 3, k)
                e, f, g, h = load(out, i + 4, k), load(out, i + 5, k), load(out, i + 6, k), load(out, i + 7, k)
                for j in range(first, min(first + STREAMS, len(columns))):
                    column, w = columns[np.uint64(j)], load(coef, j, k)
                    a = a + w * spread_at(dense, column, i)
                    b = b + w * spread_at(dense, column, i + 1)
                    c = c + w * spread_at(dense, column, i + 2)
                    d = d + w * spread_at(dense, column, i + 3)
                    e = e + w * spread_at(dense, column, i + 4)
                    f = f + w * spread_at(dense, column, i + 5)
                    g = g + w * spread_at(dense, column, i + 6)
                    h = h + w * spread_at(dense, column, i + 7)
                store(out, i, k, a)
                store(out, i + 1, k, b)
                store(out, i + 2, k, c)
                store(out, i + 3, k, d)
                store(out, i + 4, k, e)
                store(out, i + 5, k, f)
                store(out, i + 6, k, g)
                store(out, i + 7, k, h)


@kernel
def dense_transposed_product(dense: FloatArray, columns: IntArray, terms: FloatArray, out: FloatArray) -> None:
    """Sum the rows' terms, weighted by each dense column: out = dense[columns] @ terms.

    Eight columns at a time hide the latency of the additions. One comes from each eighth of the list, so that the
    processor reads ahead in long stretches of memory. The last column may repeat.
    """
    n_rows, last, eighth = dense.shape[1], len(columns) - 1, (len(columns) + 7) // 8
    for j0 in range(eighth):
        j1, j2, j3 = min(j0 + eighth, last), min(j0 + 2 * eighth, last), min(j0 + 3 * eighth, last)
        j4, j5 = min(j0 + 4 * eighth, last), min(j0 + 5 * eighth, last)
        j6, j7 = min(j0 + 6 * eighth, last), min(j0 + 7 * eighth, last)
        x0, x1, x2, x3 = columns[j0], columns[j1], columns[j2], columns[j3]
        x4, x5, x6, x7 = columns[j4], columns[j5], columns[j6], columns[j7]
        for k in range(0, out.shape[1], LANES):
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = sum6 = sum7 = spread(0)
            for start in range(0, n_rows, RUN):
                a = b = c = d = e = f = g = h = spread(0)
                for i in range(start, min(start + RUN, n_rows)):
                    term = load(terms, i, k)
                    a, b = a + term * spread_at(dense, x0, i), b + term * spread_at(dense, x1, i)
                    c, d = c + term * spread_at(dense, x2, i), d + term * spread_at(dense, x3, i)
                    e, f = e + term * spread_at(dense, x4, i), f + term * spread_at(dense, x5, i)
                    g, h = g + term * spread_at(dense, x6, i), h + term * spread_at(dense, x7, i)
                sum0, sum1, sum2, sum3 = sum0 + a, sum1 + b, sum2 + c, sum3 + d
                sum4, sum5, sum6, sum7 = sum4 + e, sum5 + f, sum6 + g, sum7 + h
            store(out, j0, k, sum0)
            store(out, j1, k, sum1)
            store(out, j2, k, sum2)
            store(out, j3, k, sum3)
            store(out, j4, k, sum4)
            store(out, j5, k, sum5)
            store(out, j6, k, sum6)
            store(out, j7, k, sum7)


@kernel
def add_sparse_product(
    starts: IntArray, rows: IntArray, values: FloatArray, columns: IntArray, coef: FloatArray, out: FloatArray
) -> None:
    """Add the product of compressed sparse columns and their coefficients: out += X[:, columns] @ coef.

    Each pass over a column serves up to three vectors of classes, which start at k, k1 and k2.
    """
    width = out.shape[1]
    for j in range(len(columns)):
        for k in range(0, width, 3 * LANES):
            k1, k2 = k + LANES, k + 2 * LANES
            u, v, w = load(coef, j, k), load(coef, j, min(k1, width - LANES)), load(coef, j, min(k2, width - LANES))
            for entry in range(np.uint64(starts[columns[j]]), np.uint64(starts[columns[j] + 1])):
                i, x = rows[entry], spread(values[entry])
                store(out, i, k, load(out, i, k) + u * x)
                if k1 < width:
                    store(out, i, k1, load(out, i, k1) + v * x)
                if k2 < width:
                    store(out, i, k2, load(out, i, k2) + w * x)


@kernel
def sparse_transposed_product(
    starts: IntArray,
    rows: IntArray,
    values: FloatArray,
    columns: IntArray,
    terms: FloatArray,
    out: FloatArray,
) -> None:
    """Sum the rows' terms, weighted by each compressed sparse column: out = X[:, columns].T @ terms.

    Each pass over a column serves three vectors of classes, of which the last may repeat.
    """
    width = out.shape[1]
    for j in range(len(columns)):
        first, end = starts[columns[j]], starts[columns[j] + 1]
        for k in range(0, width, 3 * LANES):
            k1, k2 = min(k + LANES, width - LANES), min(k + 2 * LANES, width - LANES)
            sum0 = sum1 = sum2 = spread(0)
            for start in range(first, end, RUN):
                a = b = c = spread(0)
                for entry in range(np.uint64(start), np.uint64(min(start + RUN, end))):
                    i, x = rows[entry], spread(values[entry])
                    a = a + load(terms, i, k) * x
                    if k1 > k:
                        b, c = b + load(terms, i, k1) * x, c + load(terms, i, k2) * x
                sum0, sum1, sum2 = sum0 + a, sum1 + b, sum2 + c
            store(out, j, k2, sum2)
            store(out, j, k1, sum1)
            store(out, j, k, sum0)  # last, since with a single vector the other two are empty sums at the same place


@kernel
def add_sparse_gram(
    starts: IntArray,
    rows: IntArray,
    values: FloatArray,
    columns: IntArray,
    weight: FloatArray,
    row_starts: IntArray,
    filing: tuple[IntArray, IntArray, FloatArray],
    out: FloatArray,
) -> None:
    """Add the lower triangle of X[:, columns].T @ diag(weight) @ X[:, columns], for compressed sparse columns.

    Each entry is filed under its row, from `row_starts` on, where it meets that row's entries of earlier columns.
    `filing` is the room for that: a copy of `row_starts`, and a column number and a value for each entry.
    """
    row_ends, filed_columns, filed_values = filing
    for j in range(len(columns)):
        for entry in range(starts[columns[j]], starts[columns[j] + 1]):
            row = rows[entry]
            filed_columns[row_ends[row]], filed_values[row_ends[row]] = j, values[entry]
            row_ends[row] += 1
            weighted = weight[row] * values[entry]
            for other in range(row_starts[row], row_ends[row]):
                out[j, filed_columns[other]] += weighted * filed_values[other]


@kernel
def softmax(logits: FloatArray, y: IntArray, margin: FloatArray, normaliser: FloatArray) -> None:
    """Turn logits into probabilities in place. Row i's loss is margin[i] + log(normaliser[i])."""
    n_rows, width = logits.shape
    for i in range(n_rows):
        largest = load(logits, i, 0)
        for k in range(LANES, width, LANES):
            largest = maximum(largest, load(logits, i, k))
        top = lane_max(largest)
        margin[i], normaliser[i] = top - logits[i, y[i]], top
    for i in range(n_rows):
        total, top = spread(0), spread(normaliser[i])
        for k in range(0, width, LANES):
            odds = exp(maximum(spread(LOWEST_LOGIT), load(logits, i, k) - top))
            store(logits, i, k, odds)
            total = total + odds
        normaliser[i] = lane_sum(total)
    for i in range(n_rows):
        for k in range(0, width, LANES):
            store(logits, i, k, load(logits, i, k) * spread(np.float32(1) / normaliser[i]))


@kernel
def sum_losses(
    margin: FloatArray, log_normaliser: FloatArray, share: FloatArray, weight: FloatArray
) -> tuple[float, float]:
    """Add up the rows' losses in float64: by their `share` in training, and by `weight` for those that have none."""
    training = held_out = 0.0
    for i in range(len(share)):
        loss = np.float64(margin[i]) + log_normaliser[i]
        training += share[i] * loss
        held_out += (share[i] == 0) * weight[i] * loss
    return training, held_out


@kernel
def residuals(probabilities: FloatArray, y: IntArray, weight: FloatArray) -> FloatArray:
    """The gradient of each row's weighted loss in its logits."""
    out: FloatArray = np.empty(probabilities.shape, np.float32)
    for i in range(out.shape[0]):
        for k in range(0, out.shape[1], LANES):
            store(out, i, k, load(probabilities, i, k) * spread(weight[i]))
        out[i, y[i]] = weight[i] * (probabilities[i, y[i]] - np.float32(1))
    return out


@kernel
def apply_softmax_hessian(probabilities: FloatArray, weight: FloatArray, change: FloatArray) -> None:
    """Multiply each row of `change`, in place, by its weight times diag(p) - p p'."""
    for i in range(change.shape[0]):
        mean, w = spread(row_dot(probabilities, change, i)), spread(weight[i])
        for k in range(0, change.shape[1], LANES):
            store(change, i, k, w * load(probabilities, i, k) * (load(change, i, k) - mean))


@kernel
def add_column_moments(
    starts: IntArray,
    columns: IntArray | None,
    values: FloatArray,
    weight: FloatArray,
    centre: FloatArray,
    out: FloatArray,
) -> float:
    """Add w, w (x - centre) and w (x - centre)^2 over a float64 CSR matrix's non-zeros to out[:, column].

    Without `columns`, every row is stored in full. Returns the rows' total weight, added in the same order, so
    that a full column's equals it exactly.
    """
    total = 0.0
    for i in range(len(weight)):
        row_weight, first = weight[i], starts[i]
        if row_weight > 0:
            total += row_weight
            for entry in range(starts[i + 1] - first):
                j = entry if columns is None else columns[first + entry]
                value = values[first + entry]
                w, deviation = row_weight if value != 0 else 0.0, value - centre[j]
                out[0, j] += w
                out[1, j] += w * deviation
                out[2, j] += w * deviation * deviation
    return total


@kernel
def standardise(X: FloatArray, features: IntArray, centre: FloatArray, scale: FloatArray, out: FloatArray) -> None:
    """Turn columns of a float64 X into the rows of `out`: out[j, i] = (X[i, features[j]] - centre[j]) / scale[j]."""
    for first in range(0, len(X), BAND_ROWS):
        for j in range(len(features)):
            feature, mean, factor = features[j], centre[j], 1 / scale[j]
            for i in range(np.uint64(first), np.uint64(min(first + BAND_ROWS, len(X)))):
                out[j, i] = (X[i, feature] - mean) * factor


@kernel
def aligned_zeros(n_rows: int, width: int) -> FloatArray:
    """A float32 matrix of zeros from numba, which unlike NumPy lets no vector straddle two cache lines."""
    return np.zeros((n_rows, width), np.float32)
