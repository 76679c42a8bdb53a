"""Solutions along a sequence of lambdas, for rows in memory or in blocks on workers.

On columns standardised by their weighted mean and population SD, each solution minimises

    mean_i -log softmax(b + x_i W)[y_i] + lambda sum_j [(1 - l1_ratio) ||W_j||_2 + l1_ratio ||W_j||_1]
"""

import math
import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cupdask.errors import InputError
from cupdask.numerics.arrays import FloatArray
from cupdask.numerics.group_lasso.loss import Coefficients, Evaluation, MultinomialLoss
from cupdask.numerics.group_lasso.newton import NewtonSolver
from cupdask.numerics.group_lasso.penalty import Penalty, lambda_max
from cupdask.numerics.group_lasso.problem import (
    TOLERANCE,
    GroupLassoPath,
    LabelledPath,
    LabelledRows,
    Problem,
    checked_lambdas,
    checked_rows,
    require_share,
)
from cupdask.numerics.group_lasso.sums import Fork, Result, Steps, TiledBlock, run_in_lockstep
from cupdask.numerics.group_lasso.tiles import Layout, measure
from cupdask.numerics.row_blocks import LocalBlocks, RowBlocks
from cupdask.numerics.threads import one_blas_thread

WIDEST_STRIDE = 0.6  # the least ratio of one lambda to the last; a wider gap is crossed in several strides
NO_SIGNAL = 1e-6  # stands in for lambda_max where no column tells anything about the classes
PROHIBITIVE_LAMBDA = 10.0  # keeps every feature out: on standardised columns no gradient exceeds the root of 2
ROUGHEST = 0.015  # a rough fit's tolerance is not loosened beyond this
LEAST_ROUGH = 0.01  # a fit to a looser tolerance is too short to be worth a fork
SCOUTING = 0.06  # the KKT residual at which a scout moves on, as a share of lambda; more misleads the next fit
ALL_ROWS = Problem()


class _Fit(NamedTuple):
    """What is kept of the fit at one lambda."""

    coef: Coefficients
    converged: bool
    held_out_loss: float


def group_lasso_path(
    X: Any,
    y: ArrayLike,
    lambdas: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    n_lambdas: int = 50,
    min_ratio: float = 0.01,
    l1_ratio: float = 0.0,
    tol: float = TOLERANCE,
) -> LabelledPath:
    """Fit the multinomial group lasso at each lambda, to a dense or sparse X and labels of any kind.

    By default `n_lambdas` fall evenly on a log scale, from the least that keeps every feature out to
    `min_ratio` times that. A fit ends when no feature's KKT residual exceeds `tol` times lambda (or times
    0.01, if that is less).
    """
    block, classes = checked_rows(X, y, sample_weight)
    rows = LocalBlocks([block])
    if lambdas is None:
        lambdas = lambda_sequence(rows, len(classes), n_lambdas=n_lambdas, min_ratio=min_ratio, l1_ratio=l1_ratio)
    (path,) = solve_paths(rows, len(classes), [ALL_ROWS], lambdas, l1_ratio=l1_ratio, tol=tol)
    warn_unless_converged([path])
    return LabelledPath(**vars(path), classes=classes)


def lambda_sequence(
    rows: RowBlocks[LabelledRows],
    n_classes: int,
    problem: Problem = ALL_ROWS,
    *,
    n_lambdas: int = 50,
    min_ratio: float = 0.01,
    l1_ratio: float = 0.0,
) -> FloatArray:
    """Lambdas that fall evenly on a log scale from the least that keeps every feature out."""
    require_share("l1_ratio", l1_ratio)
    require_share("min_ratio", min_ratio, allow_ends=False)
    if not isinstance(n_lambdas, Integral) or n_lambdas < 1:
        raise InputError(f"n_lambdas must be a whole number, 1 or more, not {n_lambdas!r}.")
    blocks, (loss,) = _prepare(rows, n_classes, [problem])
    ((null, _),) = _run(blocks, [_fit_intercept(NewtonSolver(loss), loss)])
    return max(lambda_max(null.gradient, l1_ratio), NO_SIGNAL) * np.geomspace(1, min_ratio, n_lambdas)


def solve_paths(
    rows: RowBlocks[LabelledRows],
    n_classes: int,
    problems: Sequence[Problem],
    lambdas: ArrayLike,
    *,
    l1_ratio: float = 0.0,
    tol: float = TOLERANCE,
    few_trips: bool = False,
) -> list[GroupLassoPath]:
    """Solve each problem at each lambda. The problems share one copy of the rows, and every round trip.

    `few_trips` is for rows on workers. It fits several lambdas at once to the same tolerance, which takes fewer round
    trips but more arithmetic and memory: each running fit keeps its own probabilities, at 4 bytes a row and class.
    It saves least where there are more features than rows.
    """
    require_share("l1_ratio", l1_ratio)
    require_share("tol", tol, allow_ends=False)
    lambdas = checked_lambdas(lambdas)
    if not problems:
        return []
    blocks, losses = _prepare(rows, n_classes, problems)
    solvers = [
        _follow_path(loss, lambdas, l1_ratio, _rough(tol) if problem.rough else tol, few_trips)
        for loss, problem in zip(losses, problems, strict=True)
    ]
    return [_as_path(loss, lambdas, fits) for loss, fits in zip(losses, _run(blocks, solvers), strict=True)]


