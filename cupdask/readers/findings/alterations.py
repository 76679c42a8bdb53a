"""Read one line of a lab report, such as "KRAS G12C, TP53 R175H", "CDKN2A/B loss" or "no ALK fusion".

The line is cut into tokens and parsed into clauses. Here the clauses are gathered into statements, each about some
genes and with its own verdict. A line is read only if all of it is understood, and no verdict's reach is in doubt.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from cupdask.evidence.ledger import GERMLINE
from cupdask.readers.findings import markers, words
from cupdask.readers.findings.events import UNCLEAR, WITHIN_GENE, Event, Said, events_of, is_finding, protein_event
from cupdask.readers.findings.fractions import stated_fractions
from cupdask.readers.findings.grammar import Clause, Name, clauses_of
from cupdask.readers.findings.tokens import NotUnderstoodError, Token, is_stain, symbols_of, tokens_of
from cupdask.readers.text.cells import name_key
from cupdask.readers.vocabulary import (
    AMPLIFICATION,
    FUSED_LAST,
    FUSION,
    GENES_OF_BLOOD,
    HIGH,
    LOSS,
    MARKER,
    MUTATION,
    POSITIVE,
    TMB,
)

LONGEST_LINE = 1000

_UNUSED = {
    "tmb": words.SCORE,
    "msi": words.SCORE,
    "score": words.SCORE,
    "virus": words.VIRUS,
    "chromosome": words.CHROMOSOME,
}
# Of several reasons to leave something out, the first counts.
_REASONS = (
    GERMLINE,
    words.STAIN,
    words.EXPRESSION,
    words.NO_RESULT,
    words.NOT_DETECTED,
    words.OF_BLOOD,
    words.BENIGN,
    words.EQUIVOCAL,
)
_EXACT = ("PROTEIN", "CDNA", "POSITION", "PAIR")
_ALTERATIONS = ("EVENT", *_EXACT)
_GENE_AND_CHANGE = re.compile(r"([A-Z][A-Z\d]+) (?:p\.)?([A-Z]\d+(?:[A-Z*]|[A-Z]?fs\*?\d*))")
_HEADING = re.compile(
    "(genomic|biomarker|somatic)(findings|variants|alterations)|variantsof(unknown|uncertain)significance|"
    "somatic(potentiallyactionable|biologicallyrelevant)"
)
_MAY_HAVE_FRACTION = re.compile("%|af|fr[ae]|cfdna", re.IGNORECASE)
_IN_DOUBT = "it is not clear what '{}' applies to: give each result its own line"


class Alteration(NamedTuple):
    """One finding. `event` is one of the vocabulary's `EVENTS`, or `MARKER`.

    A fusion's `partner` is empty if it is unknown, and the gene itself for a rearrangement within it.
    """

    gene: str
    event: str
    change: str = ""
    partner: str = ""

    @property
    def is_mutation(self) -> bool:
        return self.event not in (AMPLIFICATION, LOSS, FUSION, MARKER)


class LineReading(NamedTuple):
    """What a line says: the `findings` that count, and a reason for each part that is understood but `left_out`.

    If the line is not understood, `fault` gives the cause and the others are empty.
    """

    findings: tuple[Alteration, ...] = ()
    left_out: tuple[str, ...] = ()
    fault: str = ""


@dataclass
class _Statement:
    """Clauses that share their subject and verdict. `subjects` has the names of each gene, or group, in a list."""

    rule: str
    subjects: list[list[Name]]
    clauses: list[Clause]
    verdicts: set[str] = field(default_factory=set)

    @property
    def reason(self) -> str:
        """Why its verdict leaves it out, if it does."""
        return next((reason for reason in _REASONS if reason in self.verdicts), "") if self.verdicts else ""


def read_finding(line: str) -> LineReading:
    """Read one line of a lab report. It raises no error, whatever the text."""
    if len(line) > LONGEST_LINE:
        return LineReading(fault=f"it has more than {LONGEST_LINE:,} characters: give each finding its own line")
    if finding := _gene_and_change(line):
        return LineReading((finding,))
    if _HEADING.fullmatch(name_key(line)):
        return LineReading(left_out=(words.HEADING,))
    if "#" in line:
        return _with_footnote(line)
    findings: list[Alteration] = []
    left_out: list[str] = []
    try:
        _check_opening(tokens := tokens_of(line))
        if stains := markers.read_repair_stains(tokens, line):
            return _as_reading(stains)
        statements = _statements(list(clauses_of(tokens)))
        if len(statements) > 1:
            _settle_reach(statements)
        for at, statement in enumerate(statements):
            reading = _with_marker(_read(statement), statements, at, line)
            findings += reading.findings
            left_out += reading.left_out
        if len(statements) > 1:
            _check_losses(findings, statements, left_out)
            findings = _without_repeats(findings)
            if any(one.gene == TMB and one.change[:1].isdecimal() for one in findings):  # a number wins over a word
                findings = [one for one in findings if one.gene != TMB or not one.change.isalpha()]
    except NotUnderstoodError as fault:
        return LineReading(fault=str(fault))
    return LineReading(tuple(dict.fromkeys(findings)), tuple(left_out))


def allele_fractions(line: str) -> dict[Alteration, float]:
    """The allele fraction that a line gives for each of its mutations, where it is clear whose it is."""
    if not _MAY_HAVE_FRACTION.search(line):
        return {}
    fractions: dict[Alteration, float] = {}
    with suppress(NotUnderstoodError):
        for statement in _statements(list(clauses_of(tokens_of(line)))):
            mutations = [finding for finding in _read(statement).findings if finding.is_mutation]
            stated = [list(stated_fractions(clause.tokens, line)) for clause in statement.clauses]
            n_changes = [len(Said([clause])["PROTEIN"]) for clause in statement.clauses]
            numbers = [number for in_clause in stated for number in in_clause]
            # "EGFR L858R 30%, T790M 5%" has one in each clause.
            if len(numbers) == len(mutations) and (len(numbers) == 1 or {*n_changes, *map(len, stated)} == {1}):
                fractions |= zip(mutations, numbers, strict=True)
    return fractions


def may_deny_others(line: str, others: Collection[Alteration]) -> bool:
    """Whether a negative line without a gene may be a heading, or a loose result, for some of the `others`.

    "Pertinent negatives:" and "Not detected" may be. "No fusion detected" and "Fusions: none" speak for themselves.
    """
    tokens = tokens_of(line)
    kinds, events = {token.kind for token in tokens}, {token.value for token in tokens if token.kind == "EVENT"}
    if events:  # a marker is no kind of alteration
        others = [one for one in others if one.event != MARKER]
    if not others or kinds - {"VERDICT", "NO", "DEGREE", "METHOD", "EVENT"}:
        return False
    if not events or line.endswith(":"):
        return True
    has_mutation = any(one.event not in (AMPLIFICATION, LOSS, FUSION) for one in others)
    return has_mutation and events <= {MUTATION, "variant"} and Token("NO", "no") not in tokens


def _with_footnote(line: str) -> LineReading:
    """Foundation Medicine marks possible clonal haematopoiesis with "#". Beside other findings it may mean anything."""
    match read_finding(line.replace("#", " ")).findings:
        case (finding,) if finding.is_mutation and finding.gene in GENES_OF_BLOOD:
            return LineReading(left_out=(words.OF_BLOOD,))
    return LineReading(
        fault="the sign '#' is not understood: write 'possible CH' if its footnote says so, or else leave it out"
    )


def _gene_and_change(line: str) -> Alteration | None:
    """Nearly all distinct lines of a cohort are like "KRAS G12C". These get the same reading without the parser."""
    if not (parts := _GENE_AND_CHANGE.fullmatch(line)):
        return None
    gene, change = parts.groups()
    if symbols_of(gene) != (gene,) or gene in words.SPELLINGS or gene.lower() in words.PHRASES:
        return None
    event, change = protein_event(change.upper(), gene)
    return Alteration(gene, event, change) if is_finding(event) else None


def _statements(clauses: list[Clause]) -> list[_Statement]:
    """A clause without a gene goes on about the last one. A gene by itself is part of a list."""
    statements: list[_Statement] = []
    for clause in clauses:
        verdicts, last = _verdicts(clause), statements[-1] if statements else None
        rule = clause.rule
        if rule == "sequel" and _has(clause, "BAND") and (not last or _has(clause, "EVENT")):
            rule = "chromosome"
        if last and _goes_on(last, clause, rule, verdicts):
            last.subjects += [clause.names] * bool(clause.names)
            last.clauses.append(clause)
            last.verdicts |= verdicts
        else:
            subjects = [clause.names] if clause.names else last.subjects if last and rule == "sequel" else []
            statements.append(_Statement(rule, list(subjects), [clause], verdicts))
    return statements


def _check_opening(tokens: list[Token]) -> None:
    """A sample's id may look like a number or a protein change, as in "101 KRAS G12D" or "S12A KRAS G12D"."""
    kinds = [token.kind for token in tokens]
    if kinds[1:2] == ["GENE"] and (kinds[0] == "NUMBER" or (kinds[0] == "PROTEIN" and len(kinds) > 2)):
        raise NotUnderstoodError("begin with the gene, as in 'KRAS G12C'")


