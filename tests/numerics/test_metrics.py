import numpy as np
import pytest

from cupdask.numerics.metrics import interpolated_pr_area

SCORES = np.array([0.9, 0.8, 0.8, 0.7, 0.6, 0.6, 0.6, 0.4, 0.3, 0.1])


@pytest.mark.parametrize(
    ("labels", "precrec"),  # auc(evalmod(scores, labels)) in precrec 0.14.5, which sums over 1,000 bins
    [([1, 0, 1, 1, 0, 0, 1, 0, 1, 0], 0.7320144), ([0, 1, 0, 1, 1, 0, 0, 0, 0, 1], 0.36887772)],
)
def test_the_interpolated_area_is_precrecs(labels, precrec):
    assert interpolated_pr_area(np.array(labels, bool), SCORES) == pytest.approx(precrec, abs=1e-4)


def test_a_perfect_ranking_scores_one_and_a_constant_scores_the_prevalence():
    assert interpolated_pr_area(SCORES > 0.65, SCORES) == pytest.approx(1)
    assert interpolated_pr_area(SCORES > 0.65, np.zeros(10)) == pytest.approx(0.4)
