"""What a fitted model says of a block of samples, before calibration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Protocol

import numpy as np

from cupdask.cohort.selection import Evidence
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Scores:
    """One row a sample.

    `logits` are NaN where there was nothing to go on. `view` names the evidence that was used, as
    "dna" or "rna:site", and picks the calibration. A `refused` sample gets no call; `flags` say why.
    `members`, (n_samples, n_members, n_classes), is what each member of an ensemble said.
    """

    logits: FloatArray
    view: np.ndarray
    purity: FloatArray
    refused: BoolArray
    flags: np.ndarray
    members: FloatArray

    @classmethod
    def of(cls, logits: FloatArray, view: str | np.ndarray) -> "Scores":
        n_samples = len(logits)
        views, flags = (np.full(n_samples, text, object) for text in (view, ""))
        purity, members = np.full(n_samples, np.nan), np.empty((n_samples, 0, logits.shape[1]), np.float32)
        return cls(logits.astype(np.float64), views, purity, np.zeros(n_samples, bool), flags, members)

    @classmethod
    def concatenate(cls, pieces: Sequence["Scores"]) -> "Scores":
        return cls(*(np.concatenate([getattr(piece, part.name) for piece in pieces]) for part in fields(cls)))

    @classmethod
    def from_folds(cls, pieces: Sequence["Scores"], folds: IntArray) -> "Scores":
        """Put the scores of fold 0, fold 1, ... back into the samples' order."""
        return cls.concatenate(pieces).take(np.argsort(np.argsort(folds, kind="stable")))

    @property
    def scored(self) -> BoolArray:
        return ~np.isnan(self.logits[:, 0])

    def take(self, rows: IntArray | BoolArray) -> "Scores":
        return Scores(*(getattr(self, part.name)[rows] for part in fields(self)))

    def as_view(self, view: str) -> "Scores":
        return replace(self, view=np.full(len(self.view), view, object))

    def where(self, keep: BoolArray, others: "Scores") -> "Scores":
        """These scores where `keep` holds, and elsewhere the `others`."""
        return self.concatenate([self, others]).take(np.arange(len(keep)) + len(keep) * ~keep)

    def flag(self, where: BoolArray, reason: str | Callable[[int], str]) -> "Scores":
        """Add a note, which may depend on the sample's row."""
        flags = self.flags.copy()
        for row in np.flatnonzero(where).tolist():
            text = reason if isinstance(reason, str) else reason(row)
            flags[row] = f"{flags[row]}; {text}" if flags[row] else text
        return replace(self, flags=flags)

    def refuse(self, where: BoolArray, reason: str | Callable[[int], str]) -> "Scores":
        """Keep the probabilities, but make no call."""
        return replace(self.flag(where, reason), refused=self.refused | where)

    def withhold(self, where: BoolArray, reason: str) -> "Scores":
        """Give neither probabilities nor a call, for this reason alone."""
        return replace(
            self,
            logits=np.where(where[:, None], np.nan, self.logits),
            purity=np.where(where, np.nan, self.purity),
            refused=self.refused | where,
            flags=np.where(where, reason, self.flags),
        )


class Predictor(Protocol):
    """A fitted model. A sample's scores never depend on the other samples of its block."""

    @property
    def needs(self) -> tuple[str, ...]:
        """The kinds of evidence that it reads."""
        ...

    def score(self, evidence: Evidence) -> Scores: ...
