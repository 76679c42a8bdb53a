"""A real control plane and Dask operator, with a stand-in for the node: Pods run as local processes."""

import json
import re
import secrets
import shutil
import signal
from importlib.util import find_spec
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.ensemble.tables import SHORT
from tests.servers.kubelet import NETWORK, running_kubelet

ROOT = Path(__file__).parents[2]
HOST = f"{NETWORK}.0.1"  # the API server will not advertise a loopback address

# It prints what comes of asking each address for its identity: in the clear, with another key, and with the job's.
CALLER = """
import asyncio, json, sys
from distributed import Security, rpc

folder, *addresses = sys.argv[1:]
other = Security.temporary()

async def ask(address, cert=None, key=None):
    security = Security(tls_ca_file=f"{folder}/cert.pem", tls_client_cert=cert, tls_client_key=key)
    settings = security.get_connection_args("client") if key else {}
    try:
        async with rpc(address, connection_args=settings, timeout=3) as server:
            return (await server.identity())["type"]
    except OSError:
        return "refused"

async def ask_thrice(address):
    return [
        await ask(f"tcp://{address}"),
        await ask(f"tls://{address}", other.tls_client_cert, other.tls_client_key),
        await ask(f"tls://{address}", f"{folder}/cert.pem", f"{folder}/key.pem"),
    ]

print(json.dumps([asyncio.run(ask_thrice(address)) for address in addresses]))
"""


def write_kubeconfig(site, name, token):
    server = {"server": f"https://{HOST}:6443", "certificate-authority": str(site.folder / "certs/apiserver.crt")}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "cupdask"}}],
        "current-context": "test",
    }
    (site.folder / name).write_text(json.dumps(config))
    return {"KUBECONFIG": str(site.folder / name)}


def get(site, *what):
    return json.loads(site.run("kubectl", "get", *what, "--output=json").stdout)


@pytest.fixture(scope="module")
def kubernetes(new_site):
    with new_site("kubernetes") as site:
        site.run("ip", "link", "add", "nodes", "up", "type", "bridge")
        site.run("ip", "address", "add", f"{HOST}/16", "dev", "nodes")
        key, token = rsa.generate_private_key(65537, 2048), secrets.token_hex()
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        (site.folder / "accounts.key").write_bytes(key.private_bytes(*form))
        (site.folder / "tokens.csv").write_text(f"{token},tester,tester,system:masters\n")
        site.env |= write_kubeconfig(site, "kubeconfig", token)
        site.start("etcd", "etcd", "--data-dir=etcd")
        server = {
            "etcd-servers": "http://127.0.0.1:2379",
            "bind-address": HOST,
            "advertise-address": HOST,
            "cert-dir": "certs",
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            "service-cluster-ip-range": f"{NETWORK}.1.0/24",
            "service-account-issuer": "cupdask-tests",
            "service-account-key-file": "accounts.key",
            "service-account-signing-key-file": "accounts.key",
        }
        site.start("api", "kube-apiserver", *(f"--{flag}={value}" for flag, value in server.items()))
        site.until(lambda: site.run("kubectl", "get", "--raw=/readyz", check=False).returncode == 0)
        controllers = "--controllers=deployment,replicaset,serviceaccount,garbagecollector"
        alone = ["--leader-elect=false", "--secure-port=0", "--kubeconfig=kubeconfig"]
        definitions = next(Path(find_spec("dask_kubernetes").origin).parent.rglob("crds"))
        site.run("kubectl", "create", "--filename", definitions)
        established = ["kubectl", "wait", "crd", "--all", "--for=condition=Established"]
        site.until(lambda: site.run(*established, check=False).returncode == 0)  # it fails on one with no status yet
        site.start("controllers", "kube-controller-manager", controllers, *alone)
        assert site.run("kubectl", "apply", "--kustomize", ROOT / "deploy").stderr == ""  # no security warning
        operator = ["--module=dask_kubernetes.operator.controller", "--namespace=cupdask", "--standalone"]
        site.start("operator", "kopf", "run", *operator)
        site.until(lambda: site.run("kubectl", "get", "serviceaccount", "default", check=False).returncode == 0)
        yield site


def pods_of(site, name):
    return get(site, "pods", f"--selector=dask.org/cluster-name={name}")["items"]


def status_of(site, name):
    return get(site, "daskjob", name).get("status", {}).get("jobStatus")


def name_in(done):
    return re.search(r"Submitted job ([\w-]+)", done.stdout)[1]


def evict(site, pod):
    """Do what draining its node would."""
    file = site.folder / "eviction.json"
    file.write_text(json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}))
    site.run("kubectl", "create", f"--raw=/api/v1/namespaces/cupdask/pods/{pod.name}/eviction", "--filename", file)


