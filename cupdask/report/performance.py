"""The sections of the evaluation report."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cupdask.calibration.calibration import PRECISION
from cupdask.evaluation.metrics import Answers, FoldResult, pooled_answers
from cupdask.evidence.views import DNA, RNA
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.report import plots
from cupdask.report.pages import Section, flat
from cupdask.sampling.tissues import stated_purity

_HEADLINES = {
    "macro_pr_auc": "PR-AUC (macro)",
    "top1_accuracy": "Top-1 accuracy",
    "top3_accuracy": "Top-3 accuracy",
    "set_coverage": "Prediction set holds the truth",
    "share_called": "Share called",
    "call_precision": "Calls that were right",
}
_DETAILS = {"balanced_accuracy": "Balanced accuracy", "calibration_error": "Calibration error", "log_loss": "Log loss"}
_OF_GROUPS = {
    "tumours": "tumours",
    "top1_accuracy": "top-1",
    "top3_accuracy": "top-3",
    "share_called": "share called",
    "call_precision": "calls right",
}
_GRID = np.linspace(0, 1, 101)
_MIN_IN_BIN = 5


@dataclass(frozen=True)
class Tested:
    """A model's entry in metrics.json, with its first repeat's `answers` and those tumours' stated `purity`."""

    metrics: Mapping[str, Any]
    answers: Answers
    purity: FloatArray

    @classmethod
    def of(
        cls, metrics: Mapping[str, Any], results: Sequence[FoldResult], samples: pd.DataFrame, labels: IntArray
    ) -> "Tested":
        first = [fold for fold in results if fold.repeat == 1]
        answers = pooled_answers(first, labels, len(metrics["confusion_matrix"]["classes"]))
        return cls(metrics, answers, stated_purity(samples)[answers.rows])

    @property
    def classes(self) -> Sequence[str]:
        return self.metrics["confusion_matrix"]["classes"]


Models = Mapping[str, Tested]


def performance_sections(models: Models, with_dossier: Collection[str] = ()) -> list[Section]:
    """The sections of an evaluation report that these models' results allow. A dossier has its own strata."""
    others = {name: tested for name, tested in models.items() if name not in with_dossier}
    return [
        *(section for part in (_side_by_side, _calibration, _confusion, _curves) for section in part(models)),
        *(one for part in (_by_purity, _by_simulated_purity, _by_gene_count, _breakdowns) for one in part(others)),
        *_by_evidence(others),
    ]


def _side_by_side(models: Models) -> Iterator[Section]:
    names = {"tumours": "Tumours"} | _HEADLINES | _DETAILS
    table = pd.DataFrame(
        {name: [tested.metrics[key] for key in names] for name, tested in models.items()}, names.values(), dtype=float
    ).rename_axis("metric")

    def with_interval(metrics: Mapping[str, Any], key: str) -> str:
        value, interval = metrics[key], metrics["intervals"].get(key)
        text = "\N{EN DASH}" if value is None else f"{value:,.0f}" if key == "tumours" else f"{value:.3f}"
        ends = [f"{end:.3f}" for end in interval or ()]
        # Resamples that all agree show that there are too few tumours, and not that the figure is certain.
        return text + (" ({}\N{EN DASH}{})".format(*ends) if len(set(ends)) == 2 else "")

    on_page = pd.DataFrame(
        {name: [with_interval(tested.metrics, key) for key in names] for name, tested in models.items()}, table.index
    )
    text = (
        "In brackets are 95% intervals (with repeats, of the first). Those of shares are exact, and allow for patients "
        "with several tumours. The others are from resampling the patients."
    )
    yield Section(
        "models",
        "The models side by side",
        text,
        flat(table),
        plots.bars(table.loc[list(_HEADLINES.values())], ""),
        flat(on_page),
    )


def _precision_recall(positive: BoolArray, score: FloatArray) -> FloatArray:
    from sklearn.metrics import precision_recall_curve  # slow to import, so not before the workers have their tasks

    precision, recall, _ = precision_recall_curve(positive, score)
    return precision[-2::-1][np.searchsorted(recall[-2::-1], _GRID.clip(1e-9))]


def _roc(positive: BoolArray, score: FloatArray) -> FloatArray:
    from sklearn.metrics import roc_curve

    return np.interp(_GRID, *roc_curve(positive, score)[:2])


