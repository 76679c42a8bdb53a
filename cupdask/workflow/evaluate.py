"""The evaluate command: cross-validate recipes, or test a trained model."""

from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cupdask import storage
from cupdask.cluster.connect import connect
from cupdask.cluster.workers import Workers
from cupdask.cohort.selection import SampleBlock, Selection
from cupdask.cohort.store import Cohort, open_cohort
from cupdask.commands import EvaluateOptions, command
from cupdask.errors import InputError
from cupdask.evaluation.cross_validation import (
    CrossValidation,
    FinishedFolds,
    folds_by_value,
    hold_outs,
    least_share_trained_on,
    outer_folds,
)
from cupdask.evaluation.dossier import LABEL_MAP, PRIORS, TABLES, Dossier
from cupdask.evaluation.external import label_warning, labels_for, overlap_warning, scorable, unseen_by
from cupdask.evaluation.metrics import FoldResult, breakdown_columns, model_metrics, sheet_column
from cupdask.evaluation.outcomes import outcomes, strata
from cupdask.evidence.views import including
from cupdask.ingestion.fingerprints import digest, sha256_of
from cupdask.modalities.pathology.likelihoods import DIFFERENTIAL, HISTOLOGY
from cupdask.models.catalogue import RECIPES, Recipe, recipes
from cupdask.models.predictions import Predictions
from cupdask.models.store.folder import SavedModel, is_model, locate_model
from cupdask.report.dossier import dossier_values, wrong_call_pages
from cupdask.report.pages import render
from cupdask.report.patient.page import RunNote
from cupdask.report.performance import Tested, performance_sections
from cupdask.sampling.case_mix import local_shares
from cupdask.sampling.masking import Masking
from cupdask.versions import package_versions
from cupdask.workflow.predict import patient_reports
from cupdask.workflow.predictor import Predictor, edit_and_mask, evidence_edit
from cupdask.workflow.result_files import write_json, write_report, write_table
from cupdask.workflow.result_folder import Subject, require_results_folder, results_folder
from cupdask.workflow.training_inputs import TrainingInputs, require_model_admitted

_FINISHED_FOLDS = ".folds"  # in `out`, until the evaluation ends
_OPINIONS = (HISTOLOGY, DIFFERENTIAL)  # columns that a pathologist may have filled in with the answer in mind


@command
def evaluate(options: EvaluateOptions) -> dict[str, Any]:
    """Cross-validate one model or several, write the results to `out`, and return its metrics.json.

    A `model` that is packaged, or the folder of a trained one, is scored as it is, on the patients that it never saw,
    and gets a validation dossier. If `hold_out` is True, the test is the XGBoost paper's single split.
    """
    require_results_folder(options.out)
    evaluation = _Evaluation(options)
    cohort, learning = evaluation.cohort, evaluation.learning
    folders = {name: url for name in options.model if name not in RECIPES and is_model(url := locate_model(name))}
    trained = {url.rpartition("/")[2]: Predictor.load(url).with_priors(options.priors) for url in folders.values()}
    to_train = recipes([name for name in options.model if name not in folders], options.set)
    plans = [evaluation.plan(name, recipe.suited_to(cohort)) for name, recipe in to_train.items()]
    names = {*trained, *to_train}
    if len(names) < len(set(options.model)):
        raise InputError("Two of the models have the same name, and their results would share a folder. Rename one.")

    warnings, today = {name: evaluation.warnings(name, one.saved) for name, one in trained.items()}, date.today()
    with results_folder(options.out, "evaluate", ["report.html", "metrics.json"], options.overwrite) as results:
        tables = [f"{name}/{table}.tsv" for name in names for table in ("predictions", "probabilities")]
        tables += [f"{name}/{table}.tsv" for name in trained for table in (*TABLES, "wrong_calls")]
        tables += [f"reports/{name}/index.html" for name in trained]
        results.claim(Subject.of_cohort(cohort, names), tables)
        tested, dossiers = dict[str, Tested](), dict[str, Dossier]()
        with connect(options.cluster, options.workers) as workers, workers.meanwhile(_import_metrics):
            for name, predictor in trained.items():
                tested[name], dossiers[name] = evaluation.validate(predictor, f"{results.draft}/{name}", workers)
                _write_dossier(results.draft, name, dossiers[name], predictor, today, workers)
            for plan in plans:
                tested[plan.name] = evaluation.cross_validate(plan, f"{results.draft}/{plan.name}", workers)
        metrics = {
            "folds": "hold-out" if options.hold_out else options.folds,
            **({"held_out": evaluation.held_out} if evaluation.held_out else {}),
            "repeats": options.repeats,
            "models": {name: model.metrics for name, model in tested.items()},
            "warnings": [warning for of_model in warnings.values() for warning in of_model],
            "provenance": learning.provenance(cohort),
        }
        write_json(f"{results.draft}/metrics.json", metrics)
        summary, sections = evaluation.design * bool(plans), performance_sections(tested, dossiers)
        page = dossier_values(dossiers, warnings, today, prints_plots=bool(plans)) if dossiers else {}
        write_report(results.draft, "Evaluation report", ", ".join(tested), summary, sections, **page)
    storage.remove(f"{options.out}/{_FINISHED_FOLDS}")
    return metrics


