"""What callers' filters mean, for a record and for each allele, and which alleles are common in the population.

Mutect2's AS_FilterStatus has a list of filters for each alternate allele, with | between the lists. Programs that split
a record do not know that. They copy the whole field to each allele, or cut it at its commas, or drop it.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cupdask.errors import InputError
from cupdask.readers.mutations.raw import RawCalls, short_protein_change
from cupdask.readers.text.cells import is_missing, name_key
from cupdask.readers.vocabulary import HOT_SPOTS

# Names that --waive-filter takes beside those of a file's own filters.
COMMON_VARIANT = "common_variant"
UNFILTERED = "unfiltered"

# Mutect2 writes SITE for an allele with no filter of its own. The GDC keeps MuSE's tiers 1 to 4. MC3's wga and
# native_wga_mix say how the DNA was prepared, and mark every call of a tumour.
_PASSING = frozenset(map(name_key, ("PASS", "SITE", "Tier1", "Tier2", "Tier3", "Tier4", "wga", "native_wga_mix")))
_COMMON = frozenset(map(name_key, (COMMON_VARIANT, "common_in_exac", "common_in_gnomad")))

_BEFORE_FILTERING = re.compile(r"^## ?filtering_status=Warning: unfiltered", re.M)
_AFTER_FILTERING = re.compile(r"^## ?source=FilterMutectCalls", re.M)
_GERMLINE_CALLER = re.compile(
    r"^## ?(?:(?:source=|GATKCommandLine[^=\n]*=<ID=)(HaplotypeCaller|GenotypeGVCFs|UnifiedGenotyper)"
    r"|(DeepVariant)_version|content=(strelka) germline|source=(freeBayes|Clair3|Platypus)|(bcftools)_callCommand)",
    re.M,
)
# DeepSomatic signs its files as DeepVariant, and pipelines add a verdict to FreeBayes' records.
_SOMATIC_VERDICT = re.compile(
    r"^## ?((INFO|FORMAT)=<ID=(SOMATIC|SS|GermlineStatus),|FILTER=<ID=germline,|source=\w*Mutect)", re.M | re.I
)

ALLELE_FILTERS = "AS_FilterStatus"

_BETWEEN_ALLELES = re.compile(r"\||_?%7C_?")  # Funcotator escapes the bar
_COMMA = re.compile(r"_?%2C_?")
_MINOR_ALLELE = "minor_allele"
_RECORD_SPAN = 100  # the alleles of one record start within so many bases, once they are trimmed

# Indices into an allele's two frequencies: among all people, and in the population where it is highest.
OVERALL, HIGHEST = 0, 1
# One population's bar is higher, because a small one reaches 0.1% with a single carrier.
COMMON_FREQUENCIES = (0.001, 0.01)
# Clones in donors' blood put hot spots into gnomAD and ExAC, but far below this overall frequency.
POLYMORPHISM_FREQUENCY = 0.01

# As VEP, vcf2maf, Funcotator, ANNOVAR, Nirvana and PAVE name them, reduced by `name_key`.
_SURVEY = r"(gnomad\d*(e|g|exomes?|genomes?)?(noncancer)?|exac(nontcga)?|1000g(\d{4}[a-z]{3})?)"
_OVERALL_NAME = re.compile(rf"{_SURVEY}(af|afadj|all)|af1000g|gndfreq")
_POPULATION_NAME = re.compile(rf"{_SURVEY}(af)?(afr|amr|asj|eas|eur|fin|nfe|sas|popmax|grpmax)(af)?|af(popmax|grpmax)")


def is_waived(name: str, waived: frozenset[str]) -> bool:
    """Whether the user waived the filter `name`, in any case and punctuation."""
    return name_key(name) in map(name_key, waived)


@lru_cache(maxsize=1 << 12)
def fails(cell: str, waived: frozenset[str]) -> bool:
    """Whether a list of filters names a failure, other than that the allele is common in the population."""
    return bool(_names(cell, waived) - _COMMON)


def marks_common(cell: str, waived: frozenset[str]) -> bool:
    """Whether a list of filters says that the allele is common in the population."""
    return bool(_names(cell, waived) & _COMMON)


def require_somatic_calls(header: str, path: str, has_normal: bool, waived: frozenset[str]) -> None:
    """Refuse a file whose `header` shows that most of its rows are artefacts or germline variants.

    A normal's genotypes tell the germline variants from the others, whichever program called them.
    """
    if is_waived(UNFILTERED, waived):
        return
    otherwise = f"If you have filtered it in another way, pass --waive-filter {UNFILTERED}."
    if _BEFORE_FILTERING.search(header) and not _AFTER_FILTERING.search(header):
        raise InputError(
            f"{path} holds Mutect2's unfiltered candidates, of which many are artefacts or germline. Give the output "
            f"of FilterMutectCalls instead; in a folder that has both, choose it with a glob. {otherwise}"
        )
    if not has_normal and (caller := _GERMLINE_CALLER.search(header)) and not _SOMATIC_VERDICT.search(header):
        raise InputError(
            f"{path} comes from the germline caller {next(filter(None, caller.groups()))}, and has no normal to tell "
            f"somatic variants by. Give the output of a somatic caller, such as Mutect2. {otherwise}"
        )


def _names(cell: str, waived: frozenset[str]) -> set[str]:
    names = (name.strip() for name in re.split("[;,]", cell))
    return {name_key(name) for name in names if not is_missing(name)} - _PASSING - set(map(name_key, waived))


def own_filters(whole: str, sample: Mapping[str, str], n_alternates: int, number: int) -> str:
    """The filters of a record's allele `number`, counted from 1. `sample` has the tumour's fields."""
    parts = whole.split("|")
    if n_alternates > 1:
        return parts[number - 1] if len(parts) == n_alternates else whole
    # Mutect2 gives a tumour every allele, as in 0/1/2. So 0/0/1 is what a split left of the second of two.
    genotype = re.split("[/|]", sample.get("GT", ""))
    if len(genotype) < 3 or genotype.count("1") != 1 or genotype[0] != "0":
        return whole
    place = genotype.index("1") - 1
    if len(parts) == len(genotype) - 1 or (whole and place == 0):
        return parts[place]
    # The allele's own part is lost. Mutect2 fails a record with two well-supported alleles, so a passing one has one.
    return "" if whole == "SITE" or _has_most_reads(sample) else _MINOR_ALLELE


def _has_most_reads(sample: Mapping[str, str]) -> bool:
    """Whether the allele has at least half of the reads that are not the reference's. DP still counts all alleles."""
    counts = [*sample.get("AD", "").split(","), sample.get("DP", "")]
    if len(counts) != 3 or not all(map(str.isdecimal, counts)):
        return True
    n_reference, n_own, depth = map(int, counts)
    return 2 * n_own >= depth - n_reference


