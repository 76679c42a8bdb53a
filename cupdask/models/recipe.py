"""What every model provides: its settings, and how to fit it to a training set."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from cupdask.cluster.workers import Workers
from cupdask.cohort.store import Cohort
from cupdask.models.scores import Predictor, Scores
from cupdask.models.training_set import TrainingSet
from cupdask.numerics.arrays import BoolArray

Value = TypeVar("Value")


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return value if isinstance(value, list | tuple) else [value]


Grid = Annotated[tuple[Value, ...], BeforeValidator(_listed), Field(min_length=1)]
"""Candidates for a setting: a list, or text with commas."""


@dataclass(frozen=True)
class Resources:
    """Knowledge from outside the cohort, the same for every fold."""

    gene_list: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Fit:
    """A fitted model, the inner folds' scores for its training set, and what tuning chose."""

    predictor: Predictor
    held_out: Scores
    chosen: dict[str, Any] = field(default_factory=dict)


class Recipe(BaseModel):
    """A model before fitting. Its fields are the settings that `--set` changes.

    The methods run on the driver and hand all heavy work to `workers`, so that no task submits tasks.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    storable: ClassVar[bool] = True
    wants: ClassVar[str]

    def suited_to(self, cohort: Cohort) -> Self:
        """Settle the settings that depend on which evidence the cohort has, never on its labels."""
        return self

    @abstractmethod
    def usable(self, cohort: Cohort) -> BoolArray:
        """The samples that have the evidence to learn from."""

    def prepare(
        self, everyone: TrainingSet, subsets: Sequence["Subset"], resources: Resources, workers: Workers
    ) -> Sequence[Any]:
        """Do once the work that all training sets share, and return what each one's `fit` needs of it."""
        return [resources] * len(subsets)

    @abstractmethod
    def fit(self, training: TrainingSet, prepared: Any, workers: Workers) -> Fit:
        """Learn everything, tuning included, from `training` alone."""


@dataclass(frozen=True)
class Subset:
    """One training set among several: a fold's, or the whole cohort's."""

    name: str
    rows: BoolArray

    def of(self, everyone: TrainingSet) -> TrainingSet:
        return everyone.where(self.rows, self.name)
