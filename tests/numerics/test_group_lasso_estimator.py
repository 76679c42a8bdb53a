"""The scikit-learn estimator, on simulated data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_predict
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from cupdask.errors import InputError
from cupdask.numerics.group_lasso import newton
from cupdask.numerics.group_lasso.estimator import GroupLassoClassifier

X, y = make_classification(150, 10, n_informative=4, n_classes=3, random_state=0)


@parametrize_with_checks([GroupLassoClassifier(0.02), GroupLassoClassifier(cv=2, n_lambdas=4, min_ratio=0.1)])
def test_follows_scikit_learns_conventions(estimator, check):
    check(estimator)


def test_a_pure_l1_penalty_matches_scikit_learns_lasso():
    Z = scale(X)
    lasso = LogisticRegression(C=1 / (0.02 * len(y)), l1_ratio=1, solver="saga", tol=1e-8, max_iter=10**5)
    ours = GroupLassoClassifier(0.02, l1_ratio=1).fit(Z, y)
    assert_allclose(ours.predict_proba(Z), lasso.fit(Z, y).predict_proba(Z), atol=1e-3)


def test_the_penalty_with_the_least_held_out_loss_is_chosen():
    model = GroupLassoClassifier(cv=KFold(3), n_lambdas=5).fit(X, y)
    losses = [
        log_loss(y, cross_val_predict(GroupLassoClassifier(alpha), X, y, cv=KFold(3), method="predict_proba"))
        for alpha in model.lambdas_
    ]
    assert_allclose(model.cv_loss_, losses, rtol=1e-3)
    assert model.alpha_ == model.lambdas_[np.argmin(losses)]


def test_classes_smaller_than_the_number_of_folds_are_accepted():
    model = GroupLassoClassifier(n_lambdas=4).fit(X[:8], list("aaabbbbc"))
    assert model.predict_proba(X).shape == (150, 3)


@pytest.mark.parametrize("cv", [1, ShuffleSplit(5, test_size=0.5, random_state=0)])
def test_splits_that_are_not_folds_are_refused(cv):
    with pytest.raises(InputError, match="cv must"):
        GroupLassoClassifier(cv=cv).fit(X, y)


def test_an_unfinished_fit_warns(monkeypatch):
    monkeypatch.setattr(newton, "MAX_ITERATIONS", 1)
    with pytest.warns(ConvergenceWarning):
        GroupLassoClassifier(0.001).fit(X, y)
