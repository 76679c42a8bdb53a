"""Turn the records of a somatic VCF into a row for each tumour and alternate allele.

Records are cut up here, because htslib reads only local files, and would need a copy of the patient's data on disk.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa

from cupdask.errors import InputError
from cupdask.evidence.ledger import MOST_LISTED
from cupdask.readers.hints import Hints
from cupdask.readers.mutations import filters
from cupdask.readers.mutations.raw import RawCalls
from cupdask.readers.mutations.somatic import Genotype
from cupdask.readers.mutations.vcf_annotators import Effect, Effects
from cupdask.readers.mutations.vcf_header import FIXED_COLUMNS, VcfHeader, read_header
from cupdask.readers.text.files import open_text, plain_file_name
from cupdask.readers.text.table import LOOKS_TRUNCATED, MAX_COLUMNS, MAX_LINE_CHARACTERS, read_line

# INFO's fields or a sample's, as text. That of a flag is empty.
Fields = Mapping[str, str]

_SOMATIC_STATUS = {"0": "wildtype", "1": "germline", "2": "somatic", "3": "loh"}
_VARDICT_STATUS = {
    **dict.fromkeys(("StrongSomatic", "LikelySomatic"), "somatic"),
    **dict.fromkeys(("Germline", "AFDiff", "StrongLOH", "LikelyLOH", "Deletion"), "germline"),
}
_FRACTION_KEYS = ("AF", "VAF", "VF", "FREQ", "FA")

BLOCK_CHARACTERS = 12 << 20
_RECORDS_COMPARED = 200  # with a last record that has no line break, to see whether it is cut


class Support(NamedTuple):
    """The fields that `somatic.py` judges a tumour's allele by."""

    filter: str
    status: str = ""
    genotype: str = ""
    reads: str = ""
    fraction: str = ""
    in_normal: str = ""


def value_of_allele(fields: Fields, key: str, alleles: Sequence[str], number: int) -> str:
    """The value for `alleles[number]`, of a field that has one for each alternate allele."""
    found = fields.get(key, "").split(",")
    return found[number - 1] if len(found) == len(alleles) - 1 else ""


def filter_of_allele(
    info: Fields, columns: Sequence[str], tumour: int | None, alleles: Sequence[str], number: int
) -> str:
    """The allele's own part of Mutect2's AS_FilterStatus. `columns` are FORMAT, and then each sample's."""
    # TLOD marks a record as Mutect2's, though a split may have dropped the field.
    if filters.ALLELE_FILTERS not in info and "TLOD" not in info:
        return ""
    sample = {} if tumour is None else dict(zip(columns[0].split(":"), columns[tumour + 1].split(":"), strict=False))
    return filters.own_filters(info.get(filters.ALLELE_FILTERS, ""), sample, len(alleles) - 1, number)


def record_status(info: Fields, alleles: Sequence[str], number: int, marks_somatic: bool) -> str:
    """The verdict in INFO, as DRAGEN, VarDict, VarScan or most others give it.

    A caller that `marks_somatic` writes inherited variants too, and tells them apart only by the flag SOMATIC.
    """
    if tags := info.get("GermlineStatus"):
        return value_of_allele(info, "GermlineStatus", alleles, number) or tags
    stated = _VARDICT_STATUS.get(info.get("STATUS", "")) or _SOMATIC_STATUS.get(info.get("SS", ""))
    return stated or ("somatic" if "SOMATIC" in info else "germline" if marks_somatic else "")


def tumour_support(
    filters: str,
    status: str,
    columns: Sequence[str],
    tumour: int,
    normals: Sequence[int],
    alleles: Sequence[str],
    number: int,
) -> Support:
    """A record's `filters` and `status`, with what its `columns` add: FORMAT, and then each sample's."""
    keys, *samples = columns
    tumour_fields = dict(zip(keys.split(":"), samples[tumour].split(":"), strict=False))
    own_status = _SOMATIC_STATUS.get(tumour_fields.get("SS", ""), "")
    called = [_called(cell, keys) for cell in samples]
    return Support(
        f"{filters};{tumour_fields['FT']}" if "FT" in tumour_fields else filters,
        own_status or status,
        _genotype(samples, called, tumour, number, own_status == "somatic"),
        reads := _reads(tumour_fields, alleles, number),
        _fraction(tumour_fields, reads, alleles, number),
        "yes" if any(number in called[normal] for normal in normals) else "",
    )


