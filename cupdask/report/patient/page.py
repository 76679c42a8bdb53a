"""The patient report, one A4 page for each sample, and the pages that list a batch's samples."""

import datetime
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cupdask.cohort.selection import Evidence
from cupdask.errors import counted
from cupdask.evidence.kinds import (
    COPY_NUMBER,
    EXPRESSION,
    FINDINGS,
    ID83,
    KINDS,
    LEDGER,
    MUTATIONS,
    PANEL,
    SBS96,
    SEGMENTS,
    words_for,
)
from cupdask.evidence.ledger import (
    GERMLINE,
    IMPLAUSIBLE,
    LEFT_OUT,
    MAY_BE_INHERITED,
    NOT_UNDERSTOOD,
    USED,
    Entry,
    Fate,
    entries_by_sample,
)
from cupdask.evidence.views import DNA
from cupdask.explanation.patient import Cases, Explanation, Reason, mutation_rates
from cupdask.modalities.clinical.modality import SHEET_COLUMNS
from cupdask.modalities.dna.modality import Dna
from cupdask.modalities.pathology.knowledge import DefiningAlteration, defining_alterations
from cupdask.modalities.pathology.likelihoods import DIFFERENTIAL, HISTOLOGY
from cupdask.modalities.pathology.modality import PATHOLOGY, Pathology
from cupdask.models.predictions import Predictions
from cupdask.models.store.folder import SavedModel
from cupdask.numerics.arrays import FloatArray
from cupdask.readers.clinical.histology import HISTOLOGY_WORDS, histology_of
from cupdask.report.pages import render
from cupdask.report.patient.drawings import copy_number_drawing, spectrum_drawing
from cupdask.report.patient.verdict import full_names, verdict
from cupdask.sampling.labels import OTHER

_LEADING = 5
_CONTENDERS = 3
_LEAST_CONTENDER = 0.05
_DETAILS = {SBS96: "the bases around each mutation", ID83: "the indel signature"}


_ROWS = 2000

# For the ledger
_MOST_NAMED = 6
_ORDER = (NOT_UNDERSTOOD, USED, IMPLAUSIBLE, LEFT_OUT)
_UNITS = {EXPRESSION: "gene", COPY_NUMBER: "gene", SBS96: "channel", ID83: "channel"}
# By a part of a finding's name, what a laboratory may have called it instead
_GLOSSES = {
    "MET splice site": "“MET splice site” includes exon 14 skipping.",
    " rearrangement": "A “rearrangement” lies within one gene, as EGFRvIII does.",
}
_SPLIT_SUBSTITUTIONS = "A substitution of several bases counts as one mutation for each base."


@dataclass(frozen=True)
class RunNote:
    """The day of a run, and where the samples' evidence came from.

    `inputs` has, for each sample, the plain names of the files that held its evidence. For a cohort it is one tuple
    for all, with the cohort's name. A page that is saved by itself has the `command` that gives it again, and names
    the findings that the user chose to leave out, which are `omitted`. It only counts the lines that the user left
    out and that were not understood, in `n_unread`.
    """

    date: datetime.date
    inputs: Mapping[str, tuple[str, ...]] | tuple[str, ...]
    command: str = ""
    omitted: tuple[str, ...] = ()
    n_unread: int = 0

    def inputs_of(self, sample: str) -> tuple[str, ...]:
        """The names to print on one sample's page. Those of other patients' files are never among them."""
        return self.inputs if isinstance(self.inputs, tuple) else self.inputs.get(sample, ())

    def about(self, samples: Iterable[str]) -> "RunNote":
        """The same note, for these samples alone."""
        if isinstance(self.inputs, tuple):
            return self
        return replace(self, inputs={sample: self.inputs_of(sample) for sample in samples})


@dataclass(frozen=True)
class Candidate:
    """One of the leading types. `alone` is its probability by each modality."""

    name: str
    code: str
    probability: float
    in_set: bool
    alone: dict[str, float]
    reasons: Sequence[Reason] | None


