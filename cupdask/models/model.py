"""A trained model: a predictor, with the rules that turn its scores into calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cupdask.cluster.executor import Executor
from cupdask.cohort import schema
from cupdask.cohort.selection import Edit, SampleBlock, Selection
from cupdask.models.calling import CallRule
from cupdask.models.predictions import Predictions, decide
from cupdask.models.scores import Predictor, Scores

# Evidence that a user gave on purpose. Spectra come with mutations, asked for or not.
_WORTH_A_FLAG = {
    schema.MUTATIONS: "mutations",
    schema.COPY_NUMBER: "copy number",
    schema.EXPRESSION: "expression",
}


@dataclass(frozen=True)
class Model:
    """`chosen` is what tuning chose. `performance` is by class, from the inner folds."""

    classes: tuple[str, ...]
    predictor: Predictor
    rules: Mapping[str, CallRule]
    chosen: Mapping[str, Any]
    performance: Mapping[str, Mapping[str, Any]]

    def predict(
        self,
        selection: Selection,
        executor: Executor,
        *,
        edits: Sequence[Any] | None = None,
        stage: str | None = None,
    ) -> Predictions:
        """`edits` has, for each block, an `Edit` or the future of one."""
        pairs = list(zip(selection.blocks, edits or [None] * len(selection.blocks), strict=True))
        pieces = executor.map(_score, pairs, executor.put(self.predictor), stage=stage)
        return decide(Scores.concatenate(pieces), self.rules, self.classes)


def _score(pair: tuple[SampleBlock, Edit | None], predictor: Predictor) -> Scores:
    block, edit = pair
    evidence = block.read(predictor.needs)
    scores = predictor.score(edit(evidence) if edit else evidence)
    for kind, words in _WORTH_A_FLAG.items():
        if kind not in predictor.needs:
            scores = scores.flag(evidence.has(kind), f"{words} not used by this model")
    return scores
