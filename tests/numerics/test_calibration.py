import numpy as np
import pytest
from scipy.special import softmax

from cupdask.numerics.calibration import conformal_floor, fit_temperature, lowest_threshold


def test_the_temperature_undoes_a_known_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (20_000, 4))
    labels = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    assert fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.03)


def test_twenty_answers_without_a_mistake_do_not_give_certainty():
    logits = np.tile([4.0, 0.0], (20, 1))
    temperature = fit_temperature(logits, np.zeros(20, int))
    assert softmax(logits[0] / temperature)[0] == pytest.approx(20 / 21, abs=1e-3)


@pytest.mark.parametrize(
    ("right", "threshold"),
    [([1, 1, 1, 1, 0], 0.8), ([1, 1, 1, 0, 1], 0.9), ([1, 1, 0, 1, 1], 0.99), ([0, 1, 1, 1, 1], np.inf)],
)
def test_the_threshold_is_the_lowest_that_is_precise_and_never_splits_a_tie(right, threshold):
    confidence = np.array([0.99, 0.9, 0.9, 0.85, 0.5])
    assert lowest_threshold(confidence, np.array(right, bool), 0.95, 0.8) == threshold


def test_the_conformal_floor_is_the_order_statistic():
    assert conformal_floor(np.arange(1, 20) / 20, 0.9) == 0.1  # the floor(20 x 0.1)th lowest
    assert conformal_floor(np.array([0.5, 0.7]), 0.9) == 0
