"""A prediction in a few sentences: the one statement of confidence, and what stands behind it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cupdask.calibration.calibration import Calibration
from cupdask.errors import counted
from cupdask.evidence.flags import Flag
from cupdask.evidence.kinds import FINDINGS
from cupdask.evidence.ledger import LEFT_OUT, USED, Entry
from cupdask.evidence.views import View
from cupdask.modalities.pathology.knowledge import DefiningAlteration
from cupdask.modalities.pathology.likelihoods import DIFFERENTIAL, HISTOLOGY
from cupdask.modalities.pathology.modality import DEFINING_FLAGS
from cupdask.models.model import Model
from cupdask.models.predictions import Predictions
from cupdask.numerics.arrays import FloatArray
from cupdask.report.pages import percent
from cupdask.sampling.labels import OTHER

_POINTS = {"dna": "DNA points", "rna": "gene expression points", "both": "DNA and RNA, weighed together, point"}
_WHY_UNSURE = {
    "untrusted_type": "but the model does not call this type",
    "local_priors": "but owes too much of that to how common it is locally",
    "unreliable_evidence": "but with such evidence the model's calls were never reliable enough",
}
_FEW_TYPES = 20  # a model of fewer will often meet a tumour of none of them
_FEWEST_COUNTED = 20  # a share of fewer patients says too little to be printed


_TCGA = {
    "ACC": "Adrenocortical carcinoma",
    "BLCA": "Bladder urothelial carcinoma",
    "BRCA": "Breast carcinoma",
    "CESC": "Cervical carcinoma",
    "CHOL": "Cholangiocarcinoma",
    "COAD": "Colon adenocarcinoma",
    "COADREAD": "Colorectal adenocarcinoma",
    "DLBC": "Diffuse large B-cell lymphoma",
    "ESCA": "Oesophageal carcinoma",
    "GBM": "Glioblastoma",
    "HNSC": "Head and neck squamous cell carcinoma",
    "KICH": "Chromophobe renal cell carcinoma",
    "KIRC": "Clear cell renal cell carcinoma",
    "KIRP": "Papillary renal cell carcinoma",
    "LAML": "Acute myeloid leukaemia",
    "LGG": "Lower-grade glioma",
    "LIHC": "Hepatocellular carcinoma",
    "LUAD": "Lung adenocarcinoma",
    "LUSC": "Lung squamous cell carcinoma",
    "MESO": "Mesothelioma",
    "OV": "Ovarian serous carcinoma",
    "PAAD": "Pancreatic adenocarcinoma",
    "PCPG": "Phaeochromocytoma or paraganglioma",
    "PRAD": "Prostate adenocarcinoma",
    "READ": "Rectal adenocarcinoma",
    "SARC": "Sarcoma",
    "SKCM": "Cutaneous melanoma",
    "STAD": "Stomach adenocarcinoma",
    "TGCT": "Testicular germ cell tumour",
    "THCA": "Thyroid carcinoma",
    "THYM": "Thymoma",
    "UCEC": "Endometrial carcinoma",
    "UCS": "Uterine carcinosarcoma",
    "UVM": "Uveal melanoma",
}
_ENOUGH_TO_BE_SURE = 0.5


@dataclass(frozen=True)
class Verdict:
    """A page's headline. `kind` is "call", "open" (the model is not sure enough) or "refused" (it cannot judge).

    `group` speaks of a group that the leading types share, and `record` of how such calls have fared. `reasons` are
    why it was refused, and `notes` are the flags that refuse nothing.
    """

    kind: str
    headline: str
    sentence: str
    group: str = ""
    record: str = ""
    rests_on_mix: bool = False  # the probability owes more to the local mix of types than to the tumour
    defining: tuple[str, ...] = ()  # what defining alterations point to, which stands before all the rest
    reasons: str = ""
    notes: str = ""


def verdict(
    model: Model,
    predictions: Predictions,
    row: int,
    names: list[str],
    alterations: Sequence[DefiningAlteration],
    ledger: Sequence[Entry],
) -> Verdict:
    """What a page says first of one sample, which has these defining `alterations` and this `ledger`."""
    flags: tuple[Flag, ...] = predictions.flags.by_sample[row]  # in the order in which they were raised
    others = [flag for flag in flags if flag.code not in DEFINING_FLAGS]
    # Each alteration has its flag, in the same order.
    defining = list(zip(alterations, (flag for flag in flags if flag.code in DEFINING_FLAGS), strict=False))
    reasons = [f"the {one.name} stops the call" for one, flag in defining if flag.effect == "refuse"]
    refusals = [flag for flag in others if flag.effect == "refuse"]
    reasons += [flag.text for flag in refusals]
    causes = [cause for flag in refusals for cause in _behind(flag, ledger)]
    return replace(
        _of_answer(model, predictions.take(np.array([row])), names),
        defining=tuple(_sentence(flag.text) for _, flag in defining),
        reasons=" ".join([_sentence(*reasons), *causes]),
        notes=_sentence(*(flag.text for flag in others if flag.effect != "refuse")),
    )


def _behind(refusal: Flag, ledger: Sequence[Entry]) -> Iterator[str]:
    """A model sees only that evidence is lacking. The ledger tells why, or what came in its place."""
    if refusal.code == "not_measured" and any(entry.fate == USED for entry in ledger):
        yield "What was read cannot be judged alone: add the DNA report, or a file of what is lacking."
    if refusal.code == "no_findings":
        left_out = Counter[str]()
        for entry in ledger:
            if (entry.kind, entry.fate) == (FINDINGS, LEFT_OUT):
                left_out[entry.reason] += entry.count
        for reason, count in left_out.most_common():
            yield f"{counted(count, 'line')} did not count: {reason}."


def _sentence(*clauses: str) -> str:
    text = "; ".join(clauses)
    return text and f"{text[0].upper()}{text[1:]}."


def _of_answer(model: Model, sample: Predictions, names: list[str]) -> Verdict:
    probabilities = sample.probabilities[0]
    if not sample.scored[0]:
        sentence = "The model had nothing that it could use, so it gives no probabilities."
        return Verdict("refused", "Refused", sentence)
    if sample.flags.refused[0]:
        return Verdict("refused", "Refused", "The model cannot judge this sample, so it names no type.")
    label, threshold = int(probabilities.argmax()), sample.thresholds[0]
    leading, probability, group = names[label], probabilities[label], _of_group(model, probabilities)
    is_aided = bool(sample.views[0] & {HISTOLOGY, DIFFERENTIAL})
    record = _record(model.calibration, sample.views[0], label, bool(sample.called[0]), threshold)
    record += " No test had a real histology or differential." * is_aided
    if sample.called[0]:
        points = _POINTS.get(sample.evidence[0], "evidence points")
        sentence = f"The tumour's {points} to this origin, with a probability of {_in_words(probability)}."
        if is_aided:
            sentence = f"With your information, {sentence[0].lower()}{sentence[1:]}"
        if len(names) < _FEW_TYPES and OTHER not in model.classes:
            sentence += f" That holds only if the tumour is of one of the {len(names)} types that this model knows."
        return Verdict("call", leading, sentence, group, record)
    close = percent(probability) == percent(threshold)
    short = "which is just short of what a call needs" if close else f"but a call needs {_in_words(threshold)}"
    why = why_unsure(sample, 0)
    sentence = f"{leading} leads, with a probability of {_in_words(probability)}, {_WHY_UNSURE.get(why, short)}."
    return Verdict("open", "No call", sentence, group, record, rests_on_mix=why == "local_priors")


def why_unsure(predictions: Predictions, row: int) -> str:
    """The code for why a sample that was judged has no call."""
    threshold = predictions.thresholds[row]
    if any(flag.code == "untrusted_type" for flag in predictions.flags_of(row)):
        return "untrusted_type"
    if predictions.probabilities[row].max() >= threshold:
        return "local_priors"
    return "unreliable_evidence" if threshold >= 1 else "below_threshold"


def _of_group(model: Model, probabilities: FloatArray) -> str:
    if not (shared := model.types.shared_group(model.classes, probabilities)):
        return ""
    group, probability = shared
    return f"The leading types belong to one group ({group}), which has a probability of {_in_words(probability)}."


def _record(calibration: Calibration, facts: View, leading: int, is_called: bool, threshold: float) -> str:
    """A sentence on how often calls were right in testing: of the leading type if it has enough, or else of all."""
    tested, of_any_type = (
        calibration.record_for(facts, leading),
        calibration.records.get(calibration.tested_view(facts)),
    )
    if tested is None and of_any_type and of_any_type.is_local:
        return "This was not tested at this centre: none of its held-out patients had this type and such evidence."
    if tested is None:
        return "This was not tested: no real patient with this type and such evidence was held out to check the model."
    of_type = is_called and tested.of_class(leading)["calls"] >= _FEWEST_COUNTED
    counts = tested.of_class(leading if of_type else None)
    calls, right = counts["calls"], counts["right_calls"]
    patients = "this centre's own patients" if tested.is_local else "patients"
    if calls < _FEWEST_COUNTED:
        where = " at this centre" * tested.is_local
        return f"Too few real patients{where} were called on such evidence to tell how often calls are right."
    record = (
        f"In testing on {patients} with such evidence, {right:,} of {calls:,} calls of "
        f"{'this' if of_type else 'any'} type were right."
    )
    if not is_called:
        return f"{record} That does not apply to a type that only leads."
    record += f" That is an average over all calls, with probabilities from {percent(threshold)} up."
    if of_type and tested.falls_short(leading, threshold):
        record += " Even so it is low, so allow for more doubt than the probability shows."
    return record


def _in_words(probability: float) -> str:
    return percent(probability).replace(">", "over ").replace("<", "under ")


def full_names(classes: tuple[str, ...]) -> list[str]:
    """TCGA's codes are spelt out only if most classes are such: elsewhere, ACC may be adenoid cystic carcinoma."""
    known = [_TCGA.get(name.upper().removeprefix("TCGA-")) for name in classes]
    is_tcga = sum(map(bool, known)) > _ENOUGH_TO_BE_SURE * len(set(classes) - {OTHER})
    return [
        "An unnamed rare type" if name == OTHER else full if full and is_tcga else name
        for name, full in zip(classes, known, strict=True)
    ]
