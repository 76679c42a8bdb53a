"""Training the modality of typed findings, on copies of tumours that are cut down to what a lab report would list.

A lab report lists mostly drivers, without coordinates, so it needs a member of its own, but no real reports to learn
from. Laboratories differ in what they list, so the copies do too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from distributed import Future

from cupdask.cluster.workers import WorkerBlocks, Workers
from cupdask.cohort.selection import SampleBlock
from cupdask.evidence.kinds import FINDINGS, MUTATIONS
from cupdask.evidence.views import view
from cupdask.learners.member import Learner, Member
from cupdask.modalities.dna.assay import COMMONLY_SEQUENCED
from cupdask.modalities.dna.examples import (
    ORIGINAL,
    BlockMasking,
    DnaRows,
    Tumours,
    labelling,
    logits_by_fold,
    pieces_of,
)
from cupdask.modalities.dna.features.copy_number import Segments
from cupdask.modalities.dna.learners import NetworkLearner
from cupdask.modalities.findings.features import FindingsFeaturiser
from cupdask.modalities.findings.listing import ALWAYS_DRIVERS, Lister
from cupdask.modalities.findings.modality import Listed, n_listed, nothing_listed
from cupdask.modalities.modality import FEWEST_TO_AVERAGE, Opinion
from cupdask.modalities.resources import Resources
from cupdask.modalities.training import EnsembleSettings, HeldOut, Plan, Trained, can_learn_from
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.numerics.network.model import NetworkSettings
from cupdask.readers.clinical.sheet import is_panel
from cupdask.readers.vocabulary import AMPLIFICATION, FUSION, LOSS
from cupdask.sampling.case_mix import CaseMix
from cupdask.sampling.training_set import HoldOut, TrainingSet

# The shares of the copies that suffer each fate.
_WITH_UNCERTAIN = 0.35  # some or all changes of uncertain significance are listed too
_INCOMPLETE = 0.3
_NO_COPY_NUMBER = 0.1
_NO_FUSIONS = 0.12
_SMALL_PANEL = 0.2

_RECURRENT = (2, 3, 3, 5, 10)  # a laboratory knows the changes that so many tumours have
_MOST_OMITTED = 0.5
_PANEL_GENES = 40, 400


_COPIES = 6
_SURVEYED = 40_000  # tumours are enough to tell which findings recur
_FEWEST_COLUMNS = 5
_PANEL_SHARE = 0.25  # reports are of panels, so with this share of those, they alone are calibrated on


@dataclass(frozen=True)
class Reporting:
    """`times_seen` counts recurrent changes, by "gene change". `ranks` order the genes by how often they are hit."""

    times_seen: Mapping[str, int]
    ranks: Mapping[str, int]

    @classmethod
    def of(cls, listed: pd.DataFrame) -> "Reporting":
        counts = _names(listed[listed["change"] != ""]).value_counts()
        ranks = listed["gene"].value_counts().rank(ascending=False, method="first").astype(int)
        return cls(counts[counts >= min(_RECURRENT)].to_dict(), ranks.to_dict())

    def copies(self, listed: pd.DataFrame, n_samples: int, n_copies: int, seed: int) -> BoolArray:
        """(n_copies, n_findings): which findings each copy lists."""
        rng, row, events = np.random.default_rng(seed), listed["row"].to_numpy(), listed["event"]
        times_seen = _names(listed).map(self.times_seen).fillna(0).to_numpy()
        rank = np.fmin(*(listed[end].map(self.ranks).to_numpy(float) for end in ("gene", "partner")))

        def for_share(share: float) -> BoolArray:
            return (rng.random((n_copies, n_samples)) < share)[:, row]

        def up_to(least: float, most: float) -> np.ndarray:
            return rng.uniform(least, most, (n_copies, n_samples))[:, row]

        def chance() -> np.ndarray:
            return rng.random((n_copies, len(row)))

        kept = events.isin(ALWAYS_DRIVERS).to_numpy() | (
            times_seen >= rng.choice(_RECURRENT, (n_copies, n_samples))[:, row]
        )
        kept |= for_share(_WITH_UNCERTAIN) & (chance() < up_to(0, 1.3))
        kept &= ~(for_share(_INCOMPLETE) & (times_seen < max(_RECURRENT)) & (chance() < up_to(0, _MOST_OMITTED)))
        kept &= ~(for_share(_NO_COPY_NUMBER) & events.isin([AMPLIFICATION, LOSS]).to_numpy())
        kept &= ~(for_share(_NO_FUSIONS) & (events == FUSION).to_numpy())
        # A small panel favours the genes that are most often hit, but not strictly.
        off_panel = np.log(rank) + rng.normal(size=kept.shape) > up_to(*np.log(_PANEL_GENES))
        return kept & ~(for_share(_SMALL_PANEL) & off_panel)


def _names(listed: pd.DataFrame) -> pd.Series:
    return listed["gene"] + " " + listed["change"]


@dataclass(frozen=True)
class FindingsPlan(Plan):
    """How to train the members that read findings. They are left out if the tumours have too few that recur."""

    learners: Mapping[str, Learner]
    block_rows: int
    hold_out: HoldOut

    def fit(
        self, training: TrainingSet, folds: IntArray, sampled: BoolArray, prepared: Resources, workers: Workers
    ) -> Trained | None:
        listable = training.measured[[MUTATIONS, FINDINGS]].any(axis=1).to_numpy() & ~training.normals
        tumours, is_large = training.where(listable, FINDINGS), self.hold_out.is_large(training)
        folds, selection = self.hold_out.folds(training, folds), tumours.selection
        lister = Lister(Segments.of(COMMONLY_SEQUENCED, prepared.gene_spans))
        lists = [workers.submit(_list, block, lister) for block in selection.blocks]
        step = -(-len(tumours) // _SURVEYED)
        reading = workers.submit(_survey, [workers.submit(_every, listed, step) for listed in lists])
        featuriser = workers.call(getattr, reading, "featuriser")
        if len(featuriser.columns) < _FEWEST_COLUMNS:
            return None

        as_reports = is_panel(tumours.samples["assay"]) | ~tumours.measured[MUTATIONS].to_numpy()
        as_reports |= as_reports.mean() < _PANEL_SHARE
        n_copies = 2 if is_large else _COPIES
        by_block = zip(lists, labelling(tumours, folds[listable]), selection.split(~as_reports), strict=True)
        blocks = [
            workers.submit(_copies, *of_block, reading, n_copies, tumours.seed_for("copies", number))
            for number, of_block in enumerate(by_block)
        ]
        del lists, by_block  # so that the workers free each list once it has been copied
        pieces = pieces_of(blocks.__getitem__, selection, self.block_rows // 2, is_large, workers)
        usual, carried = _summary(pieces, tumours, workers)
        kept = [np.ones(len(usual), bool)] * (1 if is_large else folds.max() + 2)
        masking = BlockMasking(CaseMix.of(tumours.labels, tumours.sources, tumours.shares, {}), {})
        shape, unused = (len(tumours), len(tumours.classes)), np.zeros(len(usual))
        rows = DnaRows(
            pieces, *shape, featuriser.columns, kept, usual, unused, unused, masking, tumours.seed_for("fit")
        )
        for name, learner in self.learners.items():
            rows.fitted[name] = learner.fit(rows, workers)

        scored = zip(
            blocks, *map(selection.split, (np.flatnonzero(listable), sampled[listable] & as_reports)), strict=True
        )
        by_fold = workers.submit(list, rows.members_by_fold(workers))
        held_out = workers.submit(
            HeldOut.concatenate, [workers.submit(_score, *of_block, by_fold) for of_block in scored]
        )
        listed = Listed(featuriser, rows.final_members(workers), lister, usual.astype(np.float32), carried)
        chosen = {name: folded.chosen for name, folded in rows.fitted.items()}
        return Trained(listed, {view(FINDINGS): held_out}, tumours.shares, chosen)


@dataclass(frozen=True)
class _Reading:
    """What a survey of the training set's findings gives."""

    featuriser: FindingsFeaturiser
    reporting: Reporting


