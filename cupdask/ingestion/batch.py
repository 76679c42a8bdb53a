"""From users' files to the blocks of one batch. Ingest writes them; a small prediction keeps them in memory."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, filterfalse, pairwise

import numpy as np
import pandas as pd

from cupdask import storage
from cupdask.cluster.executor import Executor, in_order
from cupdask.cohort.assembly import BlockPlan, block_starts, file_ids, write_block
from cupdask.cohort.schema import BlockEntry, Record
from cupdask.cohort.staging import index_of, spans_by_block
from cupdask.cohort.store import Cohort
from cupdask.cohort.translations import Translations
from cupdask.errors import InputError, counted, some_of
from cupdask.evidence.kinds import EXPRESSION, KINDS, LEDGER, MUTATIONS, Kind, words_for
from cupdask.evidence.ledger import INCOMPLETE, NO_AGE, NO_SITE, NOT_UNDERSTOOD, REPEATED
from cupdask.ingestion.input_files import InputFiles, Staged
from cupdask.ingestion.lab_reports import LabFile, with_reported_cells
from cupdask.ingestion.listing import Listing, found_samples, sheet_source
from cupdask.ingestion.reading import ENSEMBL_GENES, Reading
from cupdask.numerics.arrays import BoolArray
from cupdask.readers.clinical.panels import read_panels
from cupdask.readers.clinical.sheet import is_panel
from cupdask.readers.genome.gene_names import gene_name
from cupdask.readers.qualifiers import NO, YES
from cupdask.readers.text.cells import name_key
from cupdask.readers.text.files import expand_paths
from cupdask.readers.text.header import match_columns

_MOST_LINES_NAMED = 200
_MOST_NARROW_GENES = 4096
# A lab report's ledger has entries that are no rows of evidence. By reason, the verb and the noun that count them.
_OTHER_ENTRIES = {
    INCOMPLETE: ("Found", "quality warning"),
    NO_SITE: ("Left out", "biopsy site"),
    NO_AGE: ("Left out", "age"),
}


@dataclass(frozen=True)
class IngestReport:
    """What went into a batch, and every row and sample that did not, by reason."""

    samples: int
    measured: dict[str, int]
    build: str | None
    mutation_rows: int
    calls: int
    rows_left_out: dict[str, int]
    notes: tuple[str, ...]
    cohort: str = ""
    dry_run: bool = False

    def lines(self) -> Iterator[str]:
        """The report in words."""
        add, keep = ("Would add", "Would keep") if self.dry_run else ("Added", "Kept")
        measured = (
            ", ".join(f"{count:,} with {words_for(kind)}" for kind, count in self.measured.items())
            or "nothing measured"
        )
        yield f"{add} {counted(self.samples, 'sample')} to {self.cohort}: {measured}."
        if self.mutation_rows:
            build = self.build or "a genome build that the files do not state"
            yield f"{keep} {self.calls:,} of {self.mutation_rows:,} mutation rows, on {build}."
        for reason, count in self.rows_left_out.items():
            yield f"  {count:>12,} left out: {reason}"
        yield from self.notes
        if self.dry_run:
            yield "This was a dry run: nothing was written."


@dataclass(frozen=True)
class BatchPlan:
    """A batch whose files are read and checked, and whose blocks are yet to be assembled.

    `translations` came with the files. With `ensembl_genes`, its mutations name genes by Ensembl id.
    """

    sheet: pd.DataFrame
    blocks: tuple[BlockPlan, ...]
    staged: Staged
    build: str | None
    notes: tuple[str, ...]
    translations: Translations
    ensembl_genes: bool

    def rows_left_out(self, n_calls: int) -> dict[str, int]:
        """By reason, the mutation rows that are not among the `n_calls` that the blocks came to hold."""
        calls = self.staged.calls
        repeats = Counter({REPEATED: calls.n_rows - calls.left_out.total() - n_calls})
        return dict((calls.left_out + repeats).most_common())

    def files_by_sample(self) -> dict[str, tuple[str, ...]]:
        """For each sample, the files that name it."""
        files: dict[str, tuple[str, ...]] = dict.fromkeys(self.sheet["sample"].tolist(), ())
        for kind, by_file in self.staged.by_file.items():
            owners = dict(zip(file_ids(self.sheet, kind).tolist(), files, strict=True))
            for path, ids in by_file.items():
                for sample in filter(None, map(owners.get, ids)):
                    files[sample] += (path,) * (path not in files[sample])
        return files


@dataclass(frozen=True)
class Batch:
    """A batch whose data is written, and whose record is not yet published."""

    blocks: tuple[BlockEntry, ...]
    report: IngestReport
    keeps: dict[str, str]
    ensembl_genes: bool

    def record(self, name: str, sequence: int, files: str | None = None, label: str | None = None) -> Record:
        return Record(
            name=name,
            sequence=sequence,
            kind="batch",
            build=self.report.build,
            files=files,
            label=label,
            keeps=self.keeps,
            ensembl_genes=self.ensembl_genes,
            blocks=self.blocks,
        )


def plan_batch(
    cohort: Cohort, name: str, files: InputFiles, listing: Listing, executor: Executor, url: str | None
) -> BatchPlan:
    """Read and check the files of a batch for `cohort`, which is to be written at `url` or else kept in memory."""
    sheet, scratch = listing.sheet, url and _scratch(url, name)
    reading = Reading.of(files.inputs, cohort, sheet, files.kinds, files.to_predict)
    staged = files.stage(scratch, reading, executor)
    build = _one_build(staged.builds | staged.calls.builds, cohort)
    _require_shared_genes(staged, cohort)
    if sheet is None:
        sheet = found_samples(files, sorted(staged.ids), cohort)
    notes = [*listing.notes, *_match_samples(sheet, staged, sheet_source(files))]
    notes += _ledger_notes(staged, sheet, may_refuse=files.to_predict and len(sheet) > 1)
    if merged := sorted(staged.calls.in_several_files):
        notes.append(f"In several mutation files, whose mutations were merged: {_samples(merged)}.")
    notes += _remarks(staged.calls.remarks) + _remarks(staged.remarks)
    sheet = sheet.assign(patient=sheet["patient"].where(sheet["patient"] != "", sheet["sample"]))
    if files.lab_reports:
        other_files = (ids for path, ids in staged.calls.by_file.items() if not isinstance(path, LabFile))
        sheet = with_reported_cells(sheet, staged.reports, set().union(*other_files), notes)
    sheet, panels = _with_panels(sheet, listing.panels, reading.translations.symbols, notes)
    sequenced = np.zeros(len(sheet), bool)
    if MUTATIONS in staged.samples:
        sequenced = _sequenced(sheet, staged, listing.sequenced, notes)

    assessed = {MUTATIONS: sequenced} | {
        kind: _assessed(KINDS[kind], sheet, staged, sheet_source(files), notes)
        for kind in staged.samples
        if KINDS[kind].events
    }

    has_gene_table = any(KINDS[kind].by_gene for kind in staged.samples)
    is_wide = has_gene_table or len(set().union(*panels.values())) > _MOST_NARROW_GENES
    starts = block_starts(_rows_by_sample(staged, sheet), is_wide)
    spans = {
        kind: spans_by_block(pieces, index_of(file_ids(sheet, kind)), starts) for kind, pieces in staged.pieces.items()
    }
    plans = [
        BlockPlan(
            url or "",
            name,
            number,
            sheet.iloc[start:stop],
            tuple(KINDS.values()),
            {kind: everyone[start:stop] for kind, everyone in assessed.items()},
            staged.calls.has_context,
            {kind: by_block[number] for kind, by_block in spans.items()},
            {assay: panels[assay] for assay in set(sheet["assay"].iloc[start:stop]) & panels.keys()},
        )
        for number, (start, stop) in enumerate(pairwise(starts))
    ]
    ensembl_genes = ENSEMBL_GENES in staged.calls.remarks
    return BatchPlan(sheet, tuple(plans), staged, build, tuple(notes), reading.given, ensembl_genes)


def write_batch(cohort: Cohort, name: str, plan: BatchPlan, executor: Executor) -> Batch:
    """Write a batch's data where its plan says. It means nothing there until a record of `cohort` names it."""
    url, n_rows = plan.blocks[0].url, plan.staged.calls.n_rows
    blocks, measured = zip(*in_order(executor, write_block, plan.blocks, stage="Writing blocks"), strict=True)
    storage.remove(_scratch(url, name))
    n_calls = sum(block.n_calls for block in blocks)
    counts = {kind: int(count) for kind, count in pd.concat(measured).drop(columns=LEDGER).sum().items() if count}
    report = IngestReport(
        len(plan.sheet), counts, plan.build, n_rows, n_calls, plan.rows_left_out(n_calls), plan.notes, cohort.url
    )
    return Batch(blocks, report, plan.translations.write(url, name), plan.ensembl_genes)


