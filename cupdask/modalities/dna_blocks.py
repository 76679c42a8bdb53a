"""Which blocks of DNA features the ensemble has, and how each is fitted to a training set."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from cupdask.cluster.workers import Workers
from cupdask.cohort.calls import Counted
from cupdask.evidence import kinds
from cupdask.evidence.columns import Column
from cupdask.features.dna.assay import EXOME, Assay
from cupdask.features.dna.blocks import mutation_blocks as blocks
from cupdask.features.dna.blocks.block import FeatureBlock
from cupdask.features.dna.blocks.copy_number_blocks import CopyNumber, Segments
from cupdask.features.dna.blocks.fusion_block import Fusions
from cupdask.features.dna.design import DnaFeaturiser
from cupdask.features.dna.survey import Survey
from cupdask.learners.resources import Resources
from cupdask.sampling.training_set import TrainingSet

_MIN_MEASURED = 50  # tumours, or a quarter of a small cohort, must have a kind of evidence for it to be learnt from
_MIN_CALLS = 10  # of a kind, for a gene to have a column for it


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
    for block in (blocks.CALLS,) * bool(assay.genes) + (EXOME,) * assay.exomes:
        yield blocks.Burden.of(block, "not-silent")
        yield blocks.Changes.of(block, (*blocks.CHANGES[:-1], blocks.ADJACENT), "not-silent")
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
