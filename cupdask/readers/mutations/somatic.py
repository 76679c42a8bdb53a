"""The one rule for whether a tumour has an allele as a somatic mutation, and the share of its reads that show it.

It reads these fields of `RawCalls`, of which a file may have any:

- `filter`: the filters of the record and of this tumour, with ; or , between.
- `allele_filter`: Mutect2's AS_FilterStatus.
- `status` and `validation`: the caller's or curator's verdict, in words.
- `verdict`: the reason to leave the row out that a table's other columns give.
- `reads`, `other_reads`, `depth` and `fraction`: the tumour's reads with the allele, without it, in all, and its share.
- `normal_reads`, `normal_other_reads`, `normal_depth` and `normal_fraction`: the same of the normal, in a table.
- `genotype`: a `Genotype`.
- `in_normal` and `hot_spot`: "yes" if the normal's genotype has the allele, or if the file calls it a hot spot.
"""

import re
from collections.abc import Mapping
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cupdask.evidence.ledger import GERMLINE
from cupdask.readers.mutations import filters
from cupdask.readers.mutations.filters import failed_alleles
from cupdask.readers.mutations.raw import Coded, RawCalls
from cupdask.readers.qualifiers import BENIGN, FAILED, NOT_DETECTED, OF_BLOOD, denial
from cupdask.readers.text.cells import name_key
from cupdask.readers.vocabulary import HOT_SPOTS

NOT_IN_TRACE = "may be germline"
"""The status of a TSO500 variant that its TMB trace lacks. It counts as a guess that the variant is inherited."""

_SHARE = re.compile(r"(?P<number>(\d+[.,]?\d*|[.,]\d+)([eE]-\d+)?) ?(?P<percent>%?)")
_NOT_SOMATIC = ("loh", "wildtype", "posttranscriptionalmodification")
# Without a normal, DRAGEN guesses from databases, or from the allele fractions of neighbouring variants.
_GUESSED_GERMLINE = ("germlinedb", "germlineproxi", name_key(NOT_IN_TRACE))
_RETRACTED = ("redacted", "invalid", "wildtype")
_FILTERS_OF_GERMLINE = re.compile("germ|norm|pon|snp|common|pop|exac|gnomad|somatic", re.IGNORECASE)
# An inherited allele is in about half of the normal's reads. Tumour cells in the normal, or errors, give far fewer.
_LEAST_NORMAL_FRACTION, _FEWEST_NORMAL_READS = 0.2, 3
_LACKING = "the tumour lacks the allele"
_COMMON = "common in the population"


def read_count(cell: str) -> int:
    """The number of reads that a cell gives, or -1 if it gives none."""
    if re.fullmatch(r"\d{1,3}([,.' \xa0\u202f]\d{3}){1,2}", cell):
        return int(re.sub(r"\D", "", cell))
    return int(count[1]) if (count := re.fullmatch(r"\+?(\d{1,9})([.,]0*)?", cell)) else -1


def read_counts(raw: RawCalls, field: str) -> NDArray[np.int64]:
    """The `read_count` of each row's cell in one field."""
    return raw.coded(field).each(read_count)


def allele_fractions(raw: RawCalls, prefix: str = "") -> NDArray[np.float32]:
    """Each allele's share of the tumour's reads, as stated or else as counted. NaN where the file gives neither.

    With the `prefix` "normal_", it is the share of the normal's reads. There the counts come first, since a stated 0.5
    may be a percentage.
    """
    fractions = _stated_fractions(raw, prefix)
    if raw.fields.keys() & {f"{prefix}other_reads", f"{prefix}depth"}:
        reads, other_reads, depth = (read_counts(raw, prefix + field) for field in ("reads", "other_reads", "depth"))
        depth = np.where(other_reads >= 0, reads + other_reads, depth)
        is_counted = (~(fractions > 0) | bool(prefix)) & (reads > 0) & (depth >= reads)
        fractions[is_counted] = reads[is_counted] / depth[is_counted]
    return np.where((fractions > 0) & (fractions <= 1), fractions, np.nan).astype(np.float32)