def warn_unless_converged(paths: Sequence[GroupLassoPath]) -> None:
    """Issue scikit-learn's ConvergenceWarning, on behalf of the caller's caller."""
    failed = np.concatenate([path.lambdas[~path.converged] for path in paths])
    if len(failed):
        from sklearn.exceptions import ConvergenceWarning  # slow to import, and workers never need it

        message = (
            f"The group lasso did not converge in {len(failed)} fits, at lambdas up to {failed.max():.3g}. "
            "Use larger lambdas or a larger tol."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _prepare(
    rows: RowBlocks[LabelledRows], n_classes: int, problems: Sequence[Problem]
) -> tuple[RowBlocks[TiledBlock], list[MultinomialLoss]]:
    moments = measure(rows, n_classes, problems)
    layout = Layout.of(moments)
    losses = [MultinomialLoss(i, problem.held_out, moments, layout) for i, problem in enumerate(problems)]
    return rows.map(TiledBlock.of, layout), losses


def _rough(tol: float) -> float:
    """The tolerance of a fit that only scores held-out rows."""
    return max(tol, min(math.sqrt(tol), ROUGHEST))


def _run(blocks: RowBlocks[TiledBlock], solvers: Sequence[Steps[Result]]) -> list[Result]:
    # The products are small, and threaded ones would round in a way that depends on the machine.
    with one_blas_thread():
        return run_in_lockstep(blocks, solvers)


def _fit_intercept(solver: NewtonSolver, loss: MultinomialLoss) -> Steps[tuple[Evaluation, bool]]:
    """The best fit without any feature, with its whole gradient. It takes steps only if the rows have offsets."""
    return solver.minimise(Penalty.of(PROHIBITIVE_LAMBDA, 0), loss.null_model(), TOLERANCE)


def _follow_path(
    loss: MultinomialLoss, lambdas: FloatArray, l1_ratio: float, tol: float, few_trips: bool
) -> Steps[dict[int, _Fit]]:
    """Work down from the largest lambda, starting each fit from the trend of those before it.

    A fit need not be exact to start the next. With `few_trips` the way down only scouts each lambda, and leaves a fork
    there to finish the fit. So the result, each fit by its place in `lambdas`, is whole only when the forks have ended.
    """
    solver, fits = NewtonSolver(loss, few_trips), {}
    slack = SCOUTING if few_trips and tol < LEAST_ROUGH else 0.0

    def finish(fork: NewtonSolver, index: int, start: Coefficients) -> Steps[None]:
        at, converged = yield from fork.minimise(Penalty.of(lambdas[index], l1_ratio), start, tol)
        fits[index] = _Fit(at.coef, converged, at.held_out_loss)

    at, converged = yield from _fit_intercept(solver, loss)
    trail = [(lambda_max(at.gradient, l1_ratio), at.coef)]
    for index in np.argsort(-lambdas, kind="stable").tolist():
        target = float(lambdas[index])
        while trail[-1][0] > target:
            strength = max(target, WIDEST_STRIDE * trail[-1][0])
            penalty = Penalty.of(strength, l1_ratio)
            at, converged = yield from solver.minimise(penalty, _extrapolate(trail, penalty), tol, slack)
            trail = [trail[-1], (strength, at.coef)]
        if slack:
            yield Fork(finish(solver.fork(), index, at.coef))
        else:
            fits[index] = _Fit(at.coef, converged, at.held_out_loss)
    return fits


def _as_path(loss: MultinomialLoss, lambdas: FloatArray, fits: dict[int, _Fit]) -> GroupLassoPath:
    solutions, converged, held_out_loss = zip(*(fits[index] for index in range(len(lambdas))), strict=True)
    features, slopes, intercept = loss.on_original_scale(solutions)
    return GroupLassoPath(
        lambdas, loss.n_features, features, slopes, intercept, np.array(converged), np.array(held_out_loss)
    )


def _extrapolate(trail: Sequence[tuple[float, Coefficients]], penalty: Penalty) -> Coefficients:
    """Continue the line through the last two solutions, in log lambda."""
    if len(trail) < 2:
        return trail[-1][1]
    (older_strength, older), (last_strength, last) = trail
    stride, last_stride = math.log(last_strength / penalty.strength), math.log(older_strength / last_strength)
    if stride > 2 * last_stride:  # two close solutions differ mostly by their errors
        return last
    rows = last.rows + stride / last_stride * (last.rows - older.of(last.groups))
    penalty.stop_at_zero(rows, last.rows)
    return Coefficients(last.groups, rows)
