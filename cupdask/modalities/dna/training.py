"""Training the modality of DNA: screen, choose the blocks, read the tumours and their copies, and run the learners."""

import logging
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from distributed import Future

from cupdask.cluster.workers import WorkerBlocks, Workers
from cupdask.cohort.mutations import Counted
from cupdask.cohort.selection import SampleBlock
from cupdask.errors import some_of
from cupdask.evidence import kinds
from cupdask.evidence.columns import Column
from cupdask.evidence.kinds import MUTATIONS, SEGMENTS
from cupdask.evidence.views import DNA, including, view
from cupdask.learners.boosting import Boosting
from cupdask.learners.lasso import PathSettings
from cupdask.learners.member import Learner
from cupdask.modalities.dna.assay import EXOME, Assay
from cupdask.modalities.dna.checks import Novelty, patterns
from cupdask.modalities.dna.copies import Copier
from cupdask.modalities.dna.examples import ORIGINAL, BlockMasking, DnaRows, Tumours, labelling, pieces_of
from cupdask.modalities.dna.features import blocks
from cupdask.modalities.dna.features.blocks import FeatureBlock, Fusions
from cupdask.modalities.dna.features.copy_number import CopyNumber, Segments
from cupdask.modalities.dna.features.design import DnaFeaturiser
from cupdask.modalities.dna.features.gene_parts import PART, GeneParts
from cupdask.modalities.dna.held_out import score_views
from cupdask.modalities.dna.learners import LassoLearner, NetworkLearner, TreeLearner
from cupdask.modalities.dna.modality import Dna
from cupdask.modalities.dna.screening import Quota, Screened, screen_columns, union_of
from cupdask.modalities.dna.survey import Survey, any_assay, one_assay
from cupdask.modalities.resources import Resources
from cupdask.modalities.training import EnsembleSettings, Trained, can_learn_from, tell_of_gaps
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.numerics.network.model import NetworkSettings
from cupdask.readers.clinical.sheet import is_panel
from cupdask.readers.text.cells import name_key
from cupdask.readers.vocabulary import SUBSTITUTIONS
from cupdask.sampling.case_mix import CaseMix
from cupdask.sampling.subtypes import Subtypes
from cupdask.sampling.training_set import HoldOut, Subset, TrainingSet

logger = logging.getLogger(__name__)

_MIN_MEASURED = 50  # tumours, or a quarter of a small cohort, must have a kind of evidence for it to be learnt from
_MIN_CALLS = 10  # of a kind, for a gene to have a column for it
_NOVELTY_ROWS = 5000
_WEIGHED_APART = view(DNA, EXOME, SEGMENTS), view(DNA, EXOME)  # the lasso earns over twice its usual weight on the last
_HIDDEN_SHARE = 0.3
_HIDDEN_SHARES = {SEGMENTS: 0.45}  # or the members would lean on them, and learn too little from the rest


@dataclass(frozen=True)
class Groundwork:
    """What is known of a training set when its blocks are chosen."""

    training: TrainingSet
    survey: Survey
    assay: Assay
    variants: pd.DataFrame  # a `variant_table` of those that screening kept in any inner fold
    genes: tuple[str, ...]  # likewise
    resources: Resources
    workers: Workers


def _mutations(known: Groundwork) -> Iterator[FeatureBlock]:
    counts, assay = known.survey.genes, known.assay
    on_panels = [gene for gene in assay.genes if gene in known.genes] if assay.genes else list(known.genes)
    if not known.resources.gene_list:
        on_panels = sorted({*on_panels, *counts.index[counts["calls"] >= _MIN_CALLS].intersection(assay.genes)})

    def by_gene(block: str, kind: str, genes: Iterable[str], calls: Counted) -> blocks.Genes:
        return blocks.Genes(tuple(Column(block, kind, gene=gene) for gene in genes), calls)

    yield blocks.Variants.of(known.variants, "all")
    yield by_gene(blocks.CALLS, "mutated", on_panels, "not-silent")
    truncated, in_frame = (
        counts.index[counts[counted] >= _MIN_CALLS].intersection(on_panels) for counted in ("truncating", "in_frame")
    )
    yield by_gene(blocks.CONSEQUENCES, "truncated", truncated, "truncating")
    yield by_gene(blocks.CONSEQUENCES, "in_frame", in_frame, "in-frame")
    yield GeneParts.fit(known.training.selection, tuple(on_panels), known.variants, known.workers)
    for block in (blocks.CALLS,) * bool(assay.genes) + (EXOME,) * assay.exomes:
        # Across a whole exome, the number of indels tells more of the pipeline than of the tumour.
        indels = () if block == EXOME and assay.genes else blocks.INDELS
        yield blocks.Burden.of(block, "not-silent")
        yield blocks.Changes.of(block, (*SUBSTITUTIONS, *indels, blocks.ADJACENT), "not-silent")
    if assay.exomes:
        yield by_gene(EXOME, "mutated", sorted(set(known.genes) - set(on_panels)), "not-silent")
        yield blocks.Chromosomes.of(EXOME, "not-silent")
    if assay.genes:
        yield blocks.Coverage()