class PatientReports:
    """The pages of one block of samples. `fingerprint` tells this model from any other."""

    def __init__(
        self,
        saved: SavedModel,
        name: str,
        fingerprint: str,
        evidence: Evidence,
        predictions: Predictions,
        priors: FloatArray | None = None,
        run: RunNote | None = None,
    ) -> None:
        self._run, self._evidence, self._name = run, evidence, name
        self._explanations: dict[int, Explanation] = {}
        self._saved, self._fingerprint, self._predictions = saved, fingerprint, predictions
        self._cases = Cases(saved.model, saved.background, evidence, predictions)
        self._refused = predictions.flags.refused
        self._names, self._local_priors = full_names(saved.model.classes), priors is not None
        self._ledgers = entries_by_sample(evidence.records_of(LEDGER), len(evidence))
        self._samples, self._measured = evidence.samples.to_dict("records"), evidence.measured.to_dict("records")

    def page(self, row: int) -> str:
        """A sample that cannot be judged gets no types, evidence or reliability: they would look like an answer."""
        predictions, spectrum, measured = self._predictions, self._cases.spectrum(row), self._measured[row]
        (order, alone), facts = self._ranking(row), predictions.views[row]
        is_typed = bool(measured.get(FINDINGS)) and not (DNA in facts and measured[MUTATIONS])
        candidates = self._candidates(row, order, alone)
        inputs = self._run.inputs_of(self._samples[row]["sample"]) if self._run else ()
        effects = [abs(reason.effect) for candidate in candidates for reason in candidate.reasons or ()]
        return render(
            "patient.html",
            sample=self._samples[row],
            verdict=verdict(
                self._saved.model, predictions, row, self._names, self._defining.get(row, []), self._ledgers[row]
            ),
            candidates=candidates,
            explanation=self.explanation(row),
            names=self._names,
            words_for=words_for,
            differential=self._differential(row),
            histology=HISTOLOGY_WORDS.get(histology_of(self._samples[row].get(HISTOLOGY) or "") or ""),
            strongest=max(effects, default=1),
            prediction_set=[self._names[number] for number in order if predictions.sets[row, number]],
            drivers=self._drivers.get(row, []),
            is_typed=is_typed,
            ledger=ledger_lines(self._ledgers[row], spectrum.n_calls if spectrum else 0),
            used_dna=Dna.source in alone,
            mutation_rate=self._mutation_rate(row),
            spectrum=spectrum,
            drawing=spectrum_drawing(spectrum) if spectrum and spectrum.counts.any() else None,
            copy_number=self._copy_number(row),
            date=self._run and f"{self._run.date.day} {self._run.date:%B %Y}",
            command=self._run and self._run.command,
            omitted=self._run and self._run.omitted,
            n_unread=self._run and self._run.n_unread,
            inputs=["typed findings" if name == "--finding" else name for name in inputs],
            purity=None if np.isnan(predictions.purity[row]) else predictions.purity[row],
            used=list(dict.fromkeys(self._used(row))),
            lacking=list(self._lacking(row)),
            has_dna=measured[MUTATIONS] or is_typed,
            saved=self._saved,
            model_name=self._name,
            fingerprint=self._fingerprint,
            types=sorted(
                (name for name, label in zip(self._names, self._saved.model.classes, strict=True) if label != OTHER),
                key=str.casefold,
            ),
            local_priors=self._local_priors,
        )

    def explanation(self, row: int) -> Explanation | None:
        """What a sample's page shows beside its answer. It is worked out once, and not for a refused sample."""
        if row not in self._explanations:
            self._candidates(row, *self._ranking(row))
        return self._explanations.get(row)

    def _ranking(self, row: int) -> tuple[list[int], dict[str, FloatArray]]:
        """The types from the likeliest down, and their probabilities by each modality. A refused sample has neither."""
        predictions, facts = self._predictions, self._predictions.views[row]
        sources = [modality.source for name, modality in self._saved.model.molecular.items() if name in facts]
        alone = {
            source: predictions.alone.get(source, predictions.probabilities)[row]
            for source in sources
            if not self._refused[row]
        }
        return np.argsort(-predictions.probabilities[row], kind="stable").tolist() if alone else [], alone

    def _candidates(self, row: int, order: list[int], alone: dict[str, FloatArray]) -> list[Candidate]:
        """Each modality's favourite is always listed, however low the other has brought it."""
        if not order:
            return []
        model, probabilities = self._saved.model, self._predictions.probabilities[row]
        favourites = dict.fromkeys([order[0], *(int(by_source.argmax()) for by_source in alone.values())])
        first = list(dict.fromkeys([*favourites, *order[:_LEADING]]))
        likely = [number for number in order[:_CONTENDERS] if probabilities[number] >= _LEAST_CONTENDER]
        contenders = first[: max(2, len(likely), len(favourites))]
        if row not in self._explanations:
            self._explanations[row] = self._cases.explained(row, contenders)
        return [
            Candidate(
                self._names[number],
                model.types.codes.get(model.classes[number]) or model.classes[number],
                probabilities[number],
                self._predictions.sets[row, number],
                {modality: by_source[number] for modality, by_source in alone.items()},
                self._explanations[row].reasons.get(number),
            )
            for number in sorted(first[:_LEADING], key=order.index)
        ]

    def _differential(self, row: int) -> list[str]:
        """The types that the differential was read as, if it was used."""
        pathology = self._saved.model.modalities.get(PATHOLOGY)
        if DIFFERENTIAL not in self._predictions.views[row] or not isinstance(pathology, Pathology):
            return []
        listed, _ = pathology.likelihoods.considered(self._samples[row][DIFFERENTIAL])
        return [self._names[label] for label in np.flatnonzero(listed)]

    def _mutation_rate(self, row: int) -> tuple[float, float] | None:
        """Mutations per megabase, and the megabases. A file that cannot be judged gives no such figure either."""
        if DNA not in self._predictions.views[row] or self._refused[row] or not self._saved.gene_places:
            return None
        rates, megabases = self._rates
        return None if np.isnan(rates[row]) else (rates[row], megabases[row])

    @cached_property
    def _defining(self) -> dict[int, list[DefiningAlteration]]:
        return defining_alterations(self._evidence) if PATHOLOGY in self._saved.model.modalities else {}

    @cached_property
    def _drivers(self) -> dict[int, list[str]]:
        return self._cases.drivers()

    @cached_property
    def _rates(self) -> tuple[FloatArray, FloatArray]:
        assert self._saved.gene_places is not None
        return mutation_rates(self._cases.sequencing, self._saved.gene_places)

    def _copy_number(self, row: int) -> dict[str, Any] | None:
        if not self._measured[row].get(SEGMENTS):
            return None
        segments = self._evidence.records_of(SEGMENTS)
        of_sample = segments.iloc[slice(*np.searchsorted(segments["row"], [row, row + 1]))]
        return copy_number_drawing(of_sample, self._evidence.build)

    def _used(self, row: int) -> Iterator[str]:
        """What the model used. Of a sample that it could not score, all that it read."""
        facts, is_scored = self._predictions.views[row], self._predictions.scored[row]
        yield from self._cases.used(row)
        for kind in self._saved.model.needs:
            if (kind in facts or not is_scored) and self._measured[row].get(kind) and kind not in _DETAILS:
                yield _words(kind)

    def _lacking(self, row: int) -> Iterator[str]:
        """What the model could have used."""
        model, measured = self._saved.model, self._measured[row]
        needless = {PANEL, *(entry.kind for entry in self._ledgers[row])}
        if measured.get(SEGMENTS):
            needless.add(COPY_NUMBER)
        if measured[MUTATIONS]:
            needless.add(FINDINGS)
        elif model.dna:  # the rest of DNA is of no use without them, but for segments beside a list
            needless |= {*model.dna.needs, FINDINGS} - {MUTATIONS, *[SEGMENTS] * bool(measured.get(FINDINGS))}
        for kind in model.needs:
            if kind not in needless and not measured.get(kind) and kind not in self._predictions.views[row]:
                yield "a full file of mutations" if kind == MUTATIONS and measured.get(FINDINGS) else _words(kind)
        for fact in model.clinical.members if model.clinical else ():
            if not self._samples[row][SHEET_COLUMNS[fact]]:
                yield SHEET_COLUMNS[fact].replace("_", " ")
        if PATHOLOGY in model.modalities and not self._samples[row].get(HISTOLOGY):
            yield HISTOLOGY


