"""A stand-in for a Kubernetes node, which runs each Pod's own command and environment as a local process.

It takes every Pod, starts it again as its restart policy says, ends it when it is deleted, and reports its status to
the API server. Each Pod has a network namespace with an address of its own, and a Service's address goes to the ready
Pod that it selects. There is no image, no limit on resources and no DNS. Nothing is mounted: a path in the command or
the environment that lies on a volume is replaced by that volume's folder.
"""

import base64
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from threading import Event

NETWORK = "10.77"  # a /16 on the bridge `nodes`, with the API server in .0, Services in .1 and Pods from .2 on
_numbers = count(2 * 256 + 1)


class Pod:
    """One Pod on the node. `manifest` is the API server's latest."""

    def __init__(self, kubelet, manifest):
        self.kubelet, self.manifest, self.name = kubelet, manifest, manifest["metadata"]["name"]
        (self.container,) = manifest["spec"]["containers"]
        self.process = self.deadline = self.reported = None
        self.restarts, self.is_ready, self.resources = 0, False, ExitStack()
        self.site = self.resources.enter_context(kubelet.new_site(f"pod-{self.container['name']}"))
        number = next(_numbers)
        self.address = f"{NETWORK}.{number // 256}.{number % 256}"
        cable = "type", "veth", "peer", "name", "eth0", "netns", self.site.namespace
        kubelet.site.run("ip", "link", "add", f"pod{number}", "master", "nodes", "up", *cable)
        self.site.run("ip", "address", "add", f"{self.address}/16", "dev", "eth0")
        self.site.run("ip", "link", "set", "eth0", "up")
        # Dask finds its own address by the default route, which here ends at the control plane's bridge.
        self.site.run("ip", "route", "add", "default", "via", f"{NETWORK}.0.1")

    @property
    def log(self):
        return "".join(log.read_text() for log in sorted(self.site.folder.glob("*.log")))

    def tend(self, services):
        """Take one step towards what the manifest asks for."""
        metadata = self.manifest["metadata"]
        if "deletionTimestamp" in metadata and self.process:
            if self.deadline is None:
                self.deadline = time.monotonic() + metadata["deletionGracePeriodSeconds"]
                self.process.terminate()
            elif time.monotonic() > self.deadline:
                self.site.stop()
        elif "deletionTimestamp" not in metadata and self.process is None:
            self.start(services)
        code = self.process.poll() if self.process else None
        policy = self.manifest["spec"]["restartPolicy"]
        if code is not None and not self.deadline and (policy == "Always" or (policy == "OnFailure" and code)):
            self.restarts, self.process, self.is_ready = self.restarts + 1, None, False
        elif self.process:
            if code is None and not self.is_ready and self.passes_probe():
                self.is_ready = True
                self.serve(services)
            self.report(code)
        if "deletionTimestamp" in metadata and (self.process is None or code is not None):
            self.kubelet.kubectl("delete", "pod", self.name, "--grace-period=0", "--force")

    def start(self, services):
        """Start the command, unless it needs a Service or a Secret that does not exist yet."""
        hosts = {
            "{name}.{namespace}.svc.cluster.local".format(**one["metadata"]): one["spec"]["clusterIP"]
            for one in services
        }
        env = {}

        def expand(text):
            return re.sub(r"\$\$|\$\((\w+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", text)

        for variable in self.container.get("env", []):
            env[variable["name"]] = re.sub(
                r"[\w.-]+", lambda word: hosts.get(word[0], word[0]), expand(variable["value"])
            )
        if any(".svc.cluster.local" in value for value in env.values()):
            return
        folders = {mount["mountPath"]: self.folder_of(mount["name"]) for mount in self.container["volumeMounts"]}
        if None in folders.values():
            return
        mounted = re.compile(rf"(?:^|(?<==))({'|'.join(map(re.escape, folders))})(?=/|$)")

        def on_node(text):
            return mounted.sub(lambda path: str(folders[path[1]]), text, count=1)

        command = [on_node(expand(word)) for word in [*self.container["command"], *self.container.get("args", [])]]
        env = {name: on_node(value) for name, value in env.items()}
        self.process = self.site.start(f"start{self.restarts}", *command, env=env)

    def folder_of(self, name):
        (volume,) = (volume for volume in self.manifest["spec"]["volumes"] if volume["name"] == name)
        if "persistentVolumeClaim" in volume:
            return self.kubelet.claims[volume["persistentVolumeClaim"]["claimName"]]
        folder = self.site.folder / name
        folder.mkdir(exist_ok=True)
        if "secret" in volume:
            if not (secret := self.kubelet.kubectl("get", "secret", volume["secret"]["secretName"], "--output=json")):
                return None
            for file, content in json.loads(secret)["data"].items():
                (folder / file).write_bytes(base64.b64decode(content))
            return folder
        for item in [] if "emptyDir" in volume else volume["downwardAPI"]["items"]:
            annotation = re.fullmatch(r"metadata\.annotations\['(.*)'\]", item["fieldRef"]["fieldPath"])[1]
            (folder / item["path"]).write_text(self.manifest["metadata"]["annotations"][annotation])
        return folder

    def passes_probe(self):
        if "startupProbe" not in self.container:
            return True
        port = self.port(self.container["startupProbe"]["tcpSocket"]["port"])
        return self.kubelet.site.run("bash", "-c", f": >/dev/tcp/{self.address}/{port}", check=False).returncode == 0

    def port(self, name_or_number):
        return {port["name"]: port["containerPort"] for port in self.container["ports"]}.get(
            name_or_number, name_or_number
        )

    def serve(self, services):
        for service in (service["spec"] for service in services):
            if service["selector"].items() <= self.manifest["metadata"]["labels"].items():
                assert all(self.port(one["targetPort"]) == one["port"] for one in service["ports"]), (
                    "ports are not mapped"
                )
                self.site.run("ip", "address", "replace", f"{service['clusterIP']}/16", "dev", "eth0")

    def report(self, code):
        is_ready = self.is_ready and code is None
        state = {"running": {}} if code is None else {"terminated": {"exitCode": code if code >= 0 else 128 - code}}
        container = {key: self.container[key] for key in ("name", "image")}
        status = {
            "phase": "Running" if code is None else "Failed" if code else "Succeeded",
            "podIP": self.address,
            "conditions": [{"type": "Ready", "status": str(is_ready)}],
            "containerStatuses": [container | {"ready": is_ready, "restartCount": self.restarts, "state": state}],
        }
        if status != self.reported:
            patch = f"--patch={json.dumps({'status': status})}"
            self.kubelet.kubectl("patch", "pod", self.name, "--subresource=status", "--type=merge", patch)
            self.reported = status


