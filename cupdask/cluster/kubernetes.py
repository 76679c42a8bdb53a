"""A job on Kubernetes: the DaskJob that the Dask operator turns into Pods, and handing it to the API server."""

import json
import logging
import os
import shlex
from collections.abc import Sequence
from functools import partial
from http import HTTPStatus
from pathlib import PurePosixPath
from typing import Any

from dask.utils import parse_bytes
from pydantic import ValidationError

from cupdask.cluster.boosting import ALLOW_VARIABLE, Network
from cupdask.cluster.processes import WORKER_VARIABLES
from cupdask.cluster.profiles import TIMEOUT_VARIABLE, KubernetesProfile, Resources, import_extra, time_limit
from cupdask.cluster.tls import key_variables, new_key_files
from cupdask.errors import InputError, explain_invalid

Manifest = dict[str, Any]

JOB_FILE = PurePosixPath("/etc/cupdask/job.toml")
OUT_LABEL = "cupdask/out"
_JOB_ANNOTATION = "cupdask/job"
_SCRATCH = "/tmp"
_KEY_FOLDER = PurePosixPath("/etc/cupdask-tls")
_OWN_VOLUMES = {"cupdask-scratch": PurePosixPath(_SCRATCH), "cupdask-job": JOB_FILE.parent, "cupdask-tls": _KEY_FOLDER}
_PORT = 8786
_ADDRESS_VARIABLE = "DASK_SCHEDULER_ADDRESS"
_SCHEDULER = f"$({_ADDRESS_VARIABLE})"

_DASK_JOBS = {"group": "kubernetes.dask.org", "version": "v1", "plural": "daskjobs"}
_REQUEST_SECONDS = 30

logger = logging.getLogger(__name__)


def dask_job(profile: KubernetesProfile, name: str, job_text: str, options: Sequence[str], out_id: str) -> Manifest:
    """The manifest of a DaskJob that runs the job file `job_text` with these options of `cupdask run`.

    The file travels as an annotation, which the driver's Pod mounts. The TLS key is not in the manifest: the Pods
    mount it from a Secret, which `create_dask_job` makes.
    """
    taken = {volume.name for volume in profile.volumes} & _OWN_VOLUMES.keys()
    taken |= {m.mountPath for m in profile.volume_mounts if PurePosixPath(m.mountPath) in _OWN_VOLUMES.values()}
    if taken:
        raise InputError(f"The profile's volumes use {min(taken)}, which cupdask's Pods need. Choose another.")
    command = ["cupdask", "run", str(JOB_FILE), "--cluster", _SCHEDULER, *map(_literal, options)]
    return {
        "apiVersion": "kubernetes.dask.org/v1",
        "kind": "DaskJob",
        "metadata": {
            "name": name,
            "namespace": profile.namespace,
            # The operator copies labels to every Pod, where the NetworkPolicy looks for the first.
            "labels": {"app.kubernetes.io/name": "cupdask", OUT_LABEL: out_id},
            "annotations": {_JOB_ANNOTATION: job_text},
        },
        "spec": {
            "job": {"spec": _driver(profile, name, command)},
            "cluster": {"spec": {"scheduler": _scheduler(profile, name), "worker": _workers(profile, name)}},
        },
    }


def key_secret_name(job_name: str) -> str:
    """The name of the Secret that holds a DaskJob's TLS key."""
    return f"{job_name}-tls"


def kubectl_options(profile: KubernetesProfile) -> str:
    """The options that point kubectl at the profile's namespace and cluster."""
    return f"-n {profile.namespace}" + (f" --context {shlex.quote(profile.context)}" if profile.context else "")


