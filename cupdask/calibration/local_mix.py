"""How much commoner each type is at a centre than in training, as far as its labelled tumours show that."""

from dataclasses import dataclass

import numpy as np

from cupdask.numerics.arrays import BoolArray, FloatArray

_BORROWED = 50  # tumours of the parent's mix are added to the centre's
_LEAST_RATIO = 0.1  # a type that the centre has not labelled yet must stay possible
_SURELY_EXPECTED = 3  # under the parent's mix, chance leaves a type with so many expected tumours empty once in twenty
_SELECTED_SHARE = 0.25
_NEVER = 1e-6  # so that no weight is fitted to explain why a selection lacks a type


@dataclass(frozen=True)
class LocalMix:
    """Logs of ratios to the training mix: as `found` among the centre's tumours, and as `expected` of its patients.

    The two differ if the tumours lack so much of the parent's mix that they must be a selection, such as a few
    studies. That says nothing of the `lacking` types, which then keep their shares.
    """

    found: FloatArray
    expected: FloatArray
    lacking: BoolArray

    @classmethod
    def of(cls, possible: BoolArray, shares: FloatArray) -> "LocalMix":
        """`possible` is (n_patients, n_classes). A patient with a group's label is shared among that group's types."""
        weights = possible * shares.clip(1e-9)
        counts = (weights / weights.sum(axis=1, keepdims=True).clip(1e-12)).sum(axis=0)
        local = (counts + _BORROWED * shares) / (counts.sum() + _BORROWED)
        found = np.divide(local, shares, out=np.ones_like(local), where=shares > 0).clip(_LEAST_RATIO)
        absent = counts == 0
        if shares[absent & (counts.sum() * shares >= _SURELY_EXPECTED)].sum() < _SELECTED_SHARE:
            return cls(np.log(found), np.log(found), np.zeros_like(absent))
        among_present = found * shares[~absent].sum() / (found * shares)[~absent].sum()
        return cls(np.log(np.where(absent, _NEVER, found)), np.log(np.where(absent, 1, among_present)), absent)
