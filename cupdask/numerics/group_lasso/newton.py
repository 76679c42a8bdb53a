"""An active-set Newton method for one problem, which keeps what it learns from one lambda to the next.

Its `Screen` foresees which groups a fit can need, so that the others' gradients are worked out at most once for each
lambda. A group leaves zero only when its gradient is longer than lambda, and those lengths change smoothly along a
path. Following their trend keeps far fewer groups than the strong rule does, and like that rule it must be checked.
On a wide design, a bound on how far any gradient can have moved spares the check most of the groups.
"""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

import numpy as np

from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.group_lasso.loss import Coefficients, Curvature, Evaluation, Groups, MultinomialLoss
from cupdask.numerics.group_lasso.penalty import Penalty, longest_row
from cupdask.numerics.group_lasso.preconditioner import Coupling, Preconditioner
from cupdask.numerics.group_lasso.quadratic import FEW_GROUPS, QuadraticModel, WorkingSet, choose_working_rows, largest
from cupdask.numerics.group_lasso.sums import Steps

MAX_ITERATIONS = 200
FORCING = 0.1  # a Newton step aims to leave this share of the KKT residual
NEARING = 3  # or this many times its ratio to lambda, if that is less, for near the optimum the model can be trusted
MARGIN = 0.8  # but never less than this share of what ends the fit

# What float32 products can resolve.
GRADIENT_NOISE = 3e-7
LOSS_NOISE = 1e-6
# Above this lambda the tolerance stays put, as a hypermutator's probabilities feel the least error.
LOOSEST_LAMBDA = 0.01

CURVATURE_LIFE = 80  # in Hessian products
LEAST_COUPLED = 0.9  # the share of the working set whose correlations a curvature must have, to be used again
NEAR_ENTRY = 0.98  # a group is a candidate if its gradient is expected to be longer than this share of lambda
FEW_SPARED = 64  # if no more groups than this are left out, the check costs more than it saves
MANY_SPARED = 1000  # and unless more than this are, so does the bound, or a round trip for the check