def _is_in_normal(raw: RawCalls) -> NDArray[np.bool_]:
    """The rows whose allele the normal has: by its genotype in a VCF, and by its reads in a table."""
    if not raw.fields.keys() & {"normal_fraction", "normal_reads"}:
        return raw.coded("in_normal").each(bool)
    reads = read_counts(raw, "normal_reads")
    has_few_reads = (reads > 0) & (reads < _FEWEST_NORMAL_READS)
    has_share = allele_fractions(raw, "normal_") >= _LEAST_NORMAL_FRACTION
    return raw.coded("in_normal").each(bool) | (has_share & ~has_few_reads)


def _is_undetected(raw: RawCalls) -> NDArray[np.bool_]:
    """The rows with a fraction of ND, or of 0 where their sample has others: some tables write 0 for unknown."""
    if "fraction" not in raw.fields:
        return np.zeros(len(raw.lines), bool)
    stated = _stated_fractions(raw)
    if (is_zero := stated == 0).any():
        samples = raw.coded("sample").codes
        is_zero &= np.isin(samples, samples[stated > 0])
    words = [cell for cell in raw.fields["fraction"].filter(np.isnan(stated)).unique().to_pylist() if cell]
    denied = pa.array([cell for cell in words if denial(cell) == NOT_DETECTED], pa.string())
    return is_zero | np.asarray(pc.is_in(raw.fields["fraction"], denied)) if len(denied) else is_zero


def _stated_fractions(raw: RawCalls, prefix: str = "") -> NDArray[np.float64]:
    """The fractions as a file gives them. A sample with any bare number above 1 has them all as percentages.

    The normal's are mostly below 1 even as percentages, so the tumour's show their scale too.
    """
    numbers = _numbers(raw, f"{prefix}fraction")
    is_percentage = (numbers > 1) | (_numbers(raw, "fraction") > 1) if prefix else numbers > 1
    if is_percentage.any():
        samples = raw.coded("sample").codes
        has_sign = np.asarray(pc.ends_with(raw.cells(f"{prefix}fraction"), "%"))
        numbers[np.isin(samples, samples[is_percentage]) & ~has_sign] /= 100
    return numbers


def _numbers(raw: RawCalls, field: str) -> NDArray[np.float64]:
    if field not in raw.fields:
        return np.full(len(raw.lines), np.nan)
    try:
        return raw.fields[field].cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:
        return raw.coded(field).each(_share)


def _share(cell: str) -> float:
    parts = _SHARE.fullmatch(cell[:30])
    return float(parts["number"].replace(",", ".")) / (100 if parts["percent"] else 1) if parts else np.nan


class Genotype(StrEnum):
    """What a tumour's genotype says of an allele."""

    CARRIES = "carries"
    LACKS = "lacks"
    # Pindel writes 0/0 below a fifth of the reads, even where it calls the variant somatic in this tumour.
    REFERENCE = "reference"
    # It is missing, though other samples have one.
    UNCALLED = "uncalled"
    NOT_GIVEN = ""


def reasons_against(raw: RawCalls, waived: frozenset[str]) -> dict[str, NDArray[np.bool_]]:
    """For each reason why a row may hold no somatic mutation of its tumour, the rows that it applies to."""
    status = raw.coded("status").rewritten(name_key)
    is_somatic = status.each(lambda word: word == "somatic")
    in_normal, verdict = _is_in_normal(raw), raw.coded("verdict")
    reasons = {
        # The caller's verdict counts for more than the normal's genotype, which a few tumour reads can change.
        GERMLINE: _said_not_somatic(raw, status) | (in_normal & ~is_somatic) | verdict.each(GERMLINE.__eq__),
        OF_BLOOD: status.each(lambda word: denial(word) == OF_BLOOD),
        # In a MAF, the status None is that of a call which validation did not confirm.
        "retracted or not confirmed": status.each(lambda word: word == "none")
        | raw.coded("validation").each(lambda cell: name_key(cell) in _RETRACTED),
        FAILED: raw.coded("filter").each(lambda cell: filters.fails(cell, waived)) | failed_alleles(raw, waived),
        _LACKING: _lacking(raw, is_somatic),
        _COMMON: _common(raw, waived),
    }
    for said in (status.rewritten(_denial_in_status), verdict):
        for reason in filter(None, said.values.to_pylist()):
            reasons[reason] = reasons.get(reason, False) | said.each(reason.__eq__)
    return reasons


