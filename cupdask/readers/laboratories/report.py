"""What a lab report says, in the terms of typed findings. Each format's reader fills a `LabReport`, row by row.

The ledger names a row by what it was read as, and never in the file's own words, which may be about the patient.

A report counts as typed findings even if its test was an exome or a genome, since it lists only part of what was found.
"""

import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

import numpy as np

from cupdask.errors import InputError
from cupdask.evidence import ledger
from cupdask.readers.clinical.sheet import sex_of, specimen_of
from cupdask.readers.findings import markers, words
from cupdask.readers.findings.alterations import Alteration, LineReading, read_finding
from cupdask.readers.findings.changes import NON_CODING, coding_change, codon_of
from cupdask.readers.findings.events import copy_number_events, is_finding, protein_event
from cupdask.readers.findings.tables import finding_name
from cupdask.readers.findings.tokens import symbols_of
from cupdask.readers.fusions import gene_at_end
from cupdask.readers.mutations.raw import consequence_code
from cupdask.readers.qualifiers import BENIGN, NOT_DETECTED, NOT_REPORTED
from cupdask.readers.text.cells import is_missing, name_key, number
from cupdask.readers.vocabulary import CONSEQUENCES, FUSION, HOT_SPOTS, MARKER, MUTATION, PROMOTER

MOST_ROWS = 20_000
"""A report may have so many rows that need reading. Those that are only counted, such as negative ones, are free."""

NOT_READ = "a kind of result that is not used yet"

# Rows with these reasons are only counted: they may be inherited, or come in hundreds.
_UNLISTED = (ledger.GERMLINE, ledger.MAY_BE_INHERITED, BENIGN, NOT_DETECTED, NOT_REPORTED, NOT_READ, words.NO_RESULT)
_GENE = re.compile(r"([A-Za-z][A-Za-z\d._-]{0,24})( ?\(.*\))?")  # as in "KMT2C (MLL3)"
_NO_CHANGE = re.compile(r"(p\.)?\(?[?0]*\)?")
_BURDEN = re.compile(r"([\d.,]+(?:e[-+]?\d+)?) ?((m|muts?|mutations?)? ?(/|per) ?(mb|megabase))?", re.IGNORECASE)
_TERT_HOT_SPOTS = re.compile(r"(chr)?5:1295(228|242|243|250|113|127|128|135)|(c\.)?1?-(124|138|139|146)\D.*")
_OF_WHOLE_EXONS = {"MET": Alteration("MET", "splice_site"), "EGFR": Alteration("EGFR", FUSION, "", "EGFR")}
OLDEST = 130

Entry = tuple[ledger.Fate, str, str]
"""A row's fate, the reason for it, and the row's name."""


@dataclass(frozen=True)
class SmallVariant:
    """A substitution or an indel, in the file's words. Any but the gene may be empty.

    `effect` has terms such as "missense_variant", and `place` is as "chr5:1295228". `fraction` is from 0 to 1.
    """

    gene: str
    protein: str = ""
    cdna: str = ""
    effect: str = ""
    place: str = ""
    fraction: float = math.nan

    @property
    def is_in_tert_promoter(self) -> bool:
        """Whether it is at one of that promoter's hot spots, on either build."""
        spellings = self.place, self.cdna.rpartition(":")[2]
        return self.gene.upper() == "TERT" and any(map(_TERT_HOT_SPOTS.fullmatch, spellings))

    @property
    def is_hot_spot(self) -> bool:
        if self.gene.upper() not in HOT_SPOTS:
            return self.is_in_tert_promoter
        found = self.read().findings
        return any(one.event != "silent" and codon_of(one.change) in HOT_SPOTS.get(one.gene, ()) for one in found)

    def read(self) -> LineReading:
        """The protein change says most, then that of the coding DNA, and the effect least."""
        if not (gene := _symbol(self.gene)):
            return LineReading(fault="it names no gene")
        protein = self.protein[:1000].rpartition(":")[2].replace("%3D", "=")
        protein = re.sub(r"^c\..*\((p\..*)\)$", r"\1", protein)  # Illumina writes c.81C>T(p.(Asp27=))
        has_protein = not is_missing(protein) and not _NO_CHANGE.fullmatch(protein)
        stated = CONSEQUENCES[consequence_code(self.effect)]
        if has_protein:
            event, change = protein_event(re.sub(r"^P\.|[()]", "", protein.upper()), gene)
            if event == "silent" and stated == "splice_site":  # an exon's last base, as in TP53 T125T
                event, change = stated, ""
            if is_finding(event):
                return LineReading((Alteration(gene, event, change),))
            if (worded := read_finding(f"{gene} {protein}")).findings:  # as "splice site 594-2A>C"
                return worded
        cdna = re.sub(r"^C\.|[()]", "", self.cdna[:1000].rpartition(":")[2].upper())
        event, change = (cdna and coding_change(cdna, gene)) or ("", "")
        if self.is_in_tert_promoter or (gene == "TERT" and re.search("promoter|upstream", self.effect.lower())):
            event = PROMOTER
        elif event in ("", NON_CODING) and stated != "unknown":
            event = stated
        if event == NON_CODING:
            return LineReading(left_out=(words.OUTSIDE_EXONS,))
        if not event and (has_protein or not (protein or cdna or self.place)):
            return LineReading(fault="its change is not understood")
        return LineReading((Alteration(gene, event or MUTATION, change),))


