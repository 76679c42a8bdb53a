"""What a model remembers of its training set in order to explain itself. Prediction does not use it."""

from dataclasses import dataclass

from cupdask.cluster.executor import Executor
from cupdask.models.model import Model
from cupdask.models.training_set import TrainingSet

STORED = {"background": "models.background:Background"}


@dataclass(frozen=True)
class Background:
    tumours: int


def fit_background(model: Model, training: TrainingSet, executor: Executor) -> Background:
    return Background(int(training.tumours.sum()))
