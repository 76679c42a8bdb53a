"""The groups that a Newton step may move."""

import numpy as np

from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.numerics.compiling import kernel
from cupdask.numerics.group_lasso.groupwise import nonzero_groups, row_norms
from cupdask.numerics.group_lasso.loss import Curvature, Groups
from cupdask.numerics.group_lasso.simd import row_dot

FEW_GROUPS = 32  # this many may always enter at once


class WorkingSet:
    """The `groups` that Newton steps may move, with their rows of a curvature's `centre` and `diagonal`."""

    def __init__(self, groups: Groups, curvature: Curvature) -> None:
        self.groups, self.curvature = groups, curvature
        self.centre = groups.rows_from(curvature.known, curvature.centre)
        self.diagonal = groups.rows_from(curvature.known, curvature.diagonal)
        self._is_member = np.zeros_like(curvature.is_known)
        self._is_member[groups.numbers] = True

    def covers(self, candidates: Groups, kkt_residual: FloatArray) -> bool:
        """Whether it holds every candidate that violates the KKT conditions."""
        return _covers(self._is_member, candidates.numbers, kkt_residual)


def choose_working_rows(coef: FloatArray, kkt_residual: FloatArray) -> IntArray:
    """The non-zero rows, and at most as many again of the zero ones that most want to enter."""
    active, urgency = nonzero_groups(coef), row_norms(kkt_residual)
    urgency[active] = np.inf
    wanting, room = urgency.nonzero()[0], len(active) + max(len(active), FEW_GROUPS)
    return wanting if len(wanting) <= room else np.sort(largest(urgency, room))


def largest(values: FloatArray, count: int) -> IntArray:
    """The places of the `count` largest values, from the largest down."""
    cut = max(len(values) - count, 0)
    places = np.flatnonzero(values >= np.partition(values, cut)[cut])
    return places[np.argsort(-values[places], kind="stable")[:count]]


@kernel
def _covers(is_member: BoolArray, numbers: IntArray, residual: FloatArray) -> bool:
    n_left_out = 0
    for j in range(len(numbers)):
        n_left_out += not is_member[numbers[j]] and row_dot(residual, residual, j) > 0
    return n_left_out == 0
