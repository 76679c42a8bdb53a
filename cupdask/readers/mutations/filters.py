"""What callers' filters mean, and which files are not somatic calls at all."""

import re
from functools import lru_cache

from cupdask.errors import InputError
from cupdask.readers.text.cells import is_missing, name_key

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

FEW_IN_DOUBT = 50
"""So many rows that may be false are let through with a note, since the ensemble is trained to bear more than that."""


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
