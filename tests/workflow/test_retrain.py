import json
import shutil
from pathlib import Path

import pytest

import cupdask
from cupdask.cohort.store import open_cohort
from cupdask.sampling.folds import reserved

RETRAIN = (Path(__file__).parents[2] / "jobs/retrain.toml").read_text()
SHORT = (
    "[train]\nmodel = 'hidden-genome'\nset = { n_genes = 30, inner_folds = 3, n_lambdas = 8, lambda_min_ratio = 0.05 }"
)


@pytest.mark.usefixtures("no_dask_report")
def test_each_run_appends_new_batches_trains_beside_the_old_model_and_compares(client, tmp_path, read_tsv, contents):
    (tmp_path / "job.toml").write_text(RETRAIN.replace("[train]", SHORT))
    out = tmp_path / "out"

    def run(batch=None):
        if batch:
            cupdask.simulate(tmp_path / f"batches/{batch}", samples=150, types=3, burden=30, seed=batch)
        return [
            one.step.name
            for one in cupdask.run(tmp_path / "job.toml", out=out, cluster=client)
            if one.result is not None
        ]

    assert run(1) == ["ingest", "train"]
    first = contents(out / "models/0001")
    assert run(2) == ["ingest", "train", "compare"]
    assert run() == []
    assert contents(out / "models/0001") == first

    samples = open_cohort(out / "cohort.zarr").samples
    kept_out = samples["sample"][reserved(samples["patient"], 0.1)]
    metrics, changed = (
        json.loads((out / "comparisons/0002/metrics.json").read_text()),
        read_tsv(out / "comparisons/0002/changed_calls.tsv"),
    )
    assert (
        15
        < metrics["samples"]
        == len(kept_out)
        == 300 - cupdask.info(out / "models/0002")["provenance"]["samples"]
        < 50
    )
    assert len(changed) > 0
    assert changed["sample"].isin(kept_out).all()
    assert read_tsv(out / "comparisons/0002/by_class.tsv")["new_tumours"].sum() == len(kept_out)

    (tmp_path / "fix.tsv").write_text("sample\tcancer_type\nSIM1-000001\tsim_type_02\n")
    cupdask.relabel(out / "cohort.zarr", samples=tmp_path / "fix.tsv")
    assert run() == ["train", "compare"]
    assert sorted(path.name for path in (out / "models").iterdir()) == ["0001", "0002", "0003"]


@pytest.mark.usefixtures("no_dask_report")
def test_a_batch_that_changed_stops_the_job_until_its_folder_is_moved_away(write_maf, client, tmp_path):
    def run():
        cupdask.run(tmp_path / "job.toml", out=tmp_path / "out", cluster=client)
        return open_cohort(tmp_path / "out/cohort.zarr").samples["sample"].tolist()

    (tmp_path / "job.toml").write_text("[inputs]\nbatches = 'batches'\nmutations = 'a.maf'")
    (tmp_path / "batches").mkdir()
    write_maf("batches/1/a.maf", "a G 1 5 A T Silent")
    assert run() == ["a"]
    write_maf("batches/1/a.maf", "a G 1 5 A T Silent", "b G 1 5 A T Silent")
    with pytest.raises(cupdask.InputError, match="The batch 1 has changed"):
        run()
    shutil.move(tmp_path / "batches/1", tmp_path / "done")
    assert run() == ["a"]
    write_maf("batches/2/a.maf", "b G 1 5 A T Silent")
    assert run() == ["a", "b"]


def test_compare_knows_training_samples_even_in_another_cohort_made_from_the_same_files(model, simulated, tmp_path):
    cupdask.ingest(tmp_path / "c", samples=simulated / "samples.tsv", mutations=simulated / "maf")
    with pytest.raises(cupdask.InputError, match="neither model trained on"):
        cupdask.compare(model, model, tmp_path / "c", out=tmp_path / "out")


def test_a_changed_input_is_never_reused_and_nothing_is_overwritten(simulated, client, tmp_path):
    data = shutil.copytree(simulated, tmp_path / "data")
    (data / "job.toml").write_text(f"[inputs]\nsamples = 'samples.tsv'\nmutations = 'maf'\n{SHORT}")
    cupdask.run(data / "job.toml", out=tmp_path / "out", cluster=client)
    (data / "samples.tsv").write_text((data / "samples.tsv").read_text().replace("type_03", "type_09"))
    cupdask.run(data / "job.toml", out=tmp_path / "out", cluster=client)
    models = sorted((tmp_path / "out").glob("model*"))
    assert [cupdask.info(model)["classes"][-1] for model in models] == ["sim_type_09", "sim_type_03"]

    latest = max((tmp_path / "out/runs").iterdir())
    record = json.loads((latest / "run.json").read_text())
    assert (record["status"], [step["reused"] for step in record["steps"]]) == ("finished", [False, False])
    assert record["versions"]["cupdask"] == cupdask.__version__
    assert "Dask Performance Report" in (latest / "dask-report.html").read_text()


@pytest.mark.usefixtures("no_dask_report")
def test_a_job_never_replaces_a_model_that_it_did_not_make(model, cohort, client, tmp_path, contents):
    before = contents(shutil.copytree(model, tmp_path / "out/model"))
    (tmp_path / "job.toml").write_text(f"cohort = '{cohort}'\n{SHORT}")
    for _ in range(2):
        with pytest.raises(cupdask.InputError, match="already holds a model"):
            cupdask.run(tmp_path / "job.toml", out=tmp_path / "out", cluster=client)
    assert contents(tmp_path / "out/model") == before
