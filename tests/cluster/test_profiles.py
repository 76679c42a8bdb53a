from pathlib import Path

import pytest

from cupdask import InputError
from cupdask.cluster.batch_jobs import worker_arguments
from cupdask.cluster.connect import connect
from cupdask.cluster.profiles import profile_for, time_limit

DEPLOY = Path(__file__).parents[2] / "deploy"
SLURM = 'kind = "slurm"\nmemory = "4GB"\n'
KUBERNETES = 'kind = "kubernetes"\nimage = "cupdask:1"\n'


@pytest.mark.parametrize("path", sorted(DEPLOY.glob("*.toml")), ids=lambda path: path.stem)
def test_shipped_profiles_are_valid_and_the_workers_option_overrides_them(path):
    profile = profile_for(path, 3)
    assert (profile.kind, profile.workers) == (path.stem, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("workers = 2", "kind should be one of local"),
        ("kind = ", "not valid TOML"),
        ('kind = "local"\nworkers = 0', "workers is 0"),
        ('kind = "local"\nmemory_limit = "lots"', "such as '4GB'"),
        ('kind = "local"\nmemory_limit = 2', "such as '4GB'"),
        ('kind = "local"\nmemory = "2GB"', "'memory' is not an option"),
        ('kind = "local"\ntimeout = "soon"', "such as '90s'"),
        ('kind = "scheduler"', "'address' is missing"),
        ('kind = "slurm"', "'memory' is missing"),
        (SLURM + 'walltime = "2:30"', "HH:MM:SS"),
        (SLURM + 'queue = "a\\nb"', "one word"),
        (SLURM + "log_directory = 'a\\b'", "slurm cannot write logs"),
        (SLURM.replace("slurm", "sge") + "log_directory = 'a$b'", "sge cannot write logs"),
        (SLURM + "processes = 2", "processes is cupdask's to set"),
        (SLURM + "workers = 4\nmax_workers = 2", "max_workers should be at least"),
        (SLURM + 'partition = "main"', "a partition is given as queue"),
        (SLURM + 'qeue = "main"', "'qeue' is not an option of a slurm profile"),
        (SLURM + '[driver]\ninterface = "lo"', "interface belongs above the line"),
        (KUBERNETES + 'memory = "4GiB"', "such as '4Gi'"),
        (KUBERNETES + 'memory = "400m"', "such as '4Gi'"),
        (KUBERNETES + 'driver = { cpu = "one" }', "driver.cpu"),
        (KUBERNETES + 'volume_mounts = [{ name = "data", mountPath = "/data" }]', "'data' has no volume"),
        (KUBERNETES + 'volumes = [{ name = "data" }]', "one source"),
        (KUBERNETES, "use cupdask submit"),
    ],
)
def test_a_mistake_in_a_profile_is_named(tmp_path, text, message):
    (tmp_path / "profile.toml").write_text(text)
    with pytest.raises(InputError, match=message), connect(tmp_path / "profile.toml"):
        pass


@pytest.mark.parametrize(
    ("lines", "n_workers"), [("workers = 2", 2), ("workers = 6", 4), ("", 4), ("workers = 1\nmax_workers = 3", 3)]
)
def test_a_job_has_no_more_workers_than_are_wanted_in_all(tmp_path, lines, n_workers):
    (tmp_path / "profile.toml").write_text(f"{SLURM}cores = 4\n{lines}")
    arguments = worker_arguments(profile_for(tmp_path / "profile.toml"))
    assert (arguments["cores"], arguments["processes"]) == (n_workers, n_workers)


def test_a_missing_profile_is_named(tmp_path):
    with pytest.raises(InputError, match="no cluster profile"):
        profile_for(tmp_path / "absent.toml")


def test_the_profiles_time_limit_overrides_the_environments(monkeypatch):
    monkeypatch.setenv("CUPDASK_TIMEOUT", "2m")
    assert time_limit(profile_for("local")) == 120
    assert time_limit(profile_for(DEPLOY / "slurm.toml")) == 7200


def test_a_local_profile_limits_memory(tmp_path):
    (tmp_path / "local.toml").write_text('kind = "local"\nworkers = 1\nmemory_limit = "2GB"')
    with connect(tmp_path / "local.toml") as workers:
        (worker,) = workers.client.scheduler_info()["workers"].values()
    assert (worker["memory_limit"], worker["nthreads"]) == (2 * 10**9, 1)
