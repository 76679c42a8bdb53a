"""The scale of expression values, and ranks, which have none."""

import numpy as np

from cupdask.numerics.arrays import FloatArray

_LARGEST_LOG = 50  # 2^50 is no count or intensity, and no sample on a linear scale stays below 50


def on_log_scale(values: FloatArray) -> FloatArray:
    """Each row as log2(x + 1), unless it is logarithmic already. NaN stays."""
    linear = np.fmax.reduce(values, axis=1, initial=0) > _LARGEST_LOG
    logs = values.copy()
    logs[linear] = np.log2(values[linear].clip(0) + 1)
    return logs


def rank_shares(values: FloatArray) -> FloatArray:
    """Each value's mid-rank within its row, as a share of the row's measured values. NaN stays."""
    shares = np.full(values.shape, np.nan, np.float32)
    for row, result in zip(values, shares, strict=True):
        measured = ~np.isnan(row)
        _, level, ties = np.unique(row[measured], return_inverse=True, return_counts=True)
        result[measured] = ((np.cumsum(ties) - ties / 2) / max(len(level), 1))[level]
    return shares
