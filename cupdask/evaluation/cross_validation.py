"""Repeated, stratified, patient-grouped, nested cross-validation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cupdask import progress
from cupdask.cluster.workers import Workers
from cupdask.cohort import schema
from cupdask.cohort.selection import Evidence
from cupdask.errors import InputError
from cupdask.evaluation.metastases import run_experiments
from cupdask.models.model import Model
from cupdask.models.planner import train_models
from cupdask.models.predictions import Predictions
from cupdask.models.recipe import Recipe, Resources, Subset
from cupdask.models.training_set import TrainingSet
from cupdask.numerics.arrays import IntArray
from cupdask.sampling.folds import paper_hold_out


@dataclass(frozen=True)
class Fold(Subset):
    """`rows` are those to train on. Repeats and folds count from 1."""

    repeat: int
    number: int


@dataclass(frozen=True)
class FoldResult:
    """Predictions for the held-out `rows`, by a model that learnt everything without them."""

    repeat: int
    fold: int
    rows: IntArray
    predictions: Predictions
    chosen: Mapping[str, Any]
    experiments: pd.DataFrame | None


def outer_folds(everyone: TrainingSet, n_folds: int, n_repeats: int) -> list[Fold]:
    n_patients = len(np.unique(everyone.patients[everyone.tumours]))
    if n_patients < 2 * n_folds:
        raise InputError(f"{n_folds} folds are too many for {n_patients} patients. Lower --folds.")
    folds = []
    for repeat in range(1, n_repeats + 1):
        held_out = everyone.folds(n_folds, f"repeat-{repeat}") + 1
        folds += [Fold(f"repeat-{repeat}/fold-{n}", held_out != n, repeat, n) for n in range(1, n_folds + 1)]
    return folds


def hold_outs(everyone: TrainingSet, n_repeats: int) -> list[Fold]:
    """One split for each repeat, as in the XGBoost paper."""
    folds = []
    for repeat in range(1, n_repeats + 1):
        name = f"repeat-{repeat}/hold-out"
        folds.append(
            Fold(name, ~paper_hold_out(everyone.labels, everyone.patients, everyone.seed_for(name)), repeat, 1)
        )
    return folds


def cross_validate(
    name: str,
    recipe: Recipe,
    everyone: TrainingSet,
    folds: list[Fold],
    resources: Resources,
    workers: Workers,
) -> list[FoldResult]:
    advance = progress.begin(f"{name}: folds", len(folds))

    def test(fold: Fold, model: Model, workers: Workers) -> FoldResult:
        held_out = everyone.where(~fold.rows, f"{fold.name}/held-out")
        edits = [Evidence.without_primary_sites] * len(held_out.selection.blocks)
        predictions, experiments = model.predict(held_out.selection, workers, edits=edits), None
        if schema.EXPRESSION in model.predictor.needs and not everyone.tumours.all():
            experiments = run_experiments(model, fold.of(everyone), held_out, predictions, workers)
        advance()
        return FoldResult(fold.repeat, fold.number, np.flatnonzero(~fold.rows), predictions, model.chosen, experiments)

    return train_models(recipe, everyone, folds, resources, workers, test)
