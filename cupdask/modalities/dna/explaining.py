"""What DNA looks like in each type, and a sample's columns in plain words: "BRAF V600E", "UV-like signature".

Signatures are named by rules of thumb on the shares of a few motifs. No signature is fitted.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cupdask.cohort import schema
from cupdask.cohort.mutations import burden, count_calls, substitution_classes
from cupdask.cohort.selection import Evidence
from cupdask.errors import counted
from cupdask.evidence.columns import Column
from cupdask.evidence.kinds import FINDINGS, SEGMENTS, words_for
from cupdask.evidence.views import View, including
from cupdask.modalities.dna.assay import UNDECLARED, Sequencing
from cupdask.modalities.dna.features.design import Design, DnaFeaturiser
from cupdask.modalities.dna.features.gene_parts import PART
from cupdask.modalities.modality import MARKED, Effects, Explainer, Sums, class_means, genes_measured, summed_effects
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.readers.findings.alterations import Alteration
from cupdask.readers.findings.tables import finding_name
from cupdask.readers.vocabulary import FUSION, SBS96, SUBSTITUTIONS

if TYPE_CHECKING:
    from cupdask.modalities.dna.modality import Dna

_MIN_IN_CONTEXT = 20
_MIN_PLAIN = 8

# The least share of the SNVs that each motif must have. The most specific pattern comes first.
_IN_CONTEXT = {
    "POLE-like signature": {r"T\[C>A]T": 0.12, r"T\[C>T]G": 0.05},
    "APOBEC-like signature": {r"T\[C>[GT]][AT]": 0.25, r"T\[C>G][AT]": 0.08},
    "UV-like signature": {r"[CT]\[C>T].": 0.55, r"[CT]\[C>T][CT]": 0.25},
    # DNA that was oxidised in the laboratory has C>A too, but nearly all of it after a C.
    "Smoking-like signature": {r".\[C>A].": 0.3, r"C\[C>A].": 0.1, r"(?!C\[C>A]).*": 0.6},
    "Ageing-like signature (C>T at CpG)": {r".\[C>T]G": 0.3},
}
_PLAIN = {"Mutational signature, mostly C>T": {"C>T": 0.7}, "Mutational signature, rich in C>A": {"C>A": 0.35}}
PATTERNS = (*_IN_CONTEXT, *_PLAIN)


# By a column's kind: the words for a finding that is present, and for one that is absent.
_EVENTS = {
    "variant": ("{}", "No {}"),
    "mutated": ("{} mutation", "No {} mutation"),
    "truncated": ("Truncating {} mutation", "No truncating {} mutation"),
    "in_frame": ("In-frame {} indel", "No in-frame {} indel"),
    "amplified": ("{} amplification", "No {} amplification"),
    "deleted": ("{} loss", "No {} loss"),
    "fusion": ("{} fusion", "No {} fusion"),
    "amplifications": ("Gene amplifications", "No gene amplification"),
    "deletions": ("Deep deletions", "No deep deletion"),
}
# For an amount that is markedly low, middling and markedly high. Any kind that is not listed is such an amount.
_AMOUNTS = {
    "burden": ("Low mutation burden", "Intermediate mutation burden", "High mutation burden"),
    "instability": ("Little aneuploidy", "Some aneuploidy", "Marked aneuploidy"),
    "region": ("Loss of {}", "No overall gain or loss of {}", "Gain of {}"),
}
_ANY_AMOUNT = ("Low {}", "Intermediate {}", "High {}")
# These mean little singly, so they are pooled.
_BASE_CHANGES = "Mutational signature"
_POOLS = {
    "channel": _BASE_CHANGES,
    "substitution": _BASE_CHANGES,
    "indel": "Number and kind of small indels",
    "location": "Which chromosomes the mutations lie on",
}
_ARM_CHANGED = 0.3
_TERT_PROMOTER = "TERT promoter mutation"


@dataclass(frozen=True)
class DnaBackground:
    """What DNA looks like in each type: a row for each of the model's columns, over the tumours in which it was known.

    `usual` and `sd` are of all types together, and `means` and `carried` (the share above 0) by type.
    `patterns` has the share of each type with each of `PATTERNS`, and `covariance` is of the SBS-96 columns.
    """

    usual: FloatArray
    sd: FloatArray
    means: FloatArray
    carried: FloatArray
    patterns: FloatArray
    covariance: FloatArray

    @staticmethod
    def sums(featuriser: DnaFeaturiser, evidence: Evidence, membership: FloatArray) -> Sums:
        """As `Modality.sums`."""
        sequencing = featuriser.assay.read(evidence)
        design = featuriser.transform(sequencing)
        values, sequenced = design.values.astype(float), membership * design.views.astype(bool)[:, None]
        found, possible = spectrum_patterns(sequencing.evidence, including(design.views, [schema.SBS96]))
        spectra = values[:, design.columns.kinds == "channel"].toarray()
        return {
            "known": design.known.T @ membership,
            "values": values.T @ membership,
            "squares": values.power(2).sum(axis=0),
            "carriers": values.sign().T @ membership,
            "found": found.T @ sequenced,
            "possible": possible.T @ sequenced,
            "products": spectra.T @ spectra,
        }

    @classmethod
    def of(cls, sums: Sums, is_channel: BoolArray) -> "DnaBackground":
        n_known = sums["known"].sum(axis=1).clip(1)
        usual = sums["values"].sum(axis=1) / n_known
        return cls(
            usual,
            np.sqrt((sums["squares"] / n_known - usual**2).clip(0)),
            class_means(sums["values"], sums["known"], 3),
            class_means(sums["carriers"], sums["known"], 3),
            class_means(sums["found"], sums["possible"], 3),
            sums["products"] / n_known[is_channel] - np.outer(usual[is_channel], usual[is_channel]),
        )


def substitution_counts(evidence: Evidence) -> FloatArray:
    """(n_samples, 6)"""
    shape = len(evidence), len(SUBSTITUTIONS)
    return count_calls(evidence.calls, substitution_classes(evidence.calls), shape).toarray()


def spectrum_patterns(evidence: Evidence, in_context: BoolArray) -> tuple[BoolArray, BoolArray]:
    """Two (n_samples, len(PATTERNS)) tables: which patterns each sample shows, and which it could have shown."""
    known = np.ones((len(evidence), len(PATTERNS)), bool)
    known[:, : len(_IN_CONTEXT)] = in_context[:, None]
    shown = [
        *_matches(np.nan_to_num(evidence.matrix(schema.SBS96, SBS96)), SBS96, _IN_CONTEXT, _MIN_IN_CONTEXT),
        *_matches(substitution_counts(evidence), SUBSTITUTIONS, _PLAIN, _MIN_PLAIN),
    ]
    return np.column_stack(shown) & known, known


def _matches(
    counts: FloatArray, channels: tuple[str, ...], rules: dict[str, dict[str, float]], fewest: int
) -> list[BoolArray]:
    total, matches = counts.sum(axis=1), []
    for rule in rules.values():
        matched = total >= fewest
        for motif, least in rule.items():
            in_motif = [bool(re.fullmatch(motif, name)) for name in channels]
            matched &= counts[:, in_motif].sum(axis=1) >= least * total
        matches.append(matched)
    return matches


class DnaExplainer(Explainer):
    """Gathers a model's columns into findings. What was not measured is no finding."""

    def __init__(self, dna: "Dna", evidence: Evidence, background: DnaBackground) -> None:
        self._dna, self._evidence, self._background = dna, evidence, background
        self._columns = dna.featuriser.columns

    @cached_property
    def sequencing(self) -> Sequencing:
        """The samples as the model read them."""
        return self._dna.read(self._evidence)

    @cached_property
    def _design(self) -> Design:
        return self._dna.featuriser.transform(self.sequencing)

    @cached_property
    def _patterns(self) -> BoolArray:
        return spectrum_patterns(self.sequencing.evidence, including(self._design.views, [schema.SBS96]))[0]

    @cached_property
    def _topics(self) -> IntArray:
        return pd.factorize(np.fromiter(map(_topic, self._columns.each), object))[0]

    @cached_property
    def _in_promoter(self) -> BoolArray:
        """Exomes do not reach the promoter, so its share of the training tumours would be too low."""
        return np.array([_label(column) == _TERT_PROMOTER for column in self._columns.each], bool)

    @cached_property
    def _substitutions(self) -> list[int]:
        return [place for place, column in enumerate(self._columns.each) if column.name in SUBSTITUTIONS]

    @cached_property
    def _is_event(self) -> BoolArray:
        return np.isin(self._columns.kinds, list(_EVENTS))

    @cached_property
    def _n_mutations(self) -> IntArray:
        return burden(self._evidence.calls, len(self._evidence))

    def used(self, row: int, facts: View) -> Iterator[str]:
        sequencing, n_mutations = self.sequencing, int(self._n_mutations[row])
        mutations = counted(n_mutations, "mutation")
        if self._evidence.has(FINDINGS)[row] and not n_mutations:
            yield words_for(FINDINGS)
        elif UNDECLARED in facts:
            yield f"{mutations}, on a panel of unknown genes"
        else:
            yield mutations + genes_measured(sequencing.covered[row] | sequencing.whole[row])
        if SEGMENTS in facts and not self._evidence.has(SEGMENTS)[row]:
            yield "chromosome arms, estimated from genes' copy number"

    def _protein_changes(self, row: int) -> dict[int, str]:
        """By column, the sample's own protein change where a hot spot's base is part of another."""
        calls, changes = self.sequencing.evidence.calls, {}
        calls = calls.iloc[slice(*np.searchsorted(calls["row"], [row, row + 1]))]
        for block in self._dna.hot_spots if "protein_change" in calls else ():
            first, places = self._columns.each.index(block.columns[0]), pd.Index(block.keys).get_indexer(calls["key"])
            for place, change in zip(places, calls["protein_change"], strict=True):
                if place >= 0 and change and _amino_acid(change) != _amino_acid(block.columns[place].change):
                    changes[first + place] = change
        return changes

    def effects(self, row: int, slopes: Mapping[str, float]) -> Effects:
        design, patterns, changes = self._design.take(np.array([row])), self._patterns[row], self._protein_changes(row)
        effects = summed_effects(self._dna.members, design, self._background.usual, slopes)
        values, known = design.values.toarray()[0], design.known[0]
        kinds, background, is_event = self._columns.kinds, self._background, self._is_event
        places = np.flatnonzero(known & (kinds != "assay"))
        places = places[np.argsort(~(is_event & (values > 0))[places], kind="stable")]
        _, firsts, topic = np.unique(self._topics[places], return_index=True, return_inverse=True)
        pooling, spoken = csr_array((np.ones(len(places)), (topic, places)), (len(firsts), len(kinds))), places[firsts]
        means = pooling @ values / pooling.sum(axis=1)

        carried = np.where(self._in_promoter[spoken, None], np.nan, background.carried[spoken])
        shares = np.where(is_event[spoken, None], np.where(values[spoken, None] > 0, carried, 1 - carried), np.nan)
        if patterns.any():
            shares[np.isin(kinds[spoken], ["channel", "substitution"])] = background.patterns[patterns.argmax()]

        def words(finding: int) -> str:
            place = spoken[finding]
            column = self._columns[place]
            if column.kind in _POOLS:
                is_signature = _POOLS[column.kind] == _BASE_CHANGES
                return self._signature(values, patterns) if is_signature else _POOLS[column.kind]
            if column.kind in _EVENTS:
                label = f"{column.gene} {changes[place]}" if place in changes else _label(column)
                return _EVENTS[column.kind][int(values[place] <= 0)].format(label.replace(" p.", " "))
            excess = (values[place] - background.usual[place]) / (MARKED * background.sd[place] + 1e-9)
            excess = means[finding] / _ARM_CHANGED if column.kind == "region" else excess
            return _AMOUNTS.get(column.kind, _ANY_AMOUNT)[1 + int(np.clip(excess, -1, 1))].format(column.label)

        return Effects(pooling @ effects, shares, words)

    def _signature(self, values: FloatArray, patterns: BoolArray) -> str:
        if patterns.any():
            return PATTERNS[patterns.argmax()]
        places = self._substitutions
        if not values[places].any():
            return _BASE_CHANGES
        return f"{_BASE_CHANGES}, led by {self._columns[places[values[places].argmax()]].name}"


def _label(column: Column) -> str:
    """A hot spot of TERT that changes no amino acid is in its promoter."""
    if column.kind == "fusion":
        first, _, second = column.name.partition("::")
        return finding_name(Alteration(first, FUSION, partner=second)).removesuffix(" fusion")
    return _TERT_PROMOTER if (column.kind, column.gene, column.change) == ("variant", "TERT", "") else column.label


def _topic(column: Column) -> tuple[str, ...]:
    """Columns with the same topic make one finding."""
    if column.kind in _POOLS:
        return (_POOLS[column.kind],)
    if _label(column) == _TERT_PROMOTER:
        return (_TERT_PROMOTER,)
    if column.kind == PART:
        return ("mutated", column.gene, "")
    return (column.kind,) if column.kind == "instability" else (column.kind, column.gene, column.name)


def _amino_acid(change: str) -> str:
    """What a protein change ends in. Its number depends on the transcript."""
    return re.sub(r"^.*\d", "", change)
