"""The compact command: rewrite small blocks as large ones, and delete what that leaves unused."""

from cupdask import progress, storage
from cupdask.cohort.editing import change, commit, recover, rewritten, sweep
from cupdask.cohort.schema import COMPACTION, BlockEntry, Record
from cupdask.cohort.selection import SampleBlock
from cupdask.cohort.store import Cohort, read_cohort, read_whole
from cupdask.commands import CompactOptions, command


@command
def compact(options: CompactOptions) -> dict[str, int]:
    """Rewrite a cohort's small blocks as large ones, and count its blocks, files and bytes before and after.

    Its samples, their order, and what models know of its batches stay as they are.
    Running it again finishes one that was interrupted.
    """
    seen = recover(options.cohort)
    before = _extent(seen, "before")
    if groups := [block for block in seen.everyone().blocks if block.pieces]:
        _ = seen.measured  # notices damage to a sheet of format 1, which new checksums would hide
        with change(seen, COMPACTION) as name:
            advance, entries = progress.begin("Compacting", len(groups)), []
            for number, block in enumerate(groups):
                entries.append(_joined(block, name, number))
                advance()
            commit(seen, Record(name=name, sequence=seen.next_sequence, kind=COMPACTION, blocks=tuple(entries)))
    compacted = read_cohort(options.cohort)
    sweep(compacted)
    return before | _extent(compacted, "after")


def _joined(block: SampleBlock, name: str, number: int) -> BlockEntry:
    """Store a group of blocks as one, and read it back, since it will be the only copy."""
    entry = rewritten(block, {kind: f"data/{name}/{kind}-joined-{number}" for kind in block.kinds})
    absorbs = tuple(piece.identity for piece in block.pieces)
    entry = entry.model_copy(update={"batch": name, "number": number, "absorbs": absorbs})
    for kind in entry.parts:
        read_whole(SampleBlock(block.url, entry, block.rows), kind)
    return entry


def _extent(cohort: Cohort, when: str) -> dict[str, int]:
    sizes = storage.file_sizes(cohort.url)
    return {f"blocks_{when}": len(cohort.blocks), f"files_{when}": len(sizes), f"bytes_{when}": sum(sizes.values())}
