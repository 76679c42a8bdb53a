"""The predict step."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from cupdask import storage
from cupdask.cluster.executor import Executor
from cupdask.cohort import log, schema
from cupdask.cohort.schema import Record
from cupdask.cohort.store import Cohort, open_cohort
from cupdask.errors import InputError
from cupdask.models.folder import SavedModel, load_model
from cupdask.workflow.batch import listed_samples, write_batch
from cupdask.workflow.input_files import InputFiles
from cupdask.workflow.options import Cluster, Inputs, Location, WorkerCount, checked, executor_for
from cupdask.workflow.outputs import require_results_folder, write_table

_SMALL_BLOCKS = 4

logger = logging.getLogger(__name__)


@checked
def predict(
    model: Location,
    cohort: Location | None = None,
    *,
    out: Location,
    cluster: Cluster = "local",
    workers: WorkerCount = None,
    seed: int = 0,
    **inputs: Any,
) -> pd.DataFrame:
    """Predict the samples of a cohort, or of files; write the tables to `out`, and return predictions.tsv.

    `inputs` are the fields of `Inputs`, as for `ingest`. No `seed` changes the result.
    """
    given = Inputs(**inputs)
    if (cohort is None) != given.any_given:
        raise InputError("Give predict either a cohort or input files such as --mutations, and not both.")
    saved = load_model(model)
    require_results_folder(out)
    if cohort:
        opened = open_cohort(cohort)
        with executor_for(len(opened.blocks) <= _SMALL_BLOCKS, cluster, workers) as executor:
            return _predict(saved, opened, cohort, out, executor)
    files = InputFiles.find(given)
    with executor_for(files.small, cluster, workers) as executor, _as_cohort(files, out, executor) as opened:
        return _predict(saved, opened, "the input", out, executor)


def _predict(saved: SavedModel, cohort: Cohort, source: str, out: str, executor: Executor) -> pd.DataFrame:
    if not cohort.blocks:
        raise InputError(f"There is no sample in {source}.")
    reads_variants = schema.MUTATIONS in saved.model.predictor.needs
    if reads_variants and saved.build and cohort.build and saved.build != cohort.build:
        raise InputError(
            f"The mutations of {source} are on {cohort.build}, but the model's variants are on {saved.build}. "
            f"Lift the files over to {saved.build}."
        )
    predictions = saved.model.predict(cohort.everyone(), executor, stage="Predicting")
    if reads_variants and saved.build and not cohort.build:
        note = f"genome build not stated, taken to be {saved.build}"
        predictions = replace(
            predictions, scores=predictions.scores.flag(cohort.measured[schema.MUTATIONS].to_numpy(), note)
        )
    table = predictions.table(cohort.samples["sample"])
    write_table(f"{out}/probabilities.tsv", predictions.probability_table(cohort.samples["sample"]))
    write_table(f"{out}/predictions.tsv", table)
    return table


@contextmanager
def _as_cohort(files: InputFiles, out: str, executor: Executor) -> Iterator[Cohort]:
    """Ingest the files into a passing cohort inside `out`, where every worker can reach it."""
    name, is_new = log.new_name(), not storage.exists(out)
    url = f"{out}/.{name}.zarr"
    try:
        log.found(url)
        empty = open_cohort(url)
        batch = write_batch(empty, name, files, listed_samples(files, empty), executor)
        for reason, count in batch.report.rows_left_out.items():
            logger.info(f"Left out {count:,} mutation rows: {reason}.")
        for note in batch.report.notes:
            logger.info(note)
        log.publish(url, Record(name=name, sequence=1, kind="batch", build=batch.report.build, blocks=batch.blocks))
        yield open_cohort(url)
    finally:
        storage.remove(url)
        if is_new and not storage.children(out):
            storage.remove(out)
