"""The adapt command: fit a trained model to a centre's own tumours."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from cupdask.calibration.adapting import FEWEST_TUMOURS
from cupdask.calibration.calibration import PRECISION, Calibrated
from cupdask.cluster.executor import executor_for
from cupdask.cohort.store import Cohort, open_cohort
from cupdask.commands import AdaptOptions, command
from cupdask.errors import InputError, some_of
from cupdask.evaluation.binomial import SHORT, Share
from cupdask.evaluation.external import label_warning, labels_for, overlap_warning, scorable, unseen_by
from cupdask.evaluation.metrics import Answers
from cupdask.evaluation.outcomes import LEARNT, LEFT_OUT, NORMAL
from cupdask.evidence.views import view_name
from cupdask.models.adapting import Centre, adapted, consult
from cupdask.models.store.folder import SavedModel, require_free, save_model
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.sampling.folds import patient_folds
from cupdask.sampling.labels import OTHER
from cupdask.workflow.predictor import Predictor, evidence_edit, is_small
from cupdask.workflow.training_inputs import TrainingInputs

_FOLDS = 5
_NEGLIGIBLE = 1e-6  # a difference in log loss that rounding alone can make
_MOST_TUMOURS = 10_000  # more would hardly move a weight, and are better used to train a model
_LEFT_OUT = LEFT_OUT | {
    "group": "Only a group as its label, which counts only with --consecutive",
    "surplus": f"Beyond the {_MOST_TUMOURS:,} that adapting uses",
}

logger = logging.getLogger(__name__)


@command
def adapt(options: AdaptOptions) -> dict[str, Any]:
    """Fit a trained model to a centre's labelled tumours, save it in the folder `out`, and return how both fared.

    The weights, the threshold and the network move only where cross-validation shows a gain, and only for the types
    that the cohort has. How common those are is learnt only from `consecutive` cases, among which a label may
    also be a group of types.
    `label_map` renames the cohort's types to the model's. Patients whom the model has learnt from are left out.
    """
    if options.out == options.model:
        raise InputError("The adapted model must not replace its parent. Choose another --out.")
    require_free(options.out, options.overwrite)
    predictor, opened, learning = (
        Predictor.load(options.model),
        open_cohort(options.cohort),
        options.part(TrainingInputs),
    )
    parent, new_labels = predictor.saved, learning.new_labels()
    (labels, _, groups), unseen = labels_for(parent, opened.samples, new_labels), unseen_by(parent, opened)
    warnings = [overlap_warning(parent, opened, predictor.name), label_warning(parent, opened.samples, new_labels)]
    is_group = groups.any(axis=1)
    usable = ((labels >= 0) | (is_group & options.consecutive)) & unseen
    _require_enough(usable & ~is_group, opened)
    chosen = _sampled(usable, options.seed)
    reasons = {
        LEARNT: ~unseen,
        NORMAL: (opened.samples["sample_type"] == "normal").to_numpy(),
        "unlabelled": (opened.samples["cancer_type"] == "").to_numpy(),
        "label_dropped": (labels < 0) & ~is_group,
        "group": ~usable,
        "surplus": ~chosen,
    }
    selection = opened.everyone().where(chosen)
    with executor_for(is_small(selection), options.cluster, options.workers) as executor:
        consulted = consult(parent.model, selection, evidence_edit(parent, opened), executor)

    scored = scorable(chosen[chosen], consulted.opinion.scored[consulted.is_whole])
    chosen[chosen], consulted = scored, consulted.take(scored[consulted.tumours])
    consulted = replace(consulted, tumours=(np.cumsum(scored) - 1)[consulted.tumours])
    _require_enough(chosen & ~is_group, opened)
    labels, patients, classes = labels[chosen], opened.samples["patient"][chosen], parent.model.classes
    folds = patient_folds(labels, patients.factorize()[0], _FOLDS, options.seed)
    possible = groups[chosen] | (labels[:, None] == np.arange(len(classes)))
    known = np.where(labels < len(classes), labels, -1)
    centre = Centre(known, folds, ~patients.duplicated().to_numpy(), possible, options.consecutive)
    with threadpool_limits(1):  # threads add in an order that depends on the machine
        adaptation = adapted(parent.model, consulted, centre)
    warnings.append(_absent_types_warning(classes, possible))

    answers = {
        name: _answers(getattr(adaptation, name), adaptation.refused, possible) for name in ("parent", "adapted")
    }
    summary = {
        "parent": {"model": predictor.name, "version": predictor.version, **_of_its_parent(parent)},
        "tumours": len(labels),
        "consecutive": options.consecutive,
        "scores": {name: _scores(one) for name, one in answers.items()},
        "views": {
            view_name(facts): {"tumours": size, "uses": name} for facts, (name, size) in adaptation.views.items()
        },
        "warnings": list(filter(None, warnings)),
    }
    made, local = parent.provenance, learning.provenance(opened)
    provenance = {
        **made,
        **{key: [*made[key], *local[key]] for key in ("snapshot", "files")},
        "reserve": 0,  # it may now have learnt from the patients whom its parent held back
        "label_map": {**made["label_map"], **local["label_map"]},
        "adapted": summary | {"seed": options.seed, "versions": local["versions"]},
    }
    require_free(options.out, options.overwrite)
    save_model(replace(parent, provenance=provenance, model=adaptation.model), options.out)
    return summary | {
        "group_labelled": int(centre.is_group.sum()),
        "left_out": _left_out(reasons | {"no_evidence": ~chosen}),
        "advice": advice(answers["parent"], answers["adapted"], patients.factorize()[0]),
    }


def advice(parent: Answers, adapted: Answers, patients: IntArray) -> str:
    """Which of two models to use, from their answers for the same held-out tumours.

    If either's calls are right too seldom, wrong calls decide. Otherwise the log loss does, as it does in the fit.
    """
    calls = [Share(int((_is_right(one) & one.called).sum()), int(one.called.sum())) for one in (parent, adapted)]
    before, after = (share.total - share.hits for share in calls)
    if before != after and any(share.against(PRECISION) == SHORT for share in calls):
        return (
            f"Use the {'adapted' if after < before else 'parent'} model: calls fell short of {PRECISION:.0%} right "
            f"here, and it made fewer wrong ones ({min(before, after):,} against {max(before, after):,})."
        )
    gains = pd.Series(_log_losses(parent) - _log_losses(adapted)).groupby(patients).mean()
    if abs(gains.mean()) <= max(gains.sem(), _NEGLIGIBLE):
        return (
            "Either model will do: on these tumours as they are, their log losses are within a standard error. "
            "The adapted model's reports quote this centre's own track record."
        )
    return (
        f"Use the {'adapted' if gains.mean() > 0 else 'parent'} model: it gave the true types more probability. "
        "Its log loss is lower by more than a standard error."
    )


def _is_right(answers: Answers) -> BoolArray:
    return answers.probabilities.argmax(axis=1) == answers.labels


def _log_losses(answers: Answers) -> FloatArray:
    """As in the fit, no single tumour may outweigh the rest."""
    return -np.log(answers.probabilities[np.arange(len(answers)), answers.labels].clip(1e-4))


def _require_enough(with_type: BoolArray, cohort: Cohort) -> None:
    if (n_patients := cohort.samples["patient"][with_type].nunique()) < FEWEST_TUMOURS:
        raise InputError(
            f"Adapting needs {FEWEST_TUMOURS} patients with a tumour of one known type that the model can read and has "
            f"not learnt from, but {cohort.url} has {n_patients}. See cupdask info."
        )


def _sampled(usable: BoolArray, seed: int) -> BoolArray:
    """The `usable` tumours, or a sample of them if they are very many."""
    chosen = np.zeros_like(usable)
    chosen[np.random.default_rng(seed).permutation(np.flatnonzero(usable))[:_MOST_TUMOURS]] = True
    return chosen


def _left_out(reasons: Mapping[str, BoolArray]) -> dict[str, int]:
    """How many samples were left out for each reason, in words. A sample counts under the first that holds for it."""
    first = np.select(list(reasons.values()), list(reasons), "")
    return {_LEFT_OUT[reason]: count for reason in reasons if (count := int((first == reason).sum()))}


def _absent_types_warning(classes: tuple[str, ...], possible: BoolArray) -> str | None:
    if not (names := [name for label, name in enumerate(classes) if not possible[:, label].any() and name != OTHER]):
        return None
    warning = (
        f"Adapting had no tumour of {len(names)} of the model's types, such as {some_of(names)}. They keep the "
        "parent's probabilities, and the scores say nothing of them."
    )
    logger.warning(warning)
    return warning


def _of_its_parent(parent: SavedModel) -> dict[str, Any]:
    return {"parent": parent.provenance["adapted"]["parent"]} if "adapted" in parent.provenance else {}


def _answers(answers: Calibrated, refused: BoolArray, possible: BoolArray) -> Answers:
    """The answers beside the truth. A last column stands for the types that the model lacks.

    The classes of a tumour's group are scored as one: the first of them takes the probability of all.
    """
    widths, rows = ((0, 0), (0, 1)), np.arange(len(possible))
    truth = np.column_stack([possible, ~possible.any(axis=1)])
    probabilities, sets = np.pad(np.nan_to_num(answers.probabilities), widths), np.pad(answers.sets, widths)
    labels, merged, merged_sets = truth.argmax(axis=1), probabilities * ~truth, sets & ~truth
    merged[rows, labels], merged_sets[rows, labels] = (probabilities * truth).sum(axis=1), (sets & truth).any(axis=1)
    return Answers(rows, labels, merged, merged_sets, answers.called & ~refused, ~refused)


def _scores(answers: Answers) -> dict[str, float | None]:
    return {name: None if value is None else float(value) for name, value in answers.headline().items()}
