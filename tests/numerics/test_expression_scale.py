import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from cupdask.numerics.expression_scale import on_log_scale, rank_shares


@given(st.lists(st.sampled_from([0, 1, 2.5, 7, np.nan]), min_size=1, max_size=30))
def test_rank_shares_are_scipys_mid_ranks(row):
    values = np.array([row])
    expected = (rankdata(values, axis=1, nan_policy="omit") - 0.5) / max((~np.isnan(values)).sum(), 1)
    np.testing.assert_allclose(rank_shares(values), expected, rtol=1e-6)


def test_only_linear_rows_are_logged():
    values = np.array([[0, 1023, np.nan], [0, 10, np.nan], [np.nan] * 3])
    np.testing.assert_array_equal(on_log_scale(values), [values[1], values[1], values[2]])
