"""Read findings as a lab report lists them, without coordinates: one on each line, or in a table."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cupdask.errors import InputError, some_of
from cupdask.evidence import ledger
from cupdask.readers.findings import markers, words
from cupdask.readers.findings.alterations import (
    Alteration,
    LineReading,
    allele_fractions,
    may_deny_others,
    read_finding,
)
from cupdask.readers.findings.fractions import column_fractions
from cupdask.readers.findings.tokens import symbols_of
from cupdask.readers.genome.gene_names import gene_name
from cupdask.readers.hints import Hints
from cupdask.readers.owners import names_owner
from cupdask.readers.qualifiers import NOT_DETECTED, denial, is_fraction, verdicts
from cupdask.readers.records import JudgedRows, Records, judged_rows
from cupdask.readers.text.cells import is_missing, is_number, name_key, with_types
from cupdask.readers.text.header import match_columns
from cupdask.readers.text.table import Table, open_table
from cupdask.readers.vocabulary import AMPLIFICATION, FUSED_LAST, FUSION, LOSS, MARKER, MSI, MUTATION, STABLE

# These say what was found.
_FINDING = {
    "gene": ("gene", "hugo_symbol", "gene_symbol", "gene_name", "symbol", "genes", "biomarker", "marker"),
    "alteration": (
        *("alteration", "alterations", "finding", "findings", "variant", "variants", "mutation", "mutations"),
        *("genomic_alteration", "genomic_finding", "variant_name", "change", "detected_alterations_biomarkers"),
    ),
    "protein": (
        *("protein_change", "HGVSp_Short", "HGVSp", "amino_acid_change", "aa_change", "protein_alteration"),
        *("protein_effect", "protein", "p_dot", "protein_variant", "variant_protein", "aa_mutation", "amino_acid"),
    ),
}
# These are read where that is vague.
_DETAILS = {
    "cdna": (
        *("cdna_change", "HGVSc", "cdna", "coding_change", "dna_alteration", "dna_change", "nucleotide_change"),
        *("cdna_variant", "variant_cdna", "cds_mutation", "coding", "nucleotide"),
    ),
    "kind": ("alteration_type", "variant_type", "mutation_type", "type", "event", "effect", "consequence"),
    "partner": ("partner", "partner_gene", "fusion_partner"),
}
# These qualify an amplification or a loss. Each is read after its own name.
_OF_COPIES = {
    "copy number": ("copy_number", "copies", "cn", "total_copy_number", "estimated_copy_number"),
    "ploidy": ("ploidy",),
    "fold change": ("fold_change",),
    "": ("zygosity",),
}
_COLUMNS = _FINDING | _DETAILS | _OF_COPIES | {"method": ("method", "methodology", "technique", "technology")}
_METHODS = {"by IHC": re.compile("ihc|immunohist|immunostain", re.IGNORECASE), "by FISH": re.compile(r"\b[FCS]?ISH\b")}
_HEADINGS = frozenset(name_key(name) for names in _FINDING.values() for name in names)
# The columns that give a marker's result: those of the first pattern that has any, and then its amount.
_MARKER_RESULTS = re.compile("(?!.*(qc|filter)).*results?"), re.compile("(bio)?(marker)?(status|call|outcome)")
_MARKER_AMOUNT = re.compile("value|units?")
_DENYING = ((NOT_DETECTED,), (words.NO_RESULT,))
_NOTHING_LISTED = "nothing is listed"
_NOT_SHOWN = "(not shown, as it may be private)"
_EVENT_WORDS = {
    "splice_site": "splice site",
    "nonsense": "truncation",
    "in_frame": "in-frame indel",
    "missense": "missense mutation",
    "start_lost": "start codon lost",
    "nonstop": "stop codon lost",
}
_PRIVATE = re.compile(
    r"\b(names?|patient|dob|born|birth|mrn|nhs|address|phone|physician|dr|mrs?|ms|miss)\b[.: ]|"
    r"\d[/.-]\w{1,3}[/.-]\d{2}|(?<![\w.:])\d{7}|@\w+\.|germline|inherited|constitutional|"
    r"(?-i:^[A-Z][a-z]+,? [A-Z][a-z]+\b)",
    re.IGNORECASE,
)
_TWO_WORDS = re.compile(r"\b(?=([^\W\d_]{2,})[ ,^]+(?:[A-Z]\.? )?([^\W\d_]{2,})\b)")  # perhaps around an initial
_KNOWN_WORDS = frozenset(word for phrase in (*words.PHRASES, "exon codon") for word in phrase.lower().split())


class ReadRow(NamedTuple):
    """One row of a list or a table, written as a `line` of text, with its `reading`.

    `number` is its line in the file, and `fraction` the allele fraction in a column of its own, or NaN.
    """

    number: int
    sample: str
    line: str
    reading: LineReading
    fraction: float


def read_rows(path: str, hints: Hints) -> list[ReadRow]:
    """Read each row of a list or a table, in the light of its sample's other rows."""
    with open_table_or_list(path, _HEADINGS) as table:
        if table.has_header:
            rows = judged_rows(table, _places(table), hints, fewest_cells=1, allow_doubts=True)
            samples, read = rows.samples, _with_marker_rows(list(_table_readings(rows)), rows)
            in_column = column_fractions(rows.others)
        else:
            lines = typed_lines(table)
            samples, read = pd.Series(hints.sample_of(path), lines.index), [(line, _read(line)) for line in lines]
            in_column = [np.nan] * len(read)
    read = _with_agreed_markers(read, samples.tolist())

    settled, by_sample = [], defaultdict[str, list[Alteration]](list)
    for sample, (_, reading) in zip(samples.tolist(), read, strict=True):
        by_sample[sample] += reading.findings
    numbered = zip(samples.index.tolist(), samples.tolist(), read, in_column, strict=True)
    for number, sample, (line, reading), fraction in numbered:
        if reading.left_out in _DENYING and not read_finding(line).fault and may_deny_others(line, by_sample[sample]):
            reading = LineReading(fault="it may apply to other lines: give each result beside its gene")
        settled.append(ReadRow(number, sample, line, reading, fraction))
    return settled


