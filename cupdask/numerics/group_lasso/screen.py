"""Foreseeing which groups a fit can need, so that the others' gradients are worked out at most once for each lambda.

A group leaves zero only when its gradient is longer than lambda, and those lengths change smoothly along a path.
Following their trend keeps far fewer groups than the strong rule does, and like that rule it must be checked.
On a wide design, a bound on how far any gradient can have moved spares the check most of the groups.
"""

from typing import NamedTuple

import numpy as np

from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.group_lasso.blocks.sums import Steps
from cupdask.numerics.group_lasso.loss import Coefficients, Evaluation, Groups, MultinomialLoss

NEAR_ENTRY = 0.98  # a group is a candidate if its gradient is expected to be longer than this share of lambda
FEW_SPARED = 64  # if no more groups than this are left out, the check costs more than it saves
MANY_SPARED = 1000  # and unless more than this are, so does the bound


class Survey(NamedTuple):
    """The lengths of all groups' gradients at the end of a fit. Each is wrong by at most its `doubt`."""

    strength: float
    at: Evaluation
    lengths: FloatArray
    doubt: FloatArray | float = 0.0


class Screen:
    """The choice of candidates for each fit of one problem: the groups whose gradients the fit follows.

    `expected` is the length that each group's gradient is expected to have at the present lambda.
    """

    def __init__(self, loss: MultinomialLoss) -> None:
        self._loss = loss
        self._n_groups = len(loss.all_groups.numbers)
        self._trail: list[Survey] = []  # at the last two lambdas
        self.expected: FloatArray = np.full(self._n_groups, np.inf, np.float32)

    def candidates(self, strength: float, start: Coefficients) -> Groups:
        """The groups that `start` uses already, and those that may enter at the lambda `strength`."""
        if self._n_groups <= FEW_SPARED:
            return self._loss.all_groups
        if len(self._trail) == 2:
            older, last = self._trail
            stride, last_stride = last.strength - strength, older.strength - last.strength
            self.expected = last.lengths + min(stride / last_stride, 2) * (last.lengths - older.lengths)
        return self._near_entry(strength, start.in_use())

    def check(self, strength: float, at: Evaluation) -> Steps[Groups | None]:
        """Check at the end of a fit that no other group may want to enter. If one does, give more candidates."""
        survey = yield from self._survey(strength, at)
        self.expected = survey.lengths
        missed = survey.lengths > strength
        missed[at.candidates.numbers] = False
        if np.count_nonzero(missed):
            return self._near_entry(strength, at.candidates.numbers)
        self._trail = [*self._trail[-1:], survey]
        return None

    def _survey(self, strength: float, at: Evaluation) -> Steps[Survey]:
        """Measure each gradient that may be longer than `strength`. The others are taken to shrink with lambda."""
        if self._n_groups - len(at.candidates.numbers) <= MANY_SPARED:
            return Survey(strength, at, (yield from self._loss.steepness(at, self._loss.all_groups)))
        last = self._trail[-1]
        factor = strength / last.strength
        drift = yield from self._loss.drift(at, last.at, factor)
        lengths, doubt = factor * last.lengths, factor * last.doubt + drift * self._loss.column_rms
        unsure = (lengths + doubt > strength).nonzero()[0]
        lengths[unsure] = yield from self._loss.steepness(at, self._loss.groups(unsure))
        doubt[unsure] = 0
        return Survey(strength, at, lengths, doubt)

    def _near_entry(self, strength: float, kept: IntArray) -> Groups:
        is_near = self.expected > NEAR_ENTRY * strength
        is_near[kept] = True
        numbers = is_near.nonzero()[0]
        if len(is_near) - len(numbers) <= max(FEW_SPARED, len(numbers) // 2):
            return self._loss.all_groups
        return self._loss.groups(numbers)