def _goes_on(last: _Statement, clause: Clause, rule: str, verdicts: set[str]) -> bool:
    """Whether a clause continues the `last` statement, and does not begin a new one."""
    names_alteration = _has(clause, *_ALTERATIONS)
    if rule == "sequel":
        starts_anew = _has(clause, "NO") or (verdicts and last.verdicts - {words.SOMATIC}) or last.rule in _UNUSED
        return not (names_alteration and starts_anew)
    if rule == last.rule == "tmb":  # "TMB high, 14 muts/Mb"
        return not markers.names_burden(clause.tokens)
    if rule != "of_genes" or last.rule in _UNUSED or clause.joint == ".":
        return False
    if not any(one.said or one.measures or _has(one, "PAIR") for one in last.clauses):  # "KRAS, NRAS wild type"
        return not clause.n_leading and clause.joint != ";"
    # "No mutation in KRAS, NRAS", "loss of MLH1 and PMS2 expression"
    is_open = last.subjects and all(len(one.said) == one.n_leading and not one.measures for one in last.clauses)
    is_bare = not names_alteration and not clause.measures and not _has(clause, "DEGREE")
    return bool(is_open) and is_bare and verdicts <= {words.STAIN} and not clause.n_leading


def _has(clause: Clause, *kinds: str) -> bool:
    """A pair of genes counts as the kind "PAIR"."""
    is_pair = "PAIR" in kinds and any(name.link for name in clause.names)
    return is_pair or any(token.kind in kinds for token in clause.said)


