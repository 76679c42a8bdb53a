"""Applying a saved model to samples, whether they are in a cohort or in files."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cupdask import storage
from cupdask.cluster.executor import Executor
from cupdask.cohort import log, schema
from cupdask.cohort.schema import Record
from cupdask.cohort.selection import Evidence, Selection
from cupdask.cohort.store import Cohort, open_cohort
from cupdask.errors import InputError, some_of
from cupdask.models.ensemble.stack import MEMBERS
from cupdask.models.folder import SavedModel, load_model
from cupdask.models.model import Model
from cupdask.models.predictions import Predictions
from cupdask.numerics.arrays import FloatArray
from cupdask.readers.cells import label_key
from cupdask.readers.priors import read_priors
from cupdask.workflow.batch import listed_samples, write_batch
from cupdask.workflow.input_files import InputFiles
from cupdask.workflow.options import Cluster, Inputs, Location, WorkerCount, checked, executor_for
from cupdask.workflow.outputs import require_results_folder, write_table

_SMALL_SAMPLES = 4096

logger = logging.getLogger(__name__)


def is_small(selection: Selection) -> bool:
    return len(selection) <= _SMALL_SAMPLES


def predict_samples(
    saved: SavedModel,
    cohort: Cohort,
    selection: Selection,
    executor: Executor,
    as_test: bool = False,
    priors: FloatArray | None = None,
) -> Predictions:
    """`as_test` hides the sites of primaries, as cross-validation does."""
    if not selection.blocks:
        raise InputError(f"There is no sample in {cohort.url}.")
    model_build = saved.build if schema.MUTATIONS in saved.model.predictor.needs else None
    if model_build and cohort.build and model_build != cohort.build:
        raise InputError(
            f"The samples' mutations are on {cohort.build}, but the model's variants are on {model_build}. "
            f"Lift the files over to {model_build}."
        )
    edits = [Evidence.without_primary_sites] * len(selection.blocks) if as_test else None
    predictions = saved.model.predict(selection, executor, edits=edits, priors=priors, stage="Predicting")
    if model_build and not cohort.build:
        with_dna = np.isin(predictions.evidence, ["dna", "both"])
        note = f"genome build not stated, taken to be {model_build}"
        predictions = replace(predictions, scores=predictions.scores.flag(with_dna, note))
    return predictions


@contextmanager
def as_cohort(files: InputFiles, out: str, executor: Executor) -> Iterator[Cohort]:
    """Ingest the files into a passing cohort inside `out`, where every worker can reach it."""
    name, is_new = log.new_name(), not storage.exists(out)
    url = f"{out}/.{name}.zarr"
    try:
        log.found(url)
        log.write_group(f"{url}/data/{name}")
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
