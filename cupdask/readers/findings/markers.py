"""Markers of the whole tumour: its mutational burden (TMB), microsatellite instability (MSI), HPV and EBV.

A value is never guessed. Each marker has a list of the words that may stand beside it, and any other leaves it out.
"""

import re
from collections.abc import Collection, Iterable
from itertools import accumulate, pairwise
from typing import NamedTuple

from cupdask.readers.findings import words
from cupdask.readers.findings.tokens import NotUnderstoodError, Phrase, Token, tokens_of
from cupdask.readers.vocabulary import EBV, HIGH, HPV, LOW, MSI, NEGATIVE, POSITIVE, STABLE, TMB

RULES = ("tmb", "msi", "virus")
"""The grammar's names for the clauses that may give a marker."""

MISMATCH_REPAIR = frozenset(("MLH1", "MSH2", "MSH6", "PMS2"))

# Why a marker is left out.
CONTRADICTED = "two results contradict each other"
UNCLEAR = "a marker whose result is unclear"
IN_BLOOD = "a marker measured in blood"
SOME_TYPES = "a result for only some types of HPV"
LOW_RISK = "HPV that is not of a high-risk type"

# IARC's groups 1, 2A and 2B, without the types that are in 2B only by their kinship.
_HIGH_RISK = {16, 18, 26, 31, 33, 35, 39, 45, 51, 52, 53, 56, 58, 59, 66, 67, 68, 70, 73, 82}
# Laboratories call a burden high from somewhere between these numbers of mutations per megabase.
_LEAST_HIGH, _SURELY_HIGH = 10, 20
_MOST_PER_MEGABASE = 2000


def _phrases(text: str) -> frozenset[str]:
    return frozenset(text.split(", "))


# "ND" is not among these, since it also stands for "not done".
_DENIALS = _phrases(
    "not detected, none detected, undetected, undetectable, not detectable, negative, neg, absent, not found, "
    "not identified, not present, not seen, not observed, none identified, none found"
)
_HIGH, _LOW = _phrases("high, high level, h"), _phrases("low, low level, l")
_TESTS = _phrases("status, test, testing, analysis")
_BURDEN = _phrases("tmb, ttmb, tml, mutation burden, mutational burden, mutation load, mutational load")
_BLOOD_BURDEN = _phrases("btmb, blood tumor mutational burden, blood tmb")
_HYPERMUTATED = _phrases("hypermutated, hypermutation, ultramutated")
_DEFICIENT = _phrases("dmmr, mmrd, mmr d, deficient, deficiency")
_PROFICIENT = _phrases("pmmr, mmrp, mmr p, proficient")
_INTACT = _phrases("intact, retained, preserved")
_LOST = _phrases("loss, lost, protein loss, loss of protein")
_STAINING = _phrases(
    "ihc, immunohistochemistry, immunohistochemical, immunostain, immunostaining, stain, stains, staining, "
    "expression, nuclear, protein loss, loss of protein"
)

# Tokens drop these words as remarks, so they are looked for in the line.
_BLOOD = re.compile(r"plasma\b|serum|blood|c[tf]dna|liquid|guardant|serolog|elisa", re.IGNORECASE)
_HEDGE = re.compile(r"likely(?![ _](patho|onco|benign|somatic))|potentially", re.IGNORECASE)
_IN_PART = re.compile("partial|focal|clonal", re.IGNORECASE)
_BOUND = re.compile(r"[<>≤≥]=?\s*(\d*[.,]?\d+)")
_SLASHED = re.compile(r"\d+(?:/\d+)+")
_MAY_NAME_MARKER = re.compile("tm[bl]|burden|load|ms|mmr|micros|mismatch|hpv|papill|eb[ve]|epstein|mlh1", re.IGNORECASE)


class MarkerReading(NamedTuple):
    """A marker's `name` and `value`, or else the `reason` to leave it out."""

    name: str = ""
    value: str = ""
    reason: str = ""


def read_marker(rule: str, clauses: list[list[Token]], reason: str, line: str) -> MarkerReading:
    """Read the clauses about one marker. `reason` is that which their verdicts would give a gene's alteration."""
    read = {"tmb": _burden, "msi": _instability, "virus": _virus}[rule]
    *earlier, reading = (read(tokens, line) for tokens in accumulate(clauses))
    if not reading.value:
        is_void = reason not in ("", words.NOT_DETECTED, words.STAIN, words.EXPRESSION)
        return MarkerReading(reason=reason) if is_void else reading
    if _HEDGE.search(line):
        return MarkerReading(reason=words.EQUIVOCAL)
    if rule != "tmb" and any(one.value not in ("", reading.value) for one in earlier):  # "MSI-H; not detected"
        return MarkerReading(reason=UNCLEAR)
    return MarkerReading(reason=IN_BLOOD) if is_void_in_blood(reading.name, reading.value, line) else reading


