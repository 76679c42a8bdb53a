"""From lists of findings to columns. Each finding counts in several, from its gene down to its exact change.

KRAS G12C is a mutation of KRAS, one in its first 100 residues, one at codon 12, that exact change, and a change from
glycine to cysteine. So a change that training never saw still counts through its gene.

In training every finding has its details, so a vague one, such as "KRAS mutation", would look rare and harmless. It is
counted as a typical finding of its gene instead.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cupdask.cohort.mutations import TRUNCATING
from cupdask.evidence.columns import Column, Columns
from cupdask.evidence.flags import Flags
from cupdask.evidence.kinds import FINDINGS
from cupdask.evidence.views import view
from cupdask.modalities.dna.features.design import Design
from cupdask.modalities.findings.listing import FIELDS
from cupdask.numerics.arrays import BoolArray, FloatArray
from cupdask.readers.findings.alterations import Alteration
from cupdask.readers.findings.changes import codon_of
from cupdask.readers.vocabulary import AMPLIFICATION, FUSION, LOSS, MUTATION, PROMOTER

FROM_EXOME = Column(FINDINGS, "assay", "exome")
"""1 in training for a list that was made from an exome, which sees no promoter, where others are of panels."""

_LEAST_CARRIERS = {"stretch": 25, "exchange": 25}
_USUAL_CARRIERS = 6
_MOST_COLUMNS = 3000
_STRETCH = 100  # residues
_OF_WHOLE_GENES = {AMPLIFICATION: "amplified", LOSS: "deleted", PROMOTER: "promoter"}


_FINER_KINDS = {
    "missense": ("mutated", "stretch", "codon"),
    MUTATION: ("mutated", "stretch", "codon", "truncated", "in_frame", "variant"),
}
# Reports name these by their exon: EGFR's 19, ERBB2's 20, KIT's 11 and MET's 14.
USUAL_CHANGES = {
    "EGFR in_frame": "E746_A750del",
    "ERBB2 in_frame": "Y772_A775dup",
    "KIT in_frame": "W557_K558del",
    "MET splice_site": "X1010_splice",
}


class _Key(NamedTuple):
    """A `Column` of this block, as a tuple, which is several times as quick to make and to look up."""

    kind: str
    name: str = ""
    gene: str = ""
    change: str = ""
    part: int = 0


@dataclass(frozen=True)
class FindingsFeaturiser:
    """`codons` leads from a codon's number on one transcript to that on the usual one: "BRAF V640" to "V600"."""

    each: tuple[Column, ...]
    codons: Mapping[str, str]

    @classmethod
    def fit(cls, listed: pd.DataFrame) -> "FindingsFeaturiser":
        """The columns that enough findings count in. It needs no labels."""
        unfitted, carriers = cls((), _usual_codons(listed)), Counter[_Key]()
        for finding, count in listed.value_counts(FIELDS, sort=False).items():
            for key in unfitted._keys_of(Alteration(*finding)):
                carriers[key] += count
        common = [
            Column(FINDINGS, *key)
            for key, count in carriers.most_common()
            if count >= _LEAST_CARRIERS.get(key.kind, _USUAL_CARRIERS)
        ]
        return cls((*common[:_MOST_COLUMNS], FROM_EXOME), unfitted.codons)

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.each)

    @cached_property
    def _places(self) -> dict[_Key, int]:
        return {_Key(one.kind, one.name, one.gene, one.change, one.part): place for place, one in enumerate(self.each)}

    def _keys_of(self, finding: Alteration) -> Iterator[_Key]:
        """All that a finding could count in: those of its genes, the most exact last, then those of any gene."""
        gene, event, change, partner = finding
        if event == "silent":
            return
        if event == FUSION and partner == gene:
            yield _Key("rearranged", gene=gene)
        elif event == FUSION:
            genes = sorted(filter(None, (gene, partner)))
            yield from (_Key("fused", gene=one) for one in genes)
            if partner:
                yield _Key("fusion", name=genes[1], gene=genes[0])
        elif event in _OF_WHOLE_GENES:
            yield _Key(_OF_WHOLE_GENES[event], gene=gene)
        else:
            yield from self._of_mutation(gene, event, change)
        yield _Key("event", event)

    def _of_mutation(self, gene: str, event: str, change: str) -> Iterator[_Key]:
        yield _Key("mutated", gene=gene)
        if event in (*TRUNCATING, "in_frame"):
            yield _Key("truncated" if event in TRUNCATING else event, gene=gene)
        if not (written := codon_of(change)):
            return
        codon, ending = self.codons.get(f"{gene} {written}", written), change.removeprefix(written)
        yield _Key("stretch", gene=gene, part=int(codon[1:]) // _STRETCH)
        if event in ("missense", "in_frame"):
            yield _Key("codon", gene=gene, change=codon)
        if len(ending) == 1 or event == "frameshift":
            yield _Key("variant", gene=gene, change=codon + (ending if len(ending) == 1 else "fs"))
        if len(ending) == 1:  # which amino acid becomes which shows something of the cause, such as UV or smoking
            yield _Key("exchange", f"{codon[0]}>{ending}")

    def by_finding(self, listed: pd.DataFrame) -> csr_array:
        """(n_findings, n_columns): 1 where a finding counts. One of an unknown gene counts nowhere."""
        distinct: dict[tuple[str, ...], int] = {}
        findings = zip(*(listed[name].tolist() for name in FIELDS), strict=True)
        which = [distinct.setdefault(finding, len(distinct)) for finding in findings]
        places, ends = [], [0]
        for finding in distinct:
            found = [place for place in map(self._places.get, self._keys_of(Alteration(*finding))) if place is not None]
            places += found if found and self.each[found[0]].gene else []
            ends.append(len(places))
        counted = np.ones(len(places), np.float32), np.array(places, np.int32), np.array(ends, np.int32)
        return csr_array(counted, (len(distinct), len(self.each)))[np.asarray(which, int)]

    def design(self, rows: np.ndarray, by_finding: csr_array, from_exome: BoolArray) -> Design:
        """`rows` are the findings' samples. A value is the root of the number of findings that count in it."""
        n_samples, exomes = len(from_exome), np.flatnonzero(from_exome)
        of_sample = csr_array((np.ones(len(rows), np.float32), (rows, np.arange(len(rows)))), (n_samples, len(rows)))
        values = (of_sample @ by_finding).sqrt()
        values += csr_array((np.ones(len(exomes), np.float32), (exomes, 0 * exomes + len(self.each) - 1)), values.shape)
        all_known = np.broadcast_to(np.uint8(255), (n_samples, -(-len(self.each) // 8)))
        return Design(values, all_known, np.full(n_samples, view(FINDINGS)), Flags.none(n_samples), self.columns)


def _usual_codons(listed: pd.DataFrame) -> dict[str, str]:
    """Where files number one variant in several ways, the commonest stands for them all."""
    mutations = listed[(listed["key"] != 0) & (listed["event"] == "missense") & (listed["change"] != "")]
    counts = mutations.assign(codon=mutations["change"].map(codon_of)).value_counts(["gene", "key", "codon"])
    spelt = counts.reset_index()
    spelt["usual"] = spelt.groupby(["gene", "key"])["codon"].transform("first")
    votes = spelt.groupby(["gene", "codon", "usual"], as_index=False)["count"].sum()
    chosen = votes.sort_values("count", ascending=False, kind="stable").drop_duplicates(["gene", "codon"])
    return {
        f"{gene} {codon}": usual
        for gene, codon, usual, _ in chosen.itertuples(index=False)
        if codon != usual and codon[0] == usual[0]
    }


def counted_as_typical(listed: pd.DataFrame, featuriser: FindingsFeaturiser, usual: FloatArray) -> csr_array:
    """As `by_finding`, but a vague finding counts in each of its gene's columns by that column's `usual` share."""
    usual_changes = (listed["gene"] + " " + listed["event"]).map(USUAL_CHANGES).fillna("")
    counted = featuriser.by_finding(listed.assign(change=listed["change"].where(listed["change"] != "", usual_changes)))
    is_vague = listed["event"].isin([*_FINER_KINDS, FUSION]) & (listed["change"] == "") & (listed["partner"] == "")
    if not is_vague.any():
        return counted
    columns, rows = featuriser.columns, counted.tolil()
    names = np.array([column.name for column in columns.each])
    for finding in np.flatnonzero(is_vague):
        gene, event = listed["gene"].iloc[finding], listed["event"].iloc[finding]
        if event == FUSION:
            typical = usual * (columns.genes == gene) * (columns.kinds == "fused")
            for pair in np.flatnonzero((columns.kinds == "fusion") & ((columns.genes == gene) | (names == gene))):
                partner = names[pair] if columns.genes[pair] == gene else columns.genes[pair]
                typical[pair] = typical[(columns.genes == partner) & (columns.kinds == "fused")] = usual[pair]
        else:
            typical = usual * (columns.genes == gene) * np.isin(columns.kinds, _FINER_KINDS[event])
        if typical.any():
            of_event = (columns.kinds == "event") & (names == (FUSION if event == FUSION else "missense"))
            rows[finding] = (typical / typical.max()) ** 2 + of_event  # a design takes the root
    return rows.tocsr()
