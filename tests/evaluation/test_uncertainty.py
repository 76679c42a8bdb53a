import numpy as np
import pytest

from cupdask.evaluation.answers import Answers
from cupdask.evaluation.uncertainty import curves, intervals


@pytest.fixture
def answers():
    """400 tumours in pairs of identical ones; the 320 that are right are the more confident."""
    confidence = np.repeat(np.linspace(0.99, 0.6, 200), 2)
    probabilities = np.column_stack([confidence, 1 - confidence])
    return Answers(
        np.arange(400), (np.arange(400) >= 320) * 1, probabilities, probabilities > 0.5, confidence > 2, confidence > 0
    )


@pytest.mark.parametrize(("patients", "n_independent"), [(np.arange(400), 400), (np.arange(400) // 2, 200)])
def test_an_interval_is_the_binomial_one_for_the_number_of_patients(answers, patients, n_independent):
    found = intervals(answers, patients, 0)
    assert np.ptp(found["top1_accuracy"]) == pytest.approx(2 * 1.96 * np.sqrt(0.8 * 0.2 / n_independent), rel=0.15)
    assert found["call_precision"] is None


def test_precision_falls_once_the_wrong_answers_are_called(answers):
    curve = curves(answers)["precision_by_share_called"]
    assert dict(zip(curve["share_called"], curve["precision"], strict=True)).items() >= {0.8: 1, 1: 0.8}.items()