def _list(block: SampleBlock, lister: Lister) -> pd.DataFrame:
    return lister(block.read(lister.needs, protein_changes=True))


def _every(listed: pd.DataFrame, step: int) -> pd.DataFrame:
    return listed[listed["row"] % step == 0]


def _survey(lists: list[pd.DataFrame]) -> _Reading:
    listed = pd.concat(lists, ignore_index=True)
    return _Reading(FindingsFeaturiser.fit(listed), Reporting.of(listed))


def _copies(
    listed: pd.DataFrame, labelled: tuple[Any, ...], from_exome: BoolArray, reading: _Reading, n_copies: int, seed: int
) -> Tumours:
    counted, rows = reading.featuriser.by_finding(listed), listed["row"].to_numpy()
    copies = reading.reporting.copies(listed, len(from_exome), n_copies, seed)
    designs = (reading.featuriser.design(rows[kept], counted[kept], from_exome) for kept in copies)
    return Tumours(dict(enumerate(designs)), *labelled)


def _summary(pieces: list[Future], tumours: TrainingSet, workers: Workers) -> tuple[FloatArray, FloatArray]:
    totals, carriers = WorkerBlocks(workers, pieces).sum(_totals)
    sizes = np.bincount(tumours.labels[tumours.tumours], minlength=len(tumours.classes))
    carried = np.where(sizes >= FEWEST_TO_AVERAGE, carriers / sizes.clip(1), np.nan)
    return totals / len(tumours), carried.round(3).astype(np.float32)


def _totals(tumours: Tumours) -> tuple[FloatArray, FloatArray]:
    """A tumour carries what any of its copies lists."""
    first, *others = (design.values for design in tumours.versions.values())
    of_class = tumours.targets & (tumours.labels >= 0)[:, None]
    return first.sum(axis=0, dtype=float), sum(others, first).sign().T @ of_class.astype(float)


def _score(tumours: Tumours, places: IntArray, wanted: BoolArray, by_fold: Sequence[Mapping[str, Member]]) -> HeldOut:
    tumours = replace(tumours, versions={ORIGINAL: tumours.versions[ORIGINAL]}).take(wanted)
    design = tumours.versions[ORIGINAL]
    logits = logits_by_fold(by_fold, design, tumours.folds)
    opinion = Opinion.of(logits, design.views, nothing_listed(design), burden=n_listed(design))
    return HeldOut(places[wanted], opinion, np.ones(len(design), bool))


def plan(settings: EnsembleSettings, everyone: TrainingSet, resources: Resources) -> FindingsPlan | None:
    """How the default model learns to read lists, from lists or from files of mutations."""
    if not (can_learn_from(everyone, MUTATIONS) or can_learn_from(everyone, FINDINGS)):
        return None
    network = NetworkSettings(max(settings.hidden_units // 6, 1), settings.epochs, rarity_damping=4)
    return FindingsPlan({"findings-network": NetworkLearner(network)}, settings.block_rows, settings.hold_out)
