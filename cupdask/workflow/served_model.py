"""A loaded model with what `serve` needs beyond `records`: typed lines' readings, reports in memory, and its facts."""

import io
import json
import shlex
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import pandas as pd

from cupdask.cluster.executor import InProcess
from cupdask.cohort.store import empty_cohort
from cupdask.commands import QueryOptions
from cupdask.errors import InputError, LimitError
from cupdask.evidence.kinds import LAB_REPORT
from cupdask.evidence.ledger import GERMLINE, LEFT_OUT, NOT_UNDERSTOOD, USED
from cupdask.ingestion.input_files import PATIENT, InputFiles
from cupdask.ingestion.lab_reports import LabFile
from cupdask.ingestion.listing import listed_samples
from cupdask.ingestion.recognising import option_for, require_self_contained, unpacked_size
from cupdask.models.store.folder import model_card
from cupdask.options import Inputs, OnePatient
from cupdask.readers.findings.alterations import Alteration, LineReading, read_finding
from cupdask.readers.findings.spelling import respelt, unknown_genes
from cupdask.readers.findings.tables import finding_name, read_rows, with_symbols
from cupdask.readers.hints import Hints
from cupdask.readers.text.cells import label_key
from cupdask.readers.text.files import hiding_path
from cupdask.readers.vocabulary import MARKER
from cupdask.report.model_facts import completions, model_facts
from cupdask.report.pages import report_names
from cupdask.report.patient.page import PatientReports, index_pages
from cupdask.report.patient.verdict import full_names
from cupdask.workflow.json_lines import Lines
from cupdask.workflow.load_model import LoadedModel
from cupdask.workflow.predict import patient_reports, run_note
from cupdask.workflow.predictor import Predictor, Samples, require_one_source
from cupdask.workflow.result_files import table_text

__all__ = ["Answers", "ServedModel", "recognise", "require_self_contained", "unpacked_size"]

Keywords = Mapping[str, Any]
Record = dict[str, Any]

_WHERE = "the options of predict"
_MOST_SUGGESTIONS = 20  # each takes some milliseconds, and a whole letter may be pasted
_MERGED_SPELLINGS = ("biopsy_site", "assay")  # a sheet gives each of their values its commonest spelling


@dataclass(frozen=True)
class Answers:
    """Some samples whose files have been read, and are no longer needed. The answers are made as they are asked for."""

    model: str  # in a command: a packaged model's name, or its folder's
    predictor: Predictor
    samples: Samples
    options: QueryOptions
    files: InputFiles

    @property
    def notes(self) -> Sequence[str]:
        """What the command line would print about the inputs."""
        return self.samples.plan.notes if self.samples.plan else ()

    @property
    def unlisted(self) -> Sequence[str]:
        """The aliases of the lab reports that were left out, as they are named after no sample of the sheet."""
        return self.samples.plan.staged.reports.unlisted if self.samples.plan else ()

    def records(self) -> list[Record]:
        """Each sample's line of predictions.jsonl."""
        return [record for _, _, lines in self._blocks() for record in lines]

    def report(self, unticked: Sequence[str] = ()) -> dict[str, Any]:
        """The only sample's `record`, and its `page` with the `command` that gives it again.

        The command for the `screen` also names lab reports' files, which no saved result does. An `unticked` line may
        hold anything, such as a name, so the page gets the findings that were read from it, and never its text.
        """
        readings, symbols = [read_finding(line) for line in unticked], self.predictor.saved.translations.symbols
        findings = [with_symbols(finding, symbols) for one in readings for finding in one.findings]
        omitted = tuple(dict.fromkeys(map(finding_name, findings)))
        n_unread = sum(bool(one.fault) for one in readings)
        command, on_screen = self._command(hide_names=True), self._command(hide_names=False)
        pages, _, lines = next(self._blocks(command=command, omitted=omitted, n_unread=n_unread))
        (record,), (name,) = lines, report_names(self.samples.ids)
        return {"record": record, "page": pages.page(0), "name": name, "command": command, "screen": on_screen}

    def reports_and_archive(self) -> Iterator[dict[str, Any] | bytes]:
        """Each sample's `record` and `page`, and then a zip file of them all, laid out as `predict` writes them."""
        predictor, names, content = self.predictor, report_names(self.samples.ids), io.BytesIO()
        tables, texts, waiting = [], [], iter(names)
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for pages, table, lines in self._blocks():
                tables.append(table)
                for row, (record, name) in enumerate(zip(lines, waiting, strict=False)):
                    record["report"], page = f"reports/{name}", pages.page(row)
                    archive.writestr(record["report"], page)
                    texts.append(json.dumps(record) + "\n")
                    yield {"record": record, "page": page, "name": name}
            table = pd.concat(tables, ignore_index=True)
            archive.writestr("predictions.tsv", table_text(table))
            archive.writestr("predictions.jsonl", "".join(texts))
            for name, page in index_pages(predictor.saved, predictor.name, predictor.version, table, names):
                archive.writestr(f"reports/{name}", page)
        yield content.getvalue()

    def _blocks(self, **note: Any) -> Iterator[tuple[PatientReports, pd.DataFrame, Lines]]:
        predictor, run = self.predictor, replace(run_note(datetime.now().astimezone(), self.samples), **note)
        for block in self.samples.blocks():
            evidence, predictions = predictor.answer(block)
            pages = patient_reports(predictor, block, evidence, predictions, run)
            yield (
                pages,
                predictor.table(evidence, predictions),
                Lines(predictor, evidence, predictions, pages.explanation),
            )

    def _command(self, hide_names: bool) -> str:
        """The command line for these inputs, in a folder that has their files."""
        words, file_options = ["cupdask", "predict", self.model], QueryOptions.file_options()
        hidden = {file.path: str(file) for file in self.files.lab_reports if hide_names}
        for name, value in self.options:
            if name not in (*Inputs.names(), "priors") or not value:
                continue
            values = value if isinstance(value, tuple) else [value]
            if name == "finding":
                values = [line for typed in values for line in _without_germline(typed)]
            elif name in file_options:
                unnamed = "TMB-TRACE-OR-METRICS" if name == LAB_REPORT and hide_names else ""
                values = [hidden.get(path) or unnamed or path.rpartition("/")[2] for path in values]
            for one in values:
                option = f"--{name.replace('_', '-')}"
                words += [f"{option}={one}"] if one.startswith("-") else [option, one]
        return shlex.join([*words, "--out", "result"])


