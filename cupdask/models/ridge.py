"""The LoCUP paper's comparator: multinomial ridge regression, which knows nothing of purity."""

import numpy as np
from pydantic import PositiveFloat

from cupdask.models.expression_folds import Reduced
from cupdask.models.expression_predictor import OnComponents
from cupdask.models.linear import Linear
from cupdask.models.recipe import Grid
from cupdask.models.reduced_search import ReducedRecipe
from cupdask.numerics.arrays import FloatArray


class Ridge(ReducedRecipe):
    """It minimises the mean log loss plus penalty |W|^2 / 2.

    As in the paper it learns tissues: a normal is an example of the types that arise in its organ.
    """

    penalties: Grid[PositiveFloat] = (0.003, 0.01, 0.03, 0.1)

    def head(self, reduced: Reduced, axes: FloatArray, penalty: float) -> OnComponents:
        from sklearn.linear_model import LogisticRegression

        tissues, types = reduced.tissues, np.arange(len(reduced.tissues.home))
        member = np.where(
            tissues.labels[:, None] >= 0,
            tissues.labels[:, None] == types,
            tissues.host[:, None] == tissues.home,
        )
        rows, labels = np.nonzero(member)
        weights = 1 / member.sum(axis=1)[rows]
        regression = LogisticRegression(C=1 / (penalty * weights.sum()), max_iter=1000)
        linear = Linear.from_estimator(
            regression.fit((reduced.training.components @ axes)[rows], labels, weights), len(types)
        )
        return OnComponents(Linear(axes @ linear.coef, linear.intercept))
