"""What is said of one sample beside its prediction: reasons, advice, drivers, spectrum and mutation rate.

A reason's effect is its part in one type's log odds, less its mean part over all types; clinical facts are set against
the median type instead. The members' `contributions` are added under their weights. That ignores the floor which the
stack puts under each member's probabilities, so the effects need not add up exactly to the answer.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import cast

import numpy as np
import pandas as pd
from scipy.special import softmax

from cupdask.cohort.mutations import TRUNCATING, burden
from cupdask.cohort.selection import Evidence
from cupdask.evidence.kinds import FINDINGS, MUTATIONS, SBS96, SEGMENTS
from cupdask.evidence.views import DNA, STAND_IN, View, including
from cupdask.modalities.dna.assay import PANEL_SIZES, Sequencing
from cupdask.modalities.dna.explaining import PATTERNS, DnaExplainer, spectrum_patterns, substitution_counts
from cupdask.modalities.dna.features.copy_number import Segments
from cupdask.modalities.dna.gene_places import GenePlaces
from cupdask.modalities.findings.listing import ALWAYS_DRIVERS, FIELDS, Lister
from cupdask.modalities.findings.modality import Listed
from cupdask.modalities.modality import Effects
from cupdask.modalities.pathology.knowledge import defining_alterations, rows_by_class, telling_stains
from cupdask.modalities.pathology.modality import PATHOLOGY, Pathology
from cupdask.models.background import Background
from cupdask.models.model import Model
from cupdask.models.predictions import Predictions
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.readers import vocabulary
from cupdask.readers.findings.alterations import Alteration
from cupdask.readers.findings.changes import codon_of
from cupdask.readers.findings.tables import finding_name
from cupdask.readers.vocabulary import AMPLIFICATION, LOSS

_MOST = {1: 6, -1: 3}  # reasons for a type, and against it
_LEAST_SHARE = 0.06  # of the strongest reason from the same source; weaker ones would only distract


_LEAST_MEGABASES = 0.5  # a smaller panel gives no useful figure, and seldom reads its genes whole

# For advice on further evidence
_FEWEST_TESTED = 10  # tumours of a type
_LEAST_COVERED = 0.7  # of the probability must lie on types that were tested both ways
_LEAST_GAIN = 0.05


@dataclass(frozen=True)
class Reason:
    """A finding that bears on one type, by an `effect` on its log odds. A `share` of its tumours show it."""

    source: str
    words: str
    effect: float
    share: float


def strongest_reasons(by_source: Mapping[str, Effects], number: int) -> list[Reason]:
    """The strongest reasons for and against the class `number`.

    Expression spreads its effect over thousands of genes, so the sources take turns rather than compete.
    """
    turns: dict[int, list[tuple[int, Reason]]] = {1: [], -1: []}
    for source, group in by_source.items():
        effects = group.values[:, number]
        least, order = max(group.least, _LEAST_SHARE * np.abs(effects).max(initial=0)), np.argsort(effects)
        for sign, most in _MOST.items():
            strongest = order[::-sign][:most]
            turns[sign] += enumerate(
                Reason(source, group.words(place), float(effects[place]), float(group.shares[place, number]))
                for place in strongest[sign * effects[strongest] >= least].tolist()
            )
    chosen = []
    for sign, most in _MOST.items():
        taken = [reason for _, reason in sorted(turns[sign], key=lambda turn: turn[0])[:most]]
        chosen += sorted(taken, key=lambda reason: -abs(reason.effect))
    return chosen


@dataclass(frozen=True)
class Change:
    """What one of the pathologist's facts, described by `words`, changed in an answer.

    Without it, the leading class would have had the probability `before`, and the class `leader` would have led with
    the probability `of_leader`.
    """

    words: str
    before: float
    leader: int
    of_leader: float


@dataclass(frozen=True)
class FurtherEvidence:
    """The `kinds` of evidence that would most likely settle a case.

    `now` and `then` are the shares of held-out tumours of the contending types that were rightly called without them
    and with them.
    """

    kinds: tuple[str, ...]
    now: float
    then: float


def changes_by(stated: Mapping[str, float], effects: Effects, probabilities: FloatArray) -> list[Change]:
    """What each stated fact changed. `stated` has the temperature that each fact brought, by its words in `effects`."""
    changes = []
    for place, effect in enumerate(effects.values):
        if effects.words(place) in stated:
            without = softmax((np.log(probabilities.clip(1e-300)) - effect) * stated[effects.words(place)])
            leader = int(without.argmax())
            changes.append(Change(effects.words(place), without[probabilities.argmax()], leader, without[leader]))
    return changes


def further_evidence(model: Model, facts: View, probabilities: FloatArray) -> FurtherEvidence | None:
    """The one addition to a sample's evidence with which most tumours of its likely types were rightly called.

    The records give each type's share of right calls with and without the addition. Those shares are weighted by the
    sample's probabilities.
    """
    calibration, best = model.calibration, None
    now = calibration.records.get(calibration.tested_view(facts - {STAND_IN}))
    for kinds, richer in _additions(model, facts - {STAND_IN}) if now else ():
        if (then := calibration.records.get(calibration.tested_view(richer))) is None or now is None:
            continue
        (n_now, *_, right_now), (n_then, *_, right_then) = now.counts, then.counts
        weights = probabilities * (np.minimum(n_now, n_then) >= _FEWEST_TESTED)
        if weights.sum() >= _LEAST_COVERED:
            before, after = (
                np.average(right / n.clip(1), weights=weights)
                for right, n in ((right_now, n_now), (right_then, n_then))
            )
            if after - before >= (best.then - best.now if best else _LEAST_GAIN):
                best = FurtherEvidence(kinds, float(before), float(after))
    return best


def _additions(model: Model, facts: View) -> Iterator[tuple[tuple[str, ...], View]]:
    """Kinds of evidence that a sample could add, with the view that it would then have."""
    used = {modality.source for name, modality in model.molecular.items() if name in facts}
    for name, modality in model.molecular.items():
        if modality.source not in used:
            used.add(modality.source)
            yield modality.needs[:1], facts | {name}
    if DNA in facts and SEGMENTS not in facts:
        yield (SEGMENTS,), facts | {SEGMENTS}
    if FINDINGS in facts and model.dna:
        yield (MUTATIONS, SEGMENTS), facts - {FINDINGS} | {DNA, next(iter(PANEL_SIZES)), SEGMENTS}


@dataclass(frozen=True)
class Spectrum:
    """A sample's SNVs in 96 channels, or in six without context, among its `n_calls` mutations."""

    counts: FloatArray
    n_calls: int
    pattern: str


