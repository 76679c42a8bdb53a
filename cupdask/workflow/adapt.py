"""The adapt command: fit a trained model to a centre's own tumours."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from cupdask.calibration.adapting import FEWEST_TUMOURS
from cupdask.calibration.calibration import Calibrated
from cupdask.cluster.executor import executor_for
from cupdask.cohort.store import Cohort, open_cohort
from cupdask.commands import AdaptOptions, command
from cupdask.errors import InputError, some_of
from cupdask.evaluation.external import label_warning, labels_for, overlap_warning, scorable, unseen_by
from cupdask.evaluation.metrics import Answers
from cupdask.evidence.views import view_name
from cupdask.models.adapting import Adaptation, Centre, adapted, consult
from cupdask.models.store.folder import SavedModel, require_free, save_model
from cupdask.numerics.arrays import BoolArray, IntArray
from cupdask.sampling.folds import patient_folds
from cupdask.sampling.labels import OTHER
from cupdask.workflow.predictor import Predictor, evidence_edit, is_small
from cupdask.workflow.training_inputs import TrainingInputs

_FOLDS = 5
_MOST_TUMOURS = 10_000  # more would hardly move a weight, and are better used to train a model

logger = logging.getLogger(__name__)


@command
def adapt(options: AdaptOptions) -> dict[str, Any]:
    """Fit a trained model to a centre's labelled tumours, save it in the folder `out`, and return how both fared.

    The weights, the threshold and the network move only where cross-validation shows a gain, and only for the types
    that the cohort has. How common those are is learnt only from `consecutive` cases.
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
    chosen = _chosen((labels >= 0) & unseen, opened, options.seed)
    sampled = np.random.default_rng(options.seed).random(len(labels)) * np.sum((labels >= 0) & unseen) < _MOST_TUMOURS
    grouped = groups[groups.any(axis=1) & unseen & sampled & ~opened.samples["patient"].duplicated().to_numpy()]
    selection = opened.everyone().where(chosen)
    with executor_for(is_small(selection), options.cluster, options.workers) as executor:
        consulted = consult(parent.model, selection, evidence_edit(parent, opened), executor)

    scored = scorable(chosen[chosen], consulted.opinion.scored[consulted.is_whole])
    chosen[chosen], consulted = scored, consulted.take(scored[consulted.tumours])
    consulted = replace(consulted, tumours=(np.cumsum(scored) - 1)[consulted.tumours])
    labels, patients = labels[_chosen(chosen, opened, options.seed)], opened.samples["patient"][chosen]
    folds = patient_folds(labels, patients.factorize()[0], _FOLDS, options.seed)
    known = np.where(labels < len(parent.model.classes), labels, -1)
    with threadpool_limits(1):  # threads add in an order that depends on the machine
        adaptation = adapted(
            parent.model,
            consulted,
            Centre(known, folds, ~patients.duplicated().to_numpy(), grouped, options.consecutive),
        )
    warnings.append(_absent_types_warning(parent.model.classes, known))

    summary = {
        "parent": {"model": predictor.name, "version": predictor.version, **_of_its_parent(parent)},
        "tumours": len(labels),
        "consecutive": options.consecutive,
        "scores": {name: _scores(getattr(adaptation, name), adaptation, labels) for name in ("parent", "adapted")},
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
    return summary


def _chosen(usable: BoolArray, cohort: Cohort, seed: int) -> BoolArray:
    """The `usable` tumours, or a sample of them if they are very many."""
    if (n_patients := cohort.samples["patient"][usable].nunique()) < FEWEST_TUMOURS:
        raise InputError(
            f"Adapting needs {FEWEST_TUMOURS} patients with a labelled tumour that the model can read and has not "
            f"learnt from, but {cohort.url} has {n_patients}. See cupdask info."
        )
    chosen = np.zeros_like(usable)
    chosen[np.random.default_rng(seed).permutation(np.flatnonzero(usable))[:_MOST_TUMOURS]] = True
    return chosen


def _absent_types_warning(classes: tuple[str, ...], labels: IntArray) -> str | None:
    if not (names := [name for label, name in enumerate(classes) if label not in labels and name != OTHER]):
        return None
    warning = (
        f"The cohort has no tumour of {len(names)} of the model's types, such as {some_of(names)}. They keep the "
        "parent's probabilities, and the scores say nothing of them."
    )
    logger.warning(warning)
    return warning


def _of_its_parent(parent: SavedModel) -> dict[str, Any]:
    return {"parent": parent.provenance["adapted"]["parent"]} if "adapted" in parent.provenance else {}


def _scores(answers: Calibrated, adaptation: Adaptation, labels: IntArray) -> dict[str, float | None]:
    """A last column stands for the types that the model lacks."""
    widths, judged = ((0, 0), (0, 1)), ~adaptation.refused
    probabilities, sets = np.pad(np.nan_to_num(answers.probabilities), widths), np.pad(answers.sets, widths)
    called = answers.called & judged
    headline = Answers(np.arange(len(labels)), labels, probabilities, sets, called, judged).headline()
    return {name: None if value is None else float(value) for name, value in headline.items()}
