"""Cross-validate the default model as a job file trains it, and test each fold on smaller assays and spoilt samples.

    python benchmarks/any_assay.py jobs/pan-cancer.toml

The job's expression is left out. Added calls are SIMULATED, at random coding bases.
"""

import argparse
import time
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pathologist
from measure import data_folder
from peers import peer_probabilities

import cupdask
from cupdask.calibration.calibration import COUNTS, Record
from cupdask.cluster.connect import connect
from cupdask.cohort.mutations import has_neighbour, substitution_classes
from cupdask.cohort.store import open_cohort
from cupdask.evaluation.cross_validation import outer_folds
from cupdask.evaluation.metrics import Answers
from cupdask.modalities.dna.features.segment_profile import segment_profile
from cupdask.models.catalogue import recipes
from cupdask.models.steps import answer_selection
from cupdask.models.store.folder import load_model, locate_model
from cupdask.models.training import train_models
from cupdask.readers.genome.gene_names import gene_name
from cupdask.readers.vocabulary import SBS96
from cupdask.sampling import dna_copies
from cupdask.sampling.labels import OTHER
from cupdask.sampling.masking import Masking
from cupdask.workflow.training_inputs import TrainingInputs

DATA = data_folder()
OF_EXPRESSION = (
    ("inputs", "expression"),
    ("train", "profiles"),
    ("train", "expression-studies"),
    ("train", "normal-tissues"),
)
ALL_BUT_MUTATIONS = ("segments", "fusions", "copy_number", "sbs96", "id83")


@dataclass(frozen=True)
class OnPanel:
    """Mutations alone, on the genes that the sample's assay shares with a panel; declared as those, or concealed."""

    genes: frozenset
    declared: bool = True

    def __call__(self, evidence):
        evidence, genes = Masking(ALL_BUT_MUTATIONS)(evidence), sorted(self.genes)
        shared = np.where(evidence.has("panel")[:, None], evidence.matrix("panel", genes), 1)
        return replace(
            evidence,
            calls=evidence.calls[evidence.calls["gene"].isin(genes)],
            samples=evidence.samples.assign(assay="cut" if self.declared else ""),
            measured=evidence.measured.assign(panel=self.declared),
            matrices={"panel": (tuple(genes), shared)} if self.declared else {},
        )


@dataclass(frozen=True)
class Spoilt:
    """Between `fewest` and `most` false calls more; or, with `keep` false, those alone."""

    noise: dna_copies.Noise
    fewest: int
    most: int
    genes: pd.DataFrame
    hidden: tuple = ALL_BUT_MUTATIONS
    keep: bool = True

    def __call__(self, evidence):
        evidence, rng, rows = (
            Masking(self.hidden)(evidence),
            np.random.default_rng(len(evidence)),
            np.arange(len(evidence)),
        )
        counts = np.exp(rng.uniform(np.log(self.fewest), np.log(self.most), len(rows))).round().astype(int)
        _, firsts, assays = np.unique(evidence.samples["assay"].to_numpy(str), return_index=True, return_inverse=True)
        covered = ~evidence.has("panel")[firsts, None] | (evidence.matrix("panel", self.genes["gene"])[firsts] == 1)
        added = dna_copies.false_calls(self.noise, counts, self.genes, covered, assays, 1)
        own = evidence.calls.drop(columns=["protein_change", "fraction"])
        spectrum = dna_copies.spectrum_with_false_calls(evidence.matrix("sbs96", SBS96), added)
        calls = dna_copies.with_false_calls(own if self.keep else own[:0], added)
        return replace(evidence, calls=calls, matrices={**evidence.matrices, "sbs96": (SBS96, spectrum)})


@dataclass(frozen=True)
class AsStates:
    """Mutations with a table of some genes' copy number, which is made from the segments at fixed thresholds."""

    genes: pd.DataFrame

    def __call__(self, evidence):
        ratios = segment_profile(evidence.records_of("segments"), len(evidence), "GRCh37", self.genes).gene_ratios
        states = np.sign(ratios) * ((np.abs(ratios) > 0.2).astype(np.float32) + (np.abs(ratios) > 0.9))
        bare = Masking(ALL_BUT_MUTATIONS)(evidence)
        return replace(
            bare,
            measured=bare.measured.assign(copy_number=evidence.has("segments")),
            matrices={**bare.matrices, "copy_number": (tuple(self.genes["gene"]), states)},
        )


def snvs_alone(evidence):
    """Without indels or doublets."""
    evidence = Masking(ALL_BUT_MUTATIONS)(evidence)
    calls = evidence.calls
    return replace(evidence, calls=calls[(substitution_classes(calls) >= 0) & ~has_neighbour(calls)])


@dataclass(frozen=True)
class WithoutHotSpots:
    """As after a filter against dbSNP, which lists most hot spots."""

    keys: np.ndarray
    hidden: tuple = ALL_BUT_MUTATIONS

    def __call__(self, evidence):
        evidence = Masking(self.hidden)(evidence)
        return replace(evidence, calls=evidence.calls[~evidence.calls["key"].isin(self.keys)])