def require_mounted(profile: KubernetesProfile, path: str, *, to_write: bool) -> None:
    """Refuse a path that the Pods do not share: results written there would vanish with them."""
    if "://" in path:
        return
    mounts = [mount for mount in profile.volume_mounts if PurePosixPath(path).is_relative_to(mount.mountPath)]
    if not mounts:
        raise InputError(
            f"The Pods cannot see {path}. Give --data and --out as URLs, or as paths under the profile's volume_mounts."
        )
    mount = max(mounts, key=lambda mount: len(mount.mountPath))
    source = next(volume.model_dump() for volume in profile.volumes if volume.name == mount.name)
    if to_write and (mount.readOnly or "emptyDir" in source):
        raise InputError(f"{path} is on the volume {mount.name!r}, which keeps no results. Choose another --out.")


def create_dask_job(manifest: Manifest, profile: KubernetesProfile) -> None:
    """Create a DaskJob and its key, unless its Pods would be refused or an unfinished job writes to the same place."""
    kubernetes = import_extra("kubernetes", "kubernetes")
    from urllib3.exceptions import HTTPError

    where = {"namespace": profile.namespace, "_request_timeout": _REQUEST_SECONDS}
    with _api_client(kubernetes, profile.context) as api:
        jobs = kubernetes.client.CustomObjectsApi(api)
        try:
            same_out = f"{OUT_LABEL}={manifest['metadata']['labels'][OUT_LABEL]}"
            for job in jobs.list_namespaced_custom_object(**_DASK_JOBS, **where, label_selector=same_out)["items"]:
                _require_ended(kubernetes, api, job, profile, where)
            _dry_run_pods(kubernetes, api, manifest, where)
            if profile.tls:
                _create_with_key(kubernetes, api, manifest, where)
            else:
                _create(kubernetes, api, manifest, where)
        except kubernetes.client.ApiException as error:
            raise _explain(error) from None
        except ValidationError as error:  # recent clients check a Pod before they send it
            raise explain_invalid(error, "the Pods that this profile describes") from None
        except HTTPError as error:
            raise InputError(
                f"No Kubernetes API server answers at {api.configuration.host} ({getattr(error, 'reason', error)}). "
                "Check KUBECONFIG and the profile's context."
            ) from None


def _driver(profile: KubernetesProfile, name: str, command: list[str]) -> Manifest:
    variables = {_ADDRESS_VARIABLE: _address(profile, name), TIMEOUT_VARIABLE: f"{time_limit(profile):.0f}s"}
    if Network.of_profile(profile).admits_xgboost:  # the driver is given the scheduler's address, and not the profile
        variables[ALLOW_VARIABLE] = "1"
    pod = _pod(profile, name, "driver", command, profile.driver, variables)
    file = {"path": JOB_FILE.name, "fieldRef": {"fieldPath": f"metadata.annotations['{_JOB_ANNOTATION}']"}}
    pod["volumes"].append({"name": "cupdask-job", "downwardAPI": {"items": [file]}})
    pod["containers"][0]["volumeMounts"].append({"name": "cupdask-job", "mountPath": str(JOB_FILE.parent)})
    # Restarting would repeat a mistake in the inputs for ever, and hold on to the workers.
    return pod | {"restartPolicy": "Never"}


def _scheduler(profile: KubernetesProfile, name: str) -> Manifest:
    command = ["dask", "scheduler", f"--protocol={_protocol(profile)}", f"--port={_PORT}"]
    command += ["--dashboard-address=127.0.0.1:8787"]  # its web server is outside TLS
    pod = _pod(profile, name, "scheduler", command, profile.scheduler, {})
    pod["containers"][0] |= {
        "ports": [{"name": "tcp-comm", "containerPort": _PORT, "protocol": "TCP"}],
        # A readiness probe would go on for ever, and the scheduler logs each one as a failed handshake.
        "startupProbe": {"tcpSocket": {"port": "tcp-comm"}, "periodSeconds": 5, "failureThreshold": 120},
    }
    service = {
        "type": "ClusterIP",
        "selector": {"dask.org/cluster-name": name, "dask.org/component": "scheduler"},
        "ports": [{"name": "tcp-comm", "protocol": "TCP", "port": _PORT, "targetPort": "tcp-comm"}],
    }
    return {"spec": pod, "service": service}


