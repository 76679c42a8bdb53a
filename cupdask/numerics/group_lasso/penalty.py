"""The sparse group lasso: sum over j of `group` ||W_j||_2 + `l1` ||W_j||_1. Row 0, the intercept, is free."""

from dataclasses import dataclass

import numpy as np

from cupdask.numerics.arrays import FloatArray
from cupdask.numerics.compiling import kernel
from cupdask.numerics.group_lasso.groupwise import TINY, longest_row
from cupdask.numerics.group_lasso.simd import LANES, load, row_dot, spread, store


@dataclass(frozen=True)
class Penalty:
    """The penalty at one lambda: the weight of the groups' lengths, and that of single coefficients' sizes."""

    group: float
    l1: float

    @classmethod
    def of(cls, strength: float, l1_ratio: float) -> "Penalty":
        """The penalty whose lambda is `strength`, of which the share `l1_ratio` falls on single coefficients."""
        return cls(float(strength * (1 - l1_ratio)), float(strength * l1_ratio))

    @property
    def strength(self) -> float:
        """Lambda, the sum of the two weights."""
        return self.group + self.l1

    def value(self, coef: FloatArray) -> float:
        """What the penalty adds to the objective at `coef`."""
        lengths = self.group * _sum_of_lengths(coef)
        return lengths + self.l1 * float(np.abs(coef[1:]).sum(dtype=np.float64)) if self.l1 else lengths

    def shrink(self, coef: FloatArray, step: float = 1.0) -> FloatArray:
        """Pull coefficients towards zero, by the proximal operator of `step` times the penalty.

        That is the same as finding the shortest subgradient at zero, with `coef` for the loss's gradient.
        """
        return Penalty(step * self.group, step * self.l1).kkt_residual(np.zeros_like(coef), coef)

    def kkt_residual(self, coef: FloatArray, gradient: FloatArray) -> FloatArray:
        """The objective's shortest subgradient, given the loss's gradient. It is zero at the optimum."""
        residual = gradient.copy()
        if self.l1:
            residual[1:] += np.where(coef, self.l1 * np.sign(coef), -gradient.clip(-self.l1, self.l1))[1:]
        _add_group_subgradient(coef, self.group, residual)
        return residual

    def stop_at_zero(self, coef: FloatArray, heading: FloatArray) -> None:
        """Set to zero, in place, whatever a step has taken through zero, where the penalty has a kink.

        These are the groups and coefficients that now point away from `heading`.
        """
        if self.l1:
            coef[1:] *= coef[1:] * heading[1:] > 0
        else:
            _zero_reversed_groups(coef, heading)


def lambda_max(null_gradient: FloatArray, l1_ratio: float) -> float:
    """The least lambda at which every group is zero, by bisection between the two pure penalties' values."""
    slopes = null_gradient[1:]
    low, high = float(np.abs(slopes).max(initial=0)), longest_row(slopes)
    while l1_ratio and high - low > 1e-8 * high:
        middle = (low + high) / 2
        enters = Penalty.of(middle, l1_ratio).shrink(null_gradient)[1:].any()
        low, high = (middle, high) if enters else (low, middle)
    return high


@kernel
def _add_group_subgradient(coef: FloatArray, weight: float, residual: FloatArray) -> None:
    """Add `weight` times each group's direction to its residual. A group at zero instead takes up to `weight` off."""
    for j in range(1, len(coef)):
        radius, length = np.sqrt(row_dot(coef, coef, j)), np.sqrt(row_dot(residual, residual, j))
        kept = spread(1.0 if radius > 0 else max(1 - weight / max(length, TINY), 0.0))
        pull = spread(weight / max(radius, TINY))
        for k in range(0, coef.shape[1], LANES):
            store(residual, j, k, kept * load(residual, j, k) + pull * load(coef, j, k))


@kernel
def _zero_reversed_groups(coef: FloatArray, heading: FloatArray) -> None:
    for j in range(1, len(coef)):
        if not row_dot(coef, heading, j) > 0:
            for k in range(0, coef.shape[1], LANES):
                store(coef, j, k, spread(0))


@kernel
def _sum_of_lengths(coef: FloatArray) -> float:
    total = 0.0
    for j in range(1, len(coef)):
        total += np.sqrt(row_dot(coef, coef, j))
    return total
