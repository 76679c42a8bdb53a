"""What every fitted modality provides: an opinion of each sample, and the means to explain it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cupdask.cohort.selection import Evidence
from cupdask.evidence.flags import Flags
from cupdask.evidence.views import View, emptied
from cupdask.learners.member import Member
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.numerics.rowwise import Rowwise

MARKED = 0.5  # a feature is high or low from this many SDs off its mean

FEWEST_TO_AVERAGE = 5  # a stored average of fewer tumours would say too much about one patient

Sums = dict[str, Any]
"""Named totals over some training tumours, which can be added to those over others."""


@dataclass(frozen=True)
class Opinion(Rowwise):
    """What the members of one modality, or of several, say of a block of samples before calibration.

    A view that is not empty holds the name of each modality that spoke.
    """

    logits: Mapping[str, FloatArray]  # by member: (n_samples, n_classes), with NaN where it has no say
    views: np.ndarray  # the evidence that each sample's logits rest on; empty if there was none to use
    flags: Flags
    purity: FloatArray
    burden: FloatArray  # how many mutations or findings the logits rest on; NaN without DNA
    doubts: Mapping[str, FloatArray] = field(default_factory=dict)  # by member: the chance that it saw no known tumour

    @classmethod
    def of(
        cls,
        logits: Mapping[str, FloatArray],
        views: np.ndarray,
        flags: Flags,
        purity: Any = np.nan,
        burden: Any = np.nan,
        doubt: Any = 0.0,
    ) -> "Opinion":
        """Logits, purities and burdens are dropped where the view is empty."""
        scored = views.astype(bool)
        kept = {name: np.where(scored[:, None], values, np.nan).astype(np.float32) for name, values in logits.items()}
        doubts = dict.fromkeys(logits, np.where(scored, doubt, 0))
        return cls(kept, views, flags, np.where(scored, purity, np.nan), np.where(scored, burden, np.nan), doubts)

    @classmethod
    def silent(cls, members: Mapping[str, Any], n_samples: int, n_classes: int) -> "Opinion":
        """For samples that lack a modality."""
        blank = dict.fromkeys(members, np.zeros((n_samples, n_classes)))
        return cls.of(blank, np.full(n_samples, View()), Flags.none(n_samples))

    @property
    def scored(self) -> BoolArray:
        return self.views.astype(bool)

    def set_aside(self, rows: BoolArray, preface: str | None = None) -> "Opinion":
        """With no say on these samples. Given a `preface`, its reasons to refuse them are kept as notes."""
        flags = self.flags.set_aside(rows, preface)
        return replace(
            Opinion.of(self.logits, emptied(self.views, rows), flags, self.purity, self.burden), doubts=self.doubts
        )

    def without(self, member: str) -> "Opinion":
        """The same, with no say for one member."""
        return replace(self, logits={**self.logits, member: np.full_like(self.logits[member], np.nan)})

    def __add__(self, other: "Opinion") -> "Opinion":
        """Two modalities' opinions of the same samples, as one."""
        purity, burden = np.fmax(self.purity, other.purity), np.fmax(self.burden, other.burden)
        logits, doubts = {**self.logits, **other.logits}, {**self.doubts, **other.doubts}
        return Opinion(logits, self.views | other.views, self.flags + other.flags, purity, burden, doubts)


def together(opinions: Iterable[Opinion]) -> Opinion:
    """One or more opinions of the same samples, as one."""
    return reduce(Opinion.__add__, opinions)


@dataclass(frozen=True)
class Effects:
    """How each thing that one modality sees in one sample bears on each type's log odds."""

    values: FloatArray  # (n_things, n_classes)
    shares: FloatArray  # the same shape: the share of each type's tumours that show the thing, or NaN
    words: Callable[[int], str]  # things are many and few are shown, so each one's text is made on demand
    least: float = 0.03  # a smaller effect is not worth showing

    def __add__(self, other: "Effects") -> "Effects":
        """Two short lists of things as one, in which a thing of both has the sum of its effects."""
        things, words = pd.factorize(
            np.array([one.words(at) for one in (self, other) for at in range(len(one.values))])
        )
        values = np.eye(len(words))[things].T @ np.vstack([self.values, other.values])
        return Effects(values, np.full(values.shape, np.nan), lambda place: str(words[place]), self.least)