def _scratch(url: str, name: str) -> str:
    return f"{url}/data/{name}/scratch"


def _one_build(files: dict[str | None, str], cohort: Cohort) -> str | None:
    builds = {build: path for build, path in files.items() if build}
    sources = builds | ({cohort.build: cohort.url} if cohort.build else {})
    if len(sources) > 1:
        (build, source), (other, other_source) = list(sources.items())[:2]
        raise InputError(
            f"{source} is on {build}, but {other_source} is on {other}. "
            "Samples that are read together need one genome build: pass --chain with a chain file between the two, "
            "or give each build's files separately."
        )
    return next(iter(builds), None)


def _require_shared_genes(staged: Staged, cohort: Cohort) -> None:
    if not staged.gene_lists or (len(staged.gene_lists) == 1 and not cohort.blocks):
        return
    source, earlier_genes = (cohort.url, stored) if (stored := cohort.features(EXPRESSION)) else next(staged.genes())
    for path, genes in staged.genes():
        if genes.isdisjoint(earlier_genes):
            raise InputError(
                f"{path} shares no gene with {source}: it has {some_of(sorted(genes))}, against "
                f"{some_of(sorted(earlier_genes))}. Name genes in one way, or pass --gene-table or --id-map; "
                "name a column of samples 'sample_id'."
            )


