"""Funcotator's MAF, which has no FILTER: a variant that failed a filter looks like one that passed."""

import re
from collections.abc import Iterable, Iterator

from cupdask.errors import InputError
from cupdask.readers.mutations.allele_filters import fails_every_allele
from cupdask.readers.mutations.filters import UNFILTERED, is_waived
from cupdask.readers.mutations.raw import RawCalls

# Funcotator copies its VCF's header into comments, with a space after each ##.
_SIGNATURE = re.compile(r"^## +(source=)?Funcotator", re.M)
_HAD_FILTERS = re.compile(r"^## +(source=FilterMutectCalls|FILTER=<ID=(?!PASS,))", re.M)
_FAILURES_REMOVED = re.compile(
    r"--(remove-filtered-variants|exclude-filtered)[ =]true|excludeFiltered=true"
    r"|bcftools_(view|filter)Command=.*((-f|--apply-filters)[ =]*\S*PASS|(-i|--include)[ =]*\S*FILTER ?==? ?\W*PASS)"
)


def without_hidden_failures(
    raws: Iterable[RawCalls], head: str, path: str, waived: frozenset[str]
) -> Iterator[RawCalls]:
    """The rows of a table that starts with `head`, unless failed variants are among them and cannot be told.

    AS_FilterStatus is no substitute for FILTER, since it lacks the filters of a whole site, such as `germline`. But a
    row in which every allele failed shows that the failures were kept, even if the comments are gone.
    """
    is_in_doubt = not is_waived(UNFILTERED, waived) and not _FAILURES_REMOVED.search(head)
    kept_failures = _SIGNATURE.search(head) and _HAD_FILTERS.search(head)
    for raw in raws:
        if is_in_doubt and len(raw.lines) and "filter" not in raw.fields:
            statuses = raw.fields["allele_filter"].unique().to_pylist() if "allele_filter" in raw.fields else ()
            if kept_failures or any(fails_every_allele(status, waived) for status in statuses):
                raise InputError(
                    f"{path} still holds the variants that failed the caller's filters, and has no FILTER column to "
                    "tell them by. Run Funcotator with --remove-filtered-variants true, or give its VCF. "
                    f"If you have filtered it in another way, pass --waive-filter {UNFILTERED}."
                )
        yield raw