class Explainer(ABC):
    """What one modality can tell a reader about the samples of one block. It works nothing out until it is asked."""

    @abstractmethod
    def effects(self, row: int, slopes: Mapping[str, float]) -> Effects | None:
        """`slopes` say how far a unit of each member's logit moves this sample's log odds."""

    def used(self, row: int, facts: View) -> Iterator[str]:
        """Words for what was read of a sample with this view, beyond the kinds of evidence that the view names."""
        yield from ()


class Modality(ABC):
    """Fitted members that read the same features. A sample's opinion never depends on the others in its block.

    `words` name it in a sentence. `source` is what it reads, such as "DNA". Modalities of one source would count the
    same evidence twice, so only the first that can judge a sample is used. One that does not `stand_alone` only
    shifts the others' answer.

    A modality that refuses a sample gives way to another source that can judge it, unless it `insists`.
    """

    members: Mapping[str, Member]

    words: ClassVar[str]
    source: ClassVar[str]
    stands_alone: ClassVar[bool] = True

    @property
    def needs(self) -> tuple[str, ...]:
        """The kinds of evidence that it reads. It cannot do without the first."""
        return ()

    @property
    def genes(self) -> tuple[str, ...]:
        """Every gene that it knows by name."""
        return ()

    def has_evidence(self, evidence: Evidence) -> bool:
        """Whether any sample of a block is worth its `opinion`."""
        return any(evidence.has(kind).any() for kind in self.needs)

    def screened(self, evidence: Evidence) -> Evidence:
        """The evidence without whatever this modality knows not to be the tumour's, before any is scored."""
        return evidence

    @abstractmethod
    def opinion(self, evidence: Evidence) -> Opinion:
        """Its members' logits, with the evidence that they rest on and any reason not to trust them."""

    def shows_tumour(self, opinion: Opinion) -> BoolArray:
        """The samples in which its evidence is plainly that of a tumour."""
        return opinion.scored & ~opinion.flags.refused

    def insists(self, opinion: Opinion, tumour_shown: BoolArray) -> BoolArray:
        """The samples that it refuses even if another source can judge them. In some, another source `shows_tumour`."""
        return np.zeros(len(tumour_shown), bool)

    def reconsidered(self, opinion: Opinion, evidence: Evidence, leading: IntArray) -> Opinion:
        """For a modality that does not stand alone: its `opinion`, revised once the `leading` classes are known."""
        return opinion

    def objections(self, evidence: Evidence, answers: FloatArray, called: BoolArray) -> Flags:
        """For a modality that does not stand alone: flags where its facts contradict the probabilities `answers`.

        Those are all 0 for a sample without an answer. `called` marks the samples that would otherwise get a call.
        """
        return Flags.none(len(evidence))

    def unused(self, evidence: Evidence, views: np.ndarray) -> Flags:
        """Notes on evidence of its kinds that was given, but that the answers with these `views` did not use."""
        return Flags.none(len(evidence))

    @abstractmethod
    def explainer(self, evidence: Evidence, background: Any) -> Explainer:
        """`background` is what its own `background` gave in training."""

    def sums(self, evidence: Evidence, membership: FloatArray) -> Sums:
        """Totals over some training tumours. `membership`, (n_samples, n_classes), is 1 for each one's class."""
        return {}

    def background(self, sums: Sums) -> Any:
        """What it keeps of the whole training set's `sums`, in order to explain itself."""
        return None


def summed_effects(members: Mapping[str, Member], design: Any, usual: Any, slopes: Mapping[str, float]) -> FloatArray:
    """(n_columns, n_classes): each column's effect on one sample's log odds, summed over the members that scored it.

    Effects are centred over the classes, since a shift of all of them changes no probability.
    """
    speaking = (name for name in members if name in slopes and not np.isnan(members[name].logits(design)).any())
    effects = np.sum([slopes[name] * members[name].contributions(design, usual).effects for name in speaking], axis=0)
    return effects - effects.mean(axis=1, keepdims=True)


def class_means(total: FloatArray, count: FloatArray, decimals: int) -> FloatArray:
    """Means that are NaN for a class of too few tumours, and rounded so that they compress well."""
    return np.where(count >= FEWEST_TO_AVERAGE, total / count.clip(1), np.nan).round(decimals).astype(np.float32)


def genes_measured(measured: BoolArray) -> str:
    """Words to add for a sample in which only some of the model's genes were `measured`."""
    return "" if measured.all() else f" ({measured.sum():,} of the model's {len(measured):,} genes measured)"
