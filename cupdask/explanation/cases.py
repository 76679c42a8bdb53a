"""Everything that can be said of one sample's prediction, apart from the prediction itself."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cupdask.calibration.stack import Weighing
from cupdask.cohort.calls import burden
from cupdask.cohort.selection import Evidence
from cupdask.evidence.kinds import EXPRESSION, FINDINGS, MUTATIONS, SBS96
from cupdask.evidence.views import DNA, RNA, View, including, richest
from cupdask.explanation.drivers import driver_names
from cupdask.explanation.findings import DnaFindings, Findings, rna_findings
from cupdask.explanation.listed import ListedFindings
from cupdask.explanation.reasons import Reason, strongest_reasons
from cupdask.features.dna.assay import Sequencing
from cupdask.features.dna.design import Design
from cupdask.features.rna.space import Profiles
from cupdask.learners.member import Member
from cupdask.modalities.clinical import SHEET_COLUMNS
from cupdask.modalities.findings import n_listed
from cupdask.models.background.patterns import PATTERNS, spectrum_patterns, substitution_counts
from cupdask.models.background.summaries import Background
from cupdask.models.model import Model
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.readers import vocabulary


@dataclass(frozen=True)
class Spectrum:
    """A sample's SNVs in 96 channels, or in six without context, among its `n_calls` mutations."""

    counts: FloatArray
    n_calls: int
    pattern: str