def is_void_in_blood(name: str, value: str, text: str) -> bool:
    """Whether the text speaks of blood, where only instability that is found says the same as it does in tissue."""
    return (name, value) != (MSI, HIGH) and bool(_BLOOD.search(text))


def names_burden(tokens: Iterable[Token]) -> bool:
    """Whether these name the mutational burden, and not only its unit."""
    return any(_spelling(token) in _BURDEN | _BLOOD_BURDEN for token in tokens)


def names_marker(text: str) -> bool:
    """Whether some cells of a table name a marker, or a stain for a protein of mismatch repair."""
    tokens = _tokens_if_marker(text)
    is_stained = any(_spelling(token) in _STAINING for token in tokens)
    return any(kind in ("TMB", "MSI", "VIRUS") or (is_stained and value in MISMATCH_REPAIR) for kind, value in tokens)


def read_repair_stains(tokens: list[Token], line: str, is_stain: bool = False) -> MarkerReading | None:
    """Read stains for the proteins of mismatch repair, or give None if the tokens may say anything else.

    One lost protein makes the tumour deficient, but it takes all four to show that it is proficient.
    `is_stain` says that a plain "loss" is known to be a stain's.
    """
    proteins = {value for kind, value in tokens if kind == "GENE"}
    if not proteins <= MISMATCH_REPAIR or not (proteins or Token("MSI", words.STAIN) in tokens):
        return None
    said = [_spelling(token) for token in tokens if token.kind not in ("GENE", "SLASH", "JOINT")]
    spellings = set(said)
    is_stained = is_stain or bool(spellings & _STAINING) or Token("MSI", words.STAIN) in tokens
    lost = _LOST | ({"absent"} if proteins and not spellings & _LOST else set())  # not "loss: absent"
    kept = _INTACT | {"normal"} | ({"positive", "present", "expressed"} if proteins else set())
    n_lost, n_denials = sum(word in lost for word in said), said.count("no")
    is_loss_denied = n_lost == n_denials == 1 and any(one == "no" and two in _LOST for one, two in pairwise(said))
    is_lost, is_kept = bool(n_lost) and not is_loss_denied, is_loss_denied or bool(spellings & kept)
    known = lost | kept | _STAINING | _DEFICIENT | _PROFICIENT | {"mmr", "mismatch repair", "status", "complete"}
    known |= {"no"} if is_loss_denied else set() if is_lost else {"grade", "PERCENT"}
    if spellings - known or not (is_lost or is_kept) or (is_lost and Token("JOINT", "or") in tokens):
        return None
    if not is_stained and not (spellings & _INTACT and (proteins == MISMATCH_REPAIR or not is_lost)):
        return None
    if _HEDGE.search(line) or _IN_PART.search(line):
        return MarkerReading(reason=words.EQUIVOCAL)
    if spellings & (_PROFICIENT if is_lost else _DEFICIENT) or (is_lost and is_kept and len(proteins) < 2):
        return MarkerReading(reason=UNCLEAR)
    if is_lost:
        return MarkerReading(MSI, HIGH)
    is_whole = proteins in (set(), MISMATCH_REPAIR) or spellings & _PROFICIENT
    return MarkerReading(MSI, STABLE) if is_whole else MarkerReading(reason=words.STAIN)


def retained_proteins(line: str) -> set[str]:
    """The proteins of mismatch repair that a line says are retained, if they are too few to give a marker."""
    tokens = _tokens_if_marker(line)
    is_retained = read_repair_stains(tokens, line) == MarkerReading(reason=words.STAIN)
    return {value for kind, value in tokens if kind == "GENE" and is_retained}


def agreed_value(values: Collection[str]) -> str:
    """The one value that a sample's results for a marker come to, or "" if they contradict each other."""
    numbers = {value for value in values if value[0].isdecimal()}
    levels = set(values) - numbers
    if len(numbers) > 1 or len(levels) > 1:
        return ""
    if not numbers:
        return levels.pop()
    number = numbers.pop()
    is_at_odds = float(number) < _LEAST_HIGH if HIGH in levels else LOW in levels and float(number) >= _SURELY_HIGH
    return "" if is_at_odds else number


