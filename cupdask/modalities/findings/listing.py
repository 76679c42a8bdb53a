"""Tumours' alterations in cancer genes, in the form of typed findings: row, gene, event, change and partner."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from cupdask.cohort.mutations import TRUNCATING
from cupdask.cohort.selection import Evidence
from cupdask.evidence.kinds import COPY_NUMBER, FINDINGS, FUSIONS, MUTATIONS, SEGMENTS
from cupdask.modalities.dna.assay import COMMONLY_SEQUENCED
from cupdask.modalities.dna.features.copy_number import ALTERED, Segments
from cupdask.numerics.arrays import BoolArray, IntArray
from cupdask.readers.clinical.sheet import is_panel
from cupdask.readers.findings.alterations import Alteration
from cupdask.readers.findings.changes import protein_change
from cupdask.readers.text.cells import with_types
from cupdask.readers.vocabulary import AMPLIFICATION, CONSEQUENCES, FUSION, LOSS, MUTATION, PROMOTER

FIELDS = list(Alteration._fields)
ALWAYS_DRIVERS = (*TRUNCATING, PROMOTER, AMPLIFICATION, LOSS, FUSION)  # in a cancer gene; other changes must recur

TERT_PROMOTER = 1_295_105, 1_295_400  # this stretch of chromosome 5 holds its hot spots on either build
_NOT_LISTED = ("silent", "non_coding")


@dataclass(frozen=True)
class Lister:
    """Lists all that a laboratory might report. `segments` finds amplified and lost genes where no table gives them."""

    segments: Segments

    needs = MUTATIONS, COPY_NUMBER, SEGMENTS, FUSIONS, FINDINGS

    def __call__(self, evidence: Evidence) -> pd.DataFrame:
        """A sample without mutations has the findings that came with it. Mutations keep their variant's `key`."""
        typed, sequenced = evidence.records_of(FINDINGS), evidence.has(MUTATIONS)
        found = pd.concat([_mutations(evidence), *self._copy_number(evidence), _fusions(evidence)], ignore_index=True)
        listed = pd.concat([found[sequenced[found["row"]]], typed[~sequenced[typed["row"]]].assign(key=0)])
        return listed.drop_duplicates(["row", *FIELDS]).sort_values("row", kind="stable", ignore_index=True)

    def typed_with_files(self, evidence: Evidence, known_genes: tuple[str, ...]) -> pd.DataFrame:
        """The typed findings, with the amplifications, losses and fusions that the same samples' files add to them.

        The model's `known_genes` count as cancer genes, so that a fusion such as EWSR1::FLI1 needs no named panel.
        """
        typed, genes = evidence.records_of(FINDINGS), (*COMMONLY_SEQUENCED, *known_genes)
        if not any(evidence.has(kind).any() for kind in (COPY_NUMBER, SEGMENTS, FUSIONS)):
            return typed
        found = pd.concat([*self._copy_number(evidence, genes), _fusions(evidence, genes)]).drop(columns="key")
        listed = pd.concat([typed, found[evidence.has(FINDINGS)[found["row"]]]], ignore_index=True)
        ends = np.sort(listed[["gene", "partner"]].to_numpy(str), axis=1)  # a fusion is written either way round
        is_repeat = listed.assign(gene=ends[:, 0], partner=ends[:, 1]).duplicated(["row", *FIELDS])
        is_repeat &= listed.index >= len(typed)
        return listed[~is_repeat].sort_values("row", kind="stable", ignore_index=True)

    def _copy_number(
        self, evidence: Evidence, cancer_genes: tuple[str, ...] = COMMONLY_SEQUENCED
    ) -> list[pd.DataFrame]:
        genes, states = evidence.matrices.get(COPY_NUMBER, ((), np.empty((len(evidence), 0))))
        sources = [(np.array(genes, object), states >= ALTERED, states <= -ALTERED)]
        by_segments = evidence.has(SEGMENTS) & ~evidence.has(COPY_NUMBER)
        if by_segments.any() and self.segments.genes:
            amplified, lost = (events & by_segments[:, None] for events in self.segments.focal_events(evidence))
            sources.append((np.array(self.segments.genes, object), amplified, lost))
        tables = []
        for names, *altered in sources:
            for event, (rows, columns) in zip((AMPLIFICATION, LOSS), map(np.nonzero, altered), strict=True):
                reported = _is_reported(evidence, rows, np.isin(names, cancer_genes)[columns])
                tables.append(_table(rows[reported], names[columns[reported]], event))
        return tables


def _mutations(evidence: Evidence) -> pd.DataFrame:
    calls = evidence.calls
    if calls.empty:
        return _table(np.empty(0, int), [], "")
    genes = calls["gene"].cat.categories.str.upper()
    calls = calls[_is_reported(evidence, calls["row"], genes.isin(COMMONLY_SEQUENCED)[calls["gene"].cat.codes])]
    names = genes.to_numpy(object)[calls["gene"].cat.codes]
    events = np.array([MUTATION, *CONSEQUENCES[1:]], object)[calls["consequence"]]
    written, changes = calls["protein_change"].cat, np.full(len(calls), "", object)
    for place, (text, gene) in enumerate(zip(written.categories[written.codes].tolist(), names, strict=True)):
        if text and events[place] not in _NOT_LISTED and (understood := _understood(text, gene)):
            events[place], changes[place] = understood
    events[(names == "TERT") & calls["position"].between(*TERT_PROMOTER).to_numpy() & (changes == "")] = PROMOTER
    table = _table(calls["row"].to_numpy(), names, events, changes).assign(key=calls["key"].to_numpy())
    return table[~table["event"].isin(_NOT_LISTED) & (table["gene"] != "")]


_understood = lru_cache(maxsize=1 << 14)(protein_change)


def _fusions(evidence: Evidence, cancer_genes: tuple[str, ...] = COMMONLY_SEQUENCED) -> pd.DataFrame:
    fusions = evidence.records_of(FUSIONS)
    first, second = (fusions[end].astype(str).str.upper() for end in ("first", "second"))
    kept = _is_reported(evidence, fusions["row"], first.isin(cancer_genes) | second.isin(cancer_genes))
    return _table(fusions["row"].to_numpy(), first.to_numpy(object), FUSION, "", second.to_numpy(object))[kept]


def _is_reported(evidence: Evidence, rows: IntArray | pd.Series, in_cancer_gene: BoolArray | pd.Series) -> BoolArray:
    """Every gene of a panel counts, and of an exome those that panels commonly have."""
    return is_panel(evidence.samples["assay"])[rows] | np.asarray(in_cancer_gene)


def _table(rows: IntArray, genes: object, events: object, changes: object = "", partners: object = "") -> pd.DataFrame:
    table = pd.DataFrame({"row": rows, **dict(zip(FIELDS, (genes, events, changes, partners), strict=True))})
    return with_types(table, dict.fromkeys(FIELDS, "str")).assign(key=0)
