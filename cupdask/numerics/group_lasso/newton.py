"""An active-set Newton method for one problem, which keeps what it learns from one lambda to the next."""

from collections.abc import Iterator

import numpy as np

from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.group_lasso.blocks.sums import Steps
from cupdask.numerics.group_lasso.groupwise import longest_row
from cupdask.numerics.group_lasso.loss import Coefficients, Curvature, Evaluation, MultinomialLoss
from cupdask.numerics.group_lasso.penalty import Penalty
from cupdask.numerics.group_lasso.preconditioner import Coupling, Preconditioner
from cupdask.numerics.group_lasso.quadratic import QuadraticModel
from cupdask.numerics.group_lasso.screen import Screen
from cupdask.numerics.group_lasso.working_set import FEW_GROUPS, WorkingSet, choose_working_rows, largest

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


class NewtonSolver:
    """The solver of one problem. It keeps its working set and preconditioner from one penalty to the next.

    It narrows the groups down twice. The candidates are those whose gradients it follows during a fit, and the
    working set is the candidates that a step may move. The other groups' gradients are checked when the fit ends.
    """

    def __init__(self, loss: MultinomialLoss) -> None:
        self._loss = loss
        self._screen = Screen(loss)
        self._curvature: Curvature | None = None
        self._curvature_age = 0
        self._coupling: Coupling | None = None

    def minimise(self, penalty: Penalty, start: Coefficients, tol: float) -> Steps[tuple[Evaluation, bool]]:
        """Minimise the loss plus `penalty`, from the coefficients `start`.

        Returns the best point found, and whether it meets the KKT conditions.
        """
        threshold = max(tol * min(penalty.strength, LOOSEST_LAMBDA), GRADIENT_NOISE)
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
        """Where rounding hides the change in the objective, the KKT residual decides."""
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