def _verdicts(clause: Clause) -> set[str]:
    verdicts = {value for kind, value in clause.said if kind == "VERDICT"}
    if "-" in verdicts and clause.said[-1].value != "-":  # a dash, as in "KRAS- G12D"
        raise NotUnderstoodError("a hyphen may be a minus here: leave it out, or write 'not detected'")
    if _has(clause, "NO"):  # "no fusion detected"
        verdicts = verdicts - {words.FOUND} | {words.NOT_DETECTED}
    return verdicts | {words.NOT_DETECTED} if verdicts & {words.WILD_TYPE, "-"} else verdicts


def _settle_reach(statements: list[_Statement]) -> None:
    """Carry a verdict on to the statements that it surely covers, and refuse a line where it only may."""
    for at, statement in enumerate(statements):
        first = statement.clauses[0]
        leading = first.said[: first.n_leading] if first.names or statement.rule == "sequel" else first.said[:1]
        opening = [token for token in leading if token.kind == "NO" or token.value in (*_REASONS, words.WILD_TYPE)]
        if opening:
            _reach_forward(statement, statements[at + 1 :], is_heading=opening[0] != Token("NO", "no"))
        elif at and statement.reason:
            _reach_back(statement, statements[:at])


def _reach_forward(opener: _Statement, later: list[_Statement], is_heading: bool) -> None:
    """As in "no EGFR mutation, ALK fusion or ROS1 fusion". A heading is like "Negative for" or "Germline:"."""
    covered = []
    for statement in later:
        first = statement.clauses[0]
        has_own_verdict = statement.verdicts and (first.joint in ";." or first.n_leading or statement.reason)
        if has_own_verdict or (first.joint in ";." and not is_heading):
            break
        covered.append(statement)
    covered = [statement for statement in covered if statement.rule not in _UNUSED]
    if not covered:
        return
    joints = [clause.joint for statement in covered for clause in statement.clauses]
    is_list = "or" in joints[-1:] or (
        is_heading and not {";", "."} & {*joints} and not any(one.verdicts for one in covered)
    )
    is_exact = any(_has(clause, *_EXACT) for statement in covered for clause in statement.clauses)
    shares_event = len(covered) == 1 and not any(_has(clause, *_ALTERATIONS) for clause in opener.clauses)
    if not (is_list and (joints[-1] != "," or not is_exact)) and not (
        shares_event and joints == ["and"] and not is_exact
    ):
        raise NotUnderstoodError(_IN_DOUBT.format(opener.reason))
    for statement in covered:
        statement.verdicts = set(opener.verdicts)


