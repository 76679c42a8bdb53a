"""The default model on the real cohorts. Name the parts to run; the default is all. Results stay in --out."""

import argparse
import json
from pathlib import Path

import pandas as pd
from measure import cupdask, data_folder

DATA = data_folder()
TCGA = ["--mutations", DATA / "tcga/maf", "--spectra", DATA / "tcga/sbs96.tsv.gz", DATA / "tcga/id83.tsv.gz"]
MSK = DATA / "msk_impact"
PANELS = [
    "--mutations",
    MSK / "mutations.maf.gz",
    "--copy-number",
    MSK / "copy_number.tsv.gz",
    "--panels",
    MSK / "panels.tsv",
]
NORMALS = ["--normal-tissues", DATA / "reference/hpa_gtex_consensus_ntpm.tsv.gz"]
FIGURES = [
    "macro_pr_auc",
    "top1_accuracy",
    "top3_accuracy",
    "calibration_error",
    "set_coverage",
    "share_called",
    "call_precision",
]


def read(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


def ingested(cohort, sheet, *inputs):
    if isinstance(sheet, pd.DataFrame):
        sheet.to_csv(cohort.with_suffix(".tsv"), sep="\t", index=False)
        sheet = cohort.with_suffix(".tsv")
    if not cohort.exists():
        cupdask("ingest", cohort, "--samples", sheet, *inputs)
    return cohort


def evaluate(cohort, *options):
    out = cohort.with_suffix("")
    print(f"{out.name}: evaluate: {cupdask('evaluate', cohort, '--seed', SEED, '--out', out, *options)}")
    scores = json.loads((out / "metrics.json").read_text())["models"]["ensemble"]
    bounds = {
        end: {name: own[place] for name, own in scores["intervals"].items()}
        for place, end in enumerate(("2.5%", "97.5%"))
    }
    rows = {
        "all": scores,
        **bounds,
        **{f"without {lost}": own for lost, own in scores["without"].items()},
        **scores.get("paired", {}),
    }
    print(
        pd.DataFrame({name: {key: own.get(key) for key in ("tumours", *FIGURES)} for name, own in rows.items()})
        .T.astype(float)
        .round(3)
        .to_string()
    )


def predicted(model, sheet, *inputs):
    cupdask("predict", model, "--samples", sheet, *inputs, "--no-reports", "--out", model.parent / "calls")
    return read(model.parent / "calls/predictions.tsv").merge(read(sheet)[["sample", "cancer_type"]])


def seven_sites(out):
    evaluate(ingested(out / "seven_sites.zarr", DATA / "tcga/samples_7_sites.tsv", *TCGA))


def pan_cancer(out):
    gdc = read(DATA / "tcga_gdc/samples.tsv").query("cancer_type in ('BLCA', 'GBM', 'KIRC', 'KIRP', 'LIHC')")
    lifted = ingested(
        out / "gdc.zarr",
        gdc,
        "--mutations",
        DATA / "tcga_gdc/maf",
        "--chain",
        DATA / "reference/GRCh38_to_GRCh37.chain.gz",
    )
    evaluate(ingested(out / "pan_cancer.zarr", DATA / "tcga/samples.tsv", *TCGA), "--paired", lifted)


def speed(out):
    cohort, model = ingested(out / "pan_cancer.zarr", DATA / "tcga/samples.tsv", *TCGA), out / "pan_cancer_model"
    print(f"train: {cupdask('train', cohort, '--out', model, '--overwrite')}")
    print(f"predict: {cupdask('predict', model, cohort, '--no-reports', '--out', out / 'calls')}")


def panel(out):
    evaluate(ingested(out / "panel.zarr", MSK / "samples_22_types.tsv", *PANELS), "--set", "biopsy_site=false")


def unknown_primaries(out):
    cupdask(
        "train",
        ingested(out / "panel.zarr", MSK / "samples_22_types.tsv", *PANELS),
        "--seed",
        SEED,
        "--out",
        out / "panel_model",
        "--overwrite",
    )
    calls = predicted(out / "panel_model", MSK / "samples_cup.tsv", *PANELS)["call"]
    print(f"unknown primaries called: {(calls != '').sum()} of {len(calls)}")


def unknown_types(out, n_groups=2):
    """Each rare type is judged by a model whose `other` class had the other rare types, and none of its patients."""
    everyone, common = read(MSK / "samples.tsv"), set(read(MSK / "samples_22_types.tsv")["cancer_type"])
    rare = [name for name in everyone["cancer_type"].value_counts().index if name not in common]
    tables = []
    for group in range(n_groups):
        asked = everyone[everyone["cancer_type"].isin(rare[group::n_groups])]
        training = everyone[~everyone["patient"].isin(asked["patient"])].replace(
            {"cancer_type": dict.fromkeys(rare, "other")}
        )
        cohort = ingested(out / f"without_group_{group}.zarr", training, *PANELS)
        cupdask(
            "train", cohort, "--seed", SEED, "--set", "biopsy_site=false", "--out", out / "other_model", "--overwrite"
        )
        asked.to_csv(out / "asked.tsv", sep="\t", index=False)
        tables.append(predicted(out / "other_model", out / "asked.tsv", *PANELS))
    table = pd.concat(tables)
    called = table[table["call"] != ""]
    print(f"tumours outside the 22 types called: {len(called)} of {len(table)}")
    print(called.value_counts(["cancer_type", "call"]).head(6))


def multimodal(out):
    expression = "--expression", DATA / "expression/tcga/expression.tsv.gz"
    cohort, su = (
        ingested(out / "multimodal.zarr", DATA / "multimodal/samples.tsv", *TCGA, *expression),
        DATA / "expression/su2001_array",
    )
    evaluate(cohort, *NORMALS)
    cupdask("train", cohort, *NORMALS, "--seed", SEED, "--out", out / "multimodal_model", "--overwrite")
    table = predicted(out / "multimodal_model", su / "samples.tsv", "--expression", su / "expression.tsv.gz")
    unknown = table[table["cancer_type"].isin(["ovary", "pancreas", "bladder"])]
    print(f"su2001 tumours of unknown types called: {(unknown['call'] != '').sum()} of {len(unknown)}")


PARTS = {
    part.__name__: part
    for part in (seven_sites, pan_cancer, speed, panel, unknown_primaries, unknown_types, multimodal)
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="|".join(PARTS))
parser.add_argument("--out", type=Path, default=Path("results/benchmarks"))
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()
SEED = arguments.seed
arguments.out.mkdir(parents=True, exist_ok=True)
for name in arguments.parts:
    PARTS[name](arguments.out)
