"""The views of DNA that a model is calibrated for, and its inner folds' opinions of the tumours in each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from distributed import Future

from cupdask.cluster.workers import Workers
from cupdask.cohort.selection import SampleBlock, read_together, split_by_run
from cupdask.evidence.kinds import COPY_NUMBER, ID83, SBS96, SEGMENTS
from cupdask.evidence.views import DNA, View, including, view
from cupdask.learners.member import Member
from cupdask.modalities.dna.assay import EXOME, PANEL_SIZES, UNDECLARED, Sequencing
from cupdask.modalities.dna.copies import Copier
from cupdask.modalities.dna.examples import BlockMasking, DnaRows, logits_by_fold
from cupdask.modalities.dna.features.design import Design, DnaFeaturiser, Hidden
from cupdask.modalities.dna.modality import Dna
from cupdask.modalities.training import HeldOut
from cupdask.numerics.arrays import BoolArray, IntArray
from cupdask.sampling.folds import named_seed
from cupdask.sampling.training_set import TrainingSet

_CUT_TUMOURS = 8000  # about so many are cut down for a view that they do not have
_ROWS_PER_TASK = 800


@dataclass(frozen=True)
class _Scoring:
    """All that scoring a block takes, sent to each worker once."""

    dna: Dna
    by_fold: Sequence[Mapping[str, Member]]
    copier: Copier | None
    masking: BlockMasking | None
    cut_share: float


def score_views(
    dna: Dna,
    rows: DnaRows,
    copier: Copier | None,
    training: TrainingSet,
    folds: IntArray,
    scored: BoolArray,
    workers: Workers,
) -> dict[View, Future]:
    """Futures of the `HeldOut` of the tumours `scored`, for each view."""
    selection, places = training.selection.where(scored), np.flatnonzero(scored)
    scoring = workers.submit(
        _Scoring, dna, rows.members_by_fold(workers), copier, rows.masking, _CUT_TUMOURS / len(places)
    )
    runs = selection.grouped(_ROWS_PER_TASK)
    pieces = [
        workers.submit(_score_blocks, tuple(run), of_run, folds[of_run], scoring, rows.seed_for("views", number))
        for number, (run, of_run) in enumerate(zip(runs, split_by_run(places, runs), strict=True))
    ]
    views = [*(facts for _, of_breadth in _views(dna.featuriser) for facts in of_breadth), view(DNA)]
    return {facts: workers.submit(_of_view, pieces, facts) for facts in views}


def _views(featuriser: DnaFeaturiser) -> Iterator[tuple[str, list[View]]]:
    """Each breadth with its views, richest first. Only what moves accuracy most defines one."""
    assay, blocks = featuriser.assay, featuriser.marked
    if not assay.any_panel:
        return
    breadths = [EXOME] * assay.exomes + [*PANEL_SIZES, UNDECLARED] * bool(assay.genes)
    copy_number = [[block] for block in (SEGMENTS, COPY_NUMBER) if block in blocks][:1]
    for breadth in breadths:
        spectrum = [[SBS96]] if SBS96 in blocks and breadth == breadths[0] else []
        options = product([*copy_number, []], [*spectrum, []])
        yield breadth, [view(DNA, breadth, *first, *second) for first, second in options]


def _score_blocks(
    blocks: Sequence[SampleBlock], places: IntArray, folds: IntArray, scoring: _Scoring, seed: int
) -> dict[View, HeldOut]:
    featuriser = scoring.dna.featuriser
    original = featuriser.assay.read(read_together(blocks, featuriser.needs))

    def held_out(sequencing: Sequencing, design: Design, rows: BoolArray) -> HeldOut:
        logits = logits_by_fold(scoring.by_fold, design.take(rows), folds[rows])
        opinion = replace(scoring.dna.opinion_of(sequencing, design, {}).take(rows), logits=logits)
        return HeldOut(places[rows], opinion, np.ones(rows.sum(), bool))

    as_they_are = featuriser.transform(original)
    scored = {view(DNA): held_out(original, as_they_are, as_they_are.views.astype(bool))}
    for breadth, views in _views(featuriser):
        assert scoring.copier and scoring.masking  # noqa: PT018
        sequencing, design, own_seed = original, as_they_are, named_seed(seed, breadth)
        if breadth != EXOME:
            sequencing = scoring.copier.narrowed(original, breadth, own_seed)
            design = featuriser.transform(sequencing)
        wanted = original.breadths[breadth] | (
            np.random.default_rng(own_seed + 1).random(len(places)) < scoring.cut_share
        )
        for facts in views:
            hidden = _hidden(facts, views[0], scoring.masking.draw(len(places), own_seed + 2))
            scored[facts] = held_out(sequencing, design.without(hidden), wanted & including(design.views, facts))
    return scored


def _hidden(facts: View, richest: View, at_random: Hidden) -> Hidden:
    """The blocks that define views are shown or hidden for all. The lesser ones are mixed at random."""
    fixed = {block: block not in facts for block in richest} | ({ID83: True} if SBS96 in richest - facts else {})
    return {block: np.full_like(rows, fixed[block]) if block in fixed else rows for block, rows in at_random.items()}


def _of_view(pieces: list[dict[View, HeldOut]], facts: View) -> HeldOut:
    return HeldOut.concatenate([piece[facts] for piece in pieces])
