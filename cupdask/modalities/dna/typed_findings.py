"""Typed findings as the mutations, copy number and fusions that a sample's files lack."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cupdask.cohort.mutations import burden
from cupdask.cohort.selection import Evidence
from cupdask.evidence.kinds import COPY_NUMBER, FINDINGS, FUSIONS, MUTATIONS
from cupdask.modalities.dna.features.blocks import Variants
from cupdask.modalities.findings.features import USUAL_CHANGES
from cupdask.modalities.findings.listing import TERT_PROMOTER
from cupdask.numerics.arrays import BoolArray
from cupdask.readers.findings.changes import codon_of, protein_change
from cupdask.readers.vocabulary import AMPLIFICATION, CONSEQUENCES, FUSION, LOSS, MUTATION, PROMOTER

_NO_KEY = -1  # no variant has a negative key
_COMMONEST_IN_TERT = "5:1295228 G>A", "5:1295113 G>A"  # C228T, on GRCh37 and GRCh38
_AS_CONSEQUENCE = {MUTATION: "missense", PROMOTER: "non_coding"}


_STATES = {AMPLIFICATION: 2, LOSS: -2}


def with_typed_findings(
    evidence: Evidence, lists: BoolArray, hot_spots: Sequence[Variants], genes: tuple[str, ...]
) -> Evidence:
    """The evidence with the typed findings that its files lack. For the samples `lists`, they are all the mutations."""
    if FINDINGS not in evidence.records:
        return evidence
    evidence = replace(evidence, measured=evidence.measured.assign(**{MUTATIONS: evidence.has(MUTATIONS) | lists}))
    takes_mutations = lists | (burden(evidence.calls, len(evidence)) > 0)
    return _with_events(_with_mutations(evidence, takes_mutations, hot_spots), genes)


def _with_mutations(evidence: Evidence, samples: BoolArray, hot_spots: Sequence[Variants]) -> Evidence:
    """A typed mutation has no place or bases, so it counts in its gene, in the burden and as the hot spot it names."""
    calls, typed = evidence.calls, evidence.records_of(FINDINGS)
    typed = typed[samples[typed["row"]] & ~typed["event"].isin([AMPLIFICATION, LOSS, FUSION, "silent"])]
    near = calls.assign(gene=calls["gene"].str.upper())
    near = near[near["row"].isin(typed["row"]) & near["gene"].isin(typed["gene"])]
    in_file: dict[tuple[int, str], list[tuple[str, str, int]]] = {}
    for call in near.to_dict("records"):
        in_file.setdefault((call["row"], call["gene"]), []).append((*_described(call), call["key"]))

    added = []
    for row, gene, event, change in typed[["row", "gene", "event", "change"]].itertuples(index=False):
        key = _hot_spot(gene, event, change or USUAL_CHANGES.get(f"{gene} {event}", ""), hot_spots)
        if not any(
            key == other_key or _may_be_one(event, change, *other) for *other, other_key in in_file.get((row, gene), ())
        ):
            added.append(
                {
                    "row": row,
                    "key": key,
                    "position": TERT_PROMOTER[0] if (gene, event) == ("TERT", PROMOTER) else 0,
                    "gene": gene,
                    "consequence": CONSEQUENCES.index(_AS_CONSEQUENCE.get(event, event)),
                    "protein_change": change and f"p.{change}",
                    "channel": -1,
                }
            )
    return replace(evidence, calls=_joined(calls, pd.DataFrame(added))) if added else evidence


def _described(call: dict) -> tuple[str, str]:
    """A call's event and protein change, as a typed finding has them."""
    if understood := protein_change(call.get("protein_change") or "", call["gene"]):
        return understood
    if call["gene"] == "TERT" and TERT_PROMOTER[0] <= call["position"] <= TERT_PROMOTER[1]:
        return PROMOTER, ""
    return CONSEQUENCES[call["consequence"]], ""


def _may_be_one(event: str, change: str, called_event: str, called_change: str) -> bool:
    """Whether a typed mutation may be a call in the same gene. Transcripts number codons differently."""
    if event == PROMOTER:
        return called_event == PROMOTER or called_event == "non_coding"
    if called_event in ("silent", "non_coding", PROMOTER):
        return event == "splice_site" and not called_change
    if event == MUTATION or called_event == "unknown":
        return True
    if not (change and called_change):
        # Without annotation, a stop is estimated to be missense.
        return event == called_event or (event, called_event, called_change) == ("nonsense", "missense", "")
    if codon_of(change) == codon_of(called_change):
        return True
    has_same_residues = re.sub(r"\d", "", change) == re.sub(r"\d", "", called_change)
    return event == called_event and (has_same_residues or event not in ("missense", "nonsense"))


def _hot_spot(gene: str, event: str, change: str, hot_spots: Sequence[Variants]) -> int:
    """The key of the model's variant that has this change."""
    for block in hot_spots:
        for key, column in zip(block.keys.tolist(), block.columns, strict=True):
            if column.gene != gene:
                continue
            if event == PROMOTER and column.name in _COMMONEST_IN_TERT:
                return key
            if change and (known := protein_change(column.change, gene)) and _short(known.change) == _short(change):
                return key
    return _NO_KEY


def _short(change: str) -> str:
    """Laboratories write T1556Nfs*3 as T1556fs."""
    return f"{codon_of(change)}fs" if "fs" in change else change


def _joined(calls: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """Both tables' rows, by sample, with the columns and types of `calls`."""
    words = list(calls.select_dtypes("category"))
    added = added.assign(fraction=np.nan).reindex(columns=calls.columns, fill_value="")
    joined = pd.concat([calls.astype(dict.fromkeys(words, str)), added]).sort_values("row", kind="stable")
    return joined.astype({**calls.dtypes, **dict.fromkeys(words, "category")}).reset_index(drop=True)


def _with_events(evidence: Evidence, genes: tuple[str, ...]) -> Evidence:
    """A list with an amplification or a loss stands for a table of these genes' copy number, if there is none."""
    listed, genes = evidence.records_of(FINDINGS), tuple(dict.fromkeys(genes))
    changed = listed[listed["event"].isin(_STATES) & ~evidence.has(COPY_NUMBER)[listed["row"]]]
    states, columns = evidence.matrix(COPY_NUMBER, genes), pd.Index(genes, dtype=str).get_indexer(changed["gene"])
    states[changed["row"]] = 0
    states[changed["row"][columns >= 0], columns[columns >= 0]] = changed["event"][columns >= 0].map(_STATES)

    fused = listed[listed["event"] == FUSION].rename(columns={"gene": "first", "partner": "second"})
    fusions = pd.concat([evidence.records_of(FUSIONS), fused[["row", "first", "second"]]])
    rows = np.arange(len(evidence))
    measured = {
        COPY_NUMBER: evidence.has(COPY_NUMBER) | np.isin(rows, changed["row"]),
        FUSIONS: evidence.has(FUSIONS) | np.isin(rows, fused["row"]),
    }
    return replace(
        evidence,
        measured=evidence.measured.assign(**measured),
        matrices={**evidence.matrices, COPY_NUMBER: (genes, states)},
        records={**evidence.records, FUSIONS: fusions.sort_values("row", kind="stable", ignore_index=True)},
    )