@dataclass(frozen=True)
class Both:
    first: Callable
    then: Callable

    def __call__(self, evidence):
        return self.then(self.first(evidence))


def trials(symbols):
    """By name: whether it is for exomes or for panels, and the edit. `symbols` spell genes as the cohort does."""
    ranges = pd.read_csv(DATA / "reference/coding_ranges_GRCh37.tsv.gz", sep="\t", dtype={"chrom": str})
    spans = {
        "chromosome": ("chrom", "first"),
        "start": ("start", "min"),
        "end": ("end", "max"),
        "weight": ("bases", "sum"),
    }
    genes = ranges.assign(bases=ranges["end"] - ranges["start"] + 1).groupby("gene", as_index=False).agg(**spans)
    genes = genes.assign(gene=[gene_name(gene, symbols) for gene in genes["gene"]]).drop_duplicates("gene")
    panels = pd.read_csv(DATA / "reference/panels.tsv.gz", sep="\t")
    panels = panels.assign(gene=[gene_name(gene, symbols) for gene in panels["gene"]])
    panels = panels.groupby("panel")["gene"].agg(frozenset)
    hot_spots = load_model(locate_model("pan-cancer")).model.dna.hot_spots[0].keys
    for_all = {
        "as they are": Masking(),
        "segments and fusions hidden": Masking(("segments", "fusions")),
        "mutations alone": Masking(ALL_BUT_MUTATIONS),
        "genes' states for segments": AsStates(genes[genes["gene"].isin(panels["IMPACT505"])]),
        "SNVs alone": snvs_alone,
        "cut to FoundationOneCDx": OnPanel(panels["FoundationOneCDx"]),
        "the same, concealed": OnPanel(panels["FoundationOneCDx"], declared=False),
        "cut to GUARDANT_73": OnPanel(panels["GUARDANT_73"]),
        "that, concealed": OnPanel(panels["GUARDANT_73"], declared=False),
        "without hot spots": WithoutHotSpots(hot_spots, ()),
        "those, mutations alone": WithoutHotSpots(hot_spots),
    }
    return {name: (None, edit) for name, edit in for_all.items()} | {
        "100 to 2,000 C>T added": ("exome", Spoilt(dna_copies.FORMALIN, 100, 2000, genes, ())),
        "the same, mutations alone": ("exome", Spoilt(dna_copies.FORMALIN, 100, 2000, genes)),
        "the same, SNVs alone": ("exome", Both(snvs_alone, Spoilt(dna_copies.FORMALIN, 100, 2000, genes))),
        "20 to 200 passengers alone": ("exome", Spoilt(dna_copies.PASSENGERS, 20, 200, genes, keep=False)),
        "4 to 20 germline-like added": ("panel", Spoilt(dna_copies.GERMLINE, 4, 20, genes, ())),
        "that, mutations alone": ("panel", Spoilt(dna_copies.GERMLINE, 4, 20, genes)),
        "2 to 12 passengers alone": ("panel", Spoilt(dna_copies.PASSENGERS, 2, 12, genes, keep=False)),
    }


def options(table):
    """A job's table as keyword arguments, with its paths in the data folder."""

    def located(value):
        if isinstance(value, list):
            return list(map(located, value))
        return DATA / value if isinstance(value, str) and "/" in value else value

    return {name.replace("-", "_"): located(value) for name, value in table.items()}


def prepared(job, out, seed, settings=(), with_expression=False):
    """A job's cohort, ingested if need be, with its recipe, tumours, resources and genes' spellings."""
    tables, url = tomllib.loads(job.read_text()), out / f"{job.stem}{'-both' * with_expression}.zarr"
    for table, key in () if with_expression else OF_EXPRESSION:
        tables.get(table, {}).pop(key, None)
    if not url.exists():
        cupdask.ingest(url, **options(tables["inputs"]))
    step = options(tables.get("evaluate", tables.get("train")))
    learning = TrainingInputs(
        **{name: value for name, value in step.items() if name in TrainingInputs.model_fields}, seed=seed
    )
    cohort, recipe = open_cohort(url), recipes(["ensemble"], learning.set | dict(settings))["ensemble"]
    symbols = learning.translations(cohort).symbols
    resources = learning.resources(cohort)
    return recipe, learning.training_set("ensemble", recipe, cohort, resources), resources, symbols