class Kubelet:
    """`claims` has the folder of each PersistentVolumeClaim. `pods` has every Pod that came, in order, by its uid."""

    def __init__(self, site, new_site, claims):
        self.site, self.new_site, self.claims, self.pods = site, new_site, claims, {}

    def kubectl(self, *words):
        """An object may go at any moment."""
        done = self.site.run("kubectl", *words, check=False)
        assert not done.returncode or re.search("NotFound|not found|being deleted", done.stderr), done.stderr
        return done.stdout

    def named(self, container):
        return [pod for pod in list(self.pods.values()) if pod.container["name"] == container]

    def look(self):
        objects = json.loads(self.kubectl("get", "pods,services", "--output=json"))["items"]
        manifests = {one["metadata"]["uid"]: one for one in objects if one["kind"] == "Pod"}
        for uid, manifest in manifests.items():
            if uid not in self.pods:
                self.bind(manifest)
                self.pods[uid] = Pod(self, manifest)
            self.pods[uid].manifest = manifest
            self.pods[uid].tend([one for one in objects if one["kind"] == "Service"])
        for uid in self.pods.keys() - manifests.keys():
            self.pods[uid].resources.close()

    def bind(self, manifest):
        """The API server deletes a Pod at once, with no grace, unless it is bound to a node."""
        binding = {"apiVersion": "v1", "kind": "Binding", "target": {"name": "stand-in"}}
        file = self.site.folder / "binding.json"
        file.write_text(json.dumps(binding | {"metadata": {"name": manifest["metadata"]["name"]}}))
        self.kubectl("create", "--validate=false", "--filename", file)


@contextmanager
def running_kubelet(site, new_site, claims):
    """A kubelet for the control plane on `site`. On exit, its Pods' processes are killed."""
    kubelet, finished = Kubelet(site, new_site, claims), Event()

    def keep_looking():
        while not finished.wait(1):
            kubelet.look()

    with ThreadPoolExecutor(1) as thread:
        looking = thread.submit(keep_looking)
        try:
            yield kubelet
        finally:
            finished.set()
            error = looking.exception()
            for pod in kubelet.pods.values():
                pod.resources.close()
                print(f"{pod.name}:\n{pod.log[-2000:]}")  # pytest shows it after a failure
            if error:
                raise error