def contradicted_results(results: Iterable[tuple[int, str, str]]) -> set[tuple[int, str]]:
    """Of samples' results, each a sample, a marker and a value, those without an `agreed_value`, by `marker_name`."""
    values: dict[tuple[int, str], set[str]] = {}
    for sample, name, value in results:
        values.setdefault((sample, name), set()).add(value)
    disputed = {key: stated for key, stated in values.items() if not agreed_value(stated)}
    return {(sample, marker_name(name, value)) for (sample, name), stated in disputed.items() for value in stated}


def marker_name(name: str, value: str) -> str:
    """Such as "TMB 12.4 per megabase" or "MSI stable"."""
    return f"{name} {value} per megabase" if value[0].isdecimal() else f"{name} {value}"


def _tokens_if_marker(text: str) -> list[Token]:
    """Few lines of a cohort can name a marker, and the others need not be cut into tokens again."""
    try:
        return tokens_of(text[:1000]) if _MAY_NAME_MARKER.search(text) else []
    except NotUnderstoodError:
        return []


def _spelling(token: Token) -> str:
    """The phrase that a token was written as, or else its meaning, or the kind of a number."""
    if isinstance(token, Phrase):
        return token.spelling
    return token.kind if token.kind in ("NUMBER", "PERCENT") else token.value


def _is_found(token: Token) -> bool:
    return token == ("VERDICT", words.FOUND)


def _is_denial(token: Token) -> bool:
    return token.kind == "NO" or _spelling(token) in _DENIALS


def _has_other_words(tokens: list[Token], kind: str, known: Collection[str]) -> bool:
    """Whether anything stands beside the marker's own `kind` of token but methods, numbers and the `known` words."""
    return not all(
        token.kind in (kind, "METHOD", "LABEL", "NUMBER", "PERCENT")
        or token in (("VERDICT", words.FOUND), ("VERDICT", words.SOMATIC))
        or _spelling(token) in known
        or _spelling(token) in _TESTS
        for token in tokens
    )


def _burden(tokens: list[Token], line: str) -> MarkerReading:
    spellings = set(map(_spelling, tokens))
    if spellings & _BLOOD_BURDEN:
        return MarkerReading(reason=IN_BLOOD)
    if not spellings & _BURDEN:  # a unit alone may be that of a blood test on the line above
        return MarkerReading(reason=words.SCORE)
    numbers = _burden_numbers(tokens, line)
    known = _HIGH | _LOW | {"total", "medium", "intermediate", "other", "below"}
    if _has_other_words(tokens, "TMB", known) or len(numbers) > 1 or max(numbers, default=0) > _MOST_PER_MEGABASE:
        return MarkerReading(reason=UNCLEAR)
    if numbers:
        return MarkerReading(TMB, f"{round(numbers.pop(), 3):g}")
    levels = [level for level, phrases in ((HIGH, _HIGH), (LOW, _LOW)) if spellings & phrases]
    if len(levels) == 1 and not spellings & {"medium", "intermediate"} and not _names_test(tokens):
        return MarkerReading(TMB, levels[0])
    return MarkerReading(reason=words.NO_RESULT if spellings <= _BURDEN | _TESTS else UNCLEAR)


def _burden_numbers(tokens: list[Token], line: str) -> set[float]:
    """The numbers that may be the burden. A bound, a percentile and the size of the panel are not."""
    bounds = {float(number.replace(",", ".")) for number in _BOUND.findall(line)}
    with_unit, bare = set[float](), set[float]()
    for at, token in enumerate(tokens):
        if token.kind != "NUMBER":
            continue
        number, before = abs(float(token.value)), tokens[max(at - 1, 0)]
        after = tokens[min(at + 1, len(tokens) - 1)]
        if number in bounds or _spelling(before) == "below":
            continue
        if after.kind == "TMB" and _spelling(after) not in _BURDEN | _HYPERMUTATED:
            is_size = _spelling(after) == "mb" and not re.search(r"\d ?/ ?mb", line, re.IGNORECASE)
            with_unit |= set() if is_size else {number}
            bare |= {number} if before.kind == "NUMBER" else set()
        elif names_burden(tokens[:at]) and after.kind != "LABEL":
            bare |= {number} if before.kind != "LABEL" or _spelling(before) == "score" else set()
    is_range = any(one.kind == two.kind == "NUMBER" for one, two in pairwise(tokens))
    return with_unit if with_unit and not is_range else with_unit | bare


def _names_test(tokens: list[Token]) -> bool:
    """As "MSI-H testing" does."""
    return _spelling(tokens[-1]) in _TESTS


