"""The files behind a step's inputs, and reading them in parallel into a batch's scratch folder."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from cupdask import storage
from cupdask.cluster.executor import Executor
from cupdask.cohort.staging import Piece, StagedCalls, stage_mutations
from cupdask.errors import InputError, some_of
from cupdask.evidence.kinds import EXPRESSION, LAB_REPORT, LEDGER, MUTATIONS, PANEL, Kind, kinds_by_option, words_for
from cupdask.ingestion.fingerprints import digest, digest_of_files
from cupdask.ingestion.lab_reports import LabFile, StagedReports, find_companions, find_lab_files, read_reports
from cupdask.ingestion.reading import (
    GeneList,
    Reading,
    StagedRecords,
    StagedTables,
    listed_genes,
    stage_record_files,
    stage_tables,
)
from cupdask.options import Inputs
from cupdask.readers.clinical.study import Study
from cupdask.readers.hints import names_from_paths
from cupdask.readers.text.files import evidence_paths, expand_paths
from cupdask.readers.text.given import GivenTable

PATIENT = "patient"  # the sample of a table in memory, if nothing names one

_UNNAMED = "(unnamed)"
_BYTES_PER_VALUE = 8  # of a table in memory, which is about what it would take as a file
_BYTES_PER_TASK = 2**21
_MOST_BYTES_PER_TASK = 2**27
_ENOUGH_TASKS = 32
_FILES_PER_TASK = 50
_MOST_FILES_PER_TASK = 400
_SMALL_BYTES = 2**23  # reading this much takes about as long as starting a cluster


@dataclass
class Staged:
    """By kind of evidence: the staged pieces, and every id that the files named, listed or not.

    `remarks` has the files of each, and `gene_lists` an expression file for each list of genes. `builds` has a file
    of records for each genome build, and `cohort_wide` the kinds of which some file speaks for the whole batch.
    `by_file` has, for each kind, the ids that each of its files named. Of records, `left_out` counts each kind's rows
    by reason, and `faults` has each file's kind and its ledger of what was implausible or not understood.
    `reports` has what lab reports say for the sheet.
    """

    calls: StagedCalls = field(default_factory=StagedCalls)
    pieces: dict[str, list[Piece]] = field(default_factory=dict)
    samples: dict[str, set[str]] = field(default_factory=dict)
    remarks: dict[str, set[str]] = field(default_factory=dict)
    gene_lists: dict[GeneList, str] = field(default_factory=dict)
    builds: dict[str | None, str] = field(default_factory=dict)
    cohort_wide: set[str] = field(default_factory=set)
    by_file: dict[str, dict[str, tuple[str, ...]]] = field(default_factory=dict)
    left_out: dict[str, Counter[str]] = field(default_factory=dict)
    faults: dict[str, tuple[str, pd.DataFrame]] = field(default_factory=dict)
    reports: StagedReports = field(default_factory=StagedReports)

    @property
    def ids(self) -> set[str]:
        """Every sample that some file describes."""
        return self.calls.samples.union(self.reports.cells, *self.samples.values())

    def add(self, result: StagedCalls | StagedTables | StagedRecords) -> None:
        if isinstance(result, StagedCalls):
            self.calls.add(result)
            self.pieces.setdefault(LEDGER, []).extend(result.ledger)
        elif isinstance(result, StagedRecords):
            self.add_records(result)
        else:
            self.add_tables(result)

    def add_records(self, records: StagedRecords) -> None:
        kind = records.kind
        self.pieces.setdefault(kind.name, []).extend(records.pieces)
        self.pieces.setdefault(LEDGER, []).extend(records.ledger)
        self.left_out.setdefault(kind.name, Counter()).update(records.left_out)
        for path, file in records.files.items():
            if file.ledger is not None:
                self.faults[path] = kind.name, file.ledger
            self._add_file(kind.name, path, file.samples, file.remarks, may_repeat=kind.events)
            self.builds.setdefault(file.build, path)
            if file.cohort_wide:
                self.cohort_wide.add(kind.name)

    def add_tables(self, tables: StagedTables) -> None:
        for kind, pieces in tables.pieces.items():
            self.pieces.setdefault(kind, []).extend(pieces)
        for file in tables.files:
            self._add_file(file.kind, file.path, file.samples, file.remarks, may_repeat=False)
            if file.kind == EXPRESSION:
                self.gene_lists.setdefault(file.genes, file.path)

    def _add_file(
        self, kind: str, path: str, samples: tuple[str, ...], remarks: Sequence[str], may_repeat: bool
    ) -> None:
        seen = self.samples.setdefault(kind, set())
        if not may_repeat and (repeated := sorted(seen.intersection(samples))):
            raise InputError(
                f"{path} has the {words_for(kind)} of {some_of(repeated)}, and so has another file. "
                "Give each sample once."
            )
        seen.update(samples)
        self.by_file.setdefault(kind, {})[path] = samples
        for remark in remarks:
            self.remarks.setdefault(remark, set()).add(path)

    def genes(self) -> Iterator[tuple[str, frozenset[str]]]:
        return ((path, listed_genes(genes)) for genes, path in self.gene_lists.items())


@dataclass(frozen=True)
class InputFiles:
    """`sizes` has, for each option that names files, their sizes in bytes. `by_products` are not read.

    `lab_reports` has every file of that option, where `sizes` has those with the same content once.
    """

    inputs: Inputs
    sizes: Mapping[str, Mapping[str, int]]
    study: Study | None
    by_products: tuple[str, ...] = ()
    lab_reports: tuple[LabFile, ...] = ()
    to_predict: bool = False

    @classmethod
    def find(cls, inputs: Inputs) -> "InputFiles":
        """An option takes the place of a study's own table."""
        study, sizes = Study.find(inputs.study) if inputs.study else None, {}
        by_products: list[str] = []
        for option, kind in kinds_by_option().items():
            if kind.name == PANEL:  # which describes assays, and not samples
                continue
            if paths := inputs.paths(option) or (study and option in study.tables and study.evidence(option)):
                evidence, passed_over = evidence_paths(paths)
                sizes[option] = {path: size_of(path) for path in evidence}
                by_products += passed_over
        if lab_reports := find_lab_files(inputs.lab_report):
            sizes[LAB_REPORT] = {file: file.size for file in lab_reports}
        if not sizes:
            raise InputError("There is no evidence to read. Give --lab-report, --mutations, --expression or --finding.")
        return cls(inputs, sizes, study, tuple(by_products), tuple(lab_reports))

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(self.sizes)

    @property
    def small(self) -> bool:
        sizes = [size for files in self.sizes.values() for size in files.values()]
        return sum(sizes) < _SMALL_BYTES and len(sizes) < 4 * _FILES_PER_TASK

    def by_option(self) -> dict[str, list[str]]:
        """Every file and table that is read, under its option's name."""
        inputs, of_study = self.inputs, self.study.tables if self.study else {}
        single = {option: getattr(inputs, option) for option in ("chain", "gene_table", "id_map", "reference")}
        sheets = [inputs.samples] if inputs.samples else self.study.clinical if self.study else []
        return {
            **{option: list(paths) for option, paths in self.sizes.items()},
            **find_companions(self.lab_reports),
            "samples": list(sheets),
            "study": [*of_study.get("panels", ()), *of_study.get("sequenced", ())],
            "panels": expand_paths(inputs.paths("panels")),
            **{option: [path] if path else [] for option, path in single.items()},
        }

    def digest(self) -> str:
        """The same for the same inputs, wherever they lie. The reference genome is too large to be worth reading."""
        inputs, files = self.inputs, self.by_option()
        contents = {option: digest_of_files(files[option]) for option in self.sizes if option != LAB_REPORT}
        if self.lab_reports:
            reports = [(file.path.rpartition("/")[2], file.digest) for file in self.lab_reports]
            contents[LAB_REPORT] = digest(reports, [*files["tmb_trace"], *files["tso500_metrics"]])
        tables = [*files["chain"], *files["gene_table"], *files["id_map"]]
        settings = inputs.model_dump(exclude={*Inputs.file_options(), "finding"}, exclude_none=True)
        return digest(
            contents,
            digest_of_files([*files["samples"], *files["study"], *files["panels"]]),
            inputs.reference and size_of(inputs.reference),
            *([settings, digest_of_files(tables)] if tables or settings else []),
        )

    def stage(self, scratch: str | None, reading: Reading, executor: Executor) -> Staged:
        """Read all the evidence into pieces in the `scratch` folder or, without one, in memory."""
        kinds = {option: kind for option, kind in kinds_by_option().items() if option in self.sizes}
        tasks = [(kind, names) for option, kind in kinds.items() for names in self._bundles(option, reading)]
        staged = Staged(reports=read_reports(self.lab_reports, scratch, reading, executor))
        results = executor.map(_stage, tasks, scratch, executor.put(reading), stage="Reading files") if tasks else []
        for result in (*results, *staged.reports.evidence):
            staged.add(result)
        self._stage_given_tables(staged, scratch, reading)
        if MUTATIONS in self.sizes or any(staged.calls.by_file.values()):
            staged.pieces[MUTATIONS] = staged.calls.pieces
            staged.samples = {MUTATIONS: staged.calls.samples} | staged.samples
            staged.by_file = {MUTATIONS: {**staged.calls.by_file}, **staged.by_file}
        return staged

    def _stage_given_tables(self, staged: Staged, scratch: str | None, reading: Reading) -> None:
        """Tables in memory are read by this process, which holds them.

        A file that names no sample is of the sample that it is named after. Such a table has no name, so it is of
        the one sample that the other inputs describe, and is read again once that is known.
        """
        kinds, unnamed = kinds_by_option(), []
        everything = [(option, path) for option, paths in self.sizes.items() for path in paths]
        is_alone = len(everything) == 1 and reading.listed[everything[0][0]] is None
        for option, table in everything:
            if isinstance(table, GivenTable):
                kind = kinds[option]
                result = _stage((kind, {table: PATIENT if is_alone else _UNNAMED}), scratch, reading)
                if _UNNAMED in _samples_of(result):
                    unnamed.append((kind, table))
                else:
                    staged.add(result)
        for kind, table in unnamed:
            listed = reading.listed[kind.option]
            others = staged.ids if listed is None else set(listed)
            if len(others) > 1:
                raise InputError(
                    f"{table} names no sample, so it describes one patient, but the other inputs hold "
                    f"{some_of(sorted(others))}. Choose one with --sample, or give a table with a 'sample' column."
                )
            staged.add(_stage((kind, {table: next(iter(others), PATIENT)}), scratch, reading))

    def _bundles(self, option: str, reading: Reading) -> Iterator[dict[str, str]]:
        """Small files share a task, so that thousands cost no more than their content. Each has its sample's name.

        Files go in the order of their samples, so that a block later reads few pieces.
        """
        sizes = {path: size for path, size in self.sizes[option].items() if not isinstance(path, GivenTable)}
        listed = reading.listed[option]
        names = names_from_paths(list(sizes), () if listed is None else listed)
        places = {} if listed is None else dict(zip(names, listed.get_indexer(list(names.values())), strict=True))
        most = min(max(_BYTES_PER_TASK, sum(sizes.values()) // _ENOUGH_TASKS), _MOST_BYTES_PER_TASK)
        most_files = min(max(_FILES_PER_TASK, len(sizes) // _ENOUGH_TASKS), _MOST_FILES_PER_TASK)
        bundle, n_bytes = dict[str, str](), 0
        for path in sorted(sizes, key=lambda path: places.get(path, 0)):
            bundle[path], n_bytes = names[path], n_bytes + sizes[path]
            if len(bundle) == most_files or n_bytes >= most:
                yield bundle
                bundle, n_bytes = {}, 0
        if bundle:
            yield bundle


def size_of(url: str) -> int:
    """The bytes of a file, or about those that a table in memory would have as one."""
    if isinstance(url, LabFile):
        return url.size
    if isinstance(url, GivenTable):
        return _BYTES_PER_VALUE * url.shape[0] * url.shape[1]
    fs, path = storage.filesystem(url)
    return fs.size(path)


def _samples_of(result: StagedCalls | StagedTables | StagedRecords) -> Collection[str]:
    if isinstance(result, StagedCalls):
        return result.samples
    if isinstance(result, StagedRecords):
        return [sample for file in result.files.values() for sample in file.samples]
    return [sample for file in result.files for sample in file.samples]


def _stage(
    task: tuple[Kind, dict[str, str]], scratch: str | None, reading: Reading
) -> StagedCalls | StagedTables | StagedRecords:
    kind, names = task
    hints = {path: reading.hints_for(kind.option, name) for path, name in names.items()}
    if kind.layout == "matrix":
        return stage_tables(kind, hints, scratch, reading)
    if kind.layout == "records":
        return stage_record_files(kind, hints, scratch, reading)
    calls = {path: reading.calls(path, hints[path]) for path in names}
    return stage_mutations(calls, scratch, reading.listed[kind.option])