def _reach_back(closer: _Statement, earlier: list[_Statement]) -> None:
    """Carry a closing verdict back over a list with "or", and refuse a line where it only may reach back.

    "KRAS G12D, NRAS wild type" is clear, and "KRAS G12D, BRAF V600E not detected" is not.
    """
    joint, last = closer.clauses[0].joint, earlier[-1]
    has_own_verdict = last.verdicts - ({words.SOMATIC} if closer.reason != GERMLINE else set())
    is_measured = any(label == "fraction" for clause in last.clauses for label, _ in clause.measures)
    is_apart = joint in ";." and all(clause.joint != joint or not _verdicts(clause) for clause in closer.clauses[1:])
    if is_apart or has_own_verdict or is_measured or last.rule in _UNUSED:
        return
    is_bare = not any(_has(clause, *_ALTERATIONS) for clause in closer.clauses) and len(closer.subjects) <= 1
    if joint == "," and (is_bare or closer.rule in _UNUSED or words.WILD_TYPE in closer.verdicts):
        return
    if joint != "or":
        raise NotUnderstoodError(_IN_DOUBT.format(closer.reason))
    for statement in reversed(earlier):
        if statement.verdicts:
            break
        statement.verdicts = set(closer.verdicts)
        if statement.clauses[0].joint in ";.":
            break


def _with_marker(reading: LineReading, statements: list[_Statement], at: int, line: str) -> LineReading:
    """The marker that one of the statements gives, in place of its `reading` as something that is left out."""
    statement = statements[at]
    clauses = [clause.tokens for clause in statement.clauses]
    marker = None
    if reading.left_out and statement.rule in ("msi", "of_genes"):
        tokens = [token for clause in statement.clauses for token in (Token("JOINT", clause.joint), *clause.tokens)]
        marker = markers.read_repair_stains(tokens, line, is_stain=reading.left_out == (words.STAIN,))
    if not marker and statement.rule in markers.RULES:
        marker = markers.read_marker(statement.rule, clauses, statement.reason, line)
    if not marker:
        return reading
    if marker.value in (HIGH, POSITIVE) and _may_be_denied(statements, at):
        return LineReading(left_out=(markers.UNCLEAR,))
    return _as_reading(marker)


def _may_be_denied(statements: list[_Statement], at: int) -> bool:
    """Whether another statement's verdict may reach this one, as in "no ALK fusion or MSI-H"."""
    joints = [statement.clauses[0].joint for statement in statements]
    is_affirmed = words.FOUND in statements[at].verdicts
    for place, other in enumerate(statements):
        first = other.clauses[0]
        is_apart = bool({";", "."} & {*joints[min(place, at) + 1 : max(place, at) + 1]})
        if place == at or not other.verdicts & {*_REASONS} - {words.STAIN, words.EXPRESSION}:
            continue
        if place < at:
            opening = first.tokens[0]
            if opening.kind in ("NO", "VERDICT") and not (is_apart and (is_affirmed or opening == Token("NO", "no"))):
                return True
        elif not (is_apart or is_affirmed) and words.WILD_TYPE not in other.verdicts and first.tokens[0].kind != "NO":
            names_alteration = _has(first, *_ALTERATIONS) or Token("DEGREE", "high") in first.said
            if joints[place] != "," or names_alteration:
                return True
    return "or" in joints[at : at + 2]