def _words(kind: str) -> str:
    """A worker does not know the kinds that were added from outside the package."""
    return _DETAILS.get(kind) or (KINDS[kind].words if kind in KINDS else kind.replace("_", " "))


@dataclass(frozen=True)
class Line:
    """What was `given`, and what became of it."""

    fate: Fate
    given: str
    outcome: str


@dataclass(frozen=True)
class LedgerLines:
    """What a page says of a ledger.

    `as_given` has the findings whose only text is their reading, as a lab report's all are. `typed` has a line for
    each other one. `files` has, for each other kind of evidence, a line for each reason. `glosses` explain where
    these may seem to differ from the input.
    """

    as_given: list[str]
    typed: list[Line]
    files: dict[str, list[Line]]
    n_unused: int
    glosses: list[str]


def ledger_lines(entries: Sequence[Entry], n_mutations: int) -> LedgerLines:
    """Word the ledger of one sample, in which the model found `n_mutations`."""
    as_given, typed, by_reason = [], [], dict[tuple[str, Fate, str], list[Entry]]()
    for entry in sorted(entries, key=lambda entry: _ORDER.index(entry.fate)):
        if entry.kind == FINDINGS and entry.fate == USED and entry.text and entry.text == entry.read_as:
            as_given.append(entry.text)
        elif entry.kind == FINDINGS:
            typed.append(_typed_line(entry))
        else:
            by_reason.setdefault((entry.kind, entry.fate, entry.reason), []).append(entry)
    files: dict[str, list[Line]] = {}
    for (kind, fate, reason), alike in by_reason.items():
        count = counted(sum(entry.count for entry in alike), _UNITS.get(kind, "row"))
        outcome = f"{count} read" if fate == USED else f"{count} left out ({reason})"
        files.setdefault(words_for(kind), []).append(Line(fate, _names(alike), outcome))
    glosses = [gloss for part, gloss in _GLOSSES.items() if any(part in (one.read_as or one.text) for one in entries)]
    if 0 < sum(entry.count for entry in by_reason.get((MUTATIONS, USED, ""), ())) < n_mutations:
        glosses.append(_SPLIT_SUBSTITUTIONS)
    return LedgerLines(as_given, typed, files, sum(entry.count for entry in entries if entry.fate != USED), glosses)


