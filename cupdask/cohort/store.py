"""A snapshot of a cohort: the log replayed into blocks and a table of samples."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from cupdask import storage
from cupdask.cohort import log, parts
from cupdask.cohort.schema import COPY_NUMBER, EVIDENCE, EXPRESSION, MUTATIONS, PANEL, SHEET, BlockEntry, Record
from cupdask.cohort.selection import SampleBlock, Selection
from cupdask.errors import InputError, some_of

Sheet = tuple[pd.DataFrame, pd.DataFrame]


@dataclass(frozen=True)
class Cohort:
    """`samples` holds the sheet as text, and `measured` which evidence each of its rows has."""

    url: str
    records: tuple[Record, ...]
    blocks: tuple[BlockEntry, ...]
    samples: pd.DataFrame
    measured: pd.DataFrame

    @property
    def snapshot(self) -> tuple[str, ...]:
        return tuple(record.name for record in self.records)

    @property
    def build(self) -> str | None:
        return next((record.build for record in self.records if record.build), None)

    @property
    def next_sequence(self) -> int:
        return 1 + max((record.sequence for record in self.records), default=0)

    def everyone(self) -> Selection:
        blocks = (SampleBlock(self.url, entry, np.arange(entry.n_samples)) for entry in self.blocks)
        return Selection(self.snapshot, tuple(blocks))

    def features(self, kind: str) -> frozenset[str]:
        """The names of all columns that some block has for one kind of matrix."""
        stored = (f"{self.url}/{block.parts[kind]}" for block in self.blocks if kind in block.parts)
        return frozenset(name for part in stored for name in parts.read_names(part, "features"))

    def genes(self) -> frozenset[str]:
        """Every gene that a call or a matrix names, in upper case."""
        stored = (f"{self.url}/{block.parts[MUTATIONS]}" for block in self.blocks if MUTATIONS in block.parts)
        mutated = frozenset(gene.upper() for part in stored for gene in parts.read_names(part, "gene_levels"))
        return mutated.union(*map(self.features, (COPY_NUMBER, EXPRESSION, PANEL)))

    def require_new(self, ids: pd.Series, source: str) -> None:
        known = ids[ids.isin(self.samples["sample"])]
        if len(known):
            raise InputError(
                f"{self.url} already holds {some_of(known)}, named in {source}. "
                "Leave these samples out, or ingest into a new cohort."
            )


def open_cohort(location: storage.Location) -> Cohort:
    """Read a cohort's log and sheets, but none of its evidence."""
    url = storage.absolute(location)
    records, sheet_of = log.read_records(url), _sheet_reader(url)
    while True:
        latest = {entry.identity: entry for record in records for entry in record.blocks}
        blocks = tuple(entry for entry in latest.values() if entry.n_samples)
        loser = _first_in_conflict(records, blocks, sheet_of)
        if loser is None:
            break
        # Its writer is about to retract it, or was killed before it could.
        records = [record for record in records if record.name != loser]
    sheets = [sheet_of(entry.parts[SHEET]) for entry in blocks] or [_empty_sheet()]
    samples, measured = (pd.concat(tables, ignore_index=True) for tables in zip(*sheets, strict=True))
    return Cohort(url, tuple(records), blocks, samples.fillna(""), measured)


def empty_cohort(url: str) -> Cohort:
    return Cohort(url, (), (), *_empty_sheet())


def commit(seen: Cohort, record: Record) -> None:
    """Publish a record made from the snapshot `seen`, unless it conflicts with one published since.

    No store is trusted to lock or to write conditionally. Of two writers that race, at least one
    sees the other's record when it looks again, and raises; the caller then discards its own.
    """
    _require_no_conflict(seen, record)
    log.publish(seen.url, record)
    _require_no_conflict(seen, record)


def _require_no_conflict(seen: Cohort, record: Record) -> None:
    if not log.is_marked(seen.url, record.name):
        raise InputError(f"A withdrawal ran on {seen.url} meanwhile, so this command changed nothing. Run it again.")
    known, sheet_of = {*seen.snapshot, record.name}, _sheet_reader(seen.url)
    for rival in log.read_records(seen.url):
        if rival.name in known:
            continue
        try:
            loser = _first_in_conflict([rival, record], (*rival.blocks, *record.blocks), sheet_of)
        except FileNotFoundError:
            continue  # the rival has retracted
        if loser or {entry.identity for entry in rival.blocks} & {entry.identity for entry in record.blocks}:
            raise InputError(
                f"Another command changed {seen.url} meanwhile, with the same samples or another genome "
                "build. This one changed nothing. See cupdask info, then run it again."
            )


def _first_in_conflict(
    records: list[Record], blocks: tuple[BlockEntry, ...], sheet_of: Callable[[str], Sheet]
) -> str | None:
    """Name a record that clashes with an earlier one over the genome build, a block or a sample."""
    build = None
    revisions: set[tuple[int, tuple[str, int]]] = set()
    for record in records:
        revised = {(record.sequence, entry.identity) for entry in record.blocks}
        if revised & revisions or (build and record.build and build != record.build):
            return record.name
        build, revisions = build or record.build, revisions | revised
    ids: set[str] = set()
    for entry in blocks:
        new = sheet_of(entry.parts[SHEET])[0]["sample"].tolist() if entry.n_samples else []
        if not ids.isdisjoint(new):
            return entry.batch
        ids.update(new)
    return None


def _sheet_reader(url: str) -> Callable[[str], Sheet]:
    return cache(lambda part: parts.read_sheet(f"{url}/{part}"))


def _empty_sheet() -> Sheet:
    samples = pd.DataFrame(columns=["sample", "patient", "cancer_type", "sample_type", "assay"], dtype=str)
    return samples, pd.DataFrame(columns=list(EVIDENCE), dtype=bool)