def failed_alleles(raw: RawCalls, waived: frozenset[str]) -> NDArray[np.bool_]:
    """The rows whose allele failed. Where neighbouring rows each have a record's whole field, they take it in turn."""
    cells = raw.coded("allele_filter")
    failed = cells.each(lambda cell: fails_every_allele(cell, waived))
    rows = np.flatnonzero(cells.each(lambda cell: len(_parts(cell)) > 1) & ~failed)
    if not len(rows):
        return failed
    columns = (raw.cells(name).take(rows).to_pylist() for name in ("allele_filter", "sample", "chromosome"))
    positions = dict(zip(rows.tolist(), raw.cells("position").take(rows).to_pylist(), strict=True))
    for (cell, *_), alike in groupby(zip(rows.tolist(), *columns, strict=True), key=lambda row: row[1:]):
        waiting, parts = [row for row, *_ in alike], _parts(cell)
        while len(record := waiting[: len(parts)]) == len(parts):
            if is_whole := _lie_together([positions[row] for row in record]):
                failed[record] = [fails(part, waived) for part in parts]
            del waiting[: len(parts) if is_whole else 1]
    return failed


def fails_every_allele(cell: str, waived: frozenset[str]) -> bool:
    """Whether all the alleles that a field speaks of have failed."""
    return all(fails(part, waived) for part in _parts(cell))


def _parts(cell: str) -> list[str]:
    return _BETWEEN_ALLELES.split(_COMMA.sub(",", cell).replace("_%20_", ""))


def _lie_together(positions: Sequence[str]) -> bool:
    numbers = [int(position) for position in positions if position.isdecimal()]
    return len(numbers) == len(positions) and max(numbers) - min(numbers) <= _RECORD_SPAN


@lru_cache(maxsize=64)
def frequency_fields(names: tuple[str, ...]) -> dict[int, int]:
    """The positions of those `names` that hold population frequencies, each with OVERALL or HIGHEST."""
    keys = [name_key(name) for name in names]
    # VEP writes the two together. MAX_AF alone could be a share of the tumour's reads.
    from_vep = "maxaf" if "maxafpops" in keys else None
    overall = {at: OVERALL for at, key in enumerate(keys) if _OVERALL_NAME.fullmatch(key)}
    return overall | {at: HIGHEST for at, key in enumerate(keys) if key == from_vep or _POPULATION_NAME.fullmatch(key)}


@lru_cache(maxsize=1 << 12)
def frequency(cell: str) -> float:
    """The frequency that a cell gives, or 0. Of several with & between, as VEP joins them, the highest."""
    if "&" in cell:
        return max(map(frequency, cell.split("&")))
    try:
        value = float(cell[:-1].replace(",", ".")) / 100 if cell.endswith("%") else float(cell.replace(",", "."))
    except ValueError:
        return 0.0
    return value if 0 <= value <= 1 else 0.0


def frequencies(cells: pa.Array) -> NDArray[np.float64]:
    """The frequency that each cell of a column gives."""
    distinct = pc.dictionary_encode(cells)
    return np.array([frequency(cell) for cell in distinct.dictionary.to_pylist()])[distinct.indices.to_numpy()]


def is_hot_spot(gene: str, protein_change: str) -> bool:
    """Whether a change is at a residue that is well known to be mutated in tumours."""
    residues = HOT_SPOTS.get(gene.upper())
    changed = residues and re.match(r"(?:p\.)?([A-Z]\d+)", short_protein_change(protein_change))
    return bool(residues and changed and changed[1] in residues)