def _typed_line(entry: Entry) -> Line:
    outcome = {USED: entry.read_as, NOT_UNDERSTOOD: f"Not understood, {entry.reason}"}.get(
        entry.fate, f"Left out: {entry.reason}"
    )
    withheld = ", not listed, to keep inherited variants private" * (entry.reason in (GERMLINE, MAY_BE_INHERITED))
    return Line(entry.fate, entry.text or counted(entry.count, "line") + withheld, outcome)


def _names(entries: Sequence[Entry]) -> str:
    listed = [entry for entry in entries if entry.text][:_MOST_NAMED]
    n_more = sum(entry.count for entry in entries) - sum(entry.count for entry in listed)
    return ", ".join(entry.text[:60] for entry in listed) + (f" and {n_more:,} more" if listed and n_more else "")


def index_names(n_samples: int) -> list[str]:
    """The file names of the index's pages."""
    return ["index.html", *(f"index~{page}.html" for page in range(2, math.ceil(n_samples / _ROWS) + 1))]


def index_pages(
    saved: SavedModel, model_name: str, fingerprint: str, table: pd.DataFrame, files: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Each page's name and text. `table` is predictions.tsv, and `files` are its reports."""
    names, pages = dict(zip(saved.model.classes, full_names(saved.model.classes), strict=True)), index_names(len(table))
    calls = table["call"][table["call"] != ""].value_counts()
    for number, page in enumerate(pages):
        span = slice(number * _ROWS, (number + 1) * _ROWS)
        rows = zip(table[span].to_dict("records"), files[span], strict=True)
        html = render(
            "index.html",
            saved=saved,
            model_name=model_name,
            fingerprint=fingerprint,
            rows=rows,
            names=names,
            total=len(table),
            calls=calls.to_dict(),
            pages=pages,
        )
        yield page, html
