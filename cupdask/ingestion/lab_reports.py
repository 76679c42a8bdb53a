"""From laboratories' report files to a batch's findings, mutations and fusions, and to the cells of its sheet.

A file's name often holds the patient's name or number. So each file goes by a digest, in messages and in results, and
only the terminal is told which file that is.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement

import pandas as pd

from cupdask import progress
from cupdask.cluster.executor import Executor
from cupdask.cohort.assembly import file_ids
from cupdask.cohort.staging import StagedCalls, stage_ledgers, stage_mutations, stage_records
from cupdask.errors import InputError, some_of
from cupdask.evidence import ledger
from cupdask.evidence.kinds import FINDINGS, FUSIONS, KINDS, LAB_REPORT
from cupdask.ingestion.reading import Reading, StagedRecords
from cupdask.ingestion.same_patient import Traits, mix_up
from cupdask.readers.findings.tables import finding_name, with_symbols
from cupdask.readers.fusions import sorted_pair
from cupdask.readers.laboratories.documents import MOST_BYTES_OF_JSON, NoLabReportError
from cupdask.readers.laboratories.formats import read_lab_report
from cupdask.readers.laboratories.report import Entry, LabReport
from cupdask.readers.mutations.normalising import CallChunk
from cupdask.readers.records import Records
from cupdask.readers.text.cells import is_missing, name_key
from cupdask.readers.text.files import (
    expand_paths,
    hiding_path,
    open_binary,
    open_decompressed,
    plain_file_name,
    tso500_companion,
)
from cupdask.readers.tso500 import is_tso500, metrics_files, trace_file
from cupdask.readers.vocabulary import FUSION
from cupdask.sampling.tissues import KNOWN_SITES, site_name

_SUFFIXES = (".xml", ".json", ".tsv", ".csv", ".txt", ".vcf", ".pdf")
_MOST_FILES_NAMED = 20
_FILES_PER_TASK = 50
_HEAD_BYTES = 1 << 12
_WITHOUT_DNA = "the test did not look for mutations, so only its fusions count"
_ALIASES = "Each lab report is called lab- and the start of its sha256sum, since file names often identify patients."
_DIAGNOSIS = re.compile(
    r"oma\b|cancer|neoplas|malignan|metastatic|tumou?r|primary|origin|leuka?emia|history|suspect|\?|"
    r"\b(ca|adeno(ca)?|hx|from|n?sclc|[hrst]cc|crc|i[dl]c|gist|ne[ct]|pdac|gbm)\b",
    re.IGNORECASE,
)
# The packaged models know the added ones too. A specimen has one site, so a second organ is the suspected origin.
_SITES = frozenset((*KNOWN_SITES, "epidural", "eye", "in_transit", "thymus")) - {"several_organs"}
_COLUMNS = ("sex", "age", "biopsy_site", "specimen", "assay")


class LabFile(str):
    """A lab report's file. As a string it is its name in messages and results, such as "lab-3fa9c1d27b04".

    That is the start of the `digest`, which is the SHA-256 of its `size` bytes. `is_named` says that the user named
    the file itself, and not its folder.
    """

    path: str
    digest: str
    size: int
    is_named: bool

    @classmethod
    def of(cls, path: str, is_named: bool) -> "LabFile":
        """A file that is past every limit is not read to its end."""
        digest, size = hashlib.sha256(), 0
        with hiding_path(path), open_binary(path) as content:
            while size <= MOST_BYTES_OF_JSON and (block := content.read(1 << 20)):
                digest.update(block)
                size += len(block)
        file = cls(f"lab-{digest.hexdigest()[:12]}")
        file.path, file.digest, file.size, file.is_named = path, digest.hexdigest(), size, is_named
        return file


@dataclass
class StagedReports:
    """Some reports' evidence in the scratch folder, and by sample what each of its reports says for the sheet.

    `unreadable` has the message for each file that cannot be read, and `others` for each that is no lab report.
    The `unlisted` files are of no sample of the sheet. `mix_ups` has a message for each sample whose reports seem to be
    of different patients.
    """

    evidence: list[StagedRecords | StagedCalls] = field(default_factory=list)
    cells: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    unreadable: dict[LabFile, str] = field(default_factory=dict)
    others: dict[LabFile, str] = field(default_factory=dict)
    unlisted: list[LabFile] = field(default_factory=list)
    mix_ups: list[str] = field(default_factory=list)

    def add(self, other: "StagedReports") -> None:
        self.evidence += other.evidence
        for sample, cells in other.cells.items():
            self.cells.setdefault(sample, []).extend(cells)
        self.unreadable |= other.unreadable
        self.others |= other.others
        self.mix_ups += other.mix_ups


def find_lab_files(paths: Sequence[str]) -> list[LabFile]:
    """The files that may be reports. A folder's reads and pictures are not among them, unless it has nothing else."""
    found = expand_paths(paths)
    named, found = set(paths), [path for path in found if not tso500_companion(path)] or found
    chosen = [path for path in found if path in named or plain_file_name(path).lower().endswith(_SUFFIXES)] or found
    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(LabFile.of, chosen, [path in named for path in chosen]))


