import numpy as np
import pytest
from sklearn import metrics

from cupdask.evaluation.answers import Answers
from cupdask.evaluation.metrics import summarise


def answers(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(5, size=200)
    probabilities = rng.dirichlet(np.ones(5), 200) * 0.8 + 0.2 * np.eye(5)[labels]
    return Answers(
        np.arange(200), labels, probabilities, probabilities > 0.15, probabilities.max(axis=1) > 0.5, np.ones(200, bool)
    )


def test_metrics_are_scikit_learns():
    one = answers(0)
    y, p, top = one.labels, one.probabilities, one.probabilities.argmax(axis=1)
    found = summarise([one], tuple("abcde"))
    expected = {
        "macro_pr_auc": metrics.average_precision_score(y, p),
        "macro_roc_auc": metrics.roc_auc_score(y, p, multi_class="ovr"),
        "macro_precision": metrics.precision_score(y, top, average="macro"),
        "macro_f1": metrics.f1_score(y, top, average="macro"),
        "micro_f1": metrics.accuracy_score(y, top),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, top),
        "top3_accuracy": metrics.top_k_accuracy_score(y, p, k=3),
        "log_loss": metrics.log_loss(y, p),
        "call_precision": metrics.accuracy_score(y[one.called], top[one.called]),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["confusion_matrix"]["true_by_predicted"] == metrics.confusion_matrix(y, top).tolist()
    assert found["sd"]["macro_pr_auc"] is None


def test_repeats_give_a_mean_and_an_sd():
    repeats = [answers(seed) for seed in range(3)]
    areas = [metrics.average_precision_score(one.labels == 1, one.probabilities[:, 1]) for one in repeats]
    found = summarise(repeats, tuple("abcde"))
    assert found["by_class"]["b"]["pr_auc"] == pytest.approx(np.mean(areas))
    assert found["sd"]["by_class"]["b"]["pr_auc"] == pytest.approx(np.std(areas, ddof=1))