def _called(cell: str, keys: str) -> frozenset[int]:
    if keys.startswith("GT"):
        return _alleles(cell.partition(":")[0])
    return _alleles(dict(zip(keys.split(":"), cell.split(":"), strict=False)).get("GT", "") if ":GT" in keys else "")


@lru_cache(maxsize=256)
def _alleles(genotype: str) -> frozenset[int]:
    """The numbers of a genotype's alleles. From VCF 4.4 it may start with its phasing, as in |0|1."""
    return frozenset(int(allele) for allele in re.split("[/|]", genotype) if allele not in ("", "."))


def _genotype(
    samples: Sequence[str], called: Sequence[frozenset[int]], tumour: int, number: int, has_own_verdict: bool
) -> Genotype:
    if number in called[tumour]:
        return Genotype.CARRIES
    if not called[tumour]:
        # Some callers give no sample a genotype. Merging their files leaves a tumour without the allele blank.
        is_passed_over = any(called) or (_is_blank(samples[tumour]) and not all(map(_is_blank, samples)))
        return Genotype.UNCALLED if is_passed_over else Genotype.NOT_GIVEN
    # The record's verdict is about this tumour unless another sample has the allele.
    is_meant = has_own_verdict or not any(number in alleles for alleles in called)
    return Genotype.REFERENCE if called[tumour] == {0} and is_meant else Genotype.LACKS


def _is_blank(cell: str) -> bool:
    return not cell.strip(".,/|:")


def _reads(sample: Fields, alleles: Sequence[str], number: int) -> str:
    # VarScan's AD leaves the reference allele to RD.
    if "RD" in sample and (count := value_of_allele(sample, "AD", alleles, number)):
        return count
    if len(depths := sample.get("AD", "").split(",")) == len(alleles):
        return depths[number]
    # Torrent's and FreeBayes' counts.
    for key in ("FAO", "AO"):
        if key in sample:
            return value_of_allele(sample, key, alleles, number)
    # Strelka counts each base, or the indel, in two tiers, of which the second includes the first.
    return sample.get("TIR" if "TIR" in sample else f"{alleles[number]}U", "").rpartition(",")[2]


def _fraction(sample: Fields, reads: str, alleles: Sequence[str], number: int) -> str:
    """The allele's share of the tumour's reads: the caller's own estimate, or else by the counts."""
    for key in _FRACTION_KEYS:
        if key in sample and (stated := value_of_allele(sample, key, alleles, number)) not in ("", "."):
            return stated
    counts = [sample["DP"]] if "DP" in sample else [sample.get("RD", "0"), *sample.get("AD", "").split(",")]
    depth = sum(map(int, counts)) if reads.isdecimal() and all(map(str.isdecimal, counts)) else 0
    return f"{min(int(reads) / depth, 1):.4f}" if depth else ""


_FIELDS = (
    "sample",
    "chromosome",
    "position",
    "ref",
    "alt",
    "allele_filter",
    "hot_spot",
    *Support._fields,
    *Effect._fields,
)
_VERDICTS = ("SOMATIC", "SS", "STATUS", "GermlineStatus", "AS_FilterStatus")
_INFO_KEYS = frozenset((*_VERDICTS, "TLOD", "HOTSPOT", "hotspot", "POPAF", "ALLELE_END"))
_NO_EFFECT = Effect()
_SITE = re.compile(r"[^\t]+\t\d+\t")
# A symbolic allele, a breakend, or a segment of unchanged copy number. SVTYPE is no sign: Pindel gives it to any indel.
_STRUCTURAL_RECORD = re.compile(r"([^\t]*\t){3}([^\t]*\t(<(CN|DEL|DUP|INS|INV|BND|TRA|LOH)|[^\t]*[\[\]])|N\t\.\t)")

STRUCTURAL = "a VCF of copy number or structural variants, which is not read as mutations"


def is_vcf(path: str, head: str) -> bool:
    """Whether the file at `path`, which starts with `head`, is a VCF."""
    return plain_file_name(path).lower().endswith(".vcf") or head.startswith("##fileformat=VCF")