def find_companions(files: Sequence[LabFile]) -> dict[str, list[str]]:
    """TSO500's TMB traces and metrics files that are read with these reports, whether or not the user named them."""
    paths: dict[str, set[str | None]] = {"tmb_trace": set(), "tso500_metrics": set()}
    for file in files:
        with suppress(InputError), open_decompressed(file.path) as content:  # its reader names any fault
            if is_tso500(head := content.read(_HEAD_BYTES).decode(errors="ignore").replace("\r", "\n")):
                paths["tmb_trace"].add(trace_file(file.path, head))
                paths["tso500_metrics"].update(metrics_files(file.path, head))
    return {kind: sorted(LabFile.of(path, False) for path in found if path) for kind, found in paths.items()}


def read_reports(files: Sequence[LabFile], scratch: str | None, reading: Reading, executor: Executor) -> StagedReports:
    """Read a batch's reports in parallel. With a sheet, only those of its samples are read."""
    staged = StagedReports()
    if not files:
        return staged
    listed = reading.listed[LAB_REPORT]
    samples = _samples_of(files, reading.inputs.sample, listed)
    staged.unlisted = [file for file, ids in samples.items() if not ids]
    if len(staged.unlisted) == len(samples):
        raise InputError(
            "No lab report is named after a sample of the sheet. Put its sample's id, and no other, into each file's "
            "name, as in P1.xml or report_P1.json, or put it into a folder of that name."
        )
    tasks = _tasks({file: min(ids) for file, ids in samples.items() if ids})
    for result in executor.map(_stage_reports, tasks, scratch, executor.put(reading), stage="Reading lab reports"):
        staged.add(result)
    _require_readable(staged, files)
    for file, ids in samples.items():
        if len(ids) > 1 and file not in staged.others:
            raise InputError(f"The same lab report, {file}, is given for {some_of(sorted(ids))}. Check the files.")
    if staged.mix_ups:
        raise InputError("\n".join(sorted(staged.mix_ups)[:_MOST_FILES_NAMED]))
    return staged


def _tasks(samples: Mapping[LabFile, str]) -> list[list[tuple[LabFile, str]]]:
    """A sample's reports share a task, so that they are compared there and no identifier leaves the worker."""
    by_sample = defaultdict[str, list[tuple[LabFile, str]]](list)
    for file, sample in samples.items():
        by_sample[sample].append((file, sample))
    tasks: list[list[tuple[LabFile, str]]] = []
    for files in by_sample.values():
        if not tasks or len(tasks[-1]) >= _FILES_PER_TASK:
            tasks.append([])
        tasks[-1] += files
    return tasks


def _samples_of(files: Sequence[LabFile], only: str | None, listed: Container[str] | None) -> dict[LabFile, set[str]]:
    """For each distinct file, its sample: that of --sample, or else its digest.

    With a sheet, it is the id that the file's path or digest gives, if any. Copies of a file may give several.
    """
    if only or listed is None:
        return {file: {only or str(file)} for file in files}
    samples: dict[LabFile, set[str]] = {file: set() for file in files}
    for file in files:
        folder, name = file.path.split("/")[-2:]
        starts = [name[: mark.start()] for mark in re.finditer("[._]|$", name)]
        choices = *reversed(starts), folder, str(file)
        samples[file].update([choice for choice in choices if choice in listed][:1] or _id_within(name, listed))
    return samples


