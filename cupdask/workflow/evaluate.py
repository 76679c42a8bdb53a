"""The evaluate step."""

from itertools import groupby
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from cupdask.cluster.connect import connect
from cupdask.cohort.store import open_cohort
from cupdask.evaluation.cross_validation import FoldResult, cross_validate, hold_outs, outer_folds
from cupdask.evaluation.metastases import summarise_experiments
from cupdask.evaluation.metrics import Answers, summarise
from cupdask.models.catalogue import DEFAULT_MODEL, recipes
from cupdask.models.predictions import Predictions
from cupdask.models.training_set import TrainingSet
from cupdask.workflow.learning import Learning
from cupdask.workflow.options import Cluster, Location, Names, WorkerCount, checked
from cupdask.workflow.outputs import require_results_folder, write_json, write_table


@checked
def evaluate(
    cohort: Location,
    *,
    out: Location,
    model: Annotated[Names, Field(min_length=1)] = (DEFAULT_MODEL,),
    folds: Annotated[int, Field(ge=2, le=100)] = 5,
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1,
    hold_out: bool = False,
    cluster: Cluster = "local",
    workers: WorkerCount = None,
    **options: Any,
) -> dict[str, Any]:
    """Cross-validate one model or several, write the results to `out`, and return its metrics.json.

    `hold_out` takes the XGBoost paper's single split in place of `folds`.
    `options` are the fields of `Learning`: `gene_list`, `label_map`, `min_class_size`, `seed`, `set`.
    """
    learning = Learning(**options)
    require_results_folder(out)
    opened, resources = open_cohort(cohort), learning.resources()
    plans = {}
    for name, recipe in recipes(model, learning.set).items():
        recipe = recipe.suited_to(opened)
        everyone = learning.training_set(name, recipe, opened)
        plans[name] = (
            recipe,
            everyone,
            hold_outs(everyone, repeats) if hold_out else outer_folds(everyone, folds, repeats),
        )

    by_model = {}
    with connect(cluster, workers) as connected:
        for name, (recipe, everyone, splits) in plans.items():
            results = cross_validate(name, recipe, everyone, splits, resources, connected)
            _write_predictions(f"{out}/{name}", results, everyone)
            by_model[name] = {
                "tumours": int(everyone.tumours.sum()),
                **summarise(_answers(results, everyone), everyone.classes),
                **_with_normals(results, everyone),
                "settings": recipe.model_dump(mode="json"),
                "chosen": [{"repeat": result.repeat, "fold": result.fold, **result.chosen} for result in results],
            }
    metrics = {
        "folds": "hold-out" if hold_out else folds,
        "repeats": repeats,
        "models": by_model,
        "provenance": learning.provenance(opened),
    }
    write_json(f"{out}/metrics.json", metrics)
    return metrics


def _answers(results: list[FoldResult], everyone: TrainingSet) -> list[Answers]:
    """Each repeat's tumours. One that a model could not score counts as a guess among all classes."""
    repeats = []
    for _, folds in groupby(results, lambda result: result.repeat):
        pieces = [(result.rows, result.predictions.probabilities, result.predictions.called) for result in folds]
        rows, probabilities, called = map(np.concatenate, zip(*pieces, strict=True))
        tumour = everyone.tumours[rows]
        probabilities = np.nan_to_num(probabilities, nan=1 / len(everyone.classes))
        repeats.append(Answers(everyone.labels[rows][tumour], probabilities[tumour], called[tumour]))
    return repeats


def _with_normals(results: list[FoldResult], everyone: TrainingSet) -> dict[str, Any]:
    called = np.concatenate([result.predictions.called[~everyone.tumours[result.rows]] for result in results])
    experiments = [result.experiments for result in results if result.experiments is not None]
    if not (len(called) and experiments):
        return {}
    return {"normals_called": called.mean(), "experiments": summarise_experiments(experiments)}


def _write_predictions(folder: str, results: list[FoldResult], everyone: TrainingSet) -> None:
    order = np.lexsort(
        (
            np.concatenate([result.rows for result in results]),
            np.concatenate([np.full(len(result.rows), result.repeat) for result in results]),
        )
    )
    for name, tabulate in {
        "predictions": Predictions.table,
        "probabilities": Predictions.probability_table,
    }.items():
        tables = []
        for result in results:
            table = tabulate(result.predictions, everyone.samples["sample"].iloc[result.rows])
            table.insert(1, "repeat", result.repeat, allow_duplicates=True)
            table.insert(2, "fold", result.fold, allow_duplicates=True)
            tables.append(table)
        write_table(f"{folder}/{name}.tsv", pd.concat(tables).iloc[order])