def _match_samples(sheet: pd.DataFrame, staged: Staged, source: str) -> list[str]:
    if sheet.empty:
        raise InputError(f"There is no sample in {source}.")
    notes = []
    for kind, in_files in staged.samples.items():
        ids, words = _ids(sheet, kind), words_for(kind)
        if not ids.isin(in_files).any() and not _may_name_nobody(kind, staged):
            raise InputError(
                f"No id of {source} ({some_of(ids)}) is in the {words} files "
                f"({some_of(sorted(in_files)) or 'no sample'}). "
                "Where the files use other ids, give them in the sheet's dna_sample or rna_sample column."
            )
        if unlisted := sorted(filterfalse(pd.Index(ids).__contains__, in_files)):
            notes.append(f"Left out of the {words} files, as not in the sheet: {_samples(unlisted)}.")
        if kind != MUTATIONS and not KINDS[kind].events and len(absent := ids[~ids.isin(in_files)]):
            notes.append(f"In no {words} file: {_samples(absent)}.")
    return notes


def _ledger_notes(staged: Staged, sheet: pd.DataFrame, may_refuse: bool) -> list[str]:
    """Notes on the records that were not used. Lines that were not understood stop all but a batch of predictions."""
    notes = [
        _left_out_note(kind, reason, count)
        for kind, counts in staged.left_out.items()
        for reason, count in counts.most_common()
    ]
    unread: list[str] = []
    implausible: dict[str, list[str]] = {}
    for path, (kind, faults) in staged.faults.items():
        for fault in faults[faults["sample"].isin(file_ids(sheet, kind))].itertuples():
            if fault.fate == NOT_UNDERSTOOD:
                place, _, cause = fault.reason.partition(": ")
                unread.append(f"  {path}, {place}, {fault.text!r}: {cause}.")
            else:
                implausible.setdefault(f"With {words_for(kind)} not used ({fault.reason})", []).append(fault.sample)
    notes += [f"{words}: {_samples(ids)}." for words, ids in implausible.items()][:_MOST_LINES_NAMED]
    if not unread:
        return notes
    n_more = len(unread) - _MOST_LINES_NAMED
    listed = "\n".join([*unread[:_MOST_LINES_NAMED], *[f"  and {n_more:,} more"] * (n_more > 0)])
    subject = "One line was" if len(unread) == 1 else f"{len(unread):,} lines were"
    if not may_refuse:
        raise InputError(f"{subject} not understood:\n{listed}")
    return [*notes, f"{subject} not understood, and those patients are refused:\n{listed}"]