def _id_within(name: str, listed: Container[str]) -> list[str]:
    """The one id that stands as whole words in a file's name, unless digits before it could be another patient's.

    A hyphen ends no word, since S27-103-2 is not S27-103. A short number may be part of a date, or count copies.
    """
    words = list(re.finditer(r"[^\s._,()\[\]]+", name))
    spans = {name[first.start() : last.end()] for first, last in combinations_with_replacement(words, 2)}
    ids = [span for span in spans if span in listed and not re.fullmatch(r"\d{1,4}", span)]
    return ids if len(ids) == 1 and not re.search(r"\d", name.partition(ids[0])[0]) else []


def _stage_reports(task: Sequence[tuple[LabFile, str]], scratch: str | None, reading: Reading) -> StagedReports:
    """Read some reports, each with its sample, into pieces in the scratch folder."""
    staged, files, listed = StagedReports(), dict(task), reading.listed[LAB_REPORT]
    reports, calls = dict[LabFile, LabReport](), dict[str, list[CallChunk]]()
    for file, sample in files.items():
        try:
            report = read_lab_report(file.path)
            if report.has_all_mutations:
                calls[file] = _mutations(file, sample, reading)
        except InputError as error:
            is_other = isinstance(error, NoLabReportError) and not file.is_named
            (staged.others if is_other else staged.unreadable)[file] = str(error)
            continue
        _keep_known_site(report)
        reports[file] = report
        staged.cells.setdefault(sample, []).append(_cells(report))
    for sample in (sample for sample, cells in staged.cells.items() if len(cells) > 1):
        traits = {
            str(file): Traits.of(report, calls.get(file, ()), reading.translations.symbols)
            for file, report in reports.items()
            if files[file] == sample
        }
        if message := mix_up(sample, traits):
            staged.mix_ups.append(message)
    for kind in (FINDINGS, FUSIONS):
        chosen = {
            file: report for file, report in reports.items() if (report.has_dna or report.failed) == (kind == FINDINGS)
        }
        if chosen:
            staged.evidence.append(_stage_findings(kind, chosen, files, scratch, reading))
    if calls:
        staged.evidence.append(stage_mutations(calls, scratch, listed))
    return staged


def _require_readable(staged: StagedReports, files: Collection[LabFile]) -> None:
    """Tell the terminal which file each digest stands for, and stop if any cannot be read."""
    faults = staged.unreadable or ({} if staged.cells else staged.others)
    named = list(faults)[:_MOST_FILES_NAMED] or files
    progress.tell_terminal([f"{file} is {file.path!r}" for file in named], _ALIASES)
    if faults:
        lines = [f"Lab report {file}: {fault}" for file, fault in list(faults.items())[:_MOST_FILES_NAMED]]
        n_more = len(faults) - len(lines)
        raise InputError("\n".join([*lines, *[f"{n_more:,} more cannot be read."] * (n_more > 0)]))


def with_reported_cells(
    sheet: pd.DataFrame, staged: StagedReports, with_other_mutations: Collection[str], notes: list[str]
) -> pd.DataFrame:
    """The sheet, with what the reports say in its empty cells. What the user gave wins, with a note.

    A report's panel says nothing of the samples `with_other_mutations`, whose files may be of another assay.
    """
    columns = {name: sheet[name].tolist() if name in sheet else [""] * len(sheet) for name in _COLUMNS}
    overruled = defaultdict[str, list[str]](list)
    for row, sample in enumerate(file_ids(sheet, FINDINGS).tolist()):
        reported = _agreed(staged.cells.get(sample, ()))
        if sample in with_other_mutations:
            reported.pop("assay", None)
        given = {name: cells[row] for name, cells in columns.items()}
        for name, cell in reported.items():
            if _contradicts(given, name, cell):
                overruled[name].append(sample)
            elif not given[name]:
                columns[name][row] = cell
    for name, samples in overruled.items():
        words = name.replace("_", " ")
        notes.append(f"What you gave is used in place of the lab report's {words}, for {some_of(samples)}.")
    if joined := sorted(sample for sample, cells in staged.cells.items() if len(cells) > 1):
        notes.append(f"Several lab reports were joined as one tumour's, for {some_of(joined)}. Check that they are.")
    if staged.unlisted:
        notes.append(f"Left out of the lab reports, as not in the sheet: {some_of(staged.unlisted)}.")
    if staged.others:
        notes.append(f"Passed over, as no lab report: {some_of(staged.others)}.")
    filled = {name: pd.Series(cells, sheet.index, str) for name, cells in columns.items() if any(cells)}
    return sheet.assign(**filled)