@dataclass(frozen=True)
class Explanation:
    """For one sample: the `reasons` for and against each contender, and what the pathologist's facts changed.

    Without a call, `stains` and `further` say what would settle it. Classes go by their numbers.
    """

    reasons: Mapping[int, Sequence[Reason]]
    changes: Sequence[Change]
    stains: Mapping[int, Sequence[str]]
    further: FurtherEvidence | None


class Cases:
    """A block of samples as a model saw them."""

    def __init__(self, model: Model, background: Background, evidence: Evidence, predictions: Predictions) -> None:
        self._model, self._evidence, self._predictions = model, evidence, predictions
        self._explainer = cache(lambda name: model.modalities[name].explainer(evidence, background.by_modality[name]))

    def explained(self, row: int, types: list[int]) -> Explanation:
        """Why the model says what it does of one sample, whose contenders are the classes `types`."""
        model, facts, by_source, stated = (
            self._model,
            self._predictions.views[row],
            dict[str, Effects](),
            dict[str, float](),
        )
        slopes = model.calibration.slopes(facts, self._predictions.burden[row])
        for name, modality in model.modalities.items():
            speaking = {
                member: slopes[member] for member in modality.members if member in slopes and facts & {name, member}
            }
            if speaking and (effects := self._explainer(name).effects(row, speaking)):
                source, effects = modality.source, replace(effects, values=effects.values * model.learnt_by(name))
                by_source[source] = by_source[source] + effects if source in by_source else effects
                if name == PATHOLOGY:  # its first fact is the histology, if there is one
                    stated = {effects.words(place): 1.0 for place in range(len(effects.values))}
                    stated[effects.words(0)] = model.calibration.fact_temperature(facts)
        probabilities, is_open = self._predictions.probabilities[row], not self._predictions.called[row]
        return Explanation(
            {number: strongest_reasons(by_source, number) for number in types},
            changes_by(stated, by_source[Pathology.source], probabilities) if stated else [],
            telling_stains(types, self._stains) if is_open else {},
            further_evidence(model, facts, probabilities) if is_open else None,
        )

    def used(self, row: int) -> Iterator[str]:
        """Words for what each modality read of a sample."""
        facts = self._predictions.views[row]
        for name in self._model.molecular:
            yield from self._explainer(name).used(row, facts) if name in facts else ()

    def spectrum(self, row: int) -> Spectrum | None:
        if self._evidence.calls.columns.empty or not self._evidence.has(MUTATIONS)[row]:
            return None
        in_context, plain, n_calls, patterns = self._spectra
        counts = in_context[row] if np.isfinite(in_context[row]).all() else plain[row]
        return Spectrum(counts, int(n_calls[row]), PATTERNS[patterns[row].argmax()] if patterns[row].any() else "")

    def drivers(self) -> dict[int, list[str]]:
        """The names of each sample's findings, by its row. None is taken from a file that could not be judged."""
        predictions = self._predictions
        from_files = including(predictions.views, [DNA]) & ~predictions.flags.refused
        return driver_names(self._model, self._evidence, from_files, predictions.leading)

    @property
    def sequencing(self) -> Sequencing:
        """The samples' assays, as a model of DNA reads them."""
        return cast(DnaExplainer, self._explainer(DNA)).sequencing

    @cached_property
    def _stains(self) -> list[list[dict[str, str]]]:
        return rows_by_class("stains", self._model.classes, self._model.types)

    @cached_property
    def _spectra(self) -> tuple[np.ndarray, ...]:
        evidence = self._evidence
        counts = evidence.matrix(SBS96, vocabulary.SBS96), substitution_counts(evidence)
        return *counts, burden(evidence.calls, len(evidence)), spectrum_patterns(evidence, evidence.has(SBS96))[0]


