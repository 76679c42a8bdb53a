"""Scripts and manifests, and stand-ins for the submit commands. tests/servers has the real systems."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from cupdask import InputError
from cupdask.workflow.submit import submit

DEPLOY = Path(__file__).parents[2] / "deploy"
AWKWARD = 'it\'s "50%j" $HOME $$(PATH) `id`\n#$ -q other'


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tumours.maf").touch()
    (tmp_path / "My study.toml").write_text('[inputs]\nmutations = "tumours.maf"\n[train]\nmodel = "hidden-genome"')
    return tmp_path / "My study.toml"


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Make a program, on a PATH that has no real batch system."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def stand_in(name, code):
        (tmp_path / "bin" / name).write_text(f"#!{sys.executable}\nimport json, sys\n{code}\n")
        (tmp_path / "bin" / name).chmod(0o755)
        return tmp_path / "bin" / name

    return stand_in


@pytest.mark.parametrize(
    ("kind", "directive"),
    [
        ("slurm", "#SBATCH -t 48:00:00"),
        ("pbs", "#PBS -l walltime=48:00:00"),
        ("sge", "#$ -l h_rt=48:00:00"),
        ("lsf", "#BSUB -W 48:00"),
        ("htcondor", "MY.DaskWorkerCores = 1"),
    ],
)
def test_a_dry_run_gives_the_drivers_script_and_writes_nothing(job, kind, directive):
    before = set(job.parent.iterdir())
    script = str(submit(job, cluster=DEPLOY / f"{kind}.toml", workers=3, seed=7, dry_run=True))
    assert directive in script.splitlines()
    assert all(part in script for part in ("-m cupdask run", "--workers=3", "--seed=7"))
    assert set(job.parent.iterdir()) == before


@pytest.mark.parametrize("kind", ["slurm", "pbs", "sge", "lsf"])
def test_paths_reach_the_driver_as_they_were_typed(job, stand_in, kind):
    python = stand_in("a python", "print(json.dumps(sys.argv))")
    Path("profile.toml").write_text(f'kind = "{kind}"\nmemory = "1GB"\npython = "{python}"')
    script = str(submit(job, cluster="profile.toml", out=AWKWARD, dry_run=True))
    assert "\n#$ -q other" not in script
    arguments = json.loads(subprocess.check_output(["/bin/bash", "-c", script]))
    assert {str(job), f"--out={job.parent / AWKWARD}"} <= set(arguments)


def test_htcondor_is_left_no_macro_to_expand(job):
    script = str(submit(job, cluster=DEPLOY / "htcondor.toml", out=AWKWARD, dry_run=True))
    (arguments,) = [line for line in script.splitlines() if line.startswith("Arguments")]
    assert "-q other" in arguments
    assert "$" not in arguments.replace("$(DOLLAR)", "")
    assert "$(DOLLAR)$(DOLLAR)" not in arguments


@pytest.mark.parametrize(
    ("kind", "program", "answer", "job_id"),
    [
        ("slurm", "sbatch", "Submitted batch job 41", "41"),
        ("pbs", "qsub", "41.server", "41"),
        ("sge", "qsub", 'Your job 41 ("cupdask") has been submitted', "41"),
        ("lsf", "bsub", "Job <41> is submitted to queue <normal>.", "41"),
        ("htcondor", "condor_submit", "1 job(s) submitted to cluster 41.", "41.0"),
    ],
)
def test_submitting_tells_the_id_and_where_the_logs_go(job, stand_in, kind, program, answer, job_id):
    stand_in(
        program,
        f"open('script', 'w').write((open(sys.argv[1]) if sys.argv[1:] else sys.stdin).read())\nprint({answer!r})",
    )
    submission = submit(job, cluster=DEPLOY / f"{kind}.toml")
    assert f"job {job_id}.\nLogs: {job.parent / 'cupdask-logs'}" in str(submission)
    assert Path("cupdask-logs/script").read_text() == submission.text


@pytest.mark.parametrize(
    ("text", "message"), [("[train]\nmodle = 'ridge'", "modle"), ("[inputs]\nmutations = 'absent'", "matches no file")]
)
def test_a_faulty_job_is_not_queued(job, stand_in, text, message):
    stand_in("sbatch", "print(41)")
    job.write_text(text)
    with pytest.raises(InputError, match=message):
        submit(job, cluster=DEPLOY / "slurm.toml")
    assert not Path("cupdask-logs").exists()


def test_a_machine_without_the_batch_system_is_told_so(job, stand_in):
    with pytest.raises(InputError, match="no sbatch here"):
        submit(job, cluster=DEPLOY / "slurm.toml")


def test_a_profile_without_a_queue_is_refused(job):
    with pytest.raises(InputError, match="Use cupdask run"):
        submit(job, cluster=DEPLOY / "local.toml")


@pytest.mark.parametrize(
    ("module", "kind", "extra"), [("dask_jobqueue", "slurm", "jobqueue"), ("kubernetes", "kubernetes", "kubernetes")]
)
def test_a_missing_extra_names_its_install_command(job, monkeypatch, module, kind, extra):
    monkeypatch.setitem(sys.modules, module, None)
    job.write_text("[simulate]")
    out = "/data/out" if kind == "kubernetes" else "out"
    with pytest.raises(InputError, match=rf"pip install 'cupdask\[{extra}\]'"):
        submit(job, cluster=DEPLOY / f"{kind}.toml", out=out)


def test_a_manifest_carries_the_job_and_keeps_paths_as_text(job):
    options = {"data": "s3://bucket/data", "out": "/data/$(HOME)\n", "workers": 3, "dry_run": True}
    manifest = yaml.safe_load(str(submit(job, cluster=DEPLOY / "kubernetes.toml", **options)))
    assert manifest["metadata"]["name"].startswith("cupdask-my-study-")
    assert job.read_text() in manifest["metadata"]["annotations"].values()
    assert manifest["spec"]["cluster"]["spec"]["worker"]["replicas"] == 3
    assert "--out=/data/$$(HOME)\n" in manifest["spec"]["job"]["spec"]["containers"][0]["command"]


@pytest.mark.parametrize(
    ("keys", "protocol", "allowed"),
    [("", "tls", None), ("allow_unencrypted_xgboost = true", "tls", "1"), ("tls = false", "tcp", "1")],
)
def test_pods_use_tls_unless_told_not_to_and_a_dry_run_shows_no_key(job, keys, protocol, allowed):
    Path("profile.toml").write_text(f"{keys}\n{(DEPLOY / 'kubernetes.toml').read_text()}")
    text = str(submit(job, cluster="profile.toml", data="/data", out="/data/out", dry_run=True))
    assert "PRIVATE KEY" not in text
    spec = yaml.safe_load(text)["spec"]
    pods = [part["spec"] for part in (spec["job"], *map(spec["cluster"]["spec"].get, ("worker", "scheduler")))]
    driver, worker, _ = ({one["name"]: one["value"] for one in pod["containers"][0]["env"]} for pod in pods)
    assert driver["DASK_SCHEDULER_ADDRESS"] == worker["DASK_SCHEDULER_ADDRESS"]
    assert driver["DASK_SCHEDULER_ADDRESS"].startswith(f"{protocol}://")
    assert driver.get("CUPDASK_ALLOW_UNENCRYPTED_XGBOOST") == allowed
    assert [any("secret" in volume for volume in pod["volumes"]) for pod in pods] == [protocol == "tls"] * 3


def test_the_hint_for_kubectl_names_the_profiles_context(job):
    Path("profile.toml").write_text(f"context = 'the lab'\n{(DEPLOY / 'kubernetes.toml').read_text()}")
    submission = submit(job, cluster="profile.toml", data="/data", out="/data/out", dry_run=True)
    assert submission.logs.endswith("-runner -n cupdask --context 'the lab'")


@pytest.mark.parametrize("options", [{"data": "/data"}, {"out": "/data/out"}, {"data": "/data", "out": "/database"}])
def test_paths_that_the_pods_cannot_see_are_refused(job, options):
    with pytest.raises(InputError, match="The Pods cannot see"):
        submit(job, cluster=DEPLOY / "kubernetes.toml", dry_run=True, **options)


def test_a_missing_kubeconfig_is_named(job, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", os.fspath(job.parent / "absent"))
    with pytest.raises(InputError, match="KUBECONFIG"):
        submit(job, cluster=DEPLOY / "kubernetes.toml", data="/data", out="/data/out")
