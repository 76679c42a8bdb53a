"""The ingest command: add a batch of samples to a cohort."""

import tempfile
from dataclasses import replace

from cupdask.cluster.executor import executor_for
from cupdask.cohort import log
from cupdask.cohort.editing import Amendments, change, commit, recover
from cupdask.cohort.store import empty_cohort, open_cohort
from cupdask.commands import IngestOptions, command
from cupdask.ingestion.batch import IngestReport, plan_batch, write_batch
from cupdask.ingestion.input_files import InputFiles
from cupdask.ingestion.listing import listed_samples
from cupdask.options import Inputs


@command
def ingest(options: IngestOptions) -> IngestReport:
    """Add samples to a cohort, which is made if need be. All of them go in, or none does.

    No `seed` changes the result.
    """
    return add_batch(options)


def add_batch(options: IngestOptions, inherited: Amendments | None = None) -> IngestReport:
    """The work of `ingest`.

    A job must not undo what `withdraw` and `relabel` did. So it gives the amendments that are `inherited` from any
    cohort whose place this one takes. Those then apply to the batch, as do the cohort's own.
    """
    cohort, files = options.cohort, InputFiles.find(options.part(Inputs))
    if options.dry_run:
        return _rehearse(cohort, files, options.workers)
    is_new = not log.is_cohort(cohort)
    log.create_if_absent(cohort)
    try:
        seen = recover(cohort)
        with change(seen, "batch") as name:
            listing = listed_samples(files, seen)
            with executor_for(files.small, options.cluster, options.workers) as executor:
                batch = write_batch(seen, name, plan_batch(seen, name, files, listing, executor, seen.url), executor)
            record = batch.record(name, seen.next_sequence, files.digest(), options.label)
            if inherited is not None:
                record = inherited.then(Amendments.of(seen)).apply(cohort, record)
            commit(seen, record)
    finally:
        if is_new:
            log.remove_if_empty(cohort)
    notes = []
    if n_left_out := sum(block.n_samples for block in batch.blocks) - sum(block.n_samples for block in record.blocks):
        notes.append(f"Of these samples, {n_left_out:,} had been withdrawn, and stay out of the cohort.")
    if inherited and inherited.cells:
        notes.append(f"Kept what relabel corrected, whatever the sheet says. Samples: {len(inherited.cells):,}.")
    return replace(batch.report, notes=(*batch.report.notes, *notes))


def _rehearse(cohort: str, files: InputFiles, workers: int | None) -> IngestReport:
    """Do all the work in a temporary folder, and so on this machine."""
    log.require_room(cohort)
    seen = open_cohort(cohort) if log.is_cohort(cohort) else empty_cohort(cohort)
    listing = listed_samples(files, seen)
    with tempfile.TemporaryDirectory() as folder, executor_for(files.small, "local", workers) as executor:
        name = log.new_name()
        batch = write_batch(seen, name, plan_batch(seen, name, files, listing, executor, folder), executor)
        return replace(batch.report, dry_run=True)