def _as_reading(marker: markers.MarkerReading) -> LineReading:
    if marker.value:
        return LineReading((Alteration(marker.name, MARKER, marker.value),))
    return LineReading(left_out=(marker.reason,))


def _read(statement: _Statement) -> LineReading:
    """One statement's findings, or the reason to leave it out. It may raise `NotUnderstoodError`."""
    said, reason = Said(statement.clauses), statement.reason
    if statement.rule in _UNUSED:
        if said["PROTEIN"] or said["CDNA"]:
            raise NotUnderstoodError("a change has no gene: write one before it, as in 'KRAS G12C'")
        return LineReading(left_out=(_UNUSED[statement.rule],))
    if not statement.subjects:
        if reason in (words.NOT_DETECTED, words.NO_RESULT, words.STAIN):  # "no reportable alterations"
            return LineReading(left_out=(reason,))
        if said["EVENT"] == [words.ONE_COPY_LOST] or any(
            label == "ploidy" for label, _ in statement.clauses[0].measures
        ):
            return LineReading(left_out=(words.SCORE,))
        raise NotUnderstoodError("it names no gene: write a gene and its alteration, as in 'KRAS G12C'")
    names = [name for subject in statement.subjects for name in subject]
    measures = [measure for clause in statement.clauses for measure in clause.measures]
    first = names[0].genes[0].value
    events = events_of(_symbol(first), statement.clauses, said)
    if not events and is_stain(first) and not said["EVENT"] and (statement.verdicts or said["DEGREE"] or measures):
        reason = reason if said["METHOD"] else words.STAIN
    elif not events and "grade" in said["DEGREE"]:
        reason = words.STAIN
    elif events == [(LOSS, "")] and said["EVENT"] == [LOSS] and not said["METHOD"] and _is_of_proteins(names):
        reason = reason or words.STAIN
    elif not reason and any(value == 0 and _shows_presence(label, events) for label, value in measures):
        reason = words.NOT_DETECTED
    if reason:
        _check_verdict(statement, said, names, events, reason)
        return LineReading(left_out=(reason,))
    _check_affirmed(statement, said, events, measures)
    findings = [finding for subject in statement.subjects for finding in _findings(subject, statement, said, events)]
    left_out = tuple(dict.fromkeys(event for event, _ in events if not is_finding(event)))
    if not findings and not left_out:
        raise NotUnderstoodError(
            f"say what happened to the gene, as in '{first} mutation', '{first} amplification' or '{first} fusion', "
            f"or for a stain '{first} positive by IHC'"
        )
    return LineReading(tuple(findings), left_out)


def _is_of_proteins(names: list[Name]) -> bool:
    """Whether a "loss" of these is a stain's: that of p16, or of several proteins of mismatch repair."""
    genes = {gene.value for name in names for gene in name.genes}
    return genes <= words.PROTEINS.keys() or len(genes & markers.MISMATCH_REPAIR) > 1


def _shows_presence(label: str, events: list[Event]) -> bool:
    return label in ("fraction", "reads") or (label == "" and all(event != LOSS for event, _ in events))


def _check_verdict(statement: _Statement, said: Said, names: list[Name], events: list[Event], reason: str) -> None:
    """Refuse a statement in which the verdict may be of only a part, as in "EGFR L858R T790M negative"."""
    unknown = [gene.value for name in names for gene in name.genes if gene.kind == "NAME" and not name.link]
    if unknown and (len(names) > 1 or not statement.clauses[0].said or unknown[0].isalpha()):
        raise NotUnderstoodError(f"the word {unknown[0]!r} is not understood")
    counted = [event for event, _ in events if is_finding(event) or event == UNCLEAR]
    verdicts, is_list = statement.verdicts, statement.clauses[-1].joint == "or"  # "no mutation or amplification"
    is_of_several = bool(counted) and len(events) > 1 and not is_list and words.METHYLATION not in said["EVENT"]
    is_of_two_genes = counted and any(_names_two_genes(subject) for subject in statement.subjects)
    is_denied = words.NOT_DETECTED in verdicts and reason != words.STAIN
    is_mixed = is_denied and (words.FOUND in verdicts or (said["PROTEIN"] and len(verdicts & set(_REASONS)) > 1))
    is_double = (
        is_denied and said["NO"] and set(said["VERDICT"]) & {words.NOT_DETECTED, words.WILD_TYPE, words.EQUIVOCAL}
    )
    is_tested_twice = reason == words.STAIN and counted and (said["METHOD"] or AMPLIFICATION in counted)
    if (
        is_of_several
        or is_of_two_genes
        or is_mixed
        or (is_double and counted not in ([], [MUTATION]))
        or is_tested_twice
    ):
        raise NotUnderstoodError(_IN_DOUBT.format(reason.split(",")[0]))