class _Evaluation:
    """What the tests of all the models share. `held_out` and `breakdowns` are columns of the cohort's sheet."""

    def __init__(self, options: EvaluateOptions) -> None:
        self.options, self.learning = options, options.part(TrainingInputs)
        self.cohort = open_cohort(options.cohort)
        self.resources = self.learning.resources(self.cohort)
        sheet, hold_out = self.cohort.samples, options.hold_out
        self.held_out = sheet_column(hold_out, sheet, "--hold-out") if isinstance(hold_out, str) else None
        if self.held_out and options.repeats > 1:
            raise InputError("Each repeat of --hold-out COLUMN would have the same folds. Leave out --repeats.")
        self.breakdowns = breakdown_columns([*options.by, *filter(None, [self.held_out])], sheet)
        self.paired = _paired_cohort(options.paired, self.cohort)

    @property
    def design(self) -> str:
        """The report's sentence on how the patients were split."""
        splits = "One held-out split" if self.options.hold_out else f"{self.options.folds}-fold cross-validation"
        splits = f"Each {self.held_out} held out in turn" if self.held_out else splits
        repeats = f", repeated {self.options.repeats} times" if self.options.repeats > 1 else ""
        return f"{splits}, with patients kept whole{repeats}."

    def warnings(self, name: str, saved: SavedModel) -> list[str]:
        """What must stand beside the figures of a trained model."""
        of_overlap = overlap_warning(saved, self.cohort, name)
        return list(filter(None, (of_overlap, label_warning(saved, self.cohort.samples, self.learning.new_labels()))))

    def plan(self, name: str, recipe: Recipe) -> CrossValidation:
        """A model's folds. Whatever can be refused is refused here, before any worker starts."""
        options, everyone = self.options, self.learning.training_set(name, recipe, self.cohort, self.resources)
        share = least_share_trained_on(options.folds, options.hold_out)
        require_model_admitted(options.cluster, name, recipe, everyone, share)
        if self.held_out:
            folds = folds_by_value(everyone, self.held_out)
        elif options.hold_out:
            folds = hold_outs(everyone, options.repeats)
        else:
            folds = outer_folds(everyone, options.folds, options.repeats)
        priors = local_shares(options.priors, everyone.classes, everyone.shares)
        return CrossValidation(name, recipe, everyone, folds, self.paired, priors)

    def cross_validate(self, plan: CrossValidation, folder: str, workers: Workers) -> Tested:
        """Run the folds that no earlier run finished, and write the predictions into `folder`."""
        everyone, settings = plan.everyone, plan.recipe.model_dump(mode="json")
        paired, priors = self.paired and self.paired.snapshot, None if plan.priors is None else plan.priors.tolist()
        inputs = everyone.fingerprint, self.options.folds, self.learning.digest_of_files(), paired
        key = digest(plan.name, settings, inputs, self.held_out, priors, package_versions())
        results = plan.run(self.resources, workers, FinishedFolds(f"{self.options.out}/{_FINISHED_FOLDS}/{key}"))
        samples, labels, seed = everyone.samples, everyone.labels, everyone.seed_for("bootstrap")
        _write_predictions(folder, results, samples)
        metrics = model_metrics(results, samples, labels, everyone.classes, self.breakdowns, seed, everyone.targets)
        chosen = [{"repeat": result.repeat, "fold": result.fold, **result.chosen} for result in results]
        return Tested.of(metrics | {"settings": settings, "chosen": chosen}, results, samples, labels)

    def validate(self, predictor: Predictor, folder: str, workers: Workers) -> tuple[Tested, Dossier]:
        """Test a trained model on the patients that it never saw, and write the predictions into `folder`."""
        cohort, saved, label_map = self.cohort, predictor.saved, self.learning.new_labels()
        unseen = unseen_by(saved, cohort)
        samples, selection = cohort.samples[unseen].reset_index(drop=True), cohort.everyone().where(unseen)
        labels, classes, groups = labels_for(saved, samples, label_map)
        if not (labels >= 0).any():
            raise InputError(
                f"{cohort.url} has no labelled tumour that the model did not train on"
                f"{', but for some that are labelled only with a group' * bool(groups.any())}. Give another cohort."
            )
        predictions = _predict_as_tested(predictor, cohort, selection, workers)
        results = [FoldResult(1, 1, np.arange(len(samples)), predictions)]
        labels = np.where(scorable(labels >= 0, predictions.scored), labels, -1)
        _write_predictions(folder, results, samples)

        blinded = None
        if any(including(predictions.views, [opinion]).any() for opinion in _OPINIONS):
            without_opinions = _predict_as_tested(predictor, cohort, selection, workers, Masking(columns=_OPINIONS))
            blinded = outcomes(saved, cohort, unseen, without_opinions, label_map)
        files = {LABEL_MAP: self.options.label_map, PRIORS: self.options.priors}
        dossier = Dossier(
            saved,
            predictor.version,
            cohort,
            outcomes(saved, cohort, unseen, predictions, label_map),
            blinded,
            strata(cohort, saved.model.needs, self.breakdowns),
            {kind: sha256_of(path) for kind, path in files.items() if path},
        )
        metrics = model_metrics(results, samples, labels, classes, self.breakdowns, 0, groups)
        return Tested.of(metrics | {"dossier": dossier.record()}, results, samples, labels), dossier


