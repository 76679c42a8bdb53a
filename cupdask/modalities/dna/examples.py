"""The tumours that the learners of DNA are given, with their altered copies.

They are read once, gathered from the cohort's blocks into larger pieces, and left on the workers.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from distributed import Future

from cupdask.cluster.workers import Workers
from cupdask.cohort.selection import Selection
from cupdask.evidence.columns import Columns
from cupdask.evidence.views import including
from cupdask.learners.member import Folded, Member
from cupdask.modalities.dna.features.design import Design, Hidden
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.numerics.rowwise import Rowwise, order_of_folds
from cupdask.sampling.case_mix import CaseMix
from cupdask.sampling.folds import named_seed
from cupdask.sampling.subtypes import Subtypes
from cupdask.sampling.training_set import TrainingSet

ORIGINAL = 0
_BARE_SHARE = 0.25
_ROWS_PER_SLICE = 350  # a piece that is mixed takes about so many from each of its blocks


@dataclass(frozen=True)
class Tumours(Rowwise):
    """Some tumours in several `versions`: the `ORIGINAL`, and from 1 on its altered copies."""

    versions: Mapping[int, Design]
    labels: IntArray  # below 0 where only a group is known
    targets: BoolArray  # (n_samples, n_outputs): the classes that each may be, or their subtypes
    folds: IntArray
    sources: IntArray


@dataclass(frozen=True)
class BlockMasking:
    """Hides blocks at random, so that a member learns to do without them, and gives the offsets that go with that."""

    mix: CaseMix
    hidden_shares: Mapping[str, float]

    def draw(self, n_samples: int, seed: int) -> Hidden:
        rng = np.random.default_rng(seed)
        return {block: rng.random(n_samples) < share for block, share in self.hidden_shares.items()}

    def bare(self, hidden: Hidden, offsets: FloatArray, sources: IntArray, seed: int) -> tuple[Hidden, FloatArray]:
        """The `hidden` blocks and the `offsets` after hiding every block of some samples, as in many real files."""
        rows = np.random.default_rng(seed).random(len(sources)) < _BARE_SHARE
        offsets = np.where(rows[:, None], self.mix.by_source[sources], offsets)
        return {block: of_block | rows for block, of_block in hidden.items()}, offsets

    def offsets(self, views: np.ndarray, sources: IntArray, hidden: Hidden) -> FloatArray:
        """For samples that had these views before blocks were `hidden`."""
        measured = {block: including(views, [block]) & ~hidden.get(block, np.False_) for block in self.mix.measured}
        return self.mix.offsets(sources, measured, {block: 1 - self.hidden_shares[block] for block in hidden})


@dataclass(frozen=True)
class DnaRows:
    """All that a learner of DNA is given."""

    pieces: Sequence[Future]  # of `Tumours`
    n_tumours: int
    n_classes: int
    columns: Columns
    kept: Sequence[BoolArray]  # for each member, the columns that screening kept without its fold; the last is final
    usual: FloatArray  # each column's mean where it was known
    spread: FloatArray  # its SD there
    carriers: FloatArray  # the number of tumours in which it is not 0
    masking: BlockMasking | None
    seed: int
    output_classes: IntArray | None = None  # if the `targets` are subtypes, the class of each
    fitted: dict[str, Folded] = field(default_factory=dict)  # the members that were learnt earlier

    def seed_for(self, *purpose: object) -> int:
        return named_seed(self.seed, *purpose)

    @property
    def is_large(self) -> bool:
        """Whether there is only one member to fit, as `HoldOut` describes."""
        return len(self.kept) == 1

    def members_by_fold(self, workers: Workers) -> list[Future]:
        """For each inner fold, the future of the members that were fitted without it, by name."""
        inner = zip(*(folded.inner for folded in self.fitted.values()), strict=True)
        return [workers.submit(dict, list(zip(self.fitted, members, strict=True))) for members in inner]

    def final_members(self, workers: Workers) -> dict[str, Member]:
        return dict(zip(self.fitted, workers.gather([folded.final for folded in self.fitted.values()]), strict=True))


def logits_by_fold(by_fold: Sequence[Mapping[str, Member]], design: Design, folds: IntArray) -> dict[str, FloatArray]:
    """Each member's logits of each sample, as fitted without that sample's fold."""
    parts = [(members, design.take(folds == fold)) for fold, members in enumerate(by_fold)]
    return {
        name: np.concatenate([members[name].logits(part) for members, part in parts])[order_of_folds(folds)]
        for name in by_fold[0]
    }


def labelling(tumours: TrainingSet, folds: IntArray, subtypes: Subtypes | None = None) -> Iterator[tuple[Any, ...]]:
    """For each block, the fields of its `Tumours` that follow the versions."""
    fields = tumours.labels, (subtypes or tumours).targets, folds, tumours.sources
    return zip(*map(tumours.selection.split, fields), strict=True)


def pieces_of(
    read: Callable[[int], Future], selection: Selection, n_rows: int, mixed: bool, workers: Workers
) -> list[Future]:
    """Futures of `Tumours` in pieces of about `n_rows`. `read` starts on one block, by its number.

    A cohort is often sorted by type. `mixed` pieces each draw on all parts of it, so that a network can learn from
    one at a time. Blocks are read in the order in which pieces need them, so that few are held twice.
    """
    numbers, pieces = range(len(selection.blocks)), []
    if not mixed:
        waiting = map(read, numbers)
        groups = selection.grouped(max(n_rows, 1))
        return [workers.submit(Tumours.concatenate, list(islice(waiting, len(group)))) for group in groups]
    n_slices = max(round(len(selection) / len(numbers) / _ROWS_PER_SLICE), 3)
    n_groups = len(selection.grouped(max(n_slices * n_rows, 1)))
    for first in range(n_groups):
        blocks = [read(number) for number in numbers[first::n_groups]]
        for part in range(n_slices):
            slices = [workers.submit(_slice, one, part, n_slices) for one in blocks]
            pieces.append(workers.submit(Tumours.concatenate, slices))
    return pieces


def _slice(tumours: Tumours, first: int, step: int) -> Tumours:
    return tumours.take(np.arange(first, len(tumours.labels), step))