def listening(pod):
    """A line for each of a Pod's listening sockets, whose fourth word is its address."""
    return pod.site.run("ss", "--listening", "--tcp", "--numeric", "--no-header").stdout.splitlines()


def as_cronjob(site):
    """The environment in which a command has only the rights of the CronJob's account."""
    return write_kubeconfig(site, "account", site.run("kubectl", "create", "token", "cupdask-submit").stdout.strip())


@pytest.fixture
def no_jobs_left(kubernetes):
    yield
    kubernetes.run("kubectl", "delete", "daskjobs", "--all")

    def is_empty():
        kubernetes.run("kubectl", "delete", "pods", "--all", "--force")  # no kubelet will confirm that they have ended
        return not get(kubernetes, "daskclusters,deployments,replicasets,pods,secrets")["items"]

    kubernetes.until(is_empty)


@pytest.fixture
def volume(study, tmp_path):
    """What the Pods see as /data."""
    return shutil.copytree(study, tmp_path / "volume")


@pytest.fixture
def kubelet(kubernetes, no_jobs_left, new_site, volume):
    with running_kubelet(kubernetes, new_site, {"cupdask-data": volume}) as kubelet:
        yield kubelet


@pytest.fixture
def submit(kubernetes, volume):
    def submit(out="out", keys="", **settings):
        """`keys` are added to the shipped profile."""
        profile = volume.parent / "profile.toml"
        profile.write_text(f"{keys}\n{(ROOT / 'deploy/kubernetes.toml').read_text()}")
        options = ["--cluster", profile, "--data=/data", f"--out=/data/{out}", "--workers=1"]
        return kubernetes.run("cupdask", "submit", volume / "job.toml", *options, **settings)

    return submit


def test_a_submitted_job_equals_a_local_run(kubernetes, kubelet, submit, volume, assert_as_local, awkward):
    out = f"{awkward}\nout"
    name = name_in(submit(out))
    kubernetes.until(lambda: len(pods_of(kubernetes, name)) == 3)
    guarded = get(kubernetes, "networkpolicy", "cupdask")["spec"]["podSelector"]["matchLabels"]
    assert all(guarded.items() <= pod["metadata"]["labels"].items() for pod in pods_of(kubernetes, name))
    assert f"{name} is still writing" in submit(out, check=False).stderr

    kubernetes.until(lambda: status_of(kubernetes, name) in ("Successful", "Failed"), 300)
    assert status_of(kubernetes, name) == "Successful"
    assert get(kubernetes, "daskclusters")["items"] == []
    assert_as_local(volume / out)


@pytest.mark.slow
def test_only_the_jobs_own_key_opens_the_pods_ports(kubernetes, kubelet, submit, volume):
    name = name_in(submit(env=as_cronjob(kubernetes)))
    kubernetes.until(lambda: any("Registered to" in pod.log for pod in kubelet.named("worker")))
    (driver,), (scheduler,), (worker,) = map(kubelet.named, ("driver", "scheduler", "worker"))
    driver.process.send_signal(signal.SIGSTOP)  # so that the job does not end meanwhile
    sockets = [(pod, line.split()[3]) for pod in (scheduler, worker) for line in listening(pod)]
    addresses = {f"{pod.address}:{at.rpartition(':')[2]}" for pod, at in sockets if not at.startswith("127.")}
    answers = json.loads(kubernetes.run("python", "-c", CALLER, worker.folder_of("cupdask-tls"), *addresses).stdout)
    assert sorted(answers) == [["refused", "refused", server] for server in ("Nanny", "Scheduler", "Worker")]

    driver.process.send_signal(signal.SIGCONT)
    kubernetes.run("kubectl", "delete", "daskjob", name)
    kubernetes.until(lambda: get(kubernetes, "secrets")["items"] == [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "status"),
    [("", "Failed"), ("allow_unencrypted_xgboost = true", "Successful"), ("tls = false", "Successful")],
)
def test_xgboost_runs_across_pods_only_if_the_profile_admits_it(kubernetes, kubelet, submit, volume, keys, status):
    inputs = (volume / "job.toml").read_text().partition("[train]")[0]
    settings = SHORT | {"distributed": True, "n_genes": 20, "n_lambdas": 2, "lambda_min_ratio": 0.4}
    table = "\n".join(f"{key} = {json.dumps(value)}" for key, value in settings.items())
    (volume / "job.toml").write_text(f"{inputs}[train.set]\n{table}")
    name = name_in(submit(keys=keys))
    kubernetes.until(lambda: status_of(kubernetes, name) in ("Successful", "Failed"), 300)
    assert status_of(kubernetes, name) == status
    assert ("allow_unencrypted_xgboost = true" in kubelet.named("driver")[0].log) == (status == "Failed")
    assert not any("got rank" in pod.log for pod in kubelet.named("worker"))