def _segments(known: Groundwork) -> Segments:
    return Segments.of(known.assay.genes or known.genes, known.resources.gene_spans)


BlockMaker = Callable[[Groundwork], Iterable[FeatureBlock]]

BLOCKS: dict[str, BlockMaker] = {
    kinds.MUTATIONS: _mutations,
    kinds.SBS96: lambda known: [blocks.Spectrum.of(kinds.SBS96)],
    kinds.ID83: lambda known: [blocks.Spectrum.of(kinds.ID83)],
    kinds.COPY_NUMBER: lambda known: [
        CopyNumber.fit(known.training.selection, () if known.assay.exomes else known.assay.genes, known.workers)
    ],
    kinds.SEGMENTS: lambda known: [_segments(known)],
    kinds.FUSIONS: lambda known: [Fusions.fit(known.training.selection, known.assay.genes, known.workers)],
}
"""For each kind of evidence, what makes its blocks. Its columns' `block` is the kind's name, but for mutations'."""


def ensemble_featuriser(known: Groundwork) -> DnaFeaturiser:
    """The blocks of every kind of evidence that enough of the tumours have."""
    measured, needed = known.training.measured, min(_MIN_MEASURED, len(known.training) / 4)
    counts = measured.sum().to_dict()
    if counts[kinds.SEGMENTS] < needed <= counts[kinds.COPY_NUMBER]:
        counts[kinds.SEGMENTS] += _segments(known).n_estimated(known.training.selection, known.workers)
    present = [kind for kind in BLOCKS if counts.get(kind, 0) >= needed]
    chosen = tuple(block for kind in present for block in BLOCKS[kind](known) if block.columns)
    optional = dict.fromkeys(column.block for block in chosen for column in block.columns)
    return DnaFeaturiser(known.assay, chosen, marked=tuple(name for name in optional if name != blocks.CALLS))


