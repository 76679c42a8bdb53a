"""The compact step."""

from cupdask import storage
from cupdask.cohort.editing.compaction import compact_cohort
from cupdask.cohort.log import restore_retracted
from cupdask.cohort.store import open_cohort
from cupdask.options import Location, checked


@checked
def compact(cohort: Location) -> dict[str, int]:
    """Rewrite a cohort's small blocks as large ones, and count its blocks, files and bytes before and after.

    Its samples, their order, and what models know of its batches stay as they are.
    Running it again finishes one that was interrupted.
    """
    restore_retracted(cohort)  # without it, such a cohort cannot even be opened
    before = _extent(cohort, "before")
    compact_cohort(cohort)
    return before | _extent(cohort, "after")


def _extent(url: str, when: str) -> dict[str, int]:
    n_blocks, sizes = len(open_cohort(url).blocks), storage.file_sizes(url)
    return {f"blocks_{when}": n_blocks, f"files_{when}": len(sizes), f"bytes_{when}": sum(sizes.values())}