def _names_two_genes(subject: list[Name]) -> bool:
    return not any(name.link for name in subject) and _genes(subject) is None


def _check_affirmed(statement: _Statement, said: Said, events: list[Event], measures: list[tuple[str, float]]) -> None:
    """Refuse a statement without a denial if it still leaves open what was found, as with "KRAS mutation analysis"."""
    for event, cause in events:
        if event == UNCLEAR:
            raise NotUnderstoodError(cause)
    counted = {event for event, _ in events if is_finding(event)}
    if counted and any(clause.joint == "or" and (clause.said or clause.names) for clause in statement.clauses):
        raise NotUnderstoodError("with 'or', it does not say which was found")
    qualifiers = set(said["DEGREE"])
    if said["PROTEIN"]:  # it is then the change's significance that is unknown
        qualifiers -= {"doubt"}
    names_test = statement.clauses[-1].said[-1:] == [Token("DEGREE", "test")]  # "KRAS mutation analysis"
    is_vague = qualifiers & {"low", "other", "doubt"} or (names_test and words.FOUND not in statement.verdicts)
    if counted and (is_vague or (said["BAND"] and len(events) > 1)):
        raise NotUnderstoodError("it is not clear that this was found: write only the gene and its alteration")
    # BRAF's mutations have classes of their own, by how they signal.
    is_braf = any(gene.value == "BRAF" for names in statement.subjects for name in names for gene in name.genes)
    if any(label == "class" and value < 3 for label, value in measures) and not is_braf:
        raise NotUnderstoodError("class 1 or 2 may mean benign: write 'benign', or leave the class out")


def _findings(subject: list[Name], statement: _Statement, said: Said, events: list[Event]) -> list[Alteration]:
    if "fusion with" in said["EVENT"] and len(subject) == 2 and not any(name.link for name in subject):
        subject = [Name(subject[1].genes, "::", subject[0].genes)]
    elif events == [(FUSION, "")] and len(subject[-1].genes) == 2 and not subject[-1].link:  # "EML4/ALK fusion"
        first, second = subject[-1].genes
        if first.value not in FUSED_LAST and first.value[:3] != second.value[:3]:
            subject = [*subject[:-1], Name((first,), "/", (second,))]
    if any(name.link for name in subject):
        return [_fusion(subject, said, events)]
    genes, findings = _genes(subject), []
    tokens = [gene for name in subject for gene in name.genes]
    unknown = next((gene.value for gene in tokens if gene.kind == "NAME"), "")
    is_vague = all(event == MUTATION or not is_finding(event) for event, _ in events)
    is_alone = len({gene.value for gene in tokens}) == len(statement.subjects) == 1
    if unknown and (not is_alone or (is_vague and unknown.isalpha())):
        raise NotUnderstoodError(f"the word {unknown!r} is not understood")
    if genes is None:
        raise NotUnderstoodError("it names several genes: put a comma between findings, or '::' within a fusion")
    for gene in genes:
        gene_events = (
            events if len(genes) == len(statement.subjects) == 1 else events_of(_symbol(gene), statement.clauses, said)
        )
        for event, change in gene_events:
            if not is_finding(event) and event != UNCLEAR:
                continue
            is_shared = len(genes) > 1 or (len(statement.subjects) > 1 and (change or said["CDNA"] or said["EXON"]))
            if gene in words.FAMILIES or event == UNCLEAR or (is_shared and event not in (AMPLIFICATION, LOSS)):
                raise NotUnderstoodError("say which one gene is altered, as in 'IDH1 R132H'")
            if is_stain(gene) and not symbols_of(gene):
                raise NotUnderstoodError(f"{gene} is a stain, not a gene")
            findings.append(
                Alteration(gene, FUSION, "", gene) if event == WITHIN_GENE else Alteration(gene, event, change)
            )
    if [gene.value for gene in subject[-1].genes] == [words.SECOND_PROTEIN]:  # it has its own residues
        if len(subject) > 1 and len(said["PROTEIN"]) > 1:
            raise NotUnderstoodError("put a comma between the changes of CDKN2A's two proteins")
        return [finding._replace(event=MUTATION, change="") if finding.change else finding for finding in findings]
    return findings