def _usually_numbered(finding: Alteration, codons: Mapping[str, str]) -> Alteration:
    """Some pipelines number by a longer transcript than clinicians do, and so write BRAF V600E as V640E."""
    written = codon_of(finding.change)
    usual = codons.get(f"{finding.gene} {written}")
    is_longer = usual is not None and int(usual[1:]) < int(written[1:])
    return finding._replace(change=f"{usual}{finding.change.removeprefix(written)}") if is_longer else finding


def _fits_its_gene(listed: pd.DataFrame, modality: Listed) -> pd.Series:
    """False for an amplification of a gene that cancers mostly lose or truncate, and the other way round."""
    columns = modality.featuriser.columns
    gained, lost = (
        listed["gene"].map(pd.Series(modality.usual * np.isin(columns.kinds, kinds)).groupby(columns.genes).sum())
        for kinds in (["amplified"], ["deleted", "truncated"])
    )
    is_loss = listed["event"].isin([LOSS, *TRUNCATING])
    return ~((listed["event"] == AMPLIFICATION) & (lost > gained)) & ~(is_loss & (gained > 3 * lost))


def driver_names(model: Model, evidence: Evidence, from_files: BoolArray, leading: IntArray) -> dict[int, list[str]]:
    """By each sample's row: the findings that were typed in, and then the drivers of those `from_files`."""
    names: dict[int, list[str]] = {}
    for row, *finding in _typed(model, evidence, leading)[["row", *FIELDS]].to_numpy():
        names.setdefault(row, []).append(finding_name(Alteration(*finding)))
    codons = model.listed.featuriser.codons if model.listed else {}
    for row, *finding in _drivers(model, evidence, leading)[["row", *FIELDS]].to_numpy() if from_files.any() else ():
        if from_files[row]:
            names.setdefault(row, []).append(finding_name(_usually_numbered(Alteration(*finding), codons)))
    return {row: list(dict.fromkeys(found)) for row, found in names.items()}