def test_an_account_that_may_not_create_the_key_starts_no_job(kubernetes, no_jobs_left, submit):
    kubernetes.run("kubectl", "create", "serviceaccount", "keyless")
    kubernetes.run("kubectl", "create", "role", "keyless", "--verb=create,list", "--resource=daskjobs")
    kubernetes.run("kubectl", "create", "rolebinding", "keyless", "--role=keyless", "--serviceaccount=cupdask:keyless")
    token = kubernetes.run("kubectl", "create", "token", "keyless").stdout.strip()
    done = submit(env=write_kubeconfig(kubernetes, "keyless", token), check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert 'cannot create resource "secrets"' in done.stderr
    assert get(kubernetes, "daskjobs")["items"] == []


@pytest.mark.slow
def test_a_job_outlives_an_evicted_worker(kubernetes, kubelet, submit, volume, assert_as_local, statuses):
    name = name_in(submit())
    kubernetes.until(lambda: statuses(volume / "out") == ["unfinished: in train"], 240)
    evict(kubernetes, *kubelet.named("worker"))
    kubernetes.until(lambda: status_of(kubernetes, name) in ("Successful", "Failed"), 300)
    assert status_of(kubernetes, name) == "Successful"
    assert ["Registered to" in pod.log for pod in kubelet.named("worker")] == [True, True]
    assert_as_local(volume / "out")


@pytest.mark.slow
@pytest.mark.parametrize("fate", ["killed", "evicted"])
def test_a_driver_that_is_submitted_again_resumes(kubernetes, kubelet, submit, volume, assert_as_local, statuses, fate):
    """The operator marks a killed driver's job as failed. It never notices that a driver was evicted."""
    first = name_in(submit())
    kubernetes.until(lambda: statuses(volume / "out") == ["unfinished: in train"], 240)
    (driver,) = kubelet.named("driver")
    if fate == "killed":
        driver.process.kill()
        kubernetes.until(lambda: status_of(kubernetes, first) == "Failed")
    else:
        evict(kubernetes, driver)
        kubernetes.until(lambda: driver.name not in kubernetes.run("kubectl", "get", "pods").stdout)
        assert status_of(kubernetes, first) == "Running"

    second = name_in(submit(env=as_cronjob(kubernetes)))
    kubernetes.until(lambda: status_of(kubernetes, second) in ("Successful", "Failed"), 300)
    assert status_of(kubernetes, second) == "Successful"
    assert statuses(volume / "out") == ["unfinished: in train", "finished"]
    ingest = json.loads(max(volume.glob("out/runs/*/run.json")).read_text())["steps"][0]
    assert (ingest["step"], ingest["reused"]) == ("ingest", True)
    assert_as_local(volume / "out")
    kubernetes.until(lambda: get(kubernetes, "pods", "--selector=dask.org/component!=job-runner")["items"] == [])


def test_the_cronjob_can_submit_retraining_with_its_own_account(kubernetes, no_jobs_left):
    pod = get(kubernetes, "cronjob", "cupdask-retrain")["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    profile = get(kubernetes, "configmap", pod["volumes"][0]["configMap"]["name"])["data"]["kubernetes.toml"]
    (kubernetes.folder / "kubernetes.toml").write_text(profile)
    command = [word.replace("/etc/cupdask", str(kubernetes.folder)) for word in pod["containers"][0]["command"]]
    assert pod["serviceAccountName"] == "cupdask-submit"
    name = name_in(kubernetes.run(*command, env=as_cronjob(kubernetes), cwd=ROOT))
    kubernetes.until(lambda: len(pods_of(kubernetes, name)) == 6)
    (owner,) = get(kubernetes, "secret", f"{name}-tls")["metadata"]["ownerReferences"]
    assert owner["uid"] == get(kubernetes, "daskjob", name)["metadata"]["uid"]
    assert "Forbidden" in kubernetes.run("kubectl", "get", "secrets", env=as_cronjob(kubernetes), check=False).stderr


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (("timeout =", 'service_account = "absent"\ntimeout ='), '"absent" not found'),
        (('"cupdask-data"', '"cupdask-data", redOnly = true'), "redOnly"),
    ],
    ids=["in a Pod", "misspelt"],
)
def test_what_the_server_refuses_gives_one_message(kubernetes, study, tmp_path, mistake, message):
    (tmp_path / "profile.toml").write_text((ROOT / "deploy/kubernetes.toml").read_text().replace(*mistake))
    options = ["--cluster", tmp_path / "profile.toml", "--data=/data", "--out=/data/refused"]
    done = kubernetes.run("cupdask", "submit", study / "job.toml", *options, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert message in done.stderr
