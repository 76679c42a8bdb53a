import base64
import json
import os
import re
import shutil
import subprocess
from itertools import count

import pytest

import cupdask

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
)


@pytest.fixture(scope="session")
def trained(model, rna_ensemble, rna_models, rna_cohort, client, quick, quick_rna, made_once):
    """The folder of a model by its name, trained on a simulated cohort when it is first asked for."""
    shared = {"hidden-genome": model, "ensemble": rna_ensemble}
    shared |= {name: rna_models / name for name in ("locup", "ridge", "xgboost")}
    settings = {"gene-lasso": quick, "recorded-variants": {key: quick[key] for key in quick if key != "n_genes"}}
    comparator = quick_rna["comparators"] | {"C": 0.1, "gene_counts": 20}

    def trained(name):
        options = {"model": name, "set": settings.get(name, comparator), "cluster": client}
        return shared.get(name) or made_once(name, lambda folder: cupdask.train(rna_cohort, out=folder, **options))

    return trained


class Browser:
    """Chromium's DevTools protocol, over a pair of pipes."""

    def __init__(self, process):
        self.process, self.numbers, self.events, self.session, self.unread = process, count(1), [], {}, b""
        target = self.ask("Target.createTarget", url="about:blank")
        self.session = self.ask("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.ask(f"{domain}.enable")

    def ask(self, method, **params):
        number = next(self.numbers)
        self.process.stdin.write(
            json.dumps({"id": number, "method": method, "params": params, **self.session}).encode() + b"\0"
        )
        self.process.stdin.flush()
        while (message := self.read()).get("id") != number:
            pass
        return message["result"]

    def read(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "the browser has ended"
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def open(self, path):
        """The console's messages, and whatever the page asked for besides itself."""
        self.events.clear()
        self.ask("Page.navigate", url=path.as_uri())
        while not self.heard("Page.loadEventFired"):
            self.read()
        self.evaluate("new Promise(requestAnimationFrame)")
        urls = [event["request"]["url"] for event in self.heard("Network.requestWillBeSent")]
        console = self.heard("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")
        return console, [url for url in urls[1:] if not url.startswith("data:")]

    def heard(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def evaluate(self, script):
        return self.ask("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)["result"]["value"]

    def printed_pages(self):
        pdf = base64.b64decode(self.ask("Page.printToPDF", preferCSSPageSize=True)["data"])
        return len(re.findall(rb"/Type /Page\b", pdf))


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    program = os.environ.get("CUPDASK_BROWSER") or shutil.which("chromium")
    if not program:
        pytest.skip("chromium is not on the PATH, and CUPDASK_BROWSER names no other")
    flags = [*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('browser')}", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