def _typed(model: Model, evidence: Evidence, leading: IntArray) -> pd.DataFrame:
    """The typed findings but the silent ones. Those that define a diagnosis come first, and then the commonest."""
    listed = evidence.records_of(FINDINGS)
    listed = listed[listed["event"] != "silent"]
    if listed.empty or not model.listed:
        return listed
    defining = defining_alterations(evidence)
    defines = [
        any({gene, partner or gene} <= set(re.split("::| ", one.name)) for one in defining.get(row, ()))
        for row, gene, partner in listed[["row", "gene", "partner"]].to_numpy()
    ]
    how_common = _how_common(listed, model.listed, model.listed.featuriser.columns.genes != "", leading)
    return listed.iloc[np.lexsort((-how_common, ~np.array(defines)))]


def _how_common(listed: pd.DataFrame, modality: Listed, counts: BoolArray, leading: IntArray) -> FloatArray:
    """Each finding's share in all cancers plus that in its sample's `leading` class, over the columns that `counts`."""
    shares = (modality.usual[:, None] + np.nan_to_num(modality.carried)) * counts[:, None]
    return (modality.featuriser.by_finding(listed) @ shares)[np.arange(len(listed)), leading[listed["row"]]]


def _drivers(model: Model, evidence: Evidence, leading: IntArray) -> pd.DataFrame:
    """Those come first that are commonest in cancers, and in each sample's `leading` class."""
    hot_spots = [key for block in (model.dna.hot_spots if model.dna else ()) for key in block.keys.tolist()]
    if model.listed:
        listed, featuriser = model.listed.drivers(evidence, hot_spots), model.listed.featuriser
        is_exact = ~np.isin(featuriser.columns.kinds, ["mutated", "stretch", "event", "exchange"])
        how_common = _how_common(listed, model.listed, is_exact, leading)
        listed = listed.assign(how_common=how_common)
        listed = listed[((how_common > 0) & _fits_its_gene(listed, model.listed)) | listed["key"].isin(hot_spots)]
    else:
        listed = Lister(Segments((), {}))(evidence)
        at_hot_spot = listed["key"].isin(hot_spots)
        listed = listed.assign(how_common=at_hot_spot)[at_hot_spot | listed["event"].isin(ALWAYS_DRIVERS)]
    return listed.sort_values("how_common", ascending=False, kind="stable")


def mutation_rates(sequencing: Sequencing, places: GenePlaces) -> tuple[FloatArray, FloatArray]:
    """Each sample's protein-changing mutations per megabase, or NaN; and the megabases of coding sequence.

    A panel's are those of the genes that it shares with the model.
    """
    calls, n_samples = sequencing.calls("nonsynonymous"), len(sequencing)
    on_panel = sequencing.covered @ places.coding_bases.reindex(sequencing.genes, fill_value=0).to_numpy()
    megabases = np.where(sequencing.whole, places.exome_bases, on_panel) / 1e6
    is_known = sequencing.annotated & ~sequencing.undeclared & ~sequencing.flags.has("assay_assumed")
    is_known &= ~sequencing.evidence.is_placed  # its silent changes would count
    rates = burden(calls, n_samples) / megabases.clip(_LEAST_MEGABASES)
    return np.where(is_known & (megabases >= _LEAST_MEGABASES), rates, np.nan), megabases