class NewtonSolver:
    """The solver of one problem. It keeps its working set and preconditioner from one penalty to the next.

    It narrows the groups down twice. The candidates are those whose gradients it follows during a fit, and the
    working set is the candidates that a step may move. The other groups' gradients are checked when the fit ends.
    That takes a round trip, so with `few_trips` more of the groups are candidates.
    """

    def __init__(self, loss: MultinomialLoss, few_trips: bool = False) -> None:
        self._loss = loss
        self._screen = Screen(loss, MANY_SPARED if few_trips else FEW_SPARED)
        self._curvature: Curvature | None = None
        self._curvature_age = 0
        self._coupling: Coupling | None = None

    def fork(self) -> "NewtonSolver":
        """A second solver, which starts with all that this one has learnt and goes on by itself."""
        twin = copy(self)
        twin._screen = copy(self._screen)
        return twin

    def minimise(
        self, penalty: Penalty, start: Coefficients, tol: float, slack: float = 0.0
    ) -> Steps[tuple[Evaluation, bool]]:
        """Minimise the loss plus `penalty`, from the coefficients `start`.

        Returns the best point found, and whether it meets the KKT conditions: to `tol`, or to `slack` times lambda.
        """
        threshold = max(tol * min(penalty.strength, LOOSEST_LAMBDA), slack * penalty.strength, GRADIENT_NOISE)
        candidates = self._screen.candidates(penalty.strength, start)
        while True:
            at = yield from self._loss.evaluate(start, candidates)
            at, converged = yield from self._descend(penalty, at, threshold)
            more = yield from self._screen.check(penalty.strength, at)
            if more is None:
                return at, converged
            start, candidates = at.coef, more

    def _descend(self, penalty: Penalty, at: Evaluation, threshold: float) -> Steps[tuple[Evaluation, bool]]:
        """Take Newton steps until no candidate's KKT residual is longer than `threshold`."""
        for _ in range(MAX_ITERATIONS):
            residual = _kkt_residual(penalty, at)
            violation = longest_row(residual)
            if violation <= threshold:
                return at, True

            model, precondition = yield from self._model(penalty, at, residual)
            goal = max(min(FORCING, NEARING * violation / penalty.strength) * violation, MARGIN * threshold)
            step = yield from model.minimise(precondition, goal)
            self._curvature_age += model.n_products

            better = yield from self._first_better(model, step, penalty, at, violation)
            if better is None:
                break
            at = better
        return at, False

    def _model(
        self, penalty: Penalty, at: Evaluation, residual: FloatArray
    ) -> Steps[tuple[QuadraticModel, Preconditioner]]:
        """The quadratic model at a point. It keeps the last working set, unless that is stale or lacks a group."""
        coupling = self._coupling
        if coupling and self._curvature_age <= CURVATURE_LIFE and coupling.working.covers(at.candidates, residual):
            model = QuadraticModel(self._loss, penalty, at, residual, coupling.working)
        else:
            numbers = at.candidates.numbers[choose_working_rows(at.coef.of(at.candidates), residual)]
            curvature = yield from self._recent_curvature(at, numbers)
            working = WorkingSet(self._loss.groups(numbers), curvature)
            model = QuadraticModel(self._loss, penalty, at, residual, working)
            coupling = self._coupling = Coupling(working, model, coupling)
        return model, Preconditioner(coupling, model)

    def _first_better(
        self, model: QuadraticModel, step: FloatArray, penalty: Penalty, at: Evaluation, violation: float
    ) -> Steps[Evaluation | None]:
        """The line search: the first trial point that lowers the objective, if any does.

        Where rounding hides the change in the objective, the KKT residual decides.
        """
        objective = at.loss + penalty.value(model.coef)
        for rows in _trials(model, step, penalty, at):
            trial = yield from self._loss.evaluate(Coefficients(model.groups, rows), at.candidates)
            rise = trial.loss + penalty.value(rows) - objective
            if rise < 0 or (rise < LOSS_NOISE and longest_row(_kkt_residual(penalty, trial)) < violation):
                return trial
        return None

    def _recent_curvature(self, at: Evaluation, working: IntArray) -> Steps[Curvature]:
        if (
            self._curvature is None
            or self._curvature_age > CURVATURE_LIFE
            or np.count_nonzero(self._curvature.is_known[working]) < len(working)
            or 1 + np.count_nonzero(self._curvature.places[working]) < LEAST_COUPLED * len(working)
        ):
            # The groups with the steepest gradients will be the next to enter.
            promise = self._screen.expected.copy()
            promise[working] = np.inf
            steepest = largest(promise, 2 * len(working) + 4 * FEW_GROUPS)
            known = self._loss.groups(np.union1d(working, steepest))
            coupled = self._loss.groups(np.union1d(working, steepest[: len(working) * 5 // 4 + FEW_GROUPS]))
            self._curvature = yield from self._loss.curvature(at, known, coupled)
            self._curvature_age = 0
        return self._curvature


def _kkt_residual(penalty: Penalty, at: Evaluation) -> FloatArray:
    """The KKT residual of each candidate."""
    return penalty.kkt_residual(at.coef.of(at.candidates), at.gradient)


def _trials(model: QuadraticModel, step: FloatArray, penalty: Penalty, at: Evaluation) -> Iterator[FloatArray]:
    """Ever shorter Newton steps, then proximal-gradient steps, of which a short enough one must descend."""
    for _ in range(8):
        yield model.moved(step)
        step = step / 2
    gradient = model.groups.rows_from(at.candidates, at.gradient)
    for quarterings in range(12):
        length = 0.25**quarterings
        yield penalty.shrink(model.coef - length * gradient, length)


class Survey(NamedTuple):
    """The lengths of all groups' gradients at the end of a fit. Each is wrong by at most its `doubt`."""

    strength: float
    at: Evaluation
    lengths: FloatArray
    doubt: FloatArray | float = 0.0


class Screen:
    """The choice of candidates for each fit of one problem: the groups whose gradients the fit follows.

    `expected` is the length that each group's gradient is expected to have at the present lambda. All groups are
    candidates unless more than `few_spared` can be left out.
    """

    def __init__(self, loss: MultinomialLoss, few_spared: int) -> None:
        self._loss, self._few_spared = loss, few_spared
        self._n_groups = len(loss.all_groups.numbers)
        self._trail: list[Survey] = []  # at the last two lambdas
        self.expected: FloatArray = np.full(self._n_groups, np.inf, np.float32)

    def candidates(self, strength: float, start: Coefficients) -> Groups:
        """The groups that `start` uses already, and those that may enter at the lambda `strength`."""
        if self._n_groups <= self._few_spared:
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
        if at.candidates is not self._loss.all_groups:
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
        if len(is_near) - len(numbers) <= max(self._few_spared, len(numbers) // 2):
            return self._loss.all_groups
        return self._loss.groups(numbers)