def is_structural_vcf(path: str) -> bool:
    """Whether a VCF has records, and all are of copy number or structural variants. It is read up to any other."""
    has_records = False
    with open_text(path) as text:
        while line := read_line(text, path):
            if line.strip() and not line.startswith("#"):
                if not _STRUCTURAL_RECORD.match(line):
                    return False
                has_records = True
    return has_records


def read_vcf(path: str, hints: Hints) -> Iterator[RawCalls]:
    """A row for each tumour and alternate allele, as a stream. A file without records gives its sample and no row."""
    with open_text(path) as text:
        meta, columns, n_lines = read_head(text, path)
        header = read_header(meta, columns[9:], path, hints)
        effects = Effects(header.annotations) if header.annotations else None
        has_records, n_failed = False, 0
        owners: dict[str, set[str]] = {key: set() for key in header.owners}
        while block := text.read(BLOCK_CHARACTERS) + read_line(text, path):
            _require_one_owner(block, owners, path)
            rows: list[tuple[Any, ...]] = []
            for line in block.removesuffix("\n").split("\n"):
                n_lines += 1
                if line.strip():
                    cells = _cells(line.rstrip(), len(columns), n_lines, path)
                    # Of most records that failed, only the alleles are read. The ledger lists the first few.
                    has_failed = filters.fails(cells[6], hints.waived_filters)
                    n_failed += has_failed
                    in_full = not has_failed or (effects is not None and n_failed <= MOST_LISTED)
                    rows += record_rows(path, n_lines, cells, header, effects, in_full)
            if stops_within_record(block):
                raise InputError(f"{path}, line {n_lines}: the record lacks its last fields. {LOOKS_TRUNCATED}")
            if rows:
                has_records = True
                yield as_raw_calls(rows, header)
    if not has_records:
        yield RawCalls.without_rows(tuple(header.tumours.values()), header.build)


def stops_within_record(records: str) -> bool:
    """Whether the last record has no line break, and lacks fields that it should have.

    VCF lets a sample's last fields be dropped, so their lack counts only if the records above have this FORMAT and drop
    none. Without samples, the last cell is INFO, which should have the key that ends it in all the records above.
    """
    if records.endswith("\n"):
        return False
    lines = records.rsplit("\n", _RECORDS_COMPARED + 1)[-_RECORDS_COMPARED - 1 :]
    *above, last = [line.rstrip().split("\t") for line in lines if not line.startswith("#")] or [[]]
    if len(last) > 9:
        are_short = [len(cells) > 9 and cells[-1].count(":") < cells[8].count(":") for cells in (*above, last)]
        return are_short[-1] and not any(are_short[:-1]) and any(cells[8:9] == last[8:9] for cells in above)
    last_keys = {cells[-1].rpartition(";")[2].partition("=")[0] for cells in above}
    return len(above) == _RECORDS_COMPARED and len(last_keys) == 1 and last_keys.pop().strip(".") not in last[-1]


def _require_one_owner(block: str, owners: Mapping[str, set[str]], path: str) -> None:
    """Files of several patients are sometimes joined, with a key of INFO to say whose each record is."""
    for key, names in owners.items():
        names.update(re.findall(rf"[\t;]{re.escape(key)}=([^\t\n;]+)", block))
        if len(names - {"."}) > 1:
            raise InputError(f"{path}: {key[:80]!r} in INFO names several patients or samples. Give each a VCF.")


def read_head(text: TextIO, path: str) -> tuple[list[str], list[str], int]:
    """The lines that start with ##, the names of the columns, and the number of lines that were read."""
    meta: list[str] = []
    n_characters = 0
    while (line := read_line(text, path)) and (line.startswith("##") or not line.strip()):
        meta.append(line)
        if (n_characters := n_characters + len(line)) > 4 * MAX_LINE_CHARACTERS:
            raise InputError(f"{path} has a header of more than {4 * MAX_LINE_CHARACTERS:,} characters. Shorten it.")
    columns = [name.strip() for name in line.rstrip().split("\t")]
    if tuple(columns[:8]) != FIXED_COLUMNS or len(columns) > MAX_COLUMNS or len(set(columns[9:])) < len(columns[9:]):
        raise InputError(
            f"{path}, line {len(meta) + 1}: a VCF has the columns {' '.join(FIXED_COLUMNS)} here, and then FORMAT "
            "and each sample once, with tabs between. Pass the file as the caller wrote it."
        )
    return meta, columns if len(columns) > 9 else columns[:8], len(meta) + 1


