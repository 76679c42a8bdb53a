"""A model's calibration: the stack, and a rule for calls in each view."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cupdask.calibration.call_rule import CallRule
from cupdask.calibration.stack import Stack
from cupdask.evidence.views import View, by_richest
from cupdask.modalities.modality import Opinion
from cupdask.numerics.arrays import BoolArray, FloatArray
from cupdask.numerics.rowwise import Rowwise


@dataclass(frozen=True)
class Calibrated(Rowwise):
    """Calibrated answers, before any flag is heeded. A sample without a known view has NaN."""

    probabilities: FloatArray  # (n_samples, n_classes)
    as_trained: FloatArray  # the same under the training set's mix of types
    sets: BoolArray
    confident: BoolArray  # the leading type is likely enough for a call
    trusted: BoolArray  # it is one that may be called


@dataclass(frozen=True)
class Calibration:
    """From an opinion to probabilities. `rules` go by view, richest first.

    An adapted model keeps the stack that it was `trained` with. A centre's tumours may be of few types, and then
    nothing in them shows how wrong the adapted stack is about the others. So it calls only what that one finds likely,
    and otherwise rules out no type that that one would keep.
    """

    stack: Stack
    rules: Mapping[View, CallRule]
    trained: Stack | None = None

    def apply(self, opinion: Opinion, shift: FloatArray | None = None) -> Calibrated:
        """`shift` is the log of how much commoner each class is here than in training. It replaces a rule's own."""
        logits = self.stack.logits(opinion)
        probabilities, as_trained = np.full((2, *logits.shape), np.nan)
        sets, (confident, trusted) = np.zeros(logits.shape, bool), np.zeros((2, len(logits)), bool)
        for rule, rows in by_richest(self.rules, opinion.views):
            mix = rule.local_mix if shift is None else shift
            both = rule.probabilities(logits[rows], mix), rule.probabilities(logits[rows])
            probabilities[rows], as_trained[rows] = both
            sets[rows], confident[rows] = rule.sets(*both), rule.confident(*both)
            trusted[rows] = rule.trusted[both[0].argmax(axis=1)]
            if self.trained and rule.is_adapted:
                by_trained = rule.probabilities(self.trained.logits(opinion.take(rows)))
                seconded = is_seconded(both[0], by_trained)
                confident[rows] &= seconded
                sets[rows] |= rule.sets(by_trained, by_trained) & ~seconded[:, None]
        return Calibrated(probabilities, as_trained, sets, confident, trusted)


def is_seconded(probabilities: FloatArray, by_trained: FloatArray) -> BoolArray:
    """Whether the stack of training finds each sample's leading type likelier than not."""
    return by_trained[np.arange(len(probabilities)), probabilities.argmax(axis=1)] >= 0.5
