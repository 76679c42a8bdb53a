"""The modality of DNA: a featuriser, its members, and the reasons not to judge a sample."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from cupdask.cohort.mutations import burden
from cupdask.cohort.selection import Evidence
from cupdask.evidence.flags import Flags
from cupdask.evidence.kinds import COPY_NUMBER, FINDINGS, MUTATIONS, SBS96, SEGMENTS
from cupdask.evidence.views import STAND_IN, including, with_fact
from cupdask.learners.member import Member
from cupdask.modalities.dna.assay import Sequencing
from cupdask.modalities.dna.checks import (
    Novelty,
    few_chromosomes,
    formalin_damage,
    germline_variants,
    patterns,
    shifted_hot_spots,
)
from cupdask.modalities.dna.explaining import DnaBackground, DnaExplainer
from cupdask.modalities.dna.features.blocks import CONSEQUENCES, Variants
from cupdask.modalities.dna.features.design import Design, DnaFeaturiser
from cupdask.modalities.dna.members import Lasso
from cupdask.modalities.dna.typed_findings import with_typed_findings
from cupdask.modalities.modality import Modality, Opinion, Sums
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray

_MIN_EXOME_CALLS = 5
_BESIDE_FILE = "the findings were added to the file's mutations, and any that are in both were counted once"
_FORMALIN = "likely formalin damage: the mutations are nearly all C>T, as they also are after temozolomide"
_GERMLINE = "likely germline variants: the base changes resemble inherited ones, so filter against a matched normal"


@dataclass(frozen=True)
class Dna(Modality):
    """The fitted members of DNA.

    Models of formats 1 and 2 count the burden in all genes, do not read a typed list with copy number, and know
    sunlight only by its doublets.
    """

    featuriser: DnaFeaturiser
    members: Mapping[str, Member]
    novelty: Mapping[str, Novelty] = field(default_factory=dict)  # by the keys of `patterns`
    chromosomes: Mapping[str, float] = field(default_factory=dict)  # each one's share of the calls in training
    burden_in_panel_genes: bool = True
    reads_lists: bool = True
    knows_sunlight: bool = True

    words: ClassVar[str] = "mutations"
    source: ClassVar[str] = "DNA"

    @property
    def needs(self) -> tuple[str, ...]:
        return self.featuriser.needs

    @cached_property
    def genes(self) -> tuple[str, ...]:
        of_blocks = (gene for block in self.featuriser.blocks for gene in getattr(block, "genes", ()))
        return (*self.featuriser.assay.genes, *self.featuriser.columns.genes.tolist(), *of_blocks)

    @property
    def hot_spots(self) -> list[Variants]:
        return [block for block in self.featuriser.blocks if isinstance(block, Variants)]

    @property
    def lasso(self) -> Lasso | None:
        """The member whose coefficients can be read as odds ratios."""
        return next((member for member in self.members.values() if isinstance(member, Lasso)), None)

    def read(self, evidence: Evidence) -> Sequencing:
        """The samples as this model reads them, with their typed findings among the rest."""
        lists = self._lists(evidence)
        return self.featuriser.assay.read(with_typed_findings(evidence, lists, self.hot_spots, self.genes), lists=lists)

    def _lists(self, evidence: Evidence) -> BoolArray:
        """The samples whose typed findings stand in for a file of mutations, so that their copy number can be used."""
        if not (self.reads_lists and FINDINGS in evidence.records):
            return np.zeros(len(evidence), bool)
        copy_number = [evidence.has(kind) & (kind in self.needs) for kind in (SEGMENTS, COPY_NUMBER)]
        return evidence.has(FINDINGS) & np.any(copy_number, axis=0) & (burden(evidence.calls, len(evidence)) == 0)

    def opinion(self, evidence: Evidence) -> Opinion:
        sequencing = self.read(evidence)
        design = self.featuriser.transform(sequencing)
        logits = {name: member.logits(design) for name, member in self.members.items()}
        opinion, lists = self.opinion_of(sequencing, design, logits), self._lists(evidence)
        typed = np.isin(np.arange(len(evidence)), evidence.records_of(FINDINGS)["row"]) & opinion.scored
        flags = opinion.flags.note(typed & ~lists, "findings_beside_file", _BESIDE_FILE)
        return replace(opinion, views=with_fact(opinion.views, STAND_IN, lists), flags=flags)

    def opinion_of(self, sequencing: Sequencing, design: Design, logits: Mapping[str, FloatArray]) -> Opinion:
        """The opinion that these `logits` make, whichever members gave them."""
        is_estimated = including(design.views, [SEGMENTS]) & ~sequencing.evidence.has(SEGMENTS)
        views = with_fact(design.views, STAND_IN, is_estimated)
        return Opinion.of(logits, views, self._flags(sequencing, design), burden=self.burden(sequencing))

    def shows_tumour(self, opinion: Opinion) -> BoolArray:
        return super().shows_tumour(opinion) & ~opinion.flags.has("few_mutations")

    def explainer(self, evidence: Evidence, background: DnaBackground) -> DnaExplainer:
        return DnaExplainer(self, evidence, background)

    def sums(self, evidence: Evidence, membership: FloatArray) -> Sums:
        return DnaBackground.sums(self.featuriser, evidence, membership)

    def background(self, sums: Sums) -> DnaBackground:
        return DnaBackground.of(sums, self.featuriser.columns.kinds == "channel")

    def burden(self, sequencing: Sequencing) -> IntArray:
        """How many coding mutations the members' logits rest on. In the panel genes, assays can be compared."""
        return burden(sequencing.calls("coding", self.burden_in_panel_genes), len(sequencing))

    def _flags(self, sequencing: Sequencing, design: Design) -> Flags:
        """What was left unused, and why a sample cannot be judged."""
        evidence, n_samples = sequencing.evidence, len(design)
        few = few_chromosomes(sequencing, self.chromosomes)
        shifted = shifted_hot_spots(evidence.calls, n_samples, self.hot_spots)
        damaged, has_segments = formalin_damage(sequencing, self.knows_sunlight), including(design.views, [SEGMENTS])
        strange = np.zeros(n_samples, bool)
        for name, (profiles, judged) in patterns(sequencing).items() if self.novelty else ():
            if name in self.novelty:
                in_use = including(design.views, [name] if name == SBS96 else [])
                strange |= judged & in_use & self.novelty[name].exceeded(profiles)
        flags = (
            self._too_few(sequencing, design)
            .refuse_once(
                few != "",
                "few_chromosomes",
                lambda row: f"the file covers few chromosomes: {few[row]}, so give the whole exome or declare a panel",
            )
            .refuse_once(
                shifted != "",
                "zero_based",
                lambda row: f"positions seem to count from 0: {shifted[row]} lies one base before its known place",
            )
            .refuse_once(germline_variants(sequencing), "germline", _GERMLINE)
            .refuse_once(damaged & ~has_segments, "formalin", _FORMALIN)
            .note(damaged & has_segments, "formalin", f"{_FORMALIN}, so the answer leans on copy number")
            .refuse_once(strange, "novel_pattern", "the pattern of mutations is unlike any in training")
            .note(
                ~sequencing.annotated & (CONSEQUENCES in design.columns.blocks),
                "no_consequences",
                "variant consequences (Variant_Classification) are missing or not recognised, so a call is less likely",
            )
            .only(design.views.astype(bool))
        )
        return design.flags + flags.refuse(
            evidence.has(MUTATIONS) & ~design.views.astype(bool),
            "no_spectrum",
            "no trinucleotide spectrum, which this model needs: give --spectra or --reference, "
            "or train with --set spectrum=substitutions",
        )

    def _too_few(self, sequencing: Sequencing, design: Design) -> Flags:
        """Segments, or an amplification, deletion or fusion, can stand in for mutations."""
        call_filter, n_samples = self.featuriser.calls, len(design)
        lacks_segments = ~including(design.views, [SEGMENTS])
        n_coding = sequencing.n_coding
        n_events = design.values @ np.isin(design.columns.kinds, ["amplified", "deleted", "fusion"])
        nothing = (burden(sequencing.calls(call_filter), n_samples) == 0) & (n_events == 0)
        none_read = f"no mutation of the kind that the model reads ({call_filter})"
        too_quiet = sequencing.whole & (n_coding < _MIN_EXOME_CALLS)
        return (
            sequencing.flags.refuse_once(
                too_quiet & lacks_segments,
                "too_few_mutations",
                f"too few mutations: an exome needs {_MIN_EXOME_CALLS} coding mutations",
            )
            .refuse_once(
                nothing & lacks_segments,
                "too_few_mutations",
                "too few mutations: the sample has none in the genes that the model reads"
                if call_filter == "all"
                else none_read,
            )
            .note(
                (too_quiet | (n_coding == 0)) & ~lacks_segments,
                "few_mutations",
                "hardly any mutations, so the answer leans on copy number: check that the file is whole",
            )
        )
