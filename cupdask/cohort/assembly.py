"""Writing one block of a batch from its staged pieces."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from cupdask.cohort import parts, schema
from cupdask.cohort.mutations import PLACE_COLUMNS, as_single_bases, burden, has_neighbour, substitution_classes
from cupdask.cohort.parts import write_records
from cupdask.cohort.schema import CALLS_PER_BLOCK, SAMPLES_PER_BLOCK, BlockEntry
from cupdask.cohort.staging import Span, read_staged_calls, read_staged_records, staged_features, staged_values
from cupdask.evidence import kinds
from cupdask.evidence.kinds import Kind
from cupdask.evidence.ledger import LEFT_OUT, MOST_LISTED, REPEATED, STORED_COLUMNS, USED
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.readers.findings.markers import CONTRADICTED, contradicted_results
from cupdask.readers.matrices.matrix import merged_values
from cupdask.readers.text.cells import with_types
from cupdask.readers.vocabulary import CONSEQUENCES, MARKER, SBS96, SEVERITY

_CONTEXT_SHARE = 0.9  # of a sample's SNVs must have a context, or its spectrum is unmeasured
_ENOUGH_BLOCKS = 32
_MOST_GROWTH = 4

Spans = Sequence[tuple[Span, IntArray]]


@dataclass(frozen=True)
class BlockPlan:
    """All that a worker needs to write one block.

    `spans` says, for each of the `kinds` of evidence, where the block's data was staged. `assessed` says who was
    searched for mutations and other events. `panels` has the genes of those of its assays that are known.
    """

    url: str
    batch: str
    number: int
    samples: pd.DataFrame
    kinds: tuple[Kind, ...]
    assessed: Mapping[str, BoolArray]
    has_context: bool
    spans: Mapping[str, Spans]
    panels: Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class Assembled:
    """One block's evidence, as it is to be stored. It has only the matrices and records that some sample has."""

    samples: pd.DataFrame
    measured: pd.DataFrame
    calls: pd.DataFrame
    matrices: Mapping[str, tuple[tuple[str, ...], FloatArray]]
    records: Mapping[str, pd.DataFrame]


