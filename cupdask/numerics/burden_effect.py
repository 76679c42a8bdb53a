"""How far to trust a member's logits, by the number of mutations that they rest on.

Logits add up the mutations' evidence, so they grow with the burden. But a hypermutated tumour's mutations, like the
genes of one long amplification, have one cause and tell less than their number suggests.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from cupdask.numerics.arrays import FloatArray, IntArray

_RIDGE = 10.0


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

    A ridge holds the powers near 0. That above is never positive, so no burden, however great, makes for certainty.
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