def _left_out_note(kind: str, reason: str, count: int) -> str:
    if reason in _OTHER_ENTRIES:
        verb, noun = _OTHER_ENTRIES[reason]
        return f"{verb} {counted(count, noun)}: {reason}."
    return f"Left out {counted(count, 'row')} of {words_for(kind)}: {reason}."


def _may_name_nobody(kind: str, staged: Staged) -> bool:
    """Whether it is no error that the files of one kind name no sample of the sheet.

    A few samples may have no event in a cohort-wide file whose ids other files share, and lab reports name nobody if
    their assays failed.
    """
    in_files, others = staged.samples[kind], (ids for other, ids in staged.samples.items() if other != kind)
    if not in_files and staged.reports.cells:
        return True
    return kind in staged.cohort_wide and (not in_files or not all(map(in_files.isdisjoint, others)))


def _assessed(kind: Kind, sheet: pd.DataFrame, staged: Staged, source: str, notes: list[str]) -> BoolArray:
    """Who was searched for a kind of event, with notes on those for whom the files alone do not tell."""
    ids, in_files = _ids(sheet, kind.name), staged.samples[kind.name]
    found, assessed = ids.isin(in_files), _assessed_for(kind, sheet, in_files, kind.name in staged.cohort_wide, source)
    groups = {
        f"In no {kind.name} file, and taken to have none": assessed & ~found,
        f"Not assessed, so with {kind.words} unmeasured": ~assessed & ~found,
        f"Left out of the {kind.name} files, as not assessed according to the sheet": ~assessed & found,
    }
    notes += [f"{words}: {_samples(ids[chosen])}." for words, chosen in groups.items() if chosen.any()]
    return assessed.to_numpy()


def _sequenced(sheet: pd.DataFrame, staged: Staged, stated: frozenset[str] | None, notes: list[str]) -> BoolArray:
    """Which samples were searched for mutations, with notes on those that are in no file.

    A panel often finds no mutation, and a cohort-wide file then has no row. Any other absence is unknown. Where a study
    has `stated` which samples were sequenced, that decides instead.
    """
    ids, on_panel = _ids(sheet, MUTATIONS), is_panel(sheet["assay"])
    found = ids.isin(staged.samples[MUTATIONS])
    absent = ~found & ~ids.isin(staged.reports.cells)  # a lab report's list stands in for a file
    if stated is None:
        quiet, reason = absent & on_panel & ids[on_panel].isin(staged.calls.in_shared_files).any(), "On a panel"
    else:
        quiet, reason = ~found & ids.isin(stated), "Listed as sequenced"
    if quiet.any():
        notes.append(f"{reason} and in no mutation file, so without a mutation: {_samples(ids[quiet])}.")
    if (unknown := absent & ~quiet).any():
        notes.append(f"In no mutation file, so with DNA unmeasured: {_samples(ids[unknown])}.")
    with_calls = [sample for piece in staged.calls.pieces for sample in piece.samples]
    emptied = ids.isin(list(chain.from_iterable(staged.calls.with_rows))) & ~ids.isin(with_calls)
    if emptied.any():
        notes.append(
            f"With every mutation row left out, so with DNA unmeasured: {_samples(ids[emptied])}. "
            "--waive-filter keeps the rows that failed a filter."
        )
    return ((found & ~emptied) | quiet).to_numpy()