def may_be_inherited(raw: RawCalls, reasons: Mapping[str, NDArray[np.bool_]]) -> NDArray[np.bool_]:
    """The rows with any sign of being inherited, whatever the first of the `reasons_against` them."""
    by_filter = raw.coded("filter").each(lambda cell: bool(_FILTERS_OF_GERMLINE.search(cell)))
    return reasons[GERMLINE] | reasons[_LACKING] | reasons[_COMMON] | reasons.get(BENIGN, False) | by_filter


def _said_not_somatic(raw: RawCalls, status: Coded) -> NDArray[np.bool_]:
    """A mere guess does not hold against a hot spot."""
    said = status.each(_is_not_somatic)
    if len(guessed := np.flatnonzero(status.each(_GUESSED_GERMLINE.__contains__))):
        said[guessed] = ~_are_hot_spots(raw, guessed)
    return said


def _denial_in_status(word: str) -> str:
    """A status such as "untested" only leaves open whether the mutation is somatic, so it is no reason."""
    return reason if (reason := denial(word)) in (NOT_DETECTED, FAILED) else ""


def _is_not_somatic(word: str) -> bool:
    return word in _NOT_SOMATIC or ("germline" in word and "somatic" not in word)


def _lacking(raw: RawCalls, is_somatic: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """No reads outweigh any genotype: Mutect2 gives all of a patient's tumours every allele that one of them has."""
    reads, genotype = read_counts(raw, "reads"), raw.coded("genotype")
    lacks, reference, uncalled = (
        genotype.each(kind.__eq__) for kind in (Genotype.LACKS, Genotype.REFERENCE, Genotype.UNCALLED)
    )
    is_seen = reads > 0
    return (
        (reads == 0)
        | (_is_undetected(raw) & ~is_seen)
        | lacks
        | (reference & ~(is_somatic & is_seen))
        | (uncalled & ~is_seen)
    )


def _common(raw: RawCalls, waived: frozenset[str]) -> NDArray[np.bool_]:
    if filters.is_waived(filters.COMMON_VARIANT, waived):
        return np.zeros(len(raw.lines), bool)
    common = raw.coded("filter").each(lambda cell: filters.marks_common(cell, waived))
    may_be_hot_spot = common
    if raw.frequencies is not None:
        common = common | (raw.frequencies >= filters.COMMON_FREQUENCIES).any(axis=1)
        may_be_hot_spot = common & (raw.frequencies[:, filters.OVERALL] < filters.POLYMORPHISM_FREQUENCY)
    if len(rows := np.flatnonzero(may_be_hot_spot)):
        common[rows] = ~_are_hot_spots(raw, rows)
    return common


def _are_hot_spots(raw: RawCalls, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    are_hot = raw.coded("hot_spot").each(lambda mark: name_key(mark) in ("y", "yes", "true"))[rows]
    may_be = raw.coded("gene").each(lambda gene: gene.upper() in HOT_SPOTS)[rows]
    genes, changes = (raw.cells(name).take(rows[may_be]).to_pylist() for name in ("gene", "protein_change"))
    are_hot[may_be] |= np.fromiter(map(filters.is_hot_spot, genes, changes), bool)
    return are_hot
