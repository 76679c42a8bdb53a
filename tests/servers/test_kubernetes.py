"""A real control plane and Dask operator, but no node: the Pods' commands run as local processes."""

import json
import re
import secrets
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

ROOT = Path(__file__).parents[2]
HOST = "10.77.0.1"  # the API server will not advertise a loopback address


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
        site.run("ip", "address", "add", f"{HOST}/24", "dev", "nodes")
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
            "service-cluster-ip-range": "10.78.0.0/24",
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
        site.run("kubectl", "wait", "crd", "--all", "--for=condition=Established")
        site.start("controllers", "kube-controller-manager", controllers, *alone)
        assert site.run("kubectl", "apply", "--kustomize", ROOT / "deploy").stderr == ""  # no security warning
        operator = ["--module=dask_kubernetes.operator.controller", "--namespace=cupdask", "--standalone"]
        site.start("operator", "kopf", "run", *operator)
        site.until(lambda: site.run("kubectl", "get", "serviceaccount", "default", check=False).returncode == 0)
        yield site


def start_pod(site, pod):
    """Do what a kubelet would: mount the annotation, expand $(NAME), and run the command."""
    (container,) = pod["spec"]["containers"]
    env = {}

    def expand(text):
        return re.sub(r"\$\$|\$\((\w+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", text)

    env["PATH"] = site.env["PATH"]
    for variable in container.get("env", []):
        env[variable["name"]] = re.sub(r"[\w.-]+\.svc\.cluster\.local", HOST, expand(variable["value"]))
    command = [expand(word) for word in container["command"]]
    places = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    for volume in pod["spec"]["volumes"]:
        for item in volume.get("downwardAPI", {}).get("items", []):
            annotation = re.fullmatch(r"metadata\.annotations\['(.*)'\]", item["fieldRef"]["fieldPath"])[1]
            (site.folder / item["path"]).write_text(pod["metadata"]["annotations"][annotation])
            command[command.index(f"{places[volume['name']]}/{item['path']}")] = site.folder / item["path"]
    return site.start(container["name"], *command, env=env)


def pods_of(site, name):
    return get(site, "pods", f"--selector=dask.org/cluster-name={name}")["items"]


def test_the_pods_of_a_submitted_job_equal_a_local_run(kubernetes, study, assert_as_local, tmp_path, awkward):
    shutil.copytree(study, tmp_path / awkward)
    profile = (ROOT / "deploy/kubernetes.toml").read_text().replace('"/data"', f'"{tmp_path}"')
    (tmp_path / "profile.toml").write_text(profile)
    out = tmp_path / f"{awkward}\nout"
    command = ["cupdask", "submit", tmp_path / awkward / "job.toml", "--cluster", tmp_path / "profile.toml"]
    command += ["--out", out, "--workers=1"]
    name = re.search(r"Submitted job ([\w-]+)", kubernetes.run(*command).stdout)[1]
    assert f"{name} is still writing" in kubernetes.run(*command, check=False).stderr

    kubernetes.until(lambda: len(pods_of(kubernetes, name)) == 3)
    pods = {pod["spec"]["containers"][0]["name"]: pod for pod in pods_of(kubernetes, name)}
    guarded = get(kubernetes, "networkpolicy", "cupdask")["spec"]["podSelector"]["matchLabels"]
    assert all(guarded.items() <= pod["metadata"]["labels"].items() for pod in pods.values())
    served = get(kubernetes, "service", f"{name}-scheduler")["spec"]["selector"]
    assert served.items() <= pods["scheduler"]["metadata"]["labels"].items()

    driver, *_ = [start_pod(kubernetes, pods[role]) for role in ("driver", "worker", "scheduler")]
    assert driver.wait(180) == 0, (kubernetes.folder / "driver.log").read_text()
    assert_as_local(out)

    ended = '--patch={"status": {"phase": "Succeeded"}}'
    kubernetes.run("kubectl", "patch", "pod", f"{name}-runner", "--subresource=status", ended)
    kubernetes.until(lambda: get(kubernetes, "daskjob", name)["status"]["jobStatus"] == "Successful")
    assert get(kubernetes, "daskclusters")["items"] == []


def test_the_cronjob_can_submit_retraining_with_its_own_account(kubernetes):
    pod = get(kubernetes, "cronjob", "cupdask-retrain")["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    profile = get(kubernetes, "configmap", pod["volumes"][0]["configMap"]["name"])["data"]["kubernetes.toml"]
    (kubernetes.folder / "kubernetes.toml").write_text(profile)
    command = [word.replace("/etc/cupdask", str(kubernetes.folder)) for word in pod["containers"][0]["command"]]
    token = kubernetes.run("kubectl", "create", "token", pod["serviceAccountName"]).stdout.strip()
    done = kubernetes.run(*command, env=write_kubeconfig(kubernetes, "account", token), cwd=ROOT)
    name = re.search(r"Submitted job ([\w-]+)", done.stdout)[1]
    kubernetes.until(lambda: len(pods_of(kubernetes, name)) == 6)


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
