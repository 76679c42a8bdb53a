"""One spelling for each genome build, chromosome and pair of alleles."""

import re

from cupdask.readers.cells import is_missing, name_key

_BUILDS = {
    "NCBI36": r"(ncbi|grch|b)?36\d?|hg18",
    "GRCh37": r"(ncbi|grch|b)?37(p?\d+|lite)?|hg19|hs37d5|humang1kv37",
    "GRCh38": r"(ncbi|grch|b)?38(p?\d+|d1vd1)?|hg38|hs38(dh|d1)?",
    "CHM13": r"(t2t)?chm13(v20?)?|hs1",
}
_CHROMOSOMES = {"23": "X", "24": "Y", "x": "X", "y": "Y", "m": "MT", "mt": "MT"}


def canonical_build(name: str) -> str:
    """Name a genome build: `37` and `hg19` are GRCh37. A name that is not known stays as it is."""
    if is_missing(name):
        return ""
    key = name_key(name)
    return next((build for build, pattern in _BUILDS.items() if re.fullmatch(pattern, key)), name)


def canonical_chromosome(name: str) -> str:
    """Name a chromosome without `chr`, and as X, Y or MT where it is one of those."""
    if is_missing(name):
        return ""
    bare = re.sub(r"^chr", "", name, flags=re.IGNORECASE)
    if number := re.fullmatch(r"0*(\d+)(\.0+)?", bare):
        bare = number[1]
    return _CHROMOSOMES.get(bare.lower(), bare)


def trim_alleles(ref: str, alt: str) -> tuple[str, str, int]:
    """Drop the bases that two different alleles share, and say how far that moves the position.

    Positions follow the MAF convention: the first base changed or, for an insertion, the base before it.
    """
    if not ref or not alt:
        return ref, alt, 0
    # Trailing bases go first, as in VCF normalisation, but the leading anchor base is spared.
    n_trailing = min(_n_shared(ref[::-1], alt[::-1]), len(ref) - 1, len(alt) - 1)
    short_ref, short_alt = ref[: len(ref) - n_trailing], alt[: len(alt) - n_trailing]
    shift = _n_shared(short_ref, short_alt)
    short_ref, short_alt = short_ref[shift:], short_alt[shift:]
    if short_ref and short_ref[-1:] == short_alt[-1:]:
        short_ref, short_alt = short_ref[:-1], short_alt[:-1]
    return short_ref, short_alt, shift if short_ref else shift - 1


def _n_shared(first: str, second: str) -> int:
    differences = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differences, min(len(first), len(second)))