def read_findings(path: str, hints: Hints) -> Records:
    """Read each sample's findings. A row with a sample and nothing else says that its report lists none."""
    rows, findings, entries = read_rows(path, hints), [], []
    for number, sample, line, reading, fraction in rows:
        found = [with_symbols(finding, hints.symbols) for finding in reading.findings]
        fractions = _fractions(line, reading.findings, fraction)
        findings += [(sample, *finding, fraction) for finding, fraction in zip(found, fractions, strict=True)]
        text = "" if ledger.GERMLINE in reading.left_out else line
        if reading.fault:
            fault = reading.fault if quotable(line) == line else "it is no finding that cupdask knows"
            entries.append((sample, ledger.NOT_UNDERSTOOD, f"line {number}: {fault}", quotable(line), "", 1))
        elif found:
            names = ", ".join(map(finding_name, found))
            entries.append((sample, ledger.USED, "", text or names, names, 1))
        entries += [(sample, ledger.LEFT_OUT, reason, text, "", 1) for reason in dict.fromkeys(reading.left_out)]
    return Records(
        _distinct(findings),
        tuple(dict.fromkeys(row.sample for row in rows)) or (hints.sample_of(path),),
        ledger=pd.DataFrame(entries, columns=ledger.COLUMNS),
    )


def finding_name(finding: Alteration) -> str:
    """Such as "KRAS G12C", "TERT promoter" or "EML4::ALK fusion"."""
    gene, event, change, partner = finding
    if event == MARKER:
        return markers.marker_name(gene, change)
    if event == FUSION:
        return fusion_name(gene, partner)
    if not change or change.endswith("splice"):
        return f"{gene} {_EVENT_WORDS.get(event, event)}"
    return f"{gene} {change}"


def fusion_name(gene: str, partner: str) -> str:
    """Such as "EML4::ALK fusion", "ALK fusion" if the partner is unknown, or "EGFR rearrangement" within one gene."""
    if partner in ("", gene):
        return f"{gene} {'rearrangement' if partner else 'fusion'}"
    is_reversed = gene in FUSED_LAST and partner not in FUSED_LAST
    return f"{partner}::{gene} fusion" if is_reversed else f"{gene}::{partner} fusion"


def quotable(line: str) -> str:
    """A line that was not understood, as it may be shown: not at all if it may be personal, or of the germline."""
    return _NOT_SHOWN if _PRIVATE.search(line[:1000]) or _may_name_someone(line[:1000]) else line[:200]


def _may_name_someone(line: str) -> bool:
    """Whether two words in a row begin with capitals, and are neither genes nor words of the grammar."""
    pairs = (pair for pair in _TWO_WORDS.findall(line) if all(word[0].isupper() for word in pair))
    return any(not any(symbols_of(word.upper()) or word.lower() in _KNOWN_WORDS for word in pair) for pair in pairs)


def shown(line: str) -> str:
    """Any typed line, as it may be shown."""
    reading = read_finding(line)
    return _NOT_SHOWN if ledger.GERMLINE in reading.left_out else quotable(line) if reading.fault else line


