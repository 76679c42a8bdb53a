"""What a command prints: notes and progress on standard error while it runs, and then a summary of its result."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table

from cupdask import progress
from cupdask.errors import counted
from cupdask.evidence.kinds import FINDINGS, words_for
from cupdask.evidence.views import DNA, RNA
from cupdask.report.pages import report_names
from cupdask.sampling.labels import OTHER

Arguments = Mapping[str, Any]
Lines = Iterator[str | Table]

_ROWS_SHOWN = 12
_SCORES = {
    "top-1": "top1_accuracy",
    "top-3": "top3_accuracy",
    "calibration error": "calibration_error",
    "sets cover": "set_coverage",
    "called": "share_called",
    "calls right": "call_precision",
}
_FACTS = {DNA: "DNA", RNA: "RNA", FINDINGS: "typed findings"}
_SPARE_BLOCKS = 20  # fewer are not worth a mention


@contextmanager
def live_progress() -> Iterator[None]:
    """A context that shows notes and progress: bars on a terminal, and in a log file a line for each finished fold.

    What is not printed on a terminal is usually kept as a log, so lab reports' files are named only on one.
    """
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    bars = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    stages: dict[str, TaskID] = {}

    def update(stage: str, done: int, total: int) -> None:
        if stage not in stages:
            stages[stage] = bars.add_task(stage)
        bars.update(stages[stage], completed=done, total=total)
        if not console.is_terminal and stage.endswith("folds") and done:
            console.print(f"{stage} {done}/{total}")

    def show_privately(lines: Sequence[str], in_log: str) -> None:
        console.print("\n".join(lines) if console.is_terminal else in_log, soft_wrap=True)

    logger, notes = logging.getLogger("cupdask"), _Notes(console)
    logger.setLevel(logging.INFO)
    logger.addHandler(notes)
    try:
        with bars, progress.listening(update), progress.showing_in_terminal(show_privately):
            yield
    finally:
        logger.removeHandler(notes)


class _Notes(logging.Handler):
    """A logging handler that prints notes and warnings above the progress bars."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self.console = console

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning" if record.levelno >= logging.WARNING else "note"
        self.console.print(f"{prefix}: {record.getMessage()}", soft_wrap=True)


