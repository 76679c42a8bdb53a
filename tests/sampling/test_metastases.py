import numpy as np
import pandas as pd
import pytest

from cupdask.cohort.selection import Evidence
from cupdask.sampling.metastases import Metastases, NormalPool


@pytest.mark.parametrize(("scale", "expected"), [("log", [4, 8]), ("linear", np.log2([259, 769]))])
def test_a_quarter_of_tumour_is_mixed_on_either_scale(scale, expected):
    pool = NormalPool(("A", "B"), np.array([[0, 0], [2, 10]], np.float32), np.array(["lung", "liver"]))
    tumour = {"expression": (("B", "A"), np.array([[2, 10]], np.float32))}
    evidence = Evidence(pd.DataFrame({"biopsy_site": ["colon"]}), pd.DataFrame(), pd.DataFrame(), tumour)
    mixed = Metastases(pool, np.array([0.25]), np.array([1]), scale)(evidence)
    np.testing.assert_allclose(mixed.matrix("expression", ["A", "B"])[0], expected, rtol=1e-6)
    assert mixed.samples["biopsy_site"].tolist() == ["liver"]
