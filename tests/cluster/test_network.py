"""Distributed XGBoost is refused under TLS, before any work, unless it is allowed. tests/servers runs it."""

from functools import partial

import dask
import pytest

import cupdask
from cupdask import InputError
from cupdask.cluster.boosting import ALLOW_VARIABLE, Network
from cupdask.cohort.store import open_cohort
from cupdask.modalities.resources import Resources
from cupdask.models.catalogue import recipes
from cupdask.workflow.training_inputs import TrainingInputs

SLURM = 'kind = "slurm"\nmemory = "4GB"\n'
KUBERNETES = 'kind = "kubernetes"\nimage = "cupdask:1"\n'
JOINED = 'kind = "scheduler"\naddress = "127.0.0.1:1"\n'
REFUSAL = "The model ensemble would run XGBoost.*allow_unencrypted_xgboost = true"


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """A profile with the default TLS, on a PATH without sbatch, so that to queue anything is another error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "slurm.toml").write_text(SLURM)
    return tmp_path / "slurm.toml"


@pytest.fixture
def job(simulated, tmp_path):
    def job(settings=""):
        inputs = f"samples = '{simulated}/samples.tsv'\nmutations = '{simulated}/maf'"
        (tmp_path / "job.toml").write_text(f"[inputs]\n{inputs}\n[train]\nset = {{ {settings} }}")
        return tmp_path / "job.toml"

    return job


@pytest.mark.parametrize(
    ("profile", "variable", "admitted"),
    [
        (SLURM, "", False),
        (SLURM, "1", True),
        (SLURM + "tls = false", "", True),
        (SLURM + "allow_unencrypted_xgboost = true", "", True),
        (SLURM + "allow_unencrypted_xgboost = false", "1", False),
        (KUBERNETES, "", False),
        (KUBERNETES + "tls = false", "", True),
        (KUBERNETES + "allow_unencrypted_xgboost = true", "", True),
        (JOINED, "", True),
        (JOINED + 'tls_ca_file = "ca.pem"', "", False),
        (JOINED.replace("127", "tls://127"), "0", False),
        ('kind = "local"', "", True),
    ],
)
def test_tls_admits_xgboost_only_with_leave(tmp_path, monkeypatch, profile, variable, admitted):
    monkeypatch.setenv(ALLOW_VARIABLE, variable)
    (tmp_path / "profile.toml").write_text(profile)
    assert Network.of(tmp_path / "profile.toml").admits_xgboost == admitted


def test_tls_counts_when_only_dasks_configuration_asks_for_it():
    with dask.config.set({"distributed.comm.default-scheme": "tls"}):
        assert not Network.of("127.0.0.1:1").admits_xgboost


@pytest.mark.parametrize(
    ("model", "settings", "limit", "expected"),
    [
        ("ensemble", {}, 300 * 2**20, False),
        ("ensemble", {"rna": False}, 10**6, True),
        ("ensemble", {"dna": False}, 10**5, True),
        ("ensemble", {"distributed": False}, 1, False),
        ("xgboost", {}, 10**5, True),
        ("xgboost", {}, 2 * 10**6, False),  # the cohort has 700 genes, and not the 5,000 that might be kept
        ("knn", {"distributed": True}, 300 * 2**20, True),
        ("hidden-genome", {"distributed": True}, 1, False),
        ("locup", {}, 1, False),
    ],
)
def test_a_recipe_knows_whether_it_will_boost_across_workers(rna_cohort, monkeypatch, model, settings, limit, expected):
    monkeypatch.setattr("cupdask.learners.boosting.IN_MEMORY_BYTES", limit)
    recipe = recipes([model], settings)[model]
    everyone = TrainingInputs().training_set(model, recipe, open_cohort(rna_cohort), Resources())
    assert recipe.boosts_across_workers(everyone) == expected


@pytest.mark.parametrize(
    ("large_cohort", "folds", "expected"), [(400, None, True), (300, None, False), (300, 5, True), (300, 10, False)]
)
def test_a_large_cohort_counts_one_row_a_tumour_unless_its_folds_are_not_large(
    cohort, slurm, monkeypatch, large_cohort, folds, expected
):
    """500 rows fit in one task. The cohort has 360 tumours, and four fifths of it are 288."""
    monkeypatch.setattr("cupdask.learners.boosting.IN_MEMORY_BYTES", 4 * 500 * 800)
    step = partial(cupdask.evaluate, folds=folds) if folds else cupdask.train
    with pytest.raises(InputError, match=REFUSAL if expected else "no sbatch here"):
        step(cohort, out="out", cluster=slurm, set={"large_cohort": large_cohort})


@pytest.mark.parametrize("step", ["train", "evaluate"])
def test_a_large_cohort_is_refused_before_a_worker_is_queued(cohort, slurm, monkeypatch, step):
    monkeypatch.setattr("cupdask.learners.boosting.IN_MEMORY_BYTES", 1000)
    with pytest.raises(InputError, match=REFUSAL):
        getattr(cupdask, step)(cohort, out="out", cluster=slurm)
    assert list(slurm.parent.iterdir()) == [slurm]


@pytest.mark.parametrize("command", ["run", "submit"])
def test_a_job_whose_settings_tell_is_refused_before_it_ingests(job, slurm, command):
    with pytest.raises(InputError, match=REFUSAL):
        getattr(cupdask, command)(job("distributed = true"), out="out", cluster=slurm)
    assert sorted(path.name for path in slurm.parent.iterdir()) == ["job.toml", "slurm.toml"]


def test_a_job_with_leave_goes_on_to_the_queue(job, slurm):
    slurm.write_text(f"{SLURM}allow_unencrypted_xgboost = true")
    with pytest.raises(InputError, match="no sbatch here"):
        cupdask.submit(job("distributed = true"), cluster=slurm)


def test_a_job_whose_cohort_tells_is_refused_before_its_first_model(job, client, tmp_path, monkeypatch):
    monkeypatch.setattr("cupdask.learners.boosting.IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr("cupdask.cluster.boosting._by_client", {client: Network(admits_xgboost=False)})
    path = job()
    path.write_text(f"{path.read_text()}\n[evaluate]\nmodel = 'gene-lasso'")
    with pytest.raises(InputError, match=REFUSAL):
        cupdask.run(path, out=tmp_path / "out", cluster=client)
    assert [(tmp_path / "out" / name).exists() for name in ("cohort.zarr", "evaluation")] == [True, False]
