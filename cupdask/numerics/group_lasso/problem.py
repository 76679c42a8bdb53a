"""What goes into the solver and what comes out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.numerics.rowwise import Rowwise

TOLERANCE = 2e-4  # of the KKT residuals, as a share of lambda


@dataclass(frozen=True)
class LabelledRows(Rowwise):
    """One block of training rows. All blocks share their columns.

    `X` is (n_rows, n_features). Each row has a class number in `y`, an inner fold in `fold`, and perhaps a `weight`.
    `offsets`, (n_rows, n_classes), are added to the rows' logits while fitting.
    """

    X: sparse.csr_array | np.ndarray
    y: IntArray
    fold: IntArray
    weight: FloatArray | None = None
    offsets: FloatArray | None = None

    def weights(self) -> FloatArray:
        """Each row's weight, which is 1 if none were given."""
        return np.ones(len(self.y)) if self.weight is None else np.array(self.weight, dtype=np.float64)


@dataclass(frozen=True)
class Problem:
    """The choice of rows and columns for one fit.

    Rows of the fold `held_out` take no part, not even in standardisation. Only `columns` may be non-zero.
    A `rough` fit serves only to score the held-out rows, so it may end sooner.
    """

    held_out: int | None = None
    columns: BoolArray | None = None
    rough: bool = False


@dataclass(frozen=True)
class GroupLassoPath:
    """A problem's solution at each lambda, in the order in which the lambdas were given.

    `features` are those of the `n_features` that are in use at any lambda. `slopes` has their coefficients on the
    scale of X, as (n_lambdas, len(features), n_classes), and `intercept` is (n_lambdas, n_classes).
    `held_out_loss` is the weighted sum of -log p over the held-out rows.
    """

    lambdas: FloatArray
    n_features: int
    features: IntArray
    slopes: FloatArray
    intercept: FloatArray
    converged: BoolArray
    held_out_loss: FloatArray

    @cached_property
    def coef(self) -> FloatArray:
        """Every feature's coefficients, (n_lambdas, n_features, n_classes). On a wide design nearly all are zero."""
        coef = np.zeros((len(self.lambdas), self.n_features, self.slopes.shape[2]))
        coef[:, self.features] = self.slopes
        return coef


@dataclass(frozen=True)
class LabelledPath(GroupLassoPath):
    """A path with the labels that its last axis stands for."""

    classes: np.ndarray