@contextmanager
def open_table_or_list(path: str, headings: Collection[str]) -> Iterator[Table]:
    """Open a table whose header has some of the `headings`, as `name_key` spells them, or else a list without one.

    No line of a list may be lost as a header, though "KRAS mutation" has such a word too. So a header is no finding
    and no phrase, and has no finding above it.
    """

    def score(cells: list[str], _: list[str]) -> int:
        n_known = sum(name_key(cell) in headings for cell in cells)
        rating = n_known + any(map(names_owner, cells)) if n_known and not any(map(is_number, cells)) else 0
        return rating if rating != 1 or name_key(cells[0]) in headings or read_finding(" ".join(cells)).fault else 0

    with open_table(path, score) as table:
        is_phrase = table.separator == " " and score(list(table.names), []) < 2
        if table.has_header and (is_phrase or any(read_finding(line).findings for line in table.lines_above())):
            table.drop_header()
        yield table


def typed_lines(table: Table) -> pd.Series:
    """The lines of a list, by their numbers, without the quotes and the padding that a spreadsheet adds."""
    lines = {number: " ".join(line.replace('"', "").split()).strip(",;| ") for number, line in table.lines()}
    return pd.Series(lines, dtype=object)


def _places(table: Table) -> dict[str, int]:
    places = match_columns(table.names, _COLUMNS, table.path)
    if places.keys() <= {"gene", "method", *_OF_COPIES} and "result" not in "".join(map(name_key, table.names)):
        raise InputError(
            f"{table.path} is not a table of findings: its first row is {some_of(table.names, 8)}. "
            "It needs the columns 'gene' and 'alteration', and may have 'sample'."
        )
    return places


def _table_readings(rows: JudgedRows) -> Iterator[tuple[str, LineReading]]:
    """Each row as a line, and what it says once its other columns have had their say."""
    fractions = rows.others.loc[:, [is_fraction(str(name)) for name in rows.others.columns]]
    has_no_fraction = fractions.isin(["-", "--", "\N{EN DASH}", "\N{EM DASH}", "None", "none"]).any(axis=1)
    cells = rows.cells.reindex(columns=list(_COLUMNS), fill_value="")
    results = [column for name, column in rows.others.items() if name_key(str(name)).endswith("result")]
    result = results[0] if results else rows.unread
    facts = zip(*(column.tolist() for _, column in cells.items()), result.tolist(), rows.unread.tolist(), strict=True)
    readings: dict[tuple[str, ...], tuple[str, LineReading]] = {}
    for row, reason, doubt, is_dashed in zip(facts, rows.reasons, rows.doubts, has_no_fraction, strict=True):
        if row not in readings:
            readings[row] = _row_reading(dict(zip(_COLUMNS, row, strict=False)), *row[-2:])
        line, reading = readings[row]
        if is_dashed and not reason and any(one.is_mutation for one in reading.findings):
            reason = NOT_DETECTED
        if reason:
            yield quotable(line) if reading.fault else line, LineReading(left_out=(reason,))
        else:
            yield line, LineReading(fault=doubt) if doubt and (reading.fault or not row[-1]) else reading


def _row_reading(cells: Mapping[str, str], result: str, unread: str) -> tuple[str, LineReading]:
    """`unread` is a verdict that only the grammar can still explain, such as "amplified".

    The `result` is read too if the row says nothing else, as with "Mutated" beside a gene.
    """
    said = {name: cell for name, cell in cells.items() if not is_missing(cell)}
    method = next((phrase for phrase, names in _METHODS.items() if names.search(said.get("method", ""))), "")
    said.pop("method", None)
    line = " ".join(filter(None, (*map(said.get, _FINDING), unread)))
    line = line and f"{line} {method}".strip()
    if reason := next(filter(None, (denial(said[name]) for name in (*_DETAILS, "") if name in said)), ""):
        return line, LineReading(left_out=(reason,))
    reading = _read(line) if line else LineReading(fault="it names no gene") if said else _read("")
    copies = [f"{name} {said[name]}".strip() for name in _OF_COPIES if name in said]
    is_of_copies = any(one.event in (AMPLIFICATION, LOSS) for one in reading.findings) or not reading.findings
    is_vague = reading.fault or any(one.event == MUTATION for one in reading.findings)
    if not (is_vague or (copies and is_of_copies)):
        return line, reading
    details = [said[name] for name in _DETAILS if name in said and not is_number(said[name])]
    if "partner" in said and "gene" in said:
        details[-1] = f"{said['gene']}::{said['partner']}"
    if said.keys() == {"gene"} and not unread and not is_missing(result):
        details.append(result)
    fuller = " ".join([line, *details * bool(is_vague), *copies * is_of_copies]).strip()
    return fuller, _read(fuller)


