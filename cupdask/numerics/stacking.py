"""Weighing several sources of log evidence into one set of logits."""

import numpy as np
from scipy.special import log_softmax

from cupdask.numerics.arrays import FloatArray, IntArray

_WEIGHT_RIDGE = 10.0
_BIAS_RIDGE = 10.0


def fit_stack(
    terms: FloatArray, labels: IntArray, usual_weights: FloatArray, log_prior: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Weights w >= 0 and biases b that minimise the log loss of softmax(b + sum_t w_t terms[:, t]).

    `terms` is (n_samples, n_terms, n_classes). A ridge holds w near `usual_weights` and b near
    `log_prior`, so few samples, or none, still give a sensible answer.
    """
    from scipy.optimize import minimize  # slow to import, and prediction does not need it

    n_samples, n_terms, n_classes = terms.shape
    rows = np.arange(n_samples)
    flat = np.ascontiguousarray(terms.transpose(1, 0, 2), np.float64).reshape(n_terms, -1)
    start = np.concatenate([usual_weights, log_prior])
    ridge = np.repeat([_WEIGHT_RIDGE, _BIAS_RIDGE], [n_terms, n_classes])

    def loss(point: FloatArray) -> tuple[float, FloatArray]:
        log_p = log_softmax((point[:n_terms] @ flat).reshape(n_samples, n_classes) + point[n_terms:], axis=1)
        residuals = np.exp(log_p)
        residuals[rows, labels] -= 1
        gradient = np.concatenate([flat @ residuals.ravel(), residuals.sum(axis=0)]) + ridge * (point - start)
        return ridge @ (point - start) ** 2 / 2 - log_p[rows, labels].sum(), gradient

    bounds = [(0, None)] * n_terms + [(None, None)] * n_classes
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x
    return best[:n_terms], best[n_terms:]
