"""One problem's multinomial loss on standardised columns, from sums over the shared tiles.

    loss(W) = weighted mean over training rows of -log softmax(W[0] + z_i W[1:])[y_i]

W has a row for the intercept and for each usable feature, and a column for each class that has training rows.
Standardisation is applied to W and to the sums, never to the rows.
"""

from dataclasses import dataclass

import numpy as np

from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.group_lasso.moments import Moments
from cupdask.numerics.group_lasso.simd import padded
from cupdask.numerics.group_lasso.sums import Gram, HessianProduct, LossAndGradient, Point, Steps
from cupdask.numerics.group_lasso.tiles import Columns, Layout

ABSENT_LOGIT = -30.0  # for a class without training rows
PADDING_LOGIT = -1e30


@dataclass(frozen=True)
class Evaluation:
    coef: FloatArray
    loss: float
    held_out_loss: float
    gradient: FloatArray
    point: Point


@dataclass(frozen=True)
class Groups:
    """Some rows of W, the intercept's first. Their standardised columns are scale * tile column - shift."""

    numbers: IntArray
    columns: Columns
    scale: FloatArray
    shift: FloatArray


class MultinomialLoss:
    def __init__(self, problem: int, held_out: int | None, moments: Moments, layout: Layout) -> None:
        self._problem, self._held_out, self._layout = problem, held_out, layout
        self._class_weight = moments.class_weight[problem]
        self._n_features = moments.sd.shape[1]
        self._width = padded(len(self._class_weight))
        present = np.flatnonzero(self._class_weight)
        # A slice is several times quicker than an index array.
        self._present = slice(len(present)) if present[-1] == len(present) - 1 else present
        self.n_classes = len(present)

        usable = np.flatnonzero(moments.sd[problem, layout.features])
        self._features = layout.features[usable]
        self._mean, self._sd = moments.mean[problem, self._features], moments.sd[problem, self._features]
        self._columns = np.r_[0, 1 + usable]
        self._scale = np.r_[1, layout.scale[usable] / self._sd]
        self._shift = np.r_[0, (self._mean - layout.centre[usable]) / self._sd]
        self._all = self.groups(np.arange(len(self._columns)))

    def groups(self, numbers: IntArray) -> Groups:
        columns = Columns.of(self._columns[numbers], self._layout)
        scale, shift = self._scale[numbers, None], self._shift[numbers]
        return Groups(numbers, columns, scale.astype(np.float32), shift.astype(np.float32))

    def null_model(self) -> FloatArray:
        """The best W with nothing but an intercept."""
        coef = np.zeros((len(self._columns), self.n_classes))
        logits = np.log(self._class_weight[self._present])
        coef[0] = logits - logits.mean()
        return coef

    def evaluate(self, coef: FloatArray) -> Steps[Evaluation]:
        in_use = coef.any(axis=1)
        in_use[0] = True
        groups = self.groups(np.flatnonzero(in_use))
        fixed = np.full(self._width, PADDING_LOGIT)
        fixed[: len(self._class_weight)] = np.where(self._class_weight > 0, 0, ABSENT_LOGIT)
        tile_coef = self._to_tiles(groups, coef[in_use])
        tile_coef[0] += fixed
        point = Point(self._problem, self._held_out, self._class_weight.sum(), groups.columns, tile_coef)
        loss, held_out_loss, gradient = yield LossAndGradient(point, self._all.columns)
        return Evaluation(coef, loss, held_out_loss, self._from_tiles(self._all, gradient), point)

    def hessian_product(self, at: Evaluation, groups: Groups, direction: FloatArray) -> Steps[FloatArray]:
        product = yield HessianProduct(at.point, groups.columns, self._to_tiles(groups, direction))
        return self._from_tiles(groups, product)

    def gram(self, at: Evaluation, groups: Groups) -> Steps[FloatArray]:
        """The mean over classes of the Hessian's block for `groups`."""
        gram = yield Gram(at.point, groups.columns)
        for _ in range(2):
            gram = (groups.scale * gram - np.outer(groups.shift, gram[0])).T
        return gram / max(self.n_classes - 1, 1)

    def on_original_scale(self, coef: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Coefficients and intercepts for all the features and classes of the rows as they were given."""
        slopes = np.zeros((self._n_features, self.n_classes))
        slopes[self._features] = coef[1:] / self._sd[:, None]
        all_slopes = np.zeros((self._n_features, len(self._class_weight)))
        all_slopes[:, self._present] = slopes
        intercept = np.full(len(self._class_weight), ABSENT_LOGIT)
        intercept[self._present] = coef[0] - self._mean @ slopes[self._features]
        return all_slopes, intercept

    def _to_tiles(self, groups: Groups, coef: FloatArray) -> FloatArray:
        out = np.zeros((len(coef), self._width), np.float32)
        out[:, self._present] = groups.scale * coef
        out[0, self._present] = coef[0] - groups.shift @ coef
        return out

    def _from_tiles(self, groups: Groups, sums: FloatArray) -> FloatArray:
        sums = sums[:, self._present]
        return groups.scale * sums - groups.shift[:, None] * sums[0]