def _workers(profile: KubernetesProfile, name: str) -> Manifest:
    command = ["dask", "worker", _SCHEDULER, "--name=$(DASK_WORKER_NAME)", "--nthreads=1", "--no-dashboard"]
    command += ["--dashboard-address=127.0.0.1:0", f"--memory-limit={parse_bytes(profile.memory)}"]
    resources = Resources(cpu=profile.cpu, memory=profile.memory)
    variables = {_ADDRESS_VARIABLE: _address(profile, name), **WORKER_VARIABLES}
    return {"replicas": profile.workers, "spec": _pod(profile, name, "worker", command, resources, variables)}


def _protocol(profile: KubernetesProfile) -> str:
    return "tls" if profile.tls else "tcp"


def _address(profile: KubernetesProfile, name: str) -> str:
    """The address of the scheduler's Service. The operator gives it, with tcp://, to any Pod that has none."""
    return f"{_protocol(profile)}://{name}-scheduler.{profile.namespace}.svc.cluster.local:{_PORT}"


def _pod(
    profile: KubernetesProfile,
    job_name: str,
    role: str,
    command: list[str],
    resources: Resources,
    variables: dict[str, str],
) -> Manifest:
    """A Pod that runs one command, and meets Kubernetes' "restricted" security standard."""
    volumes = [{"name": "cupdask-scratch", "emptyDir": {}}, *(volume.model_dump() for volume in profile.volumes)]
    mounts = [mount.model_dump(exclude_defaults=True) for mount in profile.volume_mounts]
    if profile.tls:
        secret = {"secretName": key_secret_name(job_name), "defaultMode": 0o440}
        volumes.append({"name": "cupdask-tls", "secret": secret})
        mounts.append({"name": "cupdask-tls", "mountPath": str(_KEY_FOLDER), "readOnly": True})
        variables = variables | key_variables(_KEY_FOLDER)
    container = {
        "name": role,
        "image": profile.image,
        "command": command,
        "env": [{"name": name, "value": _literal(value)} for name, value in (variables | profile.env).items()],
        "envFrom": [{"secretRef": {"name": secret}} for secret in profile.secrets],
        "resources": {"requests": resources.model_dump(), "limits": {"memory": resources.memory}},
        "volumeMounts": [{"name": "cupdask-scratch", "mountPath": _SCRATCH}, *mounts],
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    optional = {
        "serviceAccountName": profile.service_account,
        "nodeSelector": profile.node_selector,
        "tolerations": profile.tolerations,
        "imagePullSecrets": [{"name": secret} for secret in profile.image_pull_secrets],
    }
    return {
        "containers": [container],
        "volumes": volumes,
        "automountServiceAccountToken": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": profile.user,
            "fsGroup": profile.user,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    } | {key: value for key, value in optional.items() if value}


def _literal(text: str) -> str:
    """Kubernetes expands $(NAME) in commands and variables, and reads $$ as $."""
    return text.replace("$", "$$")


def _api_client(kubernetes: Any, context: str | None) -> Any:
    settings = kubernetes.client.Configuration()
    try:
        if "KUBERNETES_SERVICE_HOST" in os.environ and not (context or "KUBECONFIG" in os.environ):
            kubernetes.config.load_incluster_config(client_configuration=settings)
        else:
            kubernetes.config.load_kube_config(os.environ.get("KUBECONFIG"), context, client_configuration=settings)
    except kubernetes.config.ConfigException as error:
        raise InputError(f"Kubernetes is not set up here ({error}). Check KUBECONFIG and the context.") from None
    return kubernetes.client.ApiClient(settings)


def _create(kubernetes: Any, api: Any, manifest: Manifest, where: dict[str, Any]) -> Manifest:
    jobs = kubernetes.client.CustomObjectsApi(api)
    return jobs.create_namespaced_custom_object(**_DASK_JOBS, **where, body=manifest, field_validation="Strict")


def _delete(kubernetes: Any, api: Any, name: str, where: dict[str, Any]) -> None:
    kubernetes.client.CustomObjectsApi(api).delete_namespaced_custom_object(**_DASK_JOBS, **where, name=name)


def _create_with_key(kubernetes: Any, api: Any, manifest: Manifest, where: dict[str, Any]) -> None:
    """Create a DaskJob, and then a Secret with a new TLS key. The DaskJob owns it, so they are deleted together.

    The Pods wait for the Secret. Creating it first would take the right to change Secrets, to name its owner later,
    and whoever may change a Secret can read it.
    """
    name = manifest["metadata"]["name"]
    metadata = {"name": key_secret_name(name), "labels": manifest["metadata"]["labels"]}
    secret = {"apiVersion": "v1", "kind": "Secret", "immutable": True, "stringData": new_key_files()}
    create_secret = partial(kubernetes.client.CoreV1Api(api).create_namespaced_secret, **where)
    create_secret(body=secret | {"metadata": metadata}, dry_run="All")
    uid = _create(kubernetes, api, manifest, where)["metadata"]["uid"]
    owner = {"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "name": name, "uid": uid}
    try:
        create_secret(body=secret | {"metadata": metadata | {"ownerReferences": [owner]}})
    except BaseException:
        _delete(kubernetes, api, name, where)  # its Pods would wait for ever
        raise


def _require_ended(kubernetes: Any, api: Any, job: Manifest, profile: KubernetesProfile, where: dict[str, Any]) -> None:
    """Refuse to go on while an earlier DaskJob may still write, and delete one that has lost its driver.

    The operator ignores a Pod that is being deleted, as an evicted one is. If that is the driver's, the DaskJob counts
    as running for ever, and keeps its workers.
    """
    name, status = job["metadata"]["name"], job.get("status", {})
    if status.get("jobStatus") in ("Successful", "Failed"):
        return
    if "jobRunnerPodName" not in status or not _is_gone(kubernetes, api, status["jobRunnerPodName"], where):
        raise InputError(
            f"The DaskJob {name} is still writing to the same --out. "
            f"Wait for it, or run kubectl delete daskjob {name} {kubectl_options(profile)}."
        )
    _delete(kubernetes, api, name, where)
    logger.warning(f"The DaskJob {name} had lost its driver's Pod, so it was deleted with its workers.")


def _is_gone(kubernetes: Any, api: Any, pod: str, where: dict[str, Any]) -> bool:
    """A Pod that the user may not read is taken to be there."""
    try:
        kubernetes.client.CoreV1Api(api).read_namespaced_pod(pod, **where)
    except kubernetes.client.ApiException as error:
        return error.status == HTTPStatus.NOT_FOUND
    return False


def _dry_run_pods(kubernetes: Any, api: Any, manifest: Manifest, where: dict[str, Any]) -> None:
    """Have the server check the Pods now. If it refuses them to the operator, the user is never told."""
    review = {"spec": {"resourceAttributes": {"namespace": where["namespace"], "verb": "create", "resource": "pods"}}}
    access = kubernetes.client.AuthorizationV1Api(api)
    if not access.create_self_subject_access_review(review, _request_timeout=_REQUEST_SECONDS).status.allowed:
        return
    cluster = manifest["spec"]["cluster"]["spec"]
    for part in (manifest["spec"]["job"], cluster["scheduler"], cluster["worker"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": manifest["metadata"], "spec": part["spec"]}
        kubernetes.client.CoreV1Api(api).create_namespaced_pod(**where, body=pod, dry_run="All")


def _explain(error: Any) -> InputError:
    try:
        reason = json.loads(error.body)["message"]
    except (TypeError, ValueError, KeyError):
        if error.status == HTTPStatus.NOT_FOUND:
            return InputError("This Kubernetes cluster does not know DaskJobs. Install the Dask operator.")
        reason = error.reason
    return InputError(f"Kubernetes refused the job ({reason}). Check the profile, and your access to its namespace.")