@dataclass(frozen=True)
class DnaPlan:
    """How to train the members of DNA. With no `copies` they learn one assay, and need all of their blocks."""

    learners: Mapping[str, Learner]
    featuriser: Callable[[Groundwork], DnaFeaturiser]
    variants: Quota
    genes: Quota
    block_rows: int
    copies: int = 0  # altered copies of each tumour
    thinning: Literal["auto"] | bool = "auto"
    hold_out: HoldOut = field(default_factory=HoldOut)

    def prepare(
        self,
        everyone: TrainingSet,
        subsets: Sequence[Subset],
        folds: Sequence[IntArray],
        resources: Resources,
        workers: Workers,
    ) -> list[tuple[Screened, Resources]]:
        """Screening, for all the training sets and their inner folds in one pass."""
        screened = _sequenced(everyone) & everyone.tumours
        _tell_of_unlisted_panels(everyone, resources)
        rows, own_folds = [], []
        for subset, inner in zip(subsets, folds, strict=True):
            learnt_from = subset.rows.copy()
            if self.hold_out.is_large(training := subset.of(everyone)):  # one set of columns, and no fold to leave out
                learnt_from[subset.rows] = ~self.hold_out.sample(training)
                inner = np.full(learnt_from.sum(), -1)
            rows.append(learnt_from[screened])
            own_folds.append(inner[screened[learnt_from]])
        tumours = everyone.where(screened, DNA)
        kept = screen_columns(tumours, rows, own_folds, self.variants, self.genes, resources.gene_list, workers)
        return [(columns, resources) for columns in kept]

    def fit(
        self,
        training: TrainingSet,
        folds: IntArray,
        sampled: BoolArray,
        prepared: tuple[Screened, Resources],
        workers: Workers,
    ) -> Trained:
        (screened, resources), sequenced = prepared, _sequenced(training)
        tumours, is_large = training.where(sequenced, DNA), self.hold_out.is_large(training)
        folds = self.hold_out.folds(training, folds)
        known = self._groundwork(tumours, screened, resources, workers)
        featuriser = self.featuriser(known)
        copier = self._copier(known) if self.copies else None
        pieces, novelty = self._read(tumours, folds[sequenced], workers.put((featuriser, copier)), is_large, workers)
        rows = _rows(tumours, pieces, featuriser, _kept_columns(featuriser, known, screened), workers)
        for name, learner in self.learners.items():
            rows.fitted[name] = learner.fit(rows, workers)

        by_chromosome = known.survey.genes.groupby("chromosome")["calls"].sum()
        dna = Dna(featuriser, {}, workers.gather([novelty])[0], (by_chromosome / by_chromosome.sum()).to_dict())
        held_out = score_views(dna, rows, copier, training, folds, sequenced & sampled, workers)
        members = rows.final_members(workers)
        chosen = {name: folded.chosen for name, folded in rows.fitted.items()}
        return Trained(replace(dna, members=members), held_out, tumours.shares, chosen, weighed_apart=_WEIGHED_APART)

    def _groundwork(
        self, tumours: TrainingSet, screened: Screened, resources: Resources, workers: Workers
    ) -> Groundwork:
        survey = Survey.of(tumours.selection, resources.panels, workers)
        assay = any_assay(survey, resources.panels) if self.copies else one_assay(survey)
        variants = screened.variant_table.set_index("key").loc[union_of(screened.variants)].reset_index()
        genes = tuple(screened.gene_names.loc[union_of(screened.genes)])
        return Groundwork(tumours, survey, assay, variants, genes, resources, workers)

    def _copier(self, known: Groundwork) -> Copier:
        """False calls fall by a gene's length. Its count of calls stands in for that, capped for the drivers."""
        genes, exomes = known.survey.genes, known.assay.exomes
        counts = (genes["calls"] - exomes * genes["on_panel"]).clip(lower=1).astype(float)
        weights = counts.clip(upper=counts.quantile(0.99 if exomes else 0.9))
        table = genes[["chromosome", "start", "end"]].assign(weight=weights).rename_axis("gene").reset_index()
        panels = Copier.draw_panels(known.assay, known.training.seed_for("panels"))
        return Copier(known.assay, table, panels, thin_exomes=bool(self.thinning), thin_panels=self.thinning is True)

    def _read(
        self, tumours: TrainingSet, folds: IntArray, reading: Future, is_large: bool, workers: Workers
    ) -> tuple[list[Future], Future]:
        """Futures of the `Tumours`, in pieces of about `block_rows`, and of what judges a pattern's novelty."""
        selection, step = tumours.selection, max(len(tumours) // _NOVELTY_ROWS, 1) * bool(self.copies)
        n_copies = min(self.copies, 1) if is_large else self.copies
        labelled, samples = list(labelling(tumours, folds, Subtypes.of(tumours))), {}

        def read(number: int) -> Future:
            block, seed = selection.blocks[number], tumours.seed_for("copies", number)
            both = workers.submit(_read_block, block, labelled[number], reading, n_copies, step, seed)
            samples[number] = workers.submit(operator.getitem, both, 1)
            return workers.submit(operator.getitem, both, 0)

        pieces = pieces_of(read, selection, self.block_rows // (1 + n_copies), is_large, workers)
        return pieces, workers.submit(_novelty, [samples[at] for at in sorted(samples)], tumours.seed_for("novelty"))


def _sequenced(training: TrainingSet) -> BoolArray:
    return training.measured[MUTATIONS].to_numpy() & ~training.normals


def _tell_of_unlisted_panels(training: TrainingSet, resources: Resources) -> None:
    assays = training.samples["assay"][_sequenced(training) & ~training.measured[kinds.PANEL].to_numpy()]
    known = set(map(name_key, resources.panels))
    if unlisted := [name for name in assays[is_panel(assays)].unique() if name_key(name) not in known]:
        logger.warning(
            f"The genes of {some_of(unlisted)} are unknown, so each is taken to cover all the genes that are mutated "
            "on the cohort's panels, and no other. Give --panels."
        )


def _read_block(
    block: SampleBlock,
    labelled: tuple[Any, ...],
    reading: tuple[DnaFeaturiser, Copier],
    n_copies: int,
    step: int,
    seed: int,
) -> tuple[Tumours, dict[str, FloatArray]]:
    """The tumours with their copies, and the patterns of every `step`th."""
    featuriser, copier = reading
    original = featuriser.assay.read(block.read(featuriser.needs))
    versions = [original, *(copier.altered(original, seed + 2 * number) for number in range(n_copies))]
    sample = {name: profiles[judged][::step] for name, (profiles, judged) in patterns(original).items()} if step else {}
    return Tumours(dict(enumerate(map(featuriser.transform, versions))), *labelled), sample


def _novelty(samples: list[dict[str, FloatArray]], seed: int) -> dict[str, Novelty]:
    fitted = {name: Novelty.fit(np.concatenate([sample[name] for sample in samples]), seed) for name in samples[0]}
    return {name: novelty for name, novelty in fitted.items() if novelty}


def _kept_columns(featuriser: DnaFeaturiser, known: Groundwork, screened: Screened) -> list[BoolArray]:
    """For each split, all columns but those that are there only because another split's screening kept them."""
    columns, masks = featuriser.columns, []
    is_variant = columns.kinds == "variant"
    by_screening = np.isin(columns.kinds, ["mutated", "truncated", "in_frame", PART]) & np.isin(
        columns.genes, known.genes
    )
    if known.assay.any_panel:
        by_screening &= ~np.isin(columns.genes, known.assay.genes)
    for variants, genes in zip(screened.variants, screened.genes, strict=True):
        masks.append(~by_screening | np.isin(columns.genes, screened.gene_names.loc[genes].tolist()))
        masks[-1][is_variant] = known.variants["key"].isin(variants)
    return masks


def _rows(
    tumours: TrainingSet, pieces: list[Future], featuriser: DnaFeaturiser, kept: list[BoolArray], workers: Workers
) -> DnaRows:
    total, squares, carriers, n_known = WorkerBlocks(workers, pieces).sum(_moments)
    usual = total / n_known.clip(1)
    spread = np.sqrt((squares / n_known.clip(1) - usual**2).clip(0))
    masking = None
    if featuriser.assay.any_panel:
        blocks = [block for block in featuriser.marked if block != EXOME]  # the source has the assay already
        has = pd.concat(workers.map(_has_blocks, pieces, blocks))
        mix = CaseMix.of(
            tumours.labels, tumours.sources, tumours.shares, {name: has[name].to_numpy() for name in blocks}
        )
        hidden = {kind: _HIDDEN_SHARES.get(kind, _HIDDEN_SHARE) for kind in blocks if kind in featuriser.needs}
        masking = BlockMasking(mix, hidden)
    shape = len(tumours), len(tumours.classes)
    seed, classes = tumours.seed_for("learners"), Subtypes.of(tumours).classes
    return DnaRows(pieces, *shape, featuriser.columns, kept, usual, spread, carriers, masking, seed, classes)


def _moments(tumours: Tumours) -> tuple[FloatArray, ...]:
    design = tumours.versions[ORIGINAL]
    powers = design.values, design.values.power(2), design.values != 0, design.known
    return tuple(power.sum(axis=0, dtype=float) for power in powers)


def _has_blocks(tumours: Tumours, blocks: list[str]) -> pd.DataFrame:
    return pd.DataFrame({block: including(tumours.versions[ORIGINAL].views, [block]) for block in blocks})


def _trees(settings: EnsembleSettings) -> TreeLearner:
    n_columns = 800 if settings.tree_columns == "auto" else settings.tree_columns
    boosting = Boosting(
        settings.rounds,
        eta=min(20 / settings.rounds, 0.7),
        max_depth=4 if settings.max_depth == "auto" else settings.max_depth,
        min_child_weight=0.3,
        colsample_bytree=0.5,
        max_bin=16,
        reg_lambda=10,
        max_delta_step=3,
    )
    return TreeLearner("dna-lasso", n_columns, boosting, settings.distributed)


LEARNERS: dict[str, Callable[[EnsembleSettings], Learner]] = {
    "dna-lasso": lambda settings: LassoLearner(**settings.model_dump(include=set(PathSettings.model_fields))),
    "dna-xgboost": _trees,
    "dna-network": lambda settings: NetworkLearner(NetworkSettings(settings.hidden_units, settings.epochs)),
}


def plan(settings: EnsembleSettings, everyone: TrainingSet, resources: Resources) -> DnaPlan | None:
    """How the default model learns from files of mutations."""
    tell_of_gaps(everyone, kinds.MUTATIONS)
    if not can_learn_from(everyone, kinds.MUTATIONS):
        return None
    return DnaPlan(
        {name: make(settings) for name, make in LEARNERS.items()},
        ensemble_featuriser,
        variants=(settings.n_variants, "all"),
        genes=(settings.n_genes, "not-silent"),
        block_rows=settings.block_rows,
        copies=settings.copies,
        thinning=settings.thinning,
        hold_out=settings.hold_out,
    )


def boosts_across_workers(settings: EnsembleSettings, everyone: TrainingSet | None, least_share: float) -> bool:
    """As `Recipe.boosts_across_workers`."""
    n_sequenced = 0 if everyone is None else int(everyone.measured[kinds.MUTATIONS].sum())
    n_tumours, trees, large = (
        0 if everyone is None else int(everyone.tumours.sum()),
        _trees(settings),
        settings.large_cohort,
    )
    has_small_part = least_share * n_tumours < large <= n_tumours  # one that is not large may have more rows
    return trees.boosts_across_workers(n_sequenced, is_large=n_tumours >= large) or (
        has_small_part and trees.boosts_across_workers(min(n_sequenced, large - 1), is_large=False)
    )
