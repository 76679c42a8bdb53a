"""XGBoost on the genes that boosting ranks highest."""

from itertools import product

from pydantic import Field, NonNegativeFloat, PositiveInt

from cupdask.models.gene_selection import Parameters, SelectedGenesRecipe
from cupdask.models.recipe import Grid
from cupdask.models.trees import Boosting, Trees, grow_trees
from cupdask.numerics.arrays import FloatArray, IntArray


class XgboostGenes(SelectedGenesRecipe):
    gamma: Grid[NonNegativeFloat] = (0, 0.5)
    max_depth: Grid[PositiveInt] = (2, 4)
    min_child_weight: Grid[NonNegativeFloat] = (1, 4)
    rounds: int = Field(50, ge=1, le=10_000)

    def grid(self) -> list[Parameters]:
        names = ("gamma", "max_depth", "min_child_weight")
        return [dict(zip(names, values, strict=True)) for values in product(*(getattr(self, name) for name in names))]

    def boosting(self, parameters: Parameters) -> Boosting:
        return Boosting(self.rounds, colsample_bynode=0.1, **parameters)

    def learn(self, X: FloatArray, labels: IntArray, n_classes: int, parameters: Parameters, seed: int) -> Trees:
        return grow_trees(X, labels, n_classes, self.boosting(parameters), seed)
