"""Scores of a classifier that scikit-learn does not have."""

import numpy as np

from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray


def interpolated_pr_area(positive: BoolArray, score: FloatArray) -> float:
    """The area under the precision-recall curve, interpolated as the R package precrec does.

    Between two thresholds true and false positives grow in proportion (Davis and Goadrich, 2006),
    so precision is t / (slope t + offset) in the true positives t, and its integral is closed.
    """
    order = np.argsort(-score, kind="stable")
    ends = np.flatnonzero(np.diff(score[order], append=-np.inf))
    true, called = np.append(0, np.cumsum(positive[order])[ends]), np.append(0, ends + 1)
    rising = np.flatnonzero(np.diff(true))
    gained, start, stop = np.diff(true)[rising], called[rising], called[rising + 1]
    slope = (stop - start) / gained
    offset = start - slope * true[rising]
    areas = gained / slope - offset / slope**2 * np.log(stop / np.maximum(start, 1))
    return float(areas.sum() / true[-1])


def rank_of_truth(probabilities: FloatArray, labels: IntArray) -> IntArray:
    """0 where the true class comes first. Ties keep the classes' order, as the predictions do."""
    return (np.argsort(-probabilities, axis=1, kind="stable") == labels[:, None]).argmax(axis=1)