def _import_metrics(_: Workers) -> None:
    """Import what scores the results while the driver only waits for them. It takes most of a second."""
    import sklearn.metrics  # noqa: F401


def _predict_as_tested(
    predictor: Predictor, cohort: Cohort, selection: Selection, workers: Workers, masking: Masking | None = None
) -> Predictions:
    """The predictions without what would give a test away, and without whatever else `masking` hides."""
    masked = workers.put(_masked(predictor, cohort, masking or Masking()))
    return Predictions.concatenate(workers.map(_predictions, selection.blocks, masked, stage="Predicting"))


def _masked(predictor: Predictor, cohort: Cohort, masking: Masking) -> Predictor:
    return replace(predictor, edit=partial(edit_and_mask, evidence_edit(predictor.saved, cohort), masking))


def _predictions(block: SampleBlock, predictor: Predictor) -> Predictions:
    return predictor.answer(block)[1]


def _write_dossier(out: str, name: str, dossier: Dossier, predictor: Predictor, day: date, workers: Workers) -> None:
    """The dossier's tables, and the report of each wrong call. The model is told as much as it was in the test."""
    for table in TABLES:
        write_table(f"{out}/{name}/{table}.tsv", getattr(dossier, table))
    wrong_calls = dossier.wrong_calls.assign(report=wrong_call_pages(name, dossier))
    write_table(f"{out}/{name}/wrong_calls.tsv", wrong_calls)
    # Each report links to this page. It is always written, so that a run without a wrong call replaces older reports.
    storage.write_bytes(f"{out}/reports/{name}/index.html", render("to_dossier.html").encode())
    if len(wrong_calls):
        selection = dossier.cohort.everyone().where(dossier.outcomes.index.isin(wrong_calls.index))
        paths = selection.split(wrong_calls["report"].sort_index().to_numpy(object))
        tasks, masked = list(zip(selection.blocks, paths, strict=True)), _masked(predictor, dossier.cohort, Masking())
        workers.map(_write_reports, tasks, workers.put(masked), out, RunNote(day, ()), stage="Writing reports")


def _write_reports(task: tuple[SampleBlock, np.ndarray], predictor: Predictor, out: str, run: RunNote) -> None:
    block, paths = task
    pages = patient_reports(predictor, block, *predictor.answer(block), run)
    for row, path in enumerate(paths):
        storage.write_bytes(f"{out}/{path}", pages.page(row).encode())


def _paired_cohort(url: str | None, first: Cohort) -> Cohort | None:
    if url is None:
        return None
    second = open_cohort(url)
    if not second.samples["patient"].isin(first.samples["patient"]).any():
        raise InputError(f"{url} shares no patient with {first.url}, so it cannot be --paired with it.")
    if first.build and second.build and first.build != second.build:
        raise InputError(f"{url} is on {second.build}, but {first.url} is on {first.build}. Ingest it with --chain.")
    return second


def _write_predictions(folder: str, results: list[FoldResult], samples: pd.DataFrame) -> None:
    order = np.argsort(np.concatenate([result.repeat * len(samples) + result.rows for result in results]))
    for name, tabulate in {"predictions": Predictions.table, "probabilities": Predictions.probability_table}.items():
        tables = []
        for result in results:
            table = tabulate(result.predictions, samples["sample"].iloc[result.rows])
            table.insert(1, "repeat", result.repeat, allow_duplicates=True)
            table.insert(2, "fold", result.fold, allow_duplicates=True)
            tables.append(table)
        write_table(f"{folder}/{name}.tsv", pd.concat(tables).iloc[order])