def show(command: str, result: Any, options: Arguments) -> None:
    """Print the summary of a command's result on standard output."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    for item in _summary(command, result, options):
        if isinstance(item, str):
            print(item)
        else:
            console.print(item)


def _summary(command: str, result: Any, options: Arguments) -> Lines:
    """Each command has a function of its name below."""
    return globals()[f"_{command}"](result, options)


def _ingest(report: Any, options: Arguments) -> Lines:
    yield from report.lines()


def _info(facts: dict[str, Any], options: Arguments) -> Lines:
    if facts["kind"] == "model":
        yield from _model(facts)
        return
    yield "A cohort. Samples: {samples:,}. Patients: {patients:,}. Batches: {batches:,}.".format(**facts)
    yield f"Evidence: {_measured(facts['measured'])}."
    if facts["calls"]:
        yield f"{facts['calls']:,} mutations, on {_build(facts['build'])}."
    counts = {**facts["cancer_types"], "(normal tissue)": facts["normals"], "(unknown)": facts["unlabelled"]}
    yield _table(("cancer type", "samples"), (row for row in counts.items() if row[1]))
    if facts["blocks"] >= facts["blocks_if_compacted"] + _SPARE_BLOCKS:
        yield "It is stored in {blocks:,} blocks. cupdask compact would make them {blocks_if_compacted:,}.".format(
            **facts
        )
    if facts["unfinished_withdrawal"]:
        yield "A withdrawal is unfinished. The next command that changes the cohort, such as compact, erases its data."
    if verified := facts.get("verified"):
        yield f"Read all {verified['parts']:,} parts, and found no damage."
        if n_old := verified["without_checksums"]:
            yield f"{n_old:,} of them are of format 1 and have no checksums, so some damage to those would not show."


def _model(facts: dict[str, Any]) -> Lines:
    pooled = f", with rarer ones pooled as '{OTHER}'" if OTHER in facts["classes"] else ""
    yield (
        f"The model {facts['model']}, of {len(facts['types'])} cancer types{pooled}, "
        f"trained on {facts['provenance']['samples']:,} samples. It reads "
        f"{', '.join(map(words_for, facts['evidence']))}."
    )
    if adapted := facts["provenance"].get("adapted"):
        parent = "{model}, version {version}".format(**adapted["parent"])
        yield f"It was adapted from {parent}, on {adapted['tumours']:,} tumours."
    yield "In cross-validation" + (" on the centre's patients who were labelled with a type:" if adapted else ":")
    yield _table(
        ("type", "tumours of this type", "of those, ranked first", "calls naming this type", "of those, right"),
        ((name, *counts.values()) for name, counts in facts["performance"].items()),
    )
    if pooled:
        yield f"No call names '{OTHER}'. A call for one of its tumours counts as wrong, under the type named."
    yield from filter(None, [facts["provenance"]["credit"]])
    if facts.get("card"):
        yield f"Its data, accuracy and limits are in {facts['card']}."


def _train(facts: dict[str, Any], options: Arguments) -> Lines:
    yield from _model(facts)
    yield f"Saved in {options['out']}."


def _adapt(summary: dict[str, Any], options: Arguments) -> Lines:
    n_tumours, left_out = summary["tumours"], summary["left_out"]
    yield f"Used {n_tumours:,} of the cohort's {n_tumours + sum(left_out.values()):,} samples."
    if left_out:
        yield _table(("left out", "samples"), left_out.items())
    if n_in_groups := summary["group_labelled"]:
        yield (
            f"Labelled only with a group: {counted(n_in_groups, 'tumour')}. Such tumours count in the mix of types "
            "and in the scores, but not in the weights or the track record."
        )
    yield "Weights are fitted for each kind of evidence. A tumour also serves poorer kinds, with the rest hidden."
    views = dict(sorted(summary["views"].items(), key=lambda view: -view[1]["tumours"])[:_ROWS_SHOWN])
    yield _table(
        ("for a patient with", "tumours to fit on", "the adapted model uses"),
        ((_evidence(name, views), figures["tumours"], figures["uses"]) for name, figures in views.items()),
    )
    mix = "has learnt this centre's" if summary["consecutive"] else "keeps its parent's"
    yield f"For any other evidence, it uses the parent's weights. It {mix} mix of types."
    yield f"Cross-validated on the {n_tumours:,} tumours, with all their evidence:"
    columns = {"log loss": "log_loss", **_SCORES}
    yield _table(
        ("model", *columns),
        ((name, *map(figures.get, columns.values())) for name, figures in summary["scores"].items()),
    )
    yield summary["advice"]
    yield "Calibration error and the share called vary by chance in a few hundred tumours, and do not decide this."
    yield f"Saved in {options['out']}."


def _evidence(view: str, views: Iterable[str]) -> str:
    """A view's name in words. A view serves only the patients whom no richer one of `views` does."""
    facts = view.split("+")
    has_richer = any(set(facts) < set(other.split("+")) for other in views)
    return "other " * has_richer + ", ".join(_FACTS.get(fact, fact.replace("_", " ")) for fact in facts)


def _evaluate(metrics: dict[str, Any], options: Arguments) -> Lines:
    columns, rows = {"PR-AUC": "macro_pr_auc", **_SCORES}, []
    for name, scores in metrics["models"].items():
        rows.append((name, scores))
        rows += [
            (f"  {metrics['held_out']} {name}", figures)
            for name, figures in scores["breakdowns"].get(metrics.get("held_out"), {}).items()
        ]
        rows += [
            (f"  without {lost.replace('_', ' ')}", figures) for lost, figures in scores.get("without", {}).items()
        ]
        rows += [
            (f"  paired patients, {side.replace('_', ' ')}", figures)
            for side, figures in scores.get("paired", {}).items()
        ]
        if "group_labelled" in scores:
            rows.append((f"{name}, on further tumours labelled only with a group", scores["group_labelled"]))
    yield "By tumour, among those labelled with a type. A patient with several tumours counts several times."
    yield _table(
        ("model", "tumours", *columns),
        ((name, figures["tumours"], *map(figures.get, columns.values())) for name, figures in rows),
    )
    experiments = {name: scores["experiments"] for name, scores in metrics["models"].items() if "experiments" in scores}
    if experiments:
        names = list(dict.fromkeys(name for table in experiments.values() for name in table))
        accuracies = (
            (model, *(table.get(name, {}).get("accuracy") for name in names)) for model, table in experiments.items()
        )
        yield _table(("accuracy in experiment", *names), accuracies)
    dossiers = {name: scores["dossier"] for name, scores in metrics["models"].items() if "dossier" in scores}
    if dossiers:
        yield "By patient, as the dossier concludes. Each counts once, whether labelled with a type or with a group."
    yield from (f"{name}: {dossier['conclusion']}" for name, dossier in dossiers.items())
    on_page = "the dossier and the plots" if dossiers else "the plots"
    yield f"Every metric is in {options['out']}/metrics.json, and {on_page} are in report.html beside it."