class Cases:
    """A block of samples as a model saw them. `views` are those of its predictions."""

    def __init__(self, model: Model, background: Background, evidence: Evidence, views: np.ndarray) -> None:
        self._model, self._background, self._evidence, self._views = model, background, evidence, views

    def reasons(self, row: int, types: list[int]) -> list[list[Reason]]:
        """For each of `types`, the strongest findings for it and then those against it."""
        findings, temperature = list(self._findings(row)), self._model.rule(self._views[row]).temperature
        return [strongest_reasons(findings, number, temperature) for number in types]

    def spectrum(self, row: int) -> Spectrum | None:
        if self._evidence.calls.columns.empty or not self._evidence.has(MUTATIONS)[row]:
            return None
        in_context, plain, n_calls, patterns = self._spectra
        counts = in_context[row] if np.isfinite(in_context[row]).all() else plain[row]
        return Spectrum(counts, int(n_calls[row]), PATTERNS[patterns[row].argmax()] if patterns[row].any() else "")

    def genes_measured(self, row: int) -> dict[str, tuple[int, int]]:
        """For each modality in use: how many of the model's genes are known to be measured, and how many it has."""
        counts = {}
        if DNA in self._views[row]:
            sequencing = self.sequencing
            n_genes = len(sequencing.genes)
            counts[DNA] = n_genes if sequencing.whole[row] else int(sequencing.covered[row].sum()), n_genes
        if RNA in self._views[row]:
            counts[RNA] = int(self._rna[1][row].sum()), self._rna[1].shape[1]
        return counts

    def _findings(self, row: int) -> Iterator[Findings]:
        model, background, facts, only = self._model, self._background, self._views[row], np.array([row])
        if DNA in facts and model.dna and background.dna:
            _, designs, patterns, describe = self._dna
            design = designs.take(only)
            effects = self._weighed(
                model.dna.members, design, background.dna.usual, facts, self.sequencing.n_coding[row]
            )
            yield describe.of(
                effects, design.values.toarray()[0], design.known[0], patterns[row], self._own_changes(row)
            )
        if FINDINGS in facts and model.listed:
            listed, counted, designs, gather = self._listed
            own = (listed["row"] == row).to_numpy()
            design = designs.take(only)
            effects = self._weighed(model.listed.members, design, model.listed.usual, facts, n_listed(design).item())
            yield gather.of(effects, listed[own], counted[own])
        if RNA in facts and model.rna and background.rna:
            profile = self._rna[0].take(only)
            effects = self._weighed(model.rna.members, profile, model.rna.space, facts)
            yield rna_findings(effects, profile.genes[0], self._rna[1][row], model.rna.space.genes, background.rna)
        if model.clinical and (used := [fact for fact in model.clinical.members if fact in facts]):
            sample, slope = self._evidence.samples.iloc[only], self._weighing(facts).slope
            values, members = model.clinical.design(sample), model.clinical.members
            effects = np.vstack([slope(fact) * members[fact].contributions(values).effects for fact in used])
            columns = [SHEET_COLUMNS[fact] for fact in used]
            words = [f"{column.replace('_', ' ').capitalize()}: {sample[column].item()}" for column in columns]
            yield Findings("Clinical", effects, np.full(effects.shape, np.nan), words.__getitem__)

    def _weighed(
        self, members: Mapping[str, Member], design: Any, usual: Any, facts: View, burden: float = np.nan
    ) -> FloatArray:
        """The effects of the members that have a say, summed and centred: to move all types is to move none."""
        slope = self._weighing(facts).slope
        used = {name: member for name, member in members.items() if name in self._weighing(facts).weights}
        speaking = {name: member for name, member in used.items() if not np.isnan(member.logits(design)).any()}
        effects = np.sum(
            [slope(name, burden) * own.contributions(design, usual).effects for name, own in speaking.items()], axis=0
        )
        return effects - effects.mean(axis=1, keepdims=True)

    def _weighing(self, facts: View) -> Weighing:
        weighing = richest(self._model.calibration.stack.by_view, facts)
        assert weighing is not None
        return weighing

    def _own_changes(self, row: int) -> dict[int, str]:
        """By column, the protein changes that the sample's file gives its hot spots."""
        assert self._model.dna is not None
        calls, changes = self._evidence.calls, {}
        if "protein_change" in calls:
            own = calls.iloc[slice(*np.searchsorted(calls["row"], [row, row + 1]))]
            for block in self._model.dna.hot_spots:
                first = self._model.dna.featuriser.columns.each.index(block.columns[0])
                for place, change in zip(
                    pd.Index(block.keys).get_indexer(own["key"]), own["protein_change"], strict=True
                ):
                    if place >= 0 and change and _amino_acid(change) != _amino_acid(block.columns[place].change):
                        changes[first + place] = change
        return changes

    @cached_property
    def _dna(self) -> tuple[Sequencing, Design, BoolArray, DnaFindings]:
        assert self._model.dna is not None
        assert self._background.dna is not None
        sequencing = self._model.dna.read(self._evidence)
        design = self._model.dna.featuriser.transform(sequencing)
        patterns = spectrum_patterns(sequencing.evidence, including(design.views, [SBS96]))[0]
        return sequencing, design, patterns, DnaFindings(design.columns, self._background.dna)

    @cached_property
    def _listed(self) -> tuple[pd.DataFrame, csr_array, Design, ListedFindings]:
        assert self._model.listed is not None
        return *self._model.listed.read(self._evidence), ListedFindings(self._model.listed)

    def drivers(self, refused: BoolArray, leading: IntArray) -> dict[int, list[str]]:
        """The names of each sample's findings, by its row. None is taken from a file that could not be judged."""
        return driver_names(self._model, self._evidence, including(self._views, [DNA]) & ~refused, leading)

    @property
    def sequencing(self) -> Sequencing:
        """The samples' assays, as a model of DNA reads them."""
        return self._dna[0]

    @cached_property
    def _rna(self) -> tuple[Profiles, BoolArray]:
        """Every gene's level, and whether it was measured."""
        assert self._model.rna is not None
        space = self._model.rna.space
        return space.profiles(self._evidence, range(len(space.genes))), ~np.isnan(
            self._evidence.matrix(EXPRESSION, space.genes)
        )

    @cached_property
    def _spectra(self) -> tuple[np.ndarray, ...]:
        evidence = self._evidence
        counts = evidence.matrix(SBS96, vocabulary.SBS96), substitution_counts(evidence)
        return *counts, burden(evidence.calls, len(evidence)), spectrum_patterns(evidence, evidence.has(SBS96))[0]


def _amino_acid(change: str) -> str:
    """What a protein change ends in. Its number depends on the transcript."""
    return re.sub(r"^.*\d", "", change)