def block_starts(n_calls: IntArray, is_wide: bool) -> IntArray:
    """Where each block starts, and where the last ends. It depends on the data, never on the cluster.

    A block costs some fifty arrays, whatever its size. So a very large batch gets larger blocks, unless it `is_wide`,
    with thousands of values for each sample.
    """
    most = SAMPLES_PER_BLOCK
    if not is_wide:
        most = min(max(most, len(n_calls) // _ENOUGH_BLOCKS), _MOST_GROWTH * most)
    before, starts = np.append(0, np.cumsum(n_calls)), [0]
    while starts[-1] < len(n_calls):
        full = np.searchsorted(before, before[starts[-1]] + CALLS_PER_BLOCK, side="right") - 1
        starts.append(min(max(int(full), starts[-1] + 1), starts[-1] + most))
    return np.array(starts)


def assemble(plan: BlockPlan) -> Assembled:
    """Gather a block's evidence from its staged pieces."""
    nobody = np.zeros(len(plan.samples), bool)
    measured: dict[str, Any] = {kind.name: plan.assessed.get(kind.name, nobody) for kind in plan.kinds}
    (calls, n_repeats), matrices, records = _distinct_calls(plan), {}, {}
    for kind in plan.kinds:
        if kind.layout == "matrix":
            features, values = _matrix(plan, kind.name, calls)
            measured[kind.name] = ~np.isnan(values).all(axis=1)
            if measured[kind.name].any():
                matrices[kind.name] = features, values
        elif kind.layout == "records" and plan.spans.get(kind.name):
            records[kind.name] = _records(plan, kind)
            has_rows = np.bincount(records[kind.name]["row"], minlength=len(plan.samples)) > 0
            measured[kind.name] = measured[kind.name] | has_rows
    measured[kinds.LEDGER] = ~nobody
    used = {kinds.MUTATIONS: burden(calls, len(nobody))}
    used |= {kind: (~np.isnan(values)).sum(axis=1) for kind, (_, values) in matrices.items() if plan.spans.get(kind)}
    records[kinds.LEDGER] = _ledger(plan, used, n_repeats, _contradicted_markers(records))
    return Assembled(plan.samples, pd.DataFrame(measured), calls, matrices, records)


def write_block(plan: BlockPlan) -> tuple[BlockEntry, pd.DataFrame]:
    """Write the block's parts. Returns its entry for the log, and what was measured for each sample."""
    block, n_samples, written = assemble(plan), len(plan.samples), {}

    def place(kind: str) -> str:
        written[kind] = f"data/{plan.batch}/{kind}-{plan.number}"
        return f"{plan.url}/{written[kind]}"

    if len(block.calls):
        parts.write_calls(place(kinds.MUTATIONS), block.calls, n_samples)
    for kind, (features, values) in block.matrices.items():
        parts.write_matrix(place(kind), features, values)
    for kind, records in block.records.items():
        write_records(place(kind), records, n_samples)
    parts.write_sheet(place(schema.SHEET), block.samples, block.measured)
    entry = BlockEntry(
        batch=plan.batch,
        number=plan.number,
        n_samples=n_samples,
        n_calls=len(block.calls),
        n_records=sum(map(len, block.records.values())),
        parts=written,
        records=tuple(block.records),
    )
    return entry, block.measured


def _matrix(plan: BlockPlan, kind: str, calls: pd.DataFrame) -> tuple[tuple[str, ...], FloatArray]:
    """The features and values of one kind of evidence. A table's spectrum goes before one counted from the calls."""
    if kind == kinds.PANEL:
        return _on_panel(plan.samples["assay"], plan.panels)
    features, values = _gathered(plan.spans.get(kind, ()), len(plan.samples), kind == kinds.COPY_NUMBER)
    if kind == kinds.SBS96 and plan.has_context:
        tabled = pd.DataFrame(values, columns=features).reindex(columns=SBS96).to_numpy(np.float32)
        return SBS96, np.where(np.isnan(tabled), _counted_spectra(calls, plan.assessed[kinds.MUTATIONS]), tabled)
    return features, values


def _records(plan: BlockPlan, kind: Kind) -> pd.DataFrame:
    """A block's records, by `row`. An event counts once, and only for a sample that was assessed."""
    records = read_staged_records([span for span, _ in plan.spans[kind.name]])
    records.insert(0, "row", pd.Index(file_ids(plan.samples, kind.name)).get_indexer(records.pop("sample")))
    naming = list(records)  # the columns that tell one event from another
    if kind.name == kinds.FINDINGS:  # two files may give one mutation different allele fractions; the highest stays
        records = records.sort_values("fraction", ascending=False)
        naming.remove("fraction")
    if kind.events:
        return records[plan.assessed[kind.name][records["row"]]].drop_duplicates(naming).sort_values(naming)
    return records.sort_values("row", kind="stable")


def _contradicted_markers(records: Mapping[str, pd.DataFrame]) -> set[tuple[int, str]]:
    """The results of markers that contradict each other, each as its sample's row and its name in the ledger."""
    if (findings := records.get(kinds.FINDINGS)) is None:
        return set()
    return contradicted_results(findings.loc[findings["event"] == MARKER, ["row", "gene", "change"]].to_numpy())


def _ledger(
    plan: BlockPlan, used: Mapping[str, IntArray], n_repeats: IntArray, contradicted: set[tuple[int, str]]
) -> pd.DataFrame:
    """A block's ledger, by `row`: the readers' entries, and how many mutations and features each sample `used`.

    A reader sees one file. Only here do a sample's files meet, and show which of its markers are `contradicted`.
    """
    entries = Counter[tuple[int, str, str, str, str, str]]()
    counted = [(kind, USED, "", counts) for kind, counts in used.items()]
    for kind, fate, reason, counts in [*counted, (kinds.MUTATIONS, LEFT_OUT, REPEATED, n_repeats)]:
        entries.update({(row, kind, fate, reason, "", ""): count for row, count in enumerate(counts.tolist()) if count})
    if spans := plan.spans.get(kinds.LEDGER):
        staged = read_staged_records([span for span, _ in spans])
        rows = pd.Index(file_ids(plan.samples, kinds.LEDGER)).get_indexer(staged["sample"]).tolist()
        n_listed = Counter[tuple[int, str, str]]()
        columns = (staged[name].tolist() for name in STORED_COLUMNS)
        for row, kind, fate, reason, text, read_as, count in zip(rows, *columns, strict=True):
            if fate == USED and kind in plan.assessed and not plan.assessed[kind][row]:
                fate, reason = LEFT_OUT, "not assessed, according to the sheet"
            if contradicted and fate == USED and kind == kinds.FINDINGS:
                agreed = ", ".join(name for name in read_as.split(", ") if (row, name) not in contradicted)
                if agreed != read_as:
                    entries[row, kind, LEFT_OUT, CONTRADICTED, text, ""] += count
                    if not agreed:
                        continue
                    read_as = agreed
            n_listed[row, kind, reason] += bool(text)
            is_listed = kind == kinds.FINDINGS or n_listed[row, kind, reason] <= MOST_LISTED
            entries[row, kind, fate, reason, text * is_listed, read_as] += count
    table = pd.DataFrame([(*entry, count) for entry, count in entries.items()], columns=["row", *STORED_COLUMNS])
    return with_types(table, {"row": "int64", **STORED_COLUMNS}).sort_values("row", kind="stable")


def _distinct_calls(plan: BlockPlan) -> tuple[pd.DataFrame, IntArray]:
    """One call for each sample and variant, and each sample's number of repeats. The gravest consequence stays."""
    calls = read_staged_calls([span for span, _ in plan.spans.get(kinds.MUTATIONS, ())])
    ids = pd.Index(file_ids(plan.samples, kinds.MUTATIONS))
    calls["row"] = ids.get_indexer(calls["sample"].cat.categories)[calls["sample"].cat.codes]
    gravity = pd.Index(SEVERITY).get_indexer(CONSEQUENCES)[calls["consequence"]]
    row, key = calls["row"].to_numpy(), calls["key"].to_numpy()
    order = np.argsort(key)
    order = order[np.argsort(row[order].astype(np.min_scalar_type(len(ids))), kind="stable")]  # a fast radix sort
    first = (np.diff(row[order], prepend=-1) != 0) | (np.diff(key[order], prepend=-1) != 0)
    # Sorting by preference costs much more, so only the repeated rows are. The earliest breaks a tie.
    repeats = np.flatnonzero(~(first & np.roll(first, -1)))
    rows = order[repeats]
    lacks_context = calls["channel"].to_numpy()[rows] < 0
    order[repeats] = rows[np.lexsort((rows, lacks_context, gravity[rows], np.cumsum(first)[repeats]))]
    return calls.iloc[order[first]], np.bincount(row[order[~first]], minlength=len(ids))


def _counted_spectra(calls: pd.DataFrame, sequenced: BoolArray) -> FloatArray:
    """Count each sample's lone SNVs. Adjacent ones are one event, which has no channel when it comes as one row."""
    bases = as_single_bases(calls[["row", "channel", *PLACE_COLUMNS]].assign(is_snv=substitution_classes(calls) >= 0))
    snvs = bases.loc[bases["is_snv"] & ~has_neighbour(bases), ["row", "channel"]]
    n_samples, with_channel = len(sequenced), snvs[snvs["channel"] >= 0]
    cell = with_channel["row"].to_numpy() * len(SBS96) + with_channel["channel"].to_numpy()
    counts = np.bincount(cell, minlength=n_samples * len(SBS96)).reshape(n_samples, -1).astype(np.float32)
    counts[~sequenced | (counts.sum(axis=1) < _CONTEXT_SHARE * burden(snvs, n_samples))] = np.nan
    return counts


def _on_panel(assays: pd.Series, panels: Mapping[str, tuple[str, ...]]) -> tuple[tuple[str, ...], FloatArray]:
    genes = tuple(sorted({gene for panel in panels.values() for gene in panel}))
    values = np.full((len(assays), len(genes)), np.nan, np.float32)
    for assay, panel in panels.items():
        values[(assays == assay).to_numpy()] = np.where(np.isin(genes, panel), 1, np.nan)
    return genes, values


def _gathered(spans: Spans, n_samples: int, is_change: bool) -> tuple[tuple[str, ...], FloatArray]:
    """The union of the spans' features. Where a sample has a feature twice, `merged_values` chooses."""
    lists: dict[tuple[str, ...], list[tuple[Span, IntArray]]] = {}
    for span, rows in spans:
        lists.setdefault(staged_features(span), []).append((span, rows))
    features = tuple(dict.fromkeys(chain.from_iterable(lists)))
    values = np.full((n_samples, len(features)), np.nan, np.float32)
    for names, sharing in lists.items():
        columns = None if names == features else pd.Index(features, dtype=str).get_indexer(names)
        for span, rows in sharing:
            cells = rows if columns is None else np.ix_(rows, columns)
            values[cells] = merged_values(values[cells], staged_values(span), is_change)
    return features, values


def file_ids(samples: pd.DataFrame, kind: str) -> pd.Series:
    """The ids under which the files of one kind of evidence know the samples."""
    column = samples["rna_sample" if kind == kinds.EXPRESSION else "dna_sample"]
    is_given = column != ""
    return column.where(is_given, samples["sample"]) if is_given.any() else samples["sample"]
