"""Freeze a tiny SIMULATED cohort, a model of each kind and their answers: python tests/stored/freeze.py

Run it once for each new format version. An archive that has been released is never written again.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import cupdask
from cupdask.cohort import schema
from cupdask.cohort.store import open_cohort
from cupdask.models.store import folder as model_folder

RNA = {"inner_folds": 2, "max_components": 5}
DNA = {"inner_folds": 2, "n_genes": 10, "n_variants": 10, "n_lambdas": 6, "lambda_min_ratio": 0.1}
MODELS = {
    "ensemble": DNA | RNA | {"rounds": 3, "rna_genes": 5, "hidden_units": 4, "rna_samples": 50},
    "hidden-genome": DNA,
    "gene-lasso": {key: value for key, value in DNA.items() if key != "n_variants"},
    "locup": RNA | {"components": 5},
    "ridge": RNA | {"components": 5},
    "xgboost": RNA | {"gene_counts": 5, "ranking_rounds": 2, "rounds": 3},
}

archive = Path(__file__).parent / f"simulated-cohort-{schema.FORMAT_VERSION}-model-{model_folder.FORMAT_VERSION}"
if archive.with_suffix(".tar.xz").exists():
    raise SystemExit(f"{archive.name} is frozen already.")

with tempfile.TemporaryDirectory() as name:
    files, kept = Path(name, "files"), Path(name, "kept")
    cohort = kept / "cohort.zarr"
    cupdask.simulate(files, samples=120, types=3, burden=45, genes=120)
    sheet = pd.read_csv(files / "samples.tsv", sep="\t", dtype=str)
    states = np.random.default_rng(0).choice([-2, 0, 2], (5, len(sheet)), p=[0.1, 0.8, 0.1])
    pd.DataFrame(states, pd.Index(list("VWXYZ"), name="gene"), sheet["sample"]).to_csv(files / "copies.csv")
    (files / "a.chain").write_text("chain 1 1 248956422 + 0 40000000 1 249250621 + 9 40000009 1\n40000000\n\n")
    (files / "genes.csv").write_text("symbol,prev_symbol\nV,OLDV\n")
    evidence = {"mutations": files / "maf", "expression": files / "expression", "copy_number": files / "copies.csv"}
    evidence |= {"segments": files / "segments", "fusions": files / "fusions"}
    for part, tables in {"a": {}, "b": {"chain": files / "a.chain", "gene_table": files / "genes.csv"}}.items():
        (sheet[:80] if part == "a" else sheet[80:]).to_csv(files / "part.csv", index=False)
        cupdask.ingest(cohort, samples=files / "part.csv", **evidence, **tables)
    sheet[:1][["sample"]].assign(age="50").to_csv(files / "relabel.csv", index=False)
    cupdask.relabel(cohort, samples=files / "relabel.csv")
    sheet[-1:][["sample"]].to_csv(files / "withdraw.csv", index=False)
    cupdask.withdraw(cohort, samples=files / "withdraw.csv")

    open_cohort(cohort).samples.to_csv(kept / "samples.tsv", sep="\t", index=False)
    regions = files / "coding_regions.tsv"
    for model, settings in MODELS.items():
        spectrum = {"spectrum": "substitutions"} if model == "hidden-genome" else {}
        cupdask.train(cohort, model=model, set=settings, coding_regions=regions, out=kept / "models" / model)
        if spectrum:
            cupdask.train(cohort, model=model, set=settings | spectrum, out=kept / "models/six-classes")
    cupdask.simulate(panels := Path(name, "panels"), samples=1300, types=3, burden=4, panel=True)
    cupdask.ingest(panels / "c", samples=panels / "samples.tsv", mutations=panels / "maf")
    genes = pd.read_csv(regions, sep="\t", comment="#")
    exons = pd.concat([genes.assign(end=genes["start"] + 9999), genes.assign(start=genes["start"] + 10_100)])
    cupdask.train(panels / "c", set=MODELS["ensemble"], coding_regions=exons, out=kept / "models/panels")
    for model in (kept / "models").iterdir():
        cupdask.predict(model, cohort, out=kept / "answers" / model.name, no_reports=True)
    shutil.make_archive(str(archive), "xztar", kept)
