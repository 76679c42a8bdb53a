import numpy as np
from scipy.special import softmax

from cupdask.numerics.stacking import fit_stack


def test_known_weights_and_biases_are_recovered():
    rng = np.random.default_rng(0)
    terms, bias = rng.normal(size=(20_000, 3, 4)), np.array([0.5, 0, -0.2, -0.3])
    labels = rng.multinomial(1, softmax(np.array([1.5, 0, 0.4]) @ terms + bias, axis=1)).argmax(axis=1)
    weights, found = fit_stack(terms, labels, np.ones(3), np.zeros(4))
    np.testing.assert_allclose([*weights, *found], [1.5, 0, 0.4, *bias], atol=0.05)


def test_without_samples_the_usual_weights_stand():
    weights, bias = fit_stack(np.empty((0, 2, 3)), np.empty(0, int), np.array([0.5, 1]), np.log([0.2, 0.3, 0.5]))
    np.testing.assert_allclose([*weights, *np.exp(bias)], [0.5, 1, 0.2, 0.3, 0.5])
