"""Turning held-out scores into weights, probabilities and thresholds that mean what they say.

A member's temperature may vary with the burden. Logits add up the mutations' evidence, but a hypermutated tumour's
mutations, like the genes of one long amplification, have one cause and tell less than their number suggests.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray

_RIDGE = 10.0  # on the powers of a `BurdenEffect`


def fit_temperature(logits: FloatArray, labels: IntArray) -> float:
    """The T for which softmax(logits / T) has the least log loss.

    The targets are smoothed as if one more sample had been wrong, like Platt's, so that a small
    sample without a mistake does not drive T to zero.
    """
    from scipy.optimize import minimize_scalar  # slow to import, and prediction does not need it

    n_samples = len(labels)
    runner_up = np.where(np.arange(logits.shape[1]) == labels[:, None], -np.inf, logits).argmax(axis=1)

    def loss(log_temperature: float) -> float:
        log_p = log_softmax(logits / np.exp(log_temperature), axis=1)
        rows = np.arange(n_samples)
        return -float(log_p[rows, labels].sum() + log_p[rows, runner_up].mean())

    return float(np.exp(minimize_scalar(loss, bounds=(-7, 12), method="bounded", options={"xatol": 1e-3}).x))


def calibrated_log_loss(logits: FloatArray, labels: IntArray) -> float:
    """The log loss at the best temperature: a smooth score for tuning that no scale of the logits can game."""
    log_p = log_softmax(logits / fit_temperature(logits, labels), axis=1)
    return -float(log_p[np.arange(len(labels)), labels].clip(np.log(1e-4)).mean())


def lowest_threshold(confidence: FloatArray, right: BoolArray, precision: float, at_least: float) -> float:
    """The lowest threshold from `at_least` up at which the answers have this precision, or infinity."""
    order = np.argsort(-confidence, kind="stable")
    order = order[confidence[order] >= at_least]
    thresholds = np.append(confidence[order][:-1], at_least)[: len(order)]
    precise = np.cumsum(right[order]) >= precision * np.arange(1, len(order) + 1)
    last_of_ties = np.diff(confidence[order], append=-1) < 0
    return float(thresholds[precise & last_of_ties].min(initial=np.inf))


def conformal_floor(true_probability: FloatArray, coverage: float) -> float:
    """The split-conformal cut: a new sample's true class reaches it with probability `coverage` or more."""
    n_below = int(np.floor((len(true_probability) + 1) * (1 - coverage) + 1e-9))
    return float(np.sort(true_probability)[n_below - 1]) if n_below else 0.0


@dataclass(frozen=True)
class BurdenEffect:
    """Logits are multiplied by ((1 + burden) / (1 + typical)) ** power, with one power `below` and one `above`."""

    typical: float
    below: float
    above: float

    def factors(self, burden: FloatArray) -> FloatArray:
        """One for each sample. An unknown burden counts as typical."""
        return np.exp(_distances(burden, self.typical) @ [self.below, self.above])


def fit_burden_effect(logits: FloatArray, labels: IntArray, burden: FloatArray) -> tuple[float, BurdenEffect]:
    """The temperature at the median burden, and the effect, that have the least log loss.

    A ridge holds the powers near 0. The power `above` is never positive, so a great burden adds no certainty.
    """
    from scipy.optimize import minimize  # slow to import, and prediction does not need it

    typical, truths = float(np.median(burden)), logits[np.arange(len(labels)), labels]
    design = np.column_stack([np.ones(len(labels)), _distances(burden, typical)])
    ridge = np.array([0, _RIDGE, _RIDGE])

    def loss(point: FloatArray) -> tuple[float, FloatArray]:
        factors = np.exp(design @ point)
        log_p = log_softmax(logits * factors[:, None], axis=1)
        slopes = ((np.exp(log_p) * logits).sum(axis=1) - truths) * factors
        return ridge @ point**2 / 2 - log_p[np.arange(len(labels)), labels].sum(), slopes @ design + ridge * point

    bounds = [(-3, 3), (-1, 1), (-1, 0)]
    log_factor, below, above = minimize(loss, np.zeros(3), jac=True, bounds=bounds, options={"ftol": 1e-6}).x.tolist()
    return float(np.exp(-log_factor)), BurdenEffect(typical, below, above)


def _distances(burden: FloatArray, typical: float) -> FloatArray:
    """(n_samples, 2): how far each burden is below the typical one on the log scale, and how far above."""
    distance = np.nan_to_num(np.log1p(burden) - np.log1p(typical))
    return np.column_stack([distance.clip(max=0), distance.clip(min=0)])


def fit_stack(
    terms: FloatArray,
    labels: IntArray,
    default_weights: FloatArray,
    log_prior: FloatArray,
    offsets: FloatArray | float = 0.0,
    ridges: tuple[float, float] = (10.0, 10.0),
) -> tuple[FloatArray, FloatArray, bool]:
    """Weights w >= 0 and biases b, and whether they converged, for the least log loss of

        softmax(offsets + b + sum_t w_t terms[:, t])

    `terms` is (n_samples, n_terms, n_classes). The `ridges` hold w near `default_weights` and b near
    `log_prior`, so few samples, or none, still give a sensible answer. A default weight of 0 stays 0.
    """
    from scipy.optimize import minimize  # slow to import, and prediction does not need it

    n_samples, n_terms, n_classes = terms.shape
    if not n_samples:
        return default_weights, log_prior, True
    rows = np.arange(n_samples)
    flat = np.ascontiguousarray(terms.transpose(1, 0, 2), np.float64).reshape(n_terms, -1)
    defaults = np.concatenate([default_weights, log_prior])
    ridge = np.repeat(ridges, [n_terms, n_classes])

    # The weights' curvature is far above the biases', which would slow the search.
    scale = np.sqrt(ridge + n_samples * np.concatenate([0.1 * flat.var(axis=1), softmax(log_prior) / 4]))

    def loss(scaled: FloatArray) -> tuple[float, FloatArray]:
        point = scaled / scale
        logits = (point[:n_terms] @ flat).reshape(n_samples, n_classes) + point[n_terms:] + offsets
        logits -= logits.max(axis=1, keepdims=True)
        residuals = np.exp(logits)
        totals = residuals.sum(axis=1)
        residuals /= totals[:, None]
        residuals[rows, labels] -= 1
        gradient = np.concatenate([flat @ residuals.ravel(), residuals.sum(axis=0)]) + ridge * (point - defaults)
        return ridge @ (point - defaults) ** 2 / 2 + (np.log(totals) - logits[rows, labels]).sum(), gradient / scale

    bounds = [(0, None if weight else 0) for weight in default_weights] + [(None, None)] * n_classes
    found = minimize(loss, defaults * scale, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7})
    best = found.x / scale
    return best[:n_terms], best[n_terms:], bool(found.success)