def _curves(models: Models) -> Iterator[Section]:
    kinds = (
        ("precision_recall", "Precision and recall by type", _precision_recall, "pr_auc", "recall", "precision"),
        ("roc", "ROC curves by type", _roc, "roc_auc", "false-positive rate", "recall"),
    )
    for file, title, trace, area, x, y in kinds:
        curves: dict[str, dict[str, FloatArray]] = {}
        for name, tested in models.items():
            for number in np.unique(tested.answers.labels):
                if not (positive := tested.answers.labels == number).all():
                    points = np.column_stack([_GRID, trace(positive, tested.answers.probabilities[:, number])])
                    curves.setdefault(tested.classes[number], {})[name] = points
        if not curves:
            continue
        rows = [
            (kind, name, *point) for kind, lines in curves.items() for name, points in lines.items() for point in points
        ]
        areas = pd.DataFrame(
            {
                name: {kind: entry[area] for kind, entry in tested.metrics["by_class"].items()}
                for name, tested in models.items()
            },
            dtype=float,
        )
        text = (
            "Each type against all the others (with repeats, in the first). The table has the areas under the curves."
        )
        svg = plots.panels(curves, f"Across: {x}. Up: {y}.")
        yield Section(
            file, title, text, pd.DataFrame(rows, columns=["type", "model", x, y]), svg, flat(areas.rename_axis("type"))
        )


def _confusion(models: Models) -> Iterator[Section]:
    for number, (name, tested) in enumerate(models.items(), 1):
        counts = np.array(tested.metrics["confusion_matrix"]["true_by_predicted"])
        table = pd.DataFrame(counts, pd.Index(tested.classes, name="true type"), tested.classes)
        svg = plots.heat_map(
            table / counts.sum(axis=1, keepdims=True).clip(1),
            "Share of the true type",
            np.where(counts, counts.astype(str), ""),
            signed=False,
        )
        wrong = counts * (1 - np.eye(len(counts), dtype=int))
        on_page = pd.DataFrame(tested.metrics["by_class"].values(), pd.Index(tested.metrics["by_class"], name="type"))
        on_page = on_page[["tumours", "recall", "precision", "calls", "call_precision"]].astype(
            {"call_precision": float}
        )
        on_page = on_page.rename(columns={"calls": "calls naming it", "call_precision": "of those, right"})
        on_page["most often taken for"] = pd.Series(
            np.where(wrong.any(axis=1), table.columns[wrong.argmax(axis=1)], ""), table.index
        )
        text = "Rows are true types and columns leading types, called or not, summed over any repeats."
        yield Section(f"confusion_{number}", f"Confusion matrix: {name}", text, flat(table), svg, flat(on_page))


def _stacked(tables: Mapping[str, Any]) -> pd.DataFrame:
    filled = {name: table for name, rows in tables.items() if len(table := pd.DataFrame(rows))}
    return pd.concat(filled, names=["model"]).reset_index(0).reset_index(drop=True) if filled else pd.DataFrame()


def _calibration(models: Models) -> Iterator[Section]:
    table = _stacked({name: tested.metrics["calibration"] for name, tested in models.items()})
    svg = plots.lines(table, "model", "probability", "accuracy", guide=np.array([(0, 0), (1, 1)]))
    text = "How often the leading type was right, by its probability. A calibrated model follows the dashed line."
    yield Section("calibration", "Calibration", text, table, svg)
    if len(table := _stacked({name: tested.metrics["precision_by_share_called"] for name, tested in models.items()})):
        svg = plots.lines(table, "model", "share_called", "precision", guide=np.array([(0, PRECISION), (1, PRECISION)]))
        text = f"The most confident tumours are called first. Calls aim for the dashed {PRECISION:.0%}."
        on_page = table[table.groupby("model").cumcount(ascending=False) % 10 == 0]
        yield Section("share_called", "Calls right against the share called", text, table, svg, on_page)