def _with_panels(
    sheet: pd.DataFrame, paths: Sequence[str], symbols: Mapping[str, str], notes: list[str]
) -> tuple[pd.DataFrame, dict[str, tuple[str, ...]]]:
    """The genes of each assay of the sheet. A single panel is that of all samples if none names an assay."""
    if not paths:
        return sheet, {}
    panels = {
        name: tuple(sorted({gene_name(gene, symbols) for gene in genes} - {""}))
        for name, genes in read_panels(expand_paths(paths)).items()
    }
    if len(panels) == 1 and (sheet["assay"] == "").all():
        sheet = sheet.assign(assay=next(iter(panels)))
    by_key, assays = (
        {name_key(name): genes for name, genes in panels.items()},
        sheet["assay"][is_panel(sheet["assay"])].unique(),
    )
    genes_by_assay = {assay: by_key[name_key(assay)] for assay in assays if name_key(assay) in by_key}
    if not genes_by_assay:
        raise InputError(
            f"No sample's assay is one of the panels {some_of(panels)}. "
            "Name one with --assay, or each sample's in the sheet's assay column."
        )
    if unknown := sorted(set(assays) - genes_by_assay.keys()):
        notes.append(f"Not in --panels, so with unknown genes: {some_of(unknown)}.")
    return sheet, genes_by_assay


def _rows_by_sample(staged: Staged, sheet: pd.DataFrame) -> np.ndarray:
    """How many calls and records each sample has, which bounds the size of a block."""
    n_rows = np.zeros(len(sheet), np.int64)
    for kind, pieces in staged.pieces.items():
        if kind != LEDGER and KINDS[kind].layout != "matrix":
            ids = index_of(file_ids(sheet, kind))
            for piece in pieces:
                n_rows[ids.get_indexer(pd.Index(piece.samples, object))] += piece.sizes
    return n_rows


def _remarks(paths: dict[str, set[str]]) -> list[str]:
    names = {remark: sorted(path.rpartition("/")[2] for path in some) for remark, some in sorted(paths.items())}
    return [f"{some_of(some, 2)}: {remark}." for remark, some in names.items()]


def _ids(sheet: pd.DataFrame, kind: str) -> pd.Series:
    return pd.Series(index_of(file_ids(sheet, kind)), sheet.index, object)


def _samples(ids: Sequence[str] | pd.Series) -> str:
    return f"{counted(len(ids), 'sample')} ({some_of(ids, 2)})"


def _assessed_for(kind: Kind, sheet: pd.DataFrame, in_files: set[str], cohort_wide: bool, source: str) -> pd.Series:
    """The sheet's column, such as `fusions_assessed`, decides; and where its cell is empty, being in a file does.

    Without that column, a `cohort_wide` file covers every sample.
    """
    found, column = _ids(sheet, kind.name).isin(in_files), f"{kind.name}_assessed"
    place = match_columns(list(sheet), {column: (column,)}, source).get(column)
    if place is None:
        return found | cohort_wide
    cells = sheet.iloc[:, place].str.lower()
    if (unclear := ~cells.isin([*YES, *NO, ""])).any():
        raise InputError(
            f"{source}: {column} is {some_of(sheet.iloc[:, place][unclear].unique())} for "
            f"{some_of(sheet['sample'][unclear])}. Write yes or no, or leave it empty."
        )
    return cells.isin(YES) | (found & (cells == ""))