def _instability(tokens: list[Token], line: str) -> MarkerReading:
    said = list(map(_spelling, tokens))
    spellings, denials = set(said), [at for at, token in enumerate(tokens) if _is_denial(token)]
    names = {word for word, token in zip(said, tokens, strict=True) if token.kind == "MSI"}
    is_measured = bool(spellings & {"NUMBER", "PERCENT"} or _SLASHED.search(line))
    is_of_repair = Token("MSI", words.STAIN) in tokens
    unstable = _HIGH | _DEFICIENT | {"msih"} | (set() if is_measured else {"unstable"})  # not "2% unstable"
    stable = _LOW | _PROFICIENT | {"mss", "stable"} | (_INTACT if is_of_repair else set())
    known = unstable | stable | _STAINING - _LOST | {"unstable", "total", "other", *(said[at] for at in denials)}
    is_high, is_stable = bool(spellings & unstable), bool(spellings & stable)
    if names == {"instability"}:  # it may be of chromosomes
        return MarkerReading(reason=words.SCORE)
    if _has_other_words(tokens, "MSI", known) or len(denials) > 1 or (is_high and is_stable):
        return MarkerReading(reason=UNCLEAR)
    if is_high and any(kind in ("NUMBER", "PERCENT") and not float(value) for kind, value in tokens):
        return MarkerReading(reason=UNCLEAR)
    is_found = any(map(_is_found, tokens))
    if not (is_high or is_stable) and (is_measured or not (denials or is_found)):
        return MarkerReading(reason=words.SCORE if is_measured else words.NO_RESULT)
    if _names_test(tokens) and not (denials or is_found):
        return MarkerReading(reason=words.NO_RESULT)
    # "MMR negative" is said both of a lost protein and of a normal result, and "low" of its expression.
    is_of_stain = is_of_repair or spellings & _STAINING
    has_msi_result = names - {"mmr", "mismatch repair"} and (is_high or is_stable)
    if is_of_stain and not has_msi_result and not spellings & (_DEFICIENT | _PROFICIENT | _INTACT):
        return MarkerReading(reason=UNCLEAR)
    if not denials:
        return MarkerReading(MSI, STABLE if is_stable else HIGH)
    is_verdict = tokens[denials[0]].kind == "VERDICT"
    is_explained = is_verdict and not stable & set(said[: denials[0]]) and denials[0] > 0  # "MSI not detected (MSS)"
    if (is_stable and not is_explained) or (is_found and is_verdict):
        return MarkerReading(reason=UNCLEAR)
    return MarkerReading(MSI, STABLE)


def _virus(tokens: list[Token], line: str) -> MarkerReading:
    viruses = {value for kind, value in tokens if kind == "VIRUS"}
    if words.SEROLOGY in viruses:
        return MarkerReading(reason=IN_BLOOD)
    if not viruses & {HPV, EBV}:
        return MarkerReading(reason=words.VIRUS)
    name, said = HPV if HPV in viruses else EBV, list(map(_spelling, tokens))
    if "risk" in said and "low" in said:
        return MarkerReading(reason=LOW_RISK)
    denials = [token for token in tokens if _is_denial(token)]
    known = {"mrna", "nuclear", "diffuse", "diffusely", "strong", "strongly", *map(_spelling, denials)}
    known |= {"high", "risk"} if ("high", "risk") in pairwise(said) else set()
    known |= {"stain", "staining", "expression"} if "eber" in said or Token("METHOD", "FISH") in tokens else set()
    is_found = any(map(_is_found, tokens))
    is_mixed = len(denials) > 1 or (is_found and any(token.kind == "VERDICT" for token in denials))
    has_amount = "PERCENT" in said or (name == EBV and "NUMBER" in said)
    if len(viruses) > 1 or is_mixed or has_amount or _has_other_words(tokens, "VIRUS", known):
        return MarkerReading(reason=UNCLEAR)
    if not (denials or is_found):
        return MarkerReading(reason=words.NO_RESULT)
    if name == HPV:
        numbered = [token.value for token in tokens if token.kind == "NUMBER"] + _SLASHED.findall(line)
        numbered += [word for word in said if word.startswith("hpv")] + re.findall(r"[A-Z]\(\d\d?\)", line)
        types = set(map(int, re.findall(r"\d+", " ".join(numbered))))
        if types and denials:
            return MarkerReading(reason=SOME_TYPES)
        if not types <= _HIGH_RISK:
            return MarkerReading(reason=LOW_RISK)
    return MarkerReading(name, NEGATIVE if denials else POSITIVE)