def _by_purity(models: Models) -> Iterator[Section]:
    tables = {}
    for name, tested in models.items():
        right = tested.answers.probabilities.argmax(axis=1) == tested.answers.labels
        bands = pd.DataFrame({"purity": tested.purity, "right": right}).groupby(np.minimum(tested.purity * 5 // 1, 4))
        bins = bands.agg(purity=("purity", "mean"), tumours=("right", "size"), accuracy=("right", "mean"))
        tables[name] = bins[bins["tumours"] >= _MIN_IN_BIN].reset_index(drop=True)
    if len(table := _stacked(tables)):
        text = "Top-1 accuracy of the tumours whose purity the sheet gives, in bands of 0.2."
        yield Section("purity", "Accuracy by purity", text, table, plots.lines(table, "model", "purity", "accuracy"))


def _by_simulated_purity(models: Models) -> Iterator[Section]:
    tables = {}
    for name, tested in models.items():
        for scale in ("linear", "log"):
            experiments = (
                tested.metrics.get("experiments", {}).get(f"S_{scale}{end}", {}) for end in ("", "_low_purity")
            )
            if len(bins := pd.DataFrame([row for one in experiments for row in one.get("by_purity", ())])):
                bins = bins.assign(purity=(bins["from"] + bins["to"]) / 2, accuracy=bins["accuracy"] * bins["samples"])
                sums = bins.groupby("purity")[["samples", "accuracy"]].sum().reset_index()
                tables[f"{name}, {scale}"] = sums.assign(accuracy=sums["accuracy"] / sums["samples"])
    if len(table := _stacked(tables)):
        text = (
            "Simulated metastases: held-out tumours mixed with held-out normal tissue, on the linear or the log scale."
        )
        svg = plots.lines(table, "model", "purity", "accuracy")
        yield Section("simulated_purity", "Accuracy by simulated purity", text, table, svg)


def _by_gene_count(models: Models) -> Iterator[Section]:
    tables = {}
    for name, tested in models.items():
        folds = (fold.get("rna", {}).get("xgboost", fold) for fold in tested.metrics.get("chosen", ()))
        if trials := [trial for fold in folds for trial in fold.get("accuracy_by_gene_count", ())]:
            curve = pd.DataFrame(trials).rename(columns={"n_genes": "genes"})
            tables[name] = curve.groupby("genes", as_index=False).mean()
    if len(table := _stacked(tables)):
        text = "On the inner folds, which choose the number of genes; averaged over the outer folds."
        svg = plots.lines(table, "model", "genes", "accuracy", log="x")
        yield Section("gene_counts", "Accuracy by number of genes", text, table, svg)


def _breakdowns(models: Models) -> Iterator[Section]:
    columns = dict.fromkeys(column for tested in models.values() for column in tested.metrics["breakdowns"])
    for number, column in enumerate(columns, 1):
        groups = {name: tested.metrics["breakdowns"].get(column, {}) for name, tested in models.items()}
        table = _by_group(groups).sort_values("group", kind="stable")
        text = "By this column of the sample sheet."
        yield Section(f"breakdown_{number}", f"By {column}", text, table, _accuracy_bars(table))


def _by_evidence(models: Models) -> Iterator[Section]:
    """The files keep the keys of metrics.json. The page has words, and the figures with nothing hidden to compare."""
    for part, title, text in (
        ("without", "With evidence hidden", "The same tumours and models, without one kind of evidence."),
        ("paired", "Paired patients", "The same patients, as this cohort and the paired one measured them."),
    ):
        groups = {name: tested.metrics[part] for name, tested in models.items() if tested.metrics.get(part)}
        if not groups:
            continue
        table = _by_group(groups).sort_values("group", kind="stable")
        on_page = table.assign(group=table["group"].map(_in_words))
        if part == "without":
            whole = _by_group({name: {"all the evidence": models[name].metrics} for name in groups})
            on_page = pd.concat([whole, on_page.assign(group="without " + on_page["group"])], ignore_index=True)
        yield Section(part, title, text, table, _accuracy_bars(on_page), on_page.rename(columns={"group": "evidence"}))


def _in_words(key: str) -> str:
    return key.upper() if key in (DNA, RNA) else key.replace("_", " ")


def _by_group(by_model: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    rows = [
        (group, name, *map(entry.get, _OF_GROUPS))
        for name, groups in by_model.items()
        for group, entry in groups.items()
    ]
    return pd.DataFrame(rows, columns=["group", "model", *_OF_GROUPS.values()]).astype({"calls right": float})


def _accuracy_bars(table: pd.DataFrame) -> str:
    return plots.bars(table.pivot_table("top-1", "group", "model", sort=False), "Top-1 accuracy")