def _fusion(subject: list[Name], said: Said, events: list[Event]) -> Alteration:
    """Beside the pair, a line may name either of its genes. Of overlapping genes on one side, the first counts."""
    pair = next(name for name in subject if name.link)
    first, second = (_spelt(side[0].value) for side in (pair.genes, pair.partners))
    named = {_symbol(gene.value) for name in subject for gene in (*name.genes, *name.partners)}
    is_said = events in ([(FUSION, "")], [(WITHIN_GENE, "")])
    is_plain = (
        set(said["EVENT"]) <= {"in_frame", "variant", "unstated", MUTATION} and not said["PROTEIN"] + said["CDNA"]
    )
    is_evident = pair.link in ("::", "--") or (second in FUSED_LAST and pair.genes[0].kind == "GENE")
    is_one_pair = named == {_symbol(gene.value) for gene in (*pair.genes, *pair.partners)}
    if not (is_said or (is_plain and is_evident)) or not is_one_pair or "OTHER" in (first, second):
        raise NotUnderstoodError("if it is a fusion, write it as in 'EML4::ALK'")
    return Alteration(first, FUSION, "", second)


def _genes(subject: list[Name]) -> list[str] | None:
    """The genes meant by names that stand side by side, as in "ERBB2 (HER2)", or None if they disagree."""
    genes = [_spelt(gene.value) for gene in subject[0].genes]
    for name in subject[1:]:
        others = [_spelt(gene.value) for gene in name.genes]
        same = [next((gene for gene in genes if _is_same_gene(gene, other)), "") for other in others]
        if not all(same):
            return None
        genes = [other if symbols_of(other) == (other,) else gene for gene, other in zip(same, others, strict=True)]
    return genes[:1] if all(_is_same_gene(*two) for two in pairwise(genes)) else genes


def _is_same_gene(one: str, other: str) -> bool:
    return one == other or not set(symbols_of(one)).isdisjoint(symbols_of(other))


def _spelt(name: str) -> str:
    return words.SPELLINGS.get(name, name)


def _symbol(name: str) -> str:
    symbols = symbols_of(name := _spelt(name))
    return symbols[0] if len(symbols) == 1 else name


def _check_losses(findings: list[Alteration], statements: list[_Statement], left_out: list[str]) -> None:
    """In a list of stains, as in "ATRX loss, CK7 positive", a plain "loss" may be one too."""
    lost = {finding.gene for finding in findings if finding.event == LOSS}
    names_repair = any(Token("MSI", words.STAIN) in statement.clauses[0].said for statement in statements)
    if lost and (words.STAIN in left_out or names_repair or len(lost & markers.MISMATCH_REPAIR) > 1):
        for statement in statements:
            said = Said(statement.clauses)
            if said["EVENT"] == [LOSS] and not (statement.reason or said["DEGREE"] or said["METHOD"]):
                raise NotUnderstoodError("this 'loss' may be a stain's: write 'deep deletion', or add 'by IHC'")


def _without_repeats(findings: list[Alteration]) -> list[Alteration]:
    """A mutation or fusion without its details adds nothing to one with them."""
    mutated = {one.gene for one in findings if one.is_mutation and one.event != MUTATION}
    fused = {gene for one in findings if one.partner for gene in (one.gene, one.partner)}
    vague = {Alteration(gene, MUTATION) for gene in mutated} | {Alteration(gene, FUSION) for gene in fused}
    return [finding for finding in findings if finding not in vague]
