"""An active-set Newton method."""

import numpy as np
from scipy import linalg

from cupdask.numerics.arrays import FloatArray
from cupdask.numerics.group_lasso.loss import Evaluation, MultinomialLoss
from cupdask.numerics.group_lasso.penalty import Penalty, row_dots, row_norms, unit_rows
from cupdask.numerics.group_lasso.sums import Steps

MAX_ITERATIONS = 200
MAX_CG_ITERATIONS = 30
GRADIENT_NOISE = 5e-7
LOSS_NOISE = 1e-7


def minimise(
    loss: MultinomialLoss, penalty: Penalty, start: FloatArray, tol: float
) -> Steps[tuple[Evaluation, bool]]:
    threshold = max(tol * penalty.strength, GRADIENT_NOISE)
    current = yield from loss.evaluate(start)
    for _ in range(MAX_ITERATIONS):
        residual = penalty.kkt_residual(current.coef, current.gradient)
        if row_norms(residual).max() <= threshold:
            return current, True
        current = yield from _newton_step(loss, penalty, current, residual, threshold)
    return current, False


def _newton_step(
    loss: MultinomialLoss, penalty: Penalty, at: Evaluation, residual: FloatArray, threshold: float
) -> Steps[Evaluation]:
    heading = np.where(at.coef, at.coef, -residual)
    working = heading.any(axis=1)
    working[0] = True
    groups = loss.groups(np.flatnonzero(working))
    gram = yield from loss.gram(at, groups)
    coef, r = at.coef[working], -residual[working].astype(np.float32)
    radius = row_norms(coef)
    unit = unit_rows(np.where(radius[:, None] > 0, coef, r)).astype(np.float32)
    radius = np.where(radius > 0, radius, 0.1 * row_norms(r) / (gram.diagonal() + 1e-6) + 1e-12)
    bend = (penalty.group / radius).astype(np.float32)
    bend[0] = 0
    free = (heading[working] != 0) if penalty.l1 else np.ones(coef.shape, bool)
    free[0] = True
    damping = 0.1 * row_norms(r).max()
    factor = linalg.cho_factor(
        gram + np.diag(0.5 * bend + damping + 1e-4 * gram.diagonal()), check_finite=False
    )
    step, direction, previous = np.zeros_like(r), np.zeros_like(r), np.inf
    goal = max(0.5 * threshold, 0.1 * row_norms(r).max())
    for _ in range(MAX_CG_ITERATIONS):
        z = linalg.cho_solve(factor, r, check_finite=False) * free
        size = float(np.vdot(z, r))
        direction, previous = z + size / previous * direction, size
        product = yield from loss.hessian_product(at, groups, direction)
        product += (
            bend[:, None] * (direction - unit * row_dots(unit, direction)[:, None]) + damping * direction
        )
        product *= free
        length = size / np.vdot(direction, product)
        step += length * direction
        r -= length * product
        if row_norms(r).max() <= goal:
            break
    objective = at.loss + penalty.value(at.coef)
    for length in 0.5 ** np.arange(6):
        moved = at.coef.copy()
        moved[working] += length * step
        trial = yield from loss.evaluate(penalty.stop_at_zero(moved, heading))
        if trial.loss + penalty.value(trial.coef) <= objective + LOSS_NOISE:
            return trial
    for length in 4 * 0.25 ** np.arange(12):
        trial = yield from loss.evaluate(penalty.shrink(at.coef - length * at.gradient, length))
        if trial.loss + penalty.value(trial.coef) <= objective + LOSS_NOISE:
            return trial
    return at