def summary(predictions, labels):
    """Accuracy is among the tumours of the model's types. Every figure of wrong calls counts those of `other` too."""
    classes = predictions.classes
    answers = Answers.of(predictions, np.arange(len(labels)), labels, len(classes))
    is_other = np.array(classes)[answers.labels] == OTHER
    known, everyone = answers.take(~is_other), answers.headline()
    sizes = np.bincount(known.labels, minlength=len(classes))
    covered = np.bincount(known.labels, known.sets[np.arange(len(known)), known.labels], len(classes))
    members = {name: said.argmax(axis=1)[known.rows] == known.labels for name, said in predictions.members.items()}
    return {
        "tumours": len(known),
        "top-1": known.headline()["top1_accuracy"],
        "if judged": known.take(known.judged).headline()["top1_accuracy"],
        "called": known.called.mean(),
        "right": everyone["call_precision"],
        "wrong": np.mean(answers.called & (answers.probabilities.argmax(axis=1) != answers.labels)),
        "refused": everyone["share_refused"],
        "calib.": everyone["calibration_error"],
        "in set": everyone["set_coverage"],
        "least": np.min(covered[sizes >= 100] / sizes[sizes >= 100], initial=1),
        "top-1+other": everyone["top1_accuracy"],
        "other called": answers.called[is_other].mean() if is_other.any() else np.nan,
        **{name.removeprefix("dna-"): right.mean() for name, right in members.items()},
    }


def by_type(predictions, labels):
    predictions, labels = predictions.take(labels >= 0), labels[labels >= 0]
    record = Record.of(labels, predictions.leading, predictions.called, len(predictions.classes))
    covered = np.bincount(labels, predictions.sets[np.arange(len(labels)), labels], len(predictions.classes))
    return pd.DataFrame(record.counts.T, predictions.classes, COUNTS).assign(in_set=covered.astype(int))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folds", type=int, default=5, help="how many of the five to run")
    parser.add_argument("--trials", type=int, help="run only so many of the trials, from the first")
    parser.add_argument("--peers", type=int, nargs="?", const=2, default=0, help="run other learners on so many folds")
    parser.add_argument("--set", action="append", default=[], type=lambda text: text.split("="))
    arguments = parser.parse_args()
    recipe, everyone, resources, symbols = prepared(arguments.job, arguments.out, arguments.seed, arguments.set)
    assays = np.where(everyone.samples["assay"] == "exome", "exome", "panel")
    edits, started = dict(list(trials(symbols).items())[: arguments.trials]), time.perf_counter()
    cancer_types, errors = np.flatnonzero(np.array(everyone.classes) != OTHER), []
    folds = outer_folds(everyone, 5, 1)[: arguments.folds]
    histologies = pathologist.coarse_histologies(everyone)
    told = pathologist.trials(everyone, arguments.seed) if (histologies != "").any() and not arguments.trials else {}
    tested = {name: (assays == assay) | (assay is None) for name, (assay, _) in edits.items()}
    tested |= dict.fromkeys(told, histologies != "")

    def test(fold, model, workers):
        print(f"{fold.name} trained after {time.perf_counter() - started:.0f} s", flush=True)
        results = {}
        for name, (_, edit) in {**edits, **{name: (None, edit) for name, edit in told.items()}}.items():
            if (rows := ~fold.rows & tested[name]).any():
                selection = everyone.selection.where(rows)
                predictions = answer_selection(
                    model, selection, workers, edits=[workers.put(edit)] * len(selection.blocks)
                )
                results[name] = np.flatnonzero(rows), predictions
        if fold.name in [one.name for one in folds[: arguments.peers]]:
            labels, is_known = everyone.labels[~fold.rows], np.isin(everyone.labels[~fold.rows], cancer_types)
            said = {"cupdask": results["as they are"][1].probabilities}
            said |= peer_probabilities(model, everyone, fold.rows, workers)
            errors.append({name: np.sum((own.argmax(axis=1) != labels)[is_known]) for name, own in said.items()})
            print(f"{fold.name}: errors among {is_known.sum()} tumours: {pd.Series(errors[-1]).to_dict()}", flush=True)
        return results

    with connect() as workers:
        by_fold = train_models(recipe, everyone, folds, resources, workers, test)

    table, with_facts = {}, {}
    for name in by_fold[0]:
        rows = np.concatenate([fold[name][0] for fold in by_fold])
        predictions = by_fold[0][name][1].concatenate([fold[name][1] for fold in by_fold])
        if name in told:
            with_facts[name] = pathologist.figures(predictions, everyone.labels[rows], histologies[rows])
            continue
        for assay in sorted(set(assays[rows])):
            own, labels = predictions.take(assays[rows] == assay), everyone.labels[rows[assays[rows] == assay]]
            table[assay, name] = summary(own, labels)
        if name == "as they are":
            print(by_type(predictions, everyone.labels[rows]).to_string())
        if name == "as they are" and (grouped := everyone.labels[rows] < 0).any():
            right, called = everyone.targets[rows, predictions.leading][grouped], predictions.called[grouped]
            print(
                f"Labelled with a group: {right.sum()} of {len(right)} first; "
                f"{right[called].sum()} of {called.sum()} calls right"
            )
    table = pd.DataFrame(table).T.sort_index(level=0, sort_remaining=False, kind="stable").astype(float).round(3)
    print(table.to_string())
    if with_facts:
        print(pd.concat(with_facts).round(3).to_string())
    if errors:
        print(f"Errors in all: {pd.DataFrame(errors).sum().to_dict()}")


if __name__ == "__main__":
    main()
