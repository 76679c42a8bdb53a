"""How far the figures can be trusted: bootstrap intervals, and curves of calibration and precision."""

from typing import Any

import numpy as np

from cupdask.evaluation.answers import Answers
from cupdask.numerics.arrays import IntArray
from cupdask.numerics.metrics import calibration_error, rank_of_truth, reliability, resampled_average_precision

_RESAMPLES = 200
_CELLS = 2_000_000  # resamples x tumours held at once


def intervals(answers: Answers, patients: IntArray, seed: int) -> dict[str, list[float] | None]:
    """95% percentile intervals, from resampling whole patients. They leave out the variation from training."""
    rng = np.random.default_rng(seed)
    distinct, patient = np.unique(patients, return_inverse=True)
    n_patients, draws = len(distinct), []
    n_batches = min(1 + _RESAMPLES * len(answers) // _CELLS, _RESAMPLES)
    for batch in np.array_split(np.arange(_RESAMPLES), n_batches):
        drawn = [np.bincount(rng.integers(n_patients, size=n_patients), minlength=n_patients) for _ in batch]
        draws.append(_resampled(answers, np.array(drawn)[:, patient]))
    values = {name: np.concatenate([draw[name] for draw in draws]) for name in draws[0]}
    return {
        name: None if np.isnan(own).all() else np.nanquantile(own, [0.025, 0.975]).tolist()
        for name, own in values.items()
    }


def _resampled(answers: Answers, counts: IntArray) -> dict[str, Any]:
    """Each figure for each row of `counts`, (n_resamples, n_tumours), which says how often a tumour was drawn."""
    rank, confidence = rank_of_truth(answers.probabilities, answers.labels), answers.probabilities.max(axis=1)
    right, covered = rank == 0, answers.sets[np.arange(len(answers)), answers.labels]
    weights, n_drawn = counts.astype(np.float32), counts.sum(axis=1)
    areas = [
        resampled_average_precision(answers.labels == label, answers.probabilities[:, label], weights)
        for label in np.unique(answers.labels)
    ]
    with np.errstate(invalid="ignore"):
        return {
            "macro_pr_auc": np.nanmean(areas, axis=0),
            "top1_accuracy": counts @ right / n_drawn,
            "top3_accuracy": counts @ (rank < 3) / n_drawn,
            "calibration_error": [calibration_error(confidence.repeat(own), right.repeat(own)) for own in counts],
            "set_coverage": counts @ covered / n_drawn,
            "share_called": counts @ answers.called / n_drawn,
            "call_precision": counts @ (answers.called & right) / (counts @ answers.called),
        }


def curves(answers: Answers) -> dict[str, Any]:
    """`precision_by_share_called` calls the most confident tumours that were not refused, of any type."""
    confidence, right = answers.probabilities.max(axis=1), answers.probabilities.argmax(axis=1) == answers.labels
    order = np.flatnonzero(answers.judged)[np.argsort(-confidence[answers.judged], kind="stable")]
    n_called = np.unique(np.ceil(np.linspace(0, len(order), 51)).astype(int))[1:]
    size, claimed, achieved = reliability(confidence, right)
    return {
        "calibration": {"tumours": size.tolist(), "probability": claimed.tolist(), "accuracy": achieved.tolist()},
        "precision_by_share_called": {
            "share_called": (n_called / len(answers)).tolist(),
            "threshold": confidence[order][n_called - 1].tolist(),
            "precision": (np.cumsum(right[order])[n_called - 1] / n_called).tolist(),
        },
    }
