"""Funcotator's MAF, which has no FILTER: a variant that failed a filter looks like one that passed."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cupdask.errors import InputError
from cupdask.readers.mutations.allele_filters import fails_every_allele
from cupdask.readers.mutations.filters import FEW_IN_DOUBT, UNFILTERED, is_waived
from cupdask.readers.mutations.raw import RawCalls

# Funcotator copies its VCF's header into comments, with a space after each ##.
_SIGNATURE = re.compile(r"^## +(source=)?Funcotator", re.M)
_HAD_FILTERS = re.compile(r"^## +(source=FilterMutectCalls|FILTER=<ID=(?!PASS,))", re.M)
_FAILURES_REMOVED = re.compile(
    r"--(remove-filtered-variants|exclude-filtered)[ =]true|excludeFiltered=true"
    r"|bcftools_(view|filter)Command=.*((-f|--apply-filters)[ =]*\S*PASS|(-i|--include)[ =]*\S*FILTER ?==? ?\W*PASS)"
)
_MAY_KEEP_FAILURES = (
    "Funcotator's MAF has no FILTER, and holds the variants that failed one unless it was made with "
    "--remove-filtered-variants; its VCF output keeps the filters"
)


def without_hidden_failures(
    raws: Iterable[RawCalls], head: str, path: str, waived: frozenset[str]
) -> Iterator[RawCalls]:
    """The rows of a table that starts with `head`, unless many may have failed and cannot be told.

    AS_FilterStatus is no substitute for FILTER, since it lacks the filters of a whole site, such as `germline`. But a
    row in which every allele failed shows that the failures were kept, even if the comments are gone.
    """
    is_in_doubt = not is_waived(UNFILTERED, waived) and not _FAILURES_REMOVED.search(head)
    kept_failures, n_in_doubt = _SIGNATURE.search(head) and _HAD_FILTERS.search(head), 0
    for raw in raws:
        if not is_in_doubt or not len(raw.lines) or "filter" in raw.fields:
            yield raw
            continue
        statuses = raw.fields["allele_filter"].unique().to_pylist() if "allele_filter" in raw.fields else ()
        has_failures = kept_failures or any(fails_every_allele(status, waived) for status in statuses)
        n_in_doubt += len(raw.lines) * bool(has_failures)
        if n_in_doubt > FEW_IN_DOUBT:
            raise InputError(
                f"{path} still holds the variants that failed the caller's filters, and has no FILTER column to "
                "tell them by. Run Funcotator with --remove-filtered-variants true, or give its VCF. "
                f"If you have filtered it in another way, pass --waive-filter {UNFILTERED}."
            )
        yield (
            replace(raw, remarks=(*raw.remarks, _MAY_KEEP_FAILURES)) if has_failures or _SIGNATURE.search(head) else raw
        )