@dataclass
class LabReport:
    """One patient's report.

    `findings` has each one's allele fraction, or NaN. `entries` counts the rows.
    `site` is the file's free text, and must not be stored as it is. `assay` is a name of the reader's own choosing.
    Without `has_dna`, no mutations were looked for. With `has_all_mutations`, the file is also one of mutations,
    and its small variants are not among the findings. If the assay `failed`, nothing in the report counts.
    `identifiers` has the patient's, by their kind and who issued them. They are only compared, and never output.
    """

    findings: dict[Alteration, float] = field(default_factory=dict)
    entries: Counter[Entry] = field(default_factory=Counter)
    sex: str = ""
    age: str = ""
    site: str = ""
    specimen: str = ""
    assay: str = ""
    has_dna: bool = True
    has_all_mutations: bool = False
    failed: bool = False
    identifiers: dict[tuple[str, str], set[str]] = field(default_factory=dict, repr=False, compare=False)
    _n_read: int = 0

    def set_patient(self, sex: str, born: str = "", *dates: str) -> None:
        """The age is that on the first of the `dates` that can be read."""
        self.sex = sex_of(sex) or ""
        birth, day = _date(born), next(filter(None, map(_date, dates)), None)
        if birth:
            self.identifiers["date of birth", ""] = {birth.isoformat()}
        if birth and day:
            years = day.year - birth.year - ((day.month, day.day) < (birth.month, birth.day))
            self.age = str(years) if 0 <= years <= OLDEST else ""
        elif not is_missing(born) and any(dates):
            self.leave_out(ledger.NO_AGE, name="Age")

    def add_record_number(self, issuer: str, record_number: str) -> None:
        """Only numbers of one `issuer` can be compared. A text without a digit, such as "redacted", is no number."""
        if issuer and re.search("[1-9]", key := name_key(record_number[:200]).lstrip("0")):
            self.identifiers.setdefault(("record number", issuer), set()).add(key)

    def set_site(self, site: str, is_liquid: bool = False) -> None:
        """Blood is no biopsy site: a test of it reads the plasma."""
        is_blood = specimen_of(site[:200]) == "plasma" and not re.search("marrow|vessel|clot", site.lower())
        self.site, self.specimen = ("", "plasma") if is_liquid or is_blood else (site[:200], "")

    def leave_out(self, reason: str, count: int = 1, name: str = "") -> None:
        """Count some rows without reading them. A `name` for them must be the reader's own words."""
        if count:
            self.entries[ledger.LEFT_OUT, reason, name] += count

    def not_understood(self, cause: str, gene: str = "") -> None:
        """A row that cannot be judged, which refuses the report. It is named by its gene, if that is a known one."""
        name = f"a row of {symbol}" if symbols_of(symbol := _symbol(gene)) else "a row"
        advice = "Ask the laboratory what it means, and type the report's findings with --finding"
        self.entries[ledger.NOT_UNDERSTOOD, f"in the lab report: {cause}. {advice}", name] += 1

    def add_variant(self, variant: SmallVariant, reason: str = "") -> None:
        """Here and below, a `reason` leaves the row out."""
        if reason in _UNLISTED or variant.fraction == 0:
            self.leave_out(reason or NOT_DETECTED)
        else:
            self._add(variant.read(), variant.gene, reason, variant.fraction)

    def add_unfiltered_variant(self, variant: SmallVariant, is_driver: bool = False) -> None:
        """A variant among inherited ones, which counts only at a hot spot or if it is marked as a driver."""
        self.add_variant(variant, "" if is_driver or variant.is_hot_spot else ledger.MAY_BE_INHERITED)

    def add_copy_number(self, gene: str, event: str, reason: str = "", copies: str = "", fold: str = "") -> None:
        """An amplification or a loss, which its number of copies or its fold change may show to be too slight.

        Without an `event`, the copies decide.
        """
        symbol, stated = _symbol(gene), {"copies": number(copies), "fold": number(fold)}
        measures = {name: value for name, value in stated.items() if not math.isnan(value)}
        outcome = copy_number_events(symbol, {event}, measures)
        if not symbol or not outcome:
            self._add(LineReading(fault="its change of copy number is not understood"), gene, reason)
        else:
            ((outcome_event, _),) = outcome
            is_change = is_finding(outcome_event)
            named = (Alteration(symbol, outcome_event if is_change else event),) if is_change or event else ()
            self._add(LineReading(named), gene, reason or ("" if is_change else outcome_event))

    def add_fusion(self, first: str, second: str, reason: str = "") -> None:
        """Either gene may be unknown. The same gene twice is a rearrangement within it."""
        genes = [symbol for end in (first, second) if not is_missing(end) and (symbol := _symbol(gene_at_end(end)))]
        found = LineReading((Alteration(genes[0], FUSION, "", "".join(genes[1:])),)) if genes else None
        self._add(found or LineReading(fault="it is a fusion that names no gene"), first, reason)

    def add_joined_fusion(self, pair: str, reason: str = "") -> None:
        """A fusion such as "EML4-ALK", "NKX2-1-ALK", "CD74-ROS1;GOPC" or "PPARG/PAX8"."""
        pair = pair[:200]
        if len(ends := re.split("/|::|--", pair, maxsplit=1)) == 2:
            first, second = (re.sub(r"(\.\d+)-", r"\1;", end) for end in ends)  # a clone's name, and then a gene's
        else:
            cuts = [(pair[:at], pair[at + 1 :]) for at, letter in enumerate(pair) if letter == "-"]
            first, second = max(cuts, key=_n_known_genes, default=(pair, ""))
        self.add_fusion(first, second, reason)

    def add_isoform(self, gene: str, is_known: bool = True, reason: str = "") -> None:
        """An RNA that skips exons. MET's without exon 14 and EGFRvIII are the `is_known` ones that count."""
        if is_known and (finding := _OF_WHOLE_EXONS.get(gene.upper())):
            self._add(LineReading((finding,)), gene, reason)
        else:
            self.leave_out(reason or NOT_READ)

    def add_line(self, line: str, reason: str = "", fraction: float = math.nan) -> None:
        """A finding in words, as it would be typed."""
        reading = read_finding(line)
        fault = reading.fault and "its words are not understood"
        self._add(reading._replace(fault=fault), line.partition(" ")[0], reason, fraction)

    def add_burden(self, score: str, level: str = "") -> None:
        """The TMB: a number of mutations a megabase, or else a word such as "high"."""
        per_megabase = number(parts[1]) if (parts := _BURDEN.fullmatch(score[:60])) else math.nan
        if not math.isnan(per_megabase):
            self.add_marker("TMB", f"{per_megabase:f} muts/Mb")
        elif not re.search(r"\d", level):
            self.add_marker("TMB", level)

    def add_marker(self, name: str, result: str) -> None:
        """A marker's result, if there is one. One that is not understood is left out, since the list is whole."""
        if not is_missing(result):
            reading = read_finding(f"{name} {result.replace('_', ' ')}")
            is_clear = not reading.fault and all(one.event == MARKER for one in reading.findings)
            self._add(reading if is_clear else LineReading(left_out=(markers.UNCLEAR,)), name, label=name)

    def _add(
        self, reading: LineReading, gene: str, reason: str = "", fraction: float = math.nan, label: str = ""
    ) -> None:
        """`label` names a row that is left out and gives no finding."""
        self._n_read += reason not in _UNLISTED
        if self._n_read > MOST_ROWS:
            raise InputError(
                f"the file has more than {MOST_ROWS:,} findings, which is past the limit. "
                "Ask the laboratory for the reported variants alone, or give its somatic VCF to --mutations."
            )
        name = ", ".join(map(finding_name, reading.findings)) or label
        if reading.fault and not reason:
            self.not_understood(reading.fault, gene)
        elif reason or not reading.findings:
            reason = reason or next(iter(reading.left_out), NOT_READ)
            self.entries[ledger.LEFT_OUT, reason, label if reason in _UNLISTED else name] += 1
        elif self.findings.keys() >= set(reading.findings):
            self.leave_out(ledger.REPEATED)
        else:
            self.entries[ledger.USED, "", name] += 1
        for finding in () if reason else reading.findings:
            valid_fraction = fraction if finding.is_mutation and 0 < fraction <= 1 else math.nan
            self.findings[finding] = float(np.fmax(valid_fraction, self.findings.get(finding, valid_fraction)))


def one_of(names: dict[str, str], text: str, otherwise: str = "") -> str:
    """The first of the `names` whose pattern is in the text, as `name_key` spells it. So no free text is kept."""
    key = name_key(text[:200])
    return next((name for name, pattern in names.items() if re.search(pattern, key)), otherwise)


def _symbol(gene: str) -> str:
    parts = None if is_missing(gene) else _GENE.fullmatch(gene[:100])
    return words.SPELLINGS.get(name := parts[1].upper(), name) if parts else ""


def _n_known_genes(ends: tuple[str, str]) -> tuple[int, bool]:
    """For choosing among hyphens. A part such as the "1" of NKX2-1 does not begin a gene."""
    return sum(bool(symbols_of(gene)) for end in ends for gene in end.upper().split(";")), ends[1][:1].isalpha()


def _date(text: str) -> date | None:
    """A date that begins with its year. In any other, the day cannot be told from the month."""
    with suppress(ValueError):
        if parts := re.match(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?!\d)", text):
            return date(*map(int, parts.groups()))
    return None
