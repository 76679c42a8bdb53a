"""The modality of what the pathologist knows: its opinion, its objections, and the blood's own mutations."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import softmax

from cupdask.cohort.selection import Evidence
from cupdask.evidence.flags import Flag, Flags
from cupdask.evidence.kinds import EXPRESSION, FINDINGS, MUTATIONS
from cupdask.evidence.views import views_of
from cupdask.modalities.modality import Effects, Explainer, Modality, Opinion
from cupdask.modalities.pathology.knowledge import classes_of, defining_alterations
from cupdask.modalities.pathology.likelihoods import (
    DIFFERENTIAL,
    HISTOLOGY,
    PLASMA,
    SPECIMEN,
    SPREAD,
    Fact,
    Likelihoods,
    mapped,
    sheet_cells,
)
from cupdask.numerics.arrays import BoolArray, FloatArray
from cupdask.readers.clinical.histology import histology_of
from cupdask.readers.clinical.sheet import specimen_of
from cupdask.readers.vocabulary import AMPLIFICATION, FUSION, GENES_OF_BLOOD, LOSS, MSI, TMB

PATHOLOGY = "pathology"
DEFINING_FLAGS = "defining_alteration", "against_alteration"

_ONLY_BY_ERROR = np.log(1 / 40)  # a fact that is so much likelier in some other type is all but unknown in this one
# For each fact: a flag, its reason, and the probability with and without the fact of a type that it speaks against
_DISAGREEMENTS = {
    HISTOLOGY: ("against_histology", "almost never has this histology", 0.3, 0.9),
    SPREAD: ("against_biopsy_site", "is almost never found where this sample was taken", 0.3, 0.9),
    DIFFERENTIAL: ("outside_differential", "is not on the differential", 0.2, 0.8),
}

_NOT_LEARNT = "the model does not know how common it is in each type"
_LOW_FRACTION = 0.1
_LEFT_TO_BLOOD = "left_to_blood"


@dataclass(frozen=True)
class Pathology(Modality):
    """The modality of the pathologist's facts.

    Its one member keeps a weight of 1, since no training tumour comes with a real pathologist's opinion to fit it to.
    """

    members: Mapping[str, Likelihoods]

    words: ClassVar[str] = "what the pathologist knows"
    source: ClassVar[str] = "Clinical"
    stands_alone: ClassVar[bool] = False

    @property
    def likelihoods(self) -> Likelihoods:
        return self.members[PATHOLOGY]

    def has_evidence(self, evidence: Evidence) -> bool:
        return True

    def screened(self, evidence: Evidence) -> Evidence:
        """The evidence without clonal haematopoiesis, and without a biopsy site for plasma.

        Markers alone, beside mutations or expression, do not count as a list of findings.
        """
        in_plasma, rows = sheet_cells(evidence, SPECIMEN) == PLASMA, np.arange(len(evidence))
        if in_plasma.any():
            sites = evidence.samples["biopsy_site"].mask(in_plasma, "")
            evidence = replace(evidence, samples=evidence.samples.assign(biopsy_site=sites))
        if len(evidence.markers):
            only_markers = np.isin(rows, evidence.markers["row"]) & ~np.isin(rows, evidence.records_of(FINDINGS)["row"])
            is_list = evidence.has(FINDINGS) & ~(only_markers & (evidence.has(MUTATIONS) | evidence.has(EXPRESSION)))
            evidence = replace(evidence, measured=evidence.measured.assign(**{FINDINGS: is_list}))
        return _without_clonal_haematopoiesis(evidence, in_plasma)

    def opinion(self, evidence: Evidence) -> Opinion:
        design, flags = self.likelihoods.design(evidence), Flags.none(len(evidence))
        if (left := evidence.records.get(_LEFT_TO_BLOOD)) is not None:
            genes = left.drop_duplicates().groupby("row")["gene"].agg(", ".join)
            wording = "mutations of {} were left out, as likely clonal haematopoiesis"
            flags = flags.note(
                np.isin(np.arange(len(evidence)), genes.index),
                "clonal_haematopoiesis",
                lambda row: wording.format(genes[row]),
            )
        histology, spoke = design[HISTOLOGY], np.any([fact.given for fact in design.values()], axis=0)
        by_histology = {row: histology.rows == row for row in set(histology.rows[histology.given])}
        views = views_of(
            {PATHOLOGY: spoke, HISTOLOGY: histology.given, DIFFERENTIAL: design[DIFFERENTIAL].given, **by_histology}
        )
        return Opinion.of({PATHOLOGY: self.likelihoods.logits(design)}, views, flags)

    def objections(self, evidence: Evidence, answers: FloatArray, called: BoolArray) -> Flags:
        """Where one of its facts and the rest of the evidence disagree strongly, it says so, and stops any call."""
        design, flags = self.likelihoods.design(evidence), self._of_defining_alterations(evidence, answers, called)
        names = np.where(self.likelihoods.is_other, "a rare type", np.array(self.likelihoods.classes, object))
        for name, (code, why, least_with, least_without) in _DISAGREEMENTS.items():
            if not (fact := design[name]).given.any():
                continue
            spoken_against = fact.ratios - fact.ratios.max(axis=1, keepdims=True) < _ONLY_BY_ERROR
            if name == DIFFERENTIAL:
                spoken_against = fact.given[:, None] & (fact.ratios == 0)
            without = softmax(np.log(answers.clip(1e-300)) - fact.change, axis=1)
            strength = np.maximum(answers / least_with, without / least_without) * spoken_against
            suspect = strength.argmax(axis=1)
            # A site is seldom wrong, and a differential lists only suspects. A histology may be wrong either way.
            stops = {SPREAD: suspect == answers.argmax(axis=1), DIFFERENTIAL: suspect != answers.argmax(axis=1)}
            reasons = "the evidence points to " + names[suspect] + f", which {why}"
            disagrees = (strength.max(axis=1) >= 1) & answers.any(axis=1)
            flags = flags.stop_call(disagrees, called & stops.get(name, True), code, reasons.__getitem__)
        return flags

    def _of_defining_alterations(self, evidence: Evidence, answers: FloatArray, called: BoolArray) -> Flags:
        """A defining fusion or mutation never makes a call. It stops that of a type in which it is all but unknown."""
        flags, likelihoods = Flags.none(len(evidence)), self.likelihoods
        leading, is_likely = answers.argmax(axis=1), answers.max(axis=1) >= 0.5
        for row, alterations in defining_alterations(evidence).items():
            for alteration in alterations:
                found_in = classes_of(alteration.found_in, likelihoods.classes, likelihoods.types).sum(axis=0) > 0
                flag = Flag("defining_alteration", f"the {alteration.name} points to {alteration.diagnosis}")
                if is_likely[row] and likelihoods.is_in_tables[leading[row]] and not found_in[leading[row]]:
                    text = f"{flag.text}, and is almost never seen in {likelihoods.classes[leading[row]]}"
                    flag = Flag("against_alteration", text, "refuse" if called[row] else "note")
                if likelihoods.is_in_tables.mean() > 0.5 and not found_in.any():
                    flag = replace(flag, text=f"{flag.text}; the model lacks that diagnosis")
                flags.by_sample[row] += (flag,)
        return flags

    def unused(self, evidence: Evidence, views: np.ndarray) -> Flags:
        flags, design = Flags.none(len(evidence)), self.likelihoods.design(evidence)
        histologies, lists = sheet_cells(evidence, HISTOLOGY), sheet_cells(evidence, DIFFERENTIAL)
        flags = flags.note(
            (histologies != "") & ~design[HISTOLOGY].given,
            "histology_unused",
            lambda row: (
                "histology not used: "
                + (
                    "the model was trained without histologies"
                    if histology_of(histologies[row])
                    else "its wording is not understood"
                )
            ),
        ).note(
            (lists != "") & ~design[DIFFERENTIAL].given,
            "differential_unused",
            "differential not used: one of its terms is not a cancer type, organ or OncoTree code that the model knows",
        )
        specimens = mapped(sheet_cells(evidence, SPECIMEN), lambda cell: "" if specimen_of(cell) else "odd")
        flags = flags.note(
            specimens != "", "specimen_unused", "specimen type not recognised, so it was treated as tissue"
        )
        flags = flags.note(
            design[DIFFERENTIAL].ratios @ self.likelihoods.is_other > 0,
            "differential_beyond_model",
            "the differential includes a rare type, which the model cannot name or reliably exclude",
        )
        markers = evidence.markers
        for name in dict.fromkeys(markers["name"].tolist()):
            stated = markers[markers["name"] == name]
            is_stated = np.isin(np.arange(len(evidence)), stated["row"])
            is_contradicted = np.isin(np.arange(len(evidence)), stated["row"][stated["value"] == ""])
            is_learnt = any(row.startswith(f"{name}: ") for row in self.likelihoods.rows)
            why = _why_unused(name, evidence) if is_learnt and name in (TMB, MSI) else [_NOT_LEARNT] * len(evidence)
            reasons = f"{name} not used: " + np.array(why, object)
            flags = flags.note(is_contradicted, "marker_unused", f"{name} not used: its results contradict each other")
            unused = is_stated & ~is_contradicted & ~design[name].given
            flags = flags.note(unused, "marker_unused", reasons.__getitem__)
        return flags

    def explainer(self, evidence: Evidence, background: None) -> Explainer:
        return _PathologyExplainer(self.likelihoods.design(evidence))


@dataclass(frozen=True)
class _PathologyExplainer(Explainer):
    design: Mapping[str, Fact]

    def effects(self, row: int, slopes: Mapping[str, float]) -> Effects:
        """Against the median type, as the other clinical facts are."""
        facts = [fact for fact in self.design.values() if fact.given[row]]
        ratios = slopes[PATHOLOGY] * np.array([fact.change[row] for fact in facts])
        effects = ratios - np.median(ratios, axis=1, keepdims=True)
        return Effects(effects, np.full(effects.shape, np.nan), lambda place: facts[place].words[row], least=0.1)


def _why_unused(marker: str, evidence: Evidence) -> list[str]:
    """For each sample, why the likelihoods would leave out its TMB or MSI."""
    rows, markers = np.arange(len(evidence)), evidence.markers
    is_unstable = np.isin(rows, markers["row"][(markers["name"] == MSI) & (markers["value"] == "high")])
    causes = {"the file of mutations shows it already": evidence.has(MUTATIONS)}
    if marker == TMB:
        causes["in plasma it is on another scale"] = sheet_cells(evidence, SPECIMEN) == PLASMA
        causes["it adds nothing for an MSI-high tumour"] = is_unstable
    return np.select(list(causes.values()), list(causes), _NOT_LEARNT).tolist()


def _without_clonal_haematopoiesis(evidence: Evidence, in_plasma: BoolArray) -> Evidence:
    """The genes of the mutations that go are kept as records of their own, for the flag."""
    kept, left = {}, []
    for name, table in {MUTATIONS: evidence.calls, FINDINGS: evidence.records.get(FINDINGS)}.items():
        if table is None or table.empty or not table["gene"].isin(GENES_OF_BLOOD).any():
            continue
        is_low = table.get("fraction", 1) < _LOW_FRACTION
        of_blood = table["gene"].isin(GENES_OF_BLOOD) & (in_plasma[table["row"]] | is_low)
        if name == FINDINGS:
            of_blood &= ~table["event"].isin([AMPLIFICATION, LOSS, FUSION])
        if of_blood.any():
            kept[name] = table[~of_blood].reset_index(drop=True)
            left.append(table.loc[of_blood, ["row", "gene"]].astype({"gene": str}))
    if not left:
        return evidence
    calls = kept.pop(MUTATIONS, evidence.calls)
    return replace(evidence, calls=calls, records={**evidence.records, **kept, _LEFT_TO_BLOOD: pd.concat(left)})


def facts_beyond(evidence: Evidence) -> Flags:
    """For a model without this modality, a note of those of its facts that were given."""
    given = {
        "histology": sheet_cells(evidence, HISTOLOGY) != "",
        "differential": sheet_cells(evidence, DIFFERENTIAL) != "",
        "specimen type": sheet_cells(evidence, SPECIMEN) == PLASMA,
        "markers": np.isin(np.arange(len(evidence)), evidence.markers["row"]),
    }
    return Flags.none(len(evidence)).note(
        np.any(list(given.values()), axis=0),
        "facts_unused",
        lambda row: f"{' and '.join(name for name in given if given[name][row])} not used by this model",
    )
