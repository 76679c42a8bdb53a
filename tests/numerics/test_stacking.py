import numpy as np
import pytest
import scipy.optimize
from scipy.special import softmax

from cupdask.numerics.calibration import fit_stack

WEIGHTS, BIAS = np.array([1.5, 0, 0.4]), np.array([0.5, 0, -0.2, -0.3])


def simulate(offsets=0.0):
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(20_000, 3, 4))
    return terms, rng.multinomial(1, softmax(WEIGHTS @ terms + BIAS + offsets, axis=1)).argmax(axis=1)


@pytest.mark.parametrize("offsets", [0.0, np.random.default_rng(1).normal([1, 0, 0, 0], 1, (20_000, 4))])
def test_known_weights_and_biases_are_recovered(offsets):
    weights, bias, converged = fit_stack(*simulate(offsets), np.ones(3), np.zeros(4), offsets)
    np.testing.assert_allclose([*weights, *bias], [*WEIGHTS, *BIAS], atol=0.05)
    assert converged


def test_without_samples_the_default_weights_stand():
    weights, bias, _ = fit_stack(np.empty((0, 2, 3)), np.empty(0, int), np.array([0.5, 1]), np.log([0.2, 0.3, 0.5]))
    np.testing.assert_allclose([*weights, *np.exp(bias)], [0.5, 1, 0.2, 0.3, 0.5])


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    minimize = scipy.optimize.minimize
    monkeypatch.setattr(
        scipy.optimize, "minimize", lambda *args, **named: minimize(*args, **named | {"options": {"maxiter": 1}})
    )
    assert not fit_stack(*simulate(), np.ones(3), np.zeros(4))[2]