def _predict(table: Any, options: Arguments) -> Lines:
    first_rows = table.head(_ROWS_SHOWN)[["sample", "status", "top1", "p1", "flags"]].astype(object)
    yield _table(("sample", "status", "likeliest type", "probability", "flags"), first_rows.itertuples(index=False))
    n_called, n_refused = ((table["status"] == status).sum() for status in ("called", "refused"))
    refused = f", and refused {n_refused:,}" if n_refused else ""
    yield f"Called {n_called:,} of {len(table):,} samples{refused}. All are in {options['out']}/predictions.tsv."
    if not options.get("no_reports"):
        page = report_names(table["sample"].tolist())[0] if len(table) == 1 else "index.html"
        yield f"{'The report is' if len(table) == 1 else 'The reports are listed in'} {options['out']}/reports/{page}."
    yield "For research use."


def _serve(nothing: None, options: Arguments) -> Lines:
    yield "Stopped."


def _explain(analyses: dict[str, Any], options: Arguments) -> Lines:
    outcomes = (
        (name, result if isinstance(result, str) else f"{len(result):,} rows") for name, result in analyses.items()
    )
    yield _table(("analysis", "result"), outcomes)
    yield f"The plots and tables are in {options['out']}/report.html."


def _compare(metrics: dict[str, Any], options: Arguments) -> Lines:
    yield from _evaluate(metrics, options)
    yield f"The call changed for {metrics['changed_calls']:,} of {metrics['samples']:,} samples: see changed_calls.tsv."


def _relabel(changes: dict[str, int], options: Arguments) -> Lines:
    changed = ", ".join(f"{column} of {count:,} samples" for column, count in changes.items())
    yield f"Changed: {changed or 'nothing'}."


def _withdraw(counts: dict[str, int], options: Arguments) -> Lines:
    yield "Erased. Patients: {patients:,}. Samples: {samples:,}.".format(**counts)
    yield "Input files, and models and results made earlier, are as they were."


def _compact(counts: dict[str, int], options: Arguments) -> Lines:
    rows = ((name, counts[f"{name}_before"], counts[f"{name}_after"]) for name in ("blocks", "files", "bytes"))
    yield _table(("stored", "before", "after"), rows)


def _submit(submission: Any, options: Arguments) -> Lines:
    yield str(submission).rstrip("\n")


def _simulate(counts: dict[str, int], options: Arguments) -> Lines:
    yield f"Wrote {counts['samples']:,} simulated samples of {counts['types']} types to {options['out']}."


def _run(outcomes: list[Any], options: Arguments) -> Lines:
    for outcome in outcomes:
        if outcome.result is None:
            yield f"== {outcome.step.name}: done earlier"
        else:
            yield f"\n== {outcome.step.name} ({outcome.seconds:.1f} s)"
            yield from _summary(outcome.step.name, outcome.result, outcome.step.options)


def _demo(outcomes: list[Any], options: Arguments) -> Lines:
    yield from _run(outcomes, options)
    yield "\nThese tumours are simulated: the figures say nothing about real ones."


def _measured(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} with {words_for(kind)}" for kind, count in counts.items() if count) or "none"


def _build(build: str | None) -> str:
    return build or "a genome build that the files do not state"


def _table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    cells = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for place, heading in enumerate(headings):
        is_text = all(isinstance(row[place], str) for row in cells)
        table.add_column(heading, justify="left" if is_text else "right", overflow="fold")
    for row in cells:
        table.add_row(*map(_cell, row))
    return table


def _cell(value: Any) -> str:
    if value is None or value != value:
        return "-"
    return value if isinstance(value, str) else f"{value:.3f}" if isinstance(value, float) else f"{value:,}"