def _cells(line: str, width: int, number: int, path: str) -> list[str]:
    """A record's cells. A file that was cut, or joined to another, must not be read as other calls."""
    if line.startswith("#"):
        raise InputError(f"{path}, line {number}: a header line among the records. Give each VCF separately.")
    cells = line.split("\t")
    if not width <= len(cells) <= max(width, 9) or not _SITE.match(line):
        raise InputError(
            f"{path}, line {number}: a record needs {width} cells, of which the second is its position. "
            "If the file is truncated, copy it again."
        )
    return cells


def record_rows(
    path: str, line: int, cells: list[str], header: VcfHeader, effects: Effects | None, in_full: bool
) -> list[tuple[Any, ...]]:
    """The rows of one record, for `as_raw_calls`: for each alternate allele in turn, one for each tumour."""
    try:
        return list(_rows(line, cells, header, effects, in_full))
    except ValueError as error:
        raise InputError(
            f"{path}, line {line}: the record is not valid VCF ({error}). bcftools view says more."
        ) from None


def _rows(
    line: int, cells: list[str], header: VcfHeader, effects: Effects | None, in_full: bool
) -> Iterator[tuple[Any, ...]]:
    """Each row's line, its two frequencies and its `_FIELDS`. Unless `in_full`, only the alleles are read."""
    chromosome, position, _, ref, alts, _, failed, about = cells[:8]
    alleles = f"{ref},{alts}".upper().split(",")
    info = _info(about, header) if in_full else {}
    hot_spot = "yes" if "HOTSPOT" in info or "hotspot" in info else ""
    for number in range(1, len(alleles)):
        effect, frequencies = effects.of(about, alleles, number) if effects and in_full else (_NO_EFFECT, [0.0, 0.0])
        allele_filter = status = ""
        if info or (in_full and header.marks_somatic):
            _add_frequencies(frequencies, info, header, alleles, number)
            allele_filter = filter_of_allele(info, cells[8:], next(iter(header.tumours)), alleles, number)
            status = record_status(info, alleles, number, header.marks_somatic)
        variant = chromosome, position, ref, alleles[number], allele_filter, hot_spot
        for column, sample in header.tumours.items():
            if in_full and column is not None:
                support = tumour_support(failed, status, cells[8:], column, header.normals, alleles, number)
            else:
                support = Support(failed, status)
            yield line, frequencies, sample, *variant, *support, *effect


def _info(about: str, header: VcfHeader) -> Fields:
    """The fields of INFO that bear on whether an allele is somatic."""
    info = {}
    for field in about.split(";"):
        key, _, value = field.partition("=")
        if key in _INFO_KEYS or key in header.frequencies:
            info[key] = value
    return info


def _add_frequencies(found: list[float], info: Fields, header: VcfHeader, alleles: Sequence[str], number: int) -> None:
    """Raise the frequencies `found` in an allele's annotation to those in fields of their own."""
    # ANNOVAR repeats its keys for each allele, and `info` has only the last one's.
    if "ALLELE_END" in info and len(alleles) > 2:
        return
    for key, scope in header.frequencies.items():
        found[scope] = max(found[scope], filters.frequency(value_of_allele(info, key, alleles, number)))
    # Mutect2 gives the negative logarithm.
    if "POPAF" in info and (exponent := value_of_allele(info, "POPAF", alleles, number)) not in ("", "."):
        found[filters.OVERALL] = max(found[filters.OVERALL], 10 ** -abs(float(exponent)))


def as_raw_calls(rows: Sequence[tuple[Any, ...]], header: VcfHeader) -> RawCalls:
    """Some of the rows that `record_rows` gave."""
    samples = tuple(header.tumours.values())
    lines, frequencies, *columns = zip(*rows, strict=True)
    fields = {name: pa.array(column, pa.string()) for name, column in zip(_FIELDS, columns, strict=True) if any(column)}
    return RawCalls(fields, np.array(lines, np.int64), header.build, samples, frequencies=np.array(frequencies))
