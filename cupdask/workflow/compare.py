"""The compare command: test two models on the patients that neither trained on."""

from typing import Any

import numpy as np
import pandas as pd

from cupdask.cluster.executor import executor_for
from cupdask.cohort.store import open_cohort
from cupdask.commands import CompareOptions, command
from cupdask.errors import InputError
from cupdask.evaluation.external import label_warning, labels_for, overlap_warning, scorable, unseen_by
from cupdask.evaluation.metrics import FoldResult, breakdown_columns, model_metrics
from cupdask.models.store.folder import load_model
from cupdask.report.pages import Section
from cupdask.report.performance import Tested, performance_sections
from cupdask.sampling.folds import named_seed
from cupdask.workflow.predictor import is_small, predict_samples
from cupdask.workflow.result_files import describe, write_json, write_report, write_table
from cupdask.workflow.result_folder import Subject, results_folder

_FILES = ("report.html", "metrics.json", "by_class.tsv", "changed_calls.tsv")
_BY_CLASS = ("tumours", "recall", "precision", "pr_auc", "calls", "call_precision")


@command
def compare(options: CompareOptions) -> dict[str, Any]:
    """Compare two models on the patients that neither trained on; write to `out`, and return its metrics.json.

    `seed` is that of the bootstrap intervals.
    """
    models, opened = {"old": load_model(options.old), "new": load_model(options.new)}, open_cohort(options.cohort)
    names = {"old": options.old.rpartition("/")[2], "new": options.new.rpartition("/")[2]}
    warnings = list(filter(None, (overlap_warning(saved, opened, names[age]) for age, saved in models.items())))
    warnings += dict.fromkeys(filter(None, (label_warning(saved, opened.samples, {}) for saved in models.values())))
    unseen = unseen_by(models["old"], opened) & unseen_by(models["new"], opened)
    samples, selection = opened.samples[unseen].reset_index(drop=True), opened.everyone().where(unseen)
    truths = {name: labels_for(saved, samples, {}) for name, saved in models.items()}
    labelled = (truths["old"][0] >= 0) & (truths["new"][0] >= 0)
    if not labelled.any():
        raise InputError(
            f"{options.cohort} has no labelled tumour that neither model trained on. "
            "Train with --reserve 0.1, or compare on new patients."
        )
    with results_folder(options.out, "compare", _FILES, options.overwrite) as results:
        results.claim(Subject.of_cohort(opened, [options.old, options.new]))
        with executor_for(is_small(selection), options.cluster, options.workers) as executor:
            predictions = {
                name: predict_samples(saved, opened, selection, executor, as_test=True)
                for name, saved in models.items()
            }
        counted = scorable(labelled, predictions["old"].scored & predictions["new"].scored)
        scores, tested, columns = {}, {}, breakdown_columns((), samples)
        seed = named_seed(options.seed, "bootstrap")
        for name, (labels, classes, _) in truths.items():
            folds = [FoldResult(1, 1, np.arange(len(samples)), predictions[name])]
            shared = np.where(counted, labels, -1)
            scores[name] = model_metrics(folds, samples, shared, classes, columns, seed)
            tested[name] = Tested.of(scores[name], folds, samples, shared)

        calls = {
            name: predicted.table(samples["sample"])[["call", "top1", "p1"]] for name, predicted in predictions.items()
        }
        table = pd.concat(
            [samples[["sample", "cancer_type"]], *(part.add_prefix(f"{name}_") for name, part in calls.items())], axis=1
        )
        changed = table[table["old_call"] != table["new_call"]]
        write_table(f"{results.draft}/changed_calls.tsv", changed)
        write_table(f"{results.draft}/by_class.tsv", _by_class(scores))
        metrics = {"samples": len(samples), "changed_calls": len(changed), "models": scores, "warnings": warnings}
        write_json(f"{results.draft}/metrics.json", metrics)
        summary = " ".join([*(describe(saved, f"The {age} model") for age, saved in models.items()), *warnings])
        text = f"The call changed for {len(changed):,} of {len(samples):,} samples."
        sections = [*performance_sections(tested), Section("changed_calls", "Changed calls", text, changed)]
        write_report(results.draft, "Evaluation report", "Old and new, side by side", summary, sections)
    return metrics


def _by_class(scores: dict[str, Any]) -> pd.DataFrame:
    tables = {name: pd.DataFrame.from_dict(model["by_class"], "index").astype(float) for name, model in scores.items()}
    columns = {f"{name}_{metric}": table[metric] for metric in _BY_CLASS for name, table in tables.items()}
    return pd.DataFrame(columns).rename_axis("cancer_type").reset_index()
