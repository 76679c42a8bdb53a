"""Calibrated probabilities, prediction sets, and the rule that decides whether to make a call."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, softmax

from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.numerics.calibration import conformal_floor, fit_temperature, lowest_threshold
from cupdask.sampling.labels import OTHER

MIN_PROBABILITY = 0.8
POOLED_PRECISION = 0.95
TYPE_PRECISION = 0.85
MIN_CALLS = 5  # fewer held-out calls than this say nothing about a type's precision
SET_PROBABILITY = 0.9
TYPE_COVERAGE = 0.86  # a margin above 80%, since a type's coverage is estimated from its own few tumours
RECORD = ("tumours", "ranked_first", "calls", "right_calls")

_UNLIKELY = 0.05
_MIN_FOR_FLOOR = 30
_MIN_CALLS_OF_SOURCE = 500  # with fewer, its precision is known to no better than a point


@dataclass(frozen=True)
class CallRule:
    """How one view's logits become probabilities, a prediction set and perhaps a call."""

    temperature: float
    threshold: float  # the least probability of a call
    trusted: BoolArray  # (n_classes,): the types that may be called
    set_floors: FloatArray  # (n_classes,): a type with this probability is in the set, however it ranks
    record: IntArray  # (len(RECORD), n_classes): counts of real, distinct patients, under rules made without them
    local_mix: FloatArray | float = 0.0  # once adapted: the log of how much commoner each class is than in training
    is_local: bool = False  # the record is of the patients of the centre that adapted the model

    @property
    def is_adapted(self) -> bool:
        """Whether the view's weights and mix are a centre's, and not those of training."""
        return isinstance(self.local_mix, np.ndarray)

    def record_of(self, label: int | None = None) -> dict[str, int]:
        """One class's counts, or those of all."""
        counts = self.record.sum(axis=1) if label is None else self.record[:, label]
        return dict(zip(RECORD, counts.tolist(), strict=True))

    def falls_short(self, label: int) -> bool:
        """Whether this class's calls were clearly right less often than even the least probability of a call."""
        counts = self.record_of(label)
        return bool(bdtr(counts["right_calls"], counts["calls"], self.threshold) < _UNLIKELY)

    def probabilities(self, logits: FloatArray, shift: FloatArray | float = 0.0) -> FloatArray:
        """`shift` is the log of how much commoner each class is here than in training."""
        return softmax(logits / self.temperature + shift, axis=1)

    def confident(self, probabilities: FloatArray, as_trained: FloatArray) -> BoolArray:
        """Whether the leading type is likely enough. `as_trained` are the probabilities under the training mix.

        The threshold was found under that mix. A type that only a local mix lifts over it needs a probability
        that gives the promised precision by itself.
        """
        rows, leading = np.arange(len(probabilities)), probabilities.argmax(axis=1)
        needed = np.where(
            as_trained[rows, leading] >= self.threshold, self.threshold, max(self.threshold, POOLED_PRECISION)
        )
        return probabilities[rows, leading] >= needed

    def sets(self, probabilities: FloatArray, as_trained: FloatArray) -> BoolArray:
        """The likeliest types that together have `SET_PROBABILITY`, and any that reach their own floors.

        A floor covers a share of its type's tumours, so it holds under any mix, on the probabilities `as_trained`.
        """
        descending = -np.sort(-probabilities, axis=1)
        last = (descending.cumsum(axis=1) >= SET_PROBABILITY - 1e-9).argmax(axis=1)
        likeliest = probabilities >= descending[np.arange(len(last)), last, None]
        return likeliest | ((as_trained >= self.set_floors) & (probabilities > 0))


def learn_call_rule(
    logits: FloatArray,
    labels: IntArray,
    refused: BoolArray,
    classes: tuple[str, ...],
    least: float = MIN_PROBABILITY,
    sources: IntArray | None = None,
) -> CallRule:
    """Learn from the logits of samples that the members had not seen. The record is left empty.

    The threshold holds for all the samples together, and for each of their large `sources` by itself.
    """
    temperature = fit_temperature(logits, labels) if len(labels) else 1.0
    probabilities = softmax(logits / temperature, axis=1)
    leading, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    candidate = ~refused & (np.array(classes)[leading] != OTHER)
    groups = [candidate, *(() if sources is None else (candidate & (sources == one) for one in np.unique(sources)))]
    threshold = max(
        lowest_threshold(confidence[rows], (leading == labels)[rows], POOLED_PRECISION, least)
        for rows in groups
        if rows is candidate or np.sum(confidence[rows] >= least) >= _MIN_CALLS_OF_SOURCE
    )
    *_, n_calls, n_right = record = count_record(labels, leading, candidate & (confidence >= threshold), len(classes))
    trusted = (n_calls >= MIN_CALLS) & (n_right >= TYPE_PRECISION * n_calls)

    floors = set_floors(probabilities[~refused], labels[~refused], np.ones(len(classes)))
    return CallRule(temperature, min(threshold, 1.0), trusted, floors, np.zeros_like(record))


def set_floors(probabilities: FloatArray, labels: IntArray, otherwise: FloatArray) -> FloatArray:
    """For each class with enough tumours, the probability that `TYPE_COVERAGE` of them reach."""
    floors = otherwise.copy()
    for label in np.flatnonzero(np.bincount(labels[labels >= 0], minlength=len(floors)) >= _MIN_FOR_FLOOR):
        floors[label] = conformal_floor(probabilities[labels == label, label], TYPE_COVERAGE)
    return floors


def count_record(labels: IntArray, leading: IntArray, called: BoolArray, n_classes: int) -> IntArray:
    """The rows of `RECORD`, with a column for each class. A label below 0 is of a type that the model lacks."""
    right = leading == labels
    counted = labels[labels >= 0], labels[right], leading[called], leading[called & right]
    return np.array([np.bincount(classes, minlength=n_classes) for classes in counted])