def _with_marker_rows(read: list[tuple[str, LineReading]], rows: JudgedRows) -> list[tuple[str, LineReading]]:
    """Read the rows of markers again, with their results. "Negative" is a marker's value, and does not drop its row."""
    cells = rows.cells.reindex(columns=[*_FINDING, "method"], fill_value="").to_numpy().tolist()
    keys = [name_key(str(name)) for name in rows.others.columns]
    results = ([at for at, key in enumerate(keys) if pattern.fullmatch(key)] for pattern in _MARKER_RESULTS)
    places = next(filter(None, results), []) + [at for at, key in enumerate(keys) if _MARKER_AMOUNT.fullmatch(key)]
    by_others = None
    for row, (*named, method) in enumerate(cells):
        phrase = next((phrase for phrase, names in _METHODS.items() if method and names.search(method)), "")
        subject = " ".join(cell for cell in named if not is_missing(cell))
        if not markers.names_marker(f"{subject} {phrase}"):
            continue
        others, (line, reading) = rows.others.iloc[row].tolist(), read[row]
        result = " ".join(others[at] for at in places if not is_missing(others[at]))
        is_switch = result in ("0", "1") and _read(subject).findings  # as beside "TMB high"
        if result and not is_switch:
            rest = [at for at in range(len(keys)) if at not in places]
            by_others = by_others or verdicts(rows.others.iloc[:, rest], rows.samples)
            reason, doubt = by_others.reasons.iloc[row], by_others.doubts.iloc[row]
            line = f"{subject} {result} {phrase}".strip()
            reading = LineReading(fault=doubt) if doubt else _read(line)
            if reason:
                line, reading = quotable(line) if reading.fault else line, LineReading(left_out=(reason,))
        context = " ".join([method, *others])
        if any(
            one.event == MARKER and markers.is_void_in_blood(one.gene, one.change, context) for one in reading.findings
        ):
            kept = tuple(one for one in reading.findings if one.event != MARKER)
            reading = LineReading(kept, (*reading.left_out, markers.IN_BLOOD))
        read[row] = line, reading
    return read


def _with_agreed_markers(read: list[tuple[str, LineReading]], samples: list[str]) -> list[tuple[str, LineReading]]:
    """Give each sample one value of a marker, or none if its lines contradict each other.

    The four proteins of mismatch repair are often on a line each, and count as stable if all are retained.
    """
    retained = [markers.retained_proteins(line) if one.left_out == (words.STAIN,) else set() for line, one in read]
    proteins, values = defaultdict[str, set[str]](set), defaultdict[tuple[str, str], set[str]](set)
    for sample, line_proteins in zip(samples, retained, strict=True):
        proteins[sample] |= line_proteins
    readings = [
        LineReading((Alteration(MSI, MARKER, STABLE),))
        if line_proteins and proteins[sample] == markers.MISMATCH_REPAIR
        else one
        for sample, line_proteins, (_, one) in zip(samples, retained, read, strict=True)
    ]
    for sample, reading in zip(samples, readings, strict=True):
        for finding in reading.findings:
            if finding.event == MARKER:
                values[sample, finding.gene].add(finding.change)
    agreed = {key: markers.agreed_value(results) for key, results in values.items()}
    for at, (sample, reading) in enumerate(zip(samples, readings, strict=True)):
        if any(one.event == MARKER for one in reading.findings):
            settled = [
                one._replace(change=agreed[sample, one.gene]) if one.event == MARKER else one
                for one in reading.findings
            ]
            kept = [one for one in settled if one.change or one.event != MARKER]
            left_out = (*reading.left_out, *[markers.CONTRADICTED] * (len(kept) < len(settled)))
            readings[at] = LineReading(tuple(dict.fromkeys(kept)), left_out)
    return [(line, reading) for (line, _), reading in zip(read, readings, strict=True)]


def _fractions(line: str, findings: Sequence[Alteration], in_column: float) -> list[float]:
    """Each finding's allele fraction. That in a row's column is used only if the row has one mutation."""
    n_mutations = sum(finding.is_mutation for finding in findings)
    stated = allele_fractions(line) if n_mutations else {}
    return [stated.get(one, in_column if one.is_mutation and n_mutations == 1 else np.nan) for one in findings]


def _distinct(findings: Sequence[tuple[Any, ...]]) -> pd.DataFrame:
    """A sample's finding counts once, with the highest allele fraction that was given for it."""
    highest: dict[tuple[object, ...], float] = {}
    for *finding, fraction in findings:
        key = tuple(finding)
        highest[key] = np.fmax(highest.get(key, np.nan), fraction)
    types = dict.fromkeys(["sample", *Alteration._fields], "str") | {"fraction": "float32"}
    return with_types(pd.DataFrame([(*key, fraction) for key, fraction in highest.items()], columns=list(types)), types)


def _read(line: str) -> LineReading:
    return LineReading(left_out=(_NOTHING_LISTED,)) if is_missing(line) else read_finding(line)


def with_symbols(finding: Alteration, symbols: Mapping[str, str]) -> Alteration:
    """A finding with its genes under the names by which they are stored."""
    if finding.event == MARKER:
        return finding
    return finding._replace(gene=gene_name(finding.gene, symbols), partner=gene_name(finding.partner, symbols))
