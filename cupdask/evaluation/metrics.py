"""The metrics of out-of-fold predictions: pooled over the folds of a repeat, then averaged over repeats."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cupdask.evaluation.answers import Answers
from cupdask.numerics.arrays import IntArray
from cupdask.numerics.metrics import interpolated_pr_area

_MACRO = ("pr_auc", "pr_auc_interpolated", "roc_auc", "precision", "recall", "f1")


def summarise(repeats: list[Answers], classes: tuple[str, ...]) -> dict[str, Any]:
    """Means over the repeats; under "sd", the same figures' SDs (null for a single repeat)."""
    from sklearn import metrics  # most of a second to import, which a command that only trains should not pay

    scored = [score(answers, classes) for answers in repeats]
    confusion = sum(
        metrics.confusion_matrix(answers.labels, answers.probabilities.argmax(axis=1), labels=range(len(classes)))
        for answers in repeats
    )
    return {
        **mean_over(scored),
        "sd": _across(scored, lambda values: float(np.std(values, ddof=1)) if len(values) > 1 else None),
        "confusion_matrix": {"classes": classes, "true_by_predicted": np.asarray(confusion).tolist()},
    }


def score(answers: Answers, classes: tuple[str, ...]) -> dict[str, Any]:
    """One repeat's metrics. Macro means are over the classes that occur."""
    from sklearn import metrics

    labels, top = answers.labels, answers.probabilities.argmax(axis=1)
    present = np.unique(labels)
    by_class = {classes[number]: _one_against_rest(answers, top, number) for number in present}
    macro = {f"macro_{name}": _mean([entry[name] for entry in by_class.values()]) for name in _MACRO}
    micro = metrics.precision_recall_fscore_support(labels, top, average="micro")
    return {
        **macro,
        **{f"micro_{name}": value for name, value in zip(("precision", "recall", "f1"), micro, strict=False)},
        "balanced_accuracy": macro["macro_recall"],
        **answers.headline(),
        "by_class": by_class,
    }


def _one_against_rest(answers: Answers, top: IntArray, number: int) -> dict[str, Any]:
    from sklearn import metrics

    positive, first, probability = answers.labels == number, top == number, answers.probabilities[:, number]
    hits = (positive & first).sum()
    return {
        "tumours": positive.sum(),
        "pr_auc": metrics.average_precision_score(positive, probability),
        "pr_auc_interpolated": interpolated_pr_area(positive, probability),
        "roc_auc": None if positive.all() else metrics.roc_auc_score(positive, probability),
        "precision": hits / max(first.sum(), 1),
        "recall": hits / positive.sum(),
        "f1": 2 * hits / (first.sum() + positive.sum()),
        "set_coverage": answers.sets[positive, number].mean(),
        "calls": (first & answers.called).sum(),
        "call_precision": _mean(positive[first & answers.called]),
    }


def _mean(values: Any) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def mean_over(repeats: list[Any]) -> Any:
    """The mean of each figure of a nested table. A count that never varies stays a whole number."""
    return _across(repeats, lambda values: int(values[0]) if _one_count(values) else float(np.mean(values)))


def _one_count(values: list[Any]) -> bool:
    return isinstance(values[0], int | np.integer) and len(set(values)) == 1


def _across(repeats: list[Any], statistic: Callable[[list[Any]], Any]) -> Any:
    """Apply `statistic` to each figure of a nested table, over the repeats in which it is defined."""
    known = [value for value in repeats if value is not None]
    if known and isinstance(known[0], dict):
        keys = dict.fromkeys(key for table in known for key in table)
        return {key: _across([table.get(key) for table in known], statistic) for key in keys}
    return statistic(known) if known else None