def _contradicts(given: Mapping[str, str], name: str, cell: str) -> bool:
    """Plasma has no biopsy site, so either of those rules out the other."""
    if name == "biopsy_site":
        return given["specimen"] == "plasma" or bool(given[name] and site_name(given[name]) != site_name(cell))
    if name == "specimen" and not given[name]:
        return bool(given["biopsy_site"]) and site_name(given["biopsy_site"]) != "blood"
    return bool(given[name]) and name_key(given[name]) != name_key(cell)


def _agreed(reports: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """The cells on which a sample's reports agree."""
    stated = {name: {cells[name] for cells in reports} - {""} for name in _COLUMNS}
    return {name: values.pop() for name, values in stated.items() if len(values) == 1}


def _keep_known_site(report: LabReport) -> None:
    """Of the site's free text, only a known site's name is kept, and none if the text gives a diagnosis."""
    site = site_name(report.site)
    is_site = site in _SITES and not _DIAGNOSIS.search(report.site)
    if not is_site and not is_missing(report.site):
        report.leave_out(ledger.NO_SITE, name="Biopsy site")
    report.site = site.replace("_", " ") * is_site


def _cells(report: LabReport) -> dict[str, str]:
    cells = report.sex, report.age, report.site, report.specimen, report.assay
    return dict(zip(_COLUMNS, cells, strict=True))


def _mutations(file: LabFile, sample: str, reading: Reading) -> list[CallChunk]:
    """The report as a file of mutations, under the sample's id in place of the laboratory's."""
    with hiding_path(file.path):
        chunks = list(reading.calls(file.path, replace(reading.hints_for(LAB_REPORT, sample), only=None)))
    return [chunk.of_sample(sample) for chunk in chunks]


def _stage_findings(
    kind: str,
    reports: Mapping[LabFile, LabReport],
    samples: Mapping[LabFile, str],
    scratch: str | None,
    reading: Reading,
) -> StagedRecords:
    """A list of findings says which mutations a tumour lacks too. So a test of RNA alone is of the `kind` fusions."""
    staged, symbols, listed = StagedRecords(KINDS[kind]), reading.translations.symbols, reading.listed[LAB_REPORT]
    rows: list[tuple[object, ...]] = []
    entries: list[tuple[object, ...]] = []
    no_rows = pd.DataFrame()
    for file, report in reports.items():
        sample, found, counts = samples[file], report.findings, report.entries
        if report.failed:
            found, counts = {}, Counter({(ledger.IMPLAUSIBLE, ledger.FAILED_ASSAY, "Quality control"): 1})
        if kind == FINDINGS:
            rows += [(sample, *with_symbols(finding, symbols), fraction) for finding, fraction in found.items()]
        else:
            fusions = [with_symbols(finding, symbols) for finding in found if finding.event == FUSION]
            rows += [(sample, *sorted_pair(fusion.gene, fusion.partner)) for fusion in fusions]
            counts = _only_using(counts, {finding_name(finding) for finding in found if finding.event == FUSION})
        own = [(sample, fate, why, name, name * (fate == ledger.USED), n) for (fate, why, name), n in counts.items()]
        entries += own
        faults = [entry for entry in own if entry[1] in (ledger.IMPLAUSIBLE, ledger.NOT_UNDERSTOOD)]
        is_measured = not report.failed and bool(found or not report.has_all_mutations)
        staged.files[file] = Records(
            no_rows, (sample,) * is_measured, ledger=pd.DataFrame(faults, columns=ledger.COLUMNS) if faults else None
        )
    columns = {"sample": "str", **dict(KINDS[kind].columns)}
    table = pd.DataFrame(entries, columns=ledger.COLUMNS)
    staged.pieces = stage_records(pd.DataFrame(rows, columns=list(columns)).astype(columns), scratch, listed)
    staged.ledger = stage_ledgers(kind, [table], scratch, listed)
    staged.left_out = ledger.counts_by_reason(table[table["fate"] == ledger.LEFT_OUT])
    return staged


def _only_using(entries: Counter[Entry], names: Container[str]) -> Counter[Entry]:
    kept = Counter[Entry]()
    for (fate, reason, name), count in entries.items():
        is_dropped = fate == ledger.USED and name not in names
        kept[(ledger.LEFT_OUT, _WITHOUT_DNA, name) if is_dropped else (fate, reason, name)] += count
    return kept