class ServedModel(LoadedModel):
    """The model behind `serve`. Its methods take the keywords of `records`, and give what JSON can hold."""

    def __init__(self, location: str) -> None:
        super().__init__(Predictor.load(location))
        self._location = location

    def warm_up(self) -> None:
        """Answer for a made-up patient, so that no user waits for what is loaded on first use."""
        mutation = {"sample": PATIENT, "chromosome": "12", "position": 25398284, "ref": "C", "alt": "T"}
        for keywords in {"finding": "TP53 mutation, VAF 30%"}, {"mutations": pd.DataFrame([mutation])}:
            with suppress(InputError):  # a model need not read either
                self.answers(keywords, 1).report()

    def facts(self) -> dict[str, Any]:
        """Its types, tested accuracy and limits, and the `completions` for each field of a form."""
        saved, classes = self._predictor.saved, self._predictor.saved.model.classes
        return model_facts(saved, model_card(self._location)) | {
            "name": self.name,
            "version": self.version,
            "full_names": dict(zip(classes, full_names(classes), strict=True)),
            "completions": completions(saved),
        }

    def read_lines(self, lines: Sequence[str]) -> list[dict[str, Any]]:
        """For each typed line, its `fate` as in the ledger, how it was read in `words`, and perhaps a `suggestion`."""
        (table,) = Inputs.checked({"finding": lines}, _WHERE).paths("findings")
        readings = {row.number: row.reading for row in read_rows(table, Hints(name=PATIENT))}
        empty = LineReading(left_out=("nothing is listed",))
        read = [self._line(line, readings.get(number, empty)) for number, line in enumerate(lines, 1)]
        slips = [at for at, one in enumerate(read) if one["fate"] == NOT_UNDERSTOOD or unknown_genes(lines[at])]
        suggestions = {at: respelt(lines[at], self._genes) for at in slips[:_MOST_SUGGESTIONS]}
        return [one | {"suggestion": suggestions.get(at)} for at, one in enumerate(read)]

    def answers(self, keywords: Keywords, most_samples: int) -> Answers:
        """Read the inputs. More than `most_samples` are refused, if a sheet lists them, before any file is read."""
        options = QueryOptions.checked(keywords, _WHERE)
        given = options.part(Inputs)
        require_one_source(None, given)
        predictor = self._predictor.with_priors(options.priors)
        predictor.require_understood(options.consider)
        files = InputFiles.find(given)
        if given.samples and (sheet := listed_samples(files, empty_cohort("memory")).sheet) is not None:
            _require_at_most(len(sheet), most_samples)
        samples = Samples.of_files(files, InProcess())
        _require_at_most(len(samples.ids), most_samples)
        return Answers(self._location.rpartition("/")[2], predictor.ready_for(samples), samples, options, files)

    def records_of_each(self, patients: Sequence[Keywords]) -> list[list[Record] | InputError]:
        """`records` for each patient's typed findings and facts, or the error that it raises.

        Most of one answer's time is the same for one sample as for ten, so the patients are answered as one sheet.
        Whoever might fare otherwise there, as with a line that is not understood, is answered alone.
        """
        rows = {str(place): row for place, one in enumerate(patients) if (row := self._as_row(one))}
        for column in _MERGED_SPELLINGS:
            first: dict[str, str] = {}
            cells = {place: getattr(row, column) or "" for place, row in rows.items()}
            rows = {at: rows[at] for at, cell in cells.items() if first.setdefault(label_key(cell), cell) == cell}
        together: dict[str, Record] = {}
        with suppress(InputError):
            together = self._as_one_sheet(rows) if len(rows) > 1 else {}
        results: list[list[Record] | InputError] = []
        for place, keywords in enumerate(patients):
            try:
                results.append([together[str(place)]] if str(place) in together else self.records(**keywords))
            except InputError as error:
                results.append(error)
        return results

    def _as_row(self, keywords: Keywords) -> OnePatient | None:
        """A patient's checked options, if they are all such as a row of a sheet and a table of findings can hold."""
        try:
            patient = OnePatient.checked(keywords, _WHERE)
            self._predictor.require_understood(patient.consider)
        except InputError:
            return None
        is_plain_id = patient.sample is None or report_names([patient.sample]) == [f"{patient.sample}.html"]
        return patient if patient.finding and is_plain_id else None

    def _as_one_sheet(self, rows: Mapping[str, OnePatient]) -> dict[str, Record]:
        sheet = pd.DataFrame(
            [
                row.model_dump(exclude={"finding"}) | {"sample": f"S{place}", "consider": ";".join(row.consider or ())}
                for place, row in rows.items()
            ]
        )
        lines = [(f"S{place}", line) for place, row in rows.items() for line in row.finding]
        records = self.records(samples=sheet, findings=pd.DataFrame(lines, columns=["sample", "finding"]))
        return {
            place: record | {"sample": row.sample or PATIENT}
            for (place, row), record in zip(rows.items(), records, strict=True)
            if record["ledger"] and all(entry["fate"] != NOT_UNDERSTOOD for entry in record["ledger"])
        }

    def _line(self, line: str, reading: LineReading) -> dict[str, Any]:
        found = [with_symbols(finding, self._predictor.saved.translations.symbols) for finding in reading.findings]
        fate = NOT_UNDERSTOOD if reading.fault else USED if found else LEFT_OUT
        words = [reading.fault, ", ".join(map(finding_name, found))]
        words += [f"left out: {reason}" for reason in dict.fromkeys(reading.left_out)]
        return {"fate": fate, "words": "; ".join(filter(None, words)), "doubt": self._doubt(line, found)}

    def _doubt(self, line: str, found: Sequence[Alteration]) -> str:
        """Why a line that was understood may yet not count."""
        if found and (misspelt := unknown_genes(line)):
            return f"no gene is named {misspelt[0]}"
        for one in found:
            if self._genes and one.event != MARKER and self._genes.isdisjoint((one.gene, one.partner)):
                return f"the model has learnt nothing of {one.gene}"
        return ""

    @cached_property
    def _genes(self) -> frozenset[str]:
        """Those of which the model has learnt from lists of findings."""
        listed = self._predictor.saved.model.listed
        return frozenset(filter(None, listed.genes if listed else ()))


def recognise(path: str) -> dict[str, str | None]:
    """The `option` that a file is taken for, or else the `problem`. As a lab report, results call it by its `alias`."""
    option, format_name, problem = None, "", None
    try:
        with hiding_path(path):
            require_self_contained(path)
            option, format_name = option_for(path)
    except InputError as error:
        problem = str(error)
    return {"option": option, "format": format_name, "problem": problem, "alias": str(LabFile.of(path, True))}


def _without_germline(line: str) -> list[str]:
    """A typed line for a command that may be saved. Of one with an inherited variant, only the tumour's findings."""
    reading = read_finding(line)
    return list(map(finding_name, reading.findings)) if GERMLINE in reading.left_out else [line]


def _require_at_most(n_samples: int, most: int) -> None:
    if n_samples > most == 1:
        raise InputError(
            f"The files hold {n_samples:,} samples. Give --sample to choose one, or to say that files of one sample "
            "each are all one patient's. For them all, use a week's cases."
        )
    if n_samples > most:
        raise LimitError(f"There are {n_samples:,} samples, and the limit is {most:,}. Use cupdask predict for more.")
