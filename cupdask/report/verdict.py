"""A prediction in a sentence."""

from dataclasses import dataclass

import numpy as np

from cupdask.models.model import Model
from cupdask.models.predictions import Predictions
from cupdask.report.pages import percent

_POINTS = {"dna": "mutations point", "rna": "gene expression points", "both": "DNA and RNA, weighed together, point"}


@dataclass(frozen=True)
class Verdict:
    """`kind` is "call", "open" (the model is not sure enough) or "refused" (it cannot judge)."""

    kind: str
    headline: str
    sentence: str
    flags: tuple[str, ...]


def verdict(model: Model, predictions: Predictions, row: int, names: list[str]) -> Verdict:
    scores, probabilities = predictions.scores, predictions.probabilities[row]
    flags = (scores.flags[row][0].upper() + scores.flags[row][1:] + ".",) if scores.flags[row] else ()
    if np.isnan(probabilities[0]):
        sentence = "The model had nothing that it could use, so it gives no probabilities."
        return Verdict("refused", "No call", sentence, flags)
    if scores.refused[row]:
        sentence = "The model cannot judge this sample, so the probabilities below are not to be relied on."
        return Verdict("refused", "No call", sentence, flags)
    leading, probability = names[probabilities.argmax()], probabilities.max()
    if predictions.called[row]:
        subject = _POINTS[scores.view[row].partition(":")[0]]
        sentence = f"The tumour's {subject} to this origin, with a probability of {_in_words(probability)}."
        return Verdict("call", leading, sentence, flags)
    threshold = model.rules[scores.view[row]].threshold
    sentence = f"{leading} leads, with a probability of {_in_words(probability)}, "
    if probability >= threshold:
        sentence += "but the model does not call this type."
    elif threshold >= 1:
        sentence += "but with such evidence the model's calls were never reliable enough."
    elif percent(probability) == percent(threshold):
        sentence += "which is just short of what a call needs."
    else:
        sentence += f"but a call needs {_in_words(threshold)}."
    return Verdict("open", "No call", sentence, flags)


def _in_words(probability: float) -> str:
    return percent(probability).replace(">", "over ").replace("<", "under ")
