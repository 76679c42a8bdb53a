"""Loading the workers' code on a second core while the driver loads its own. Local workers then fork from it."""

import os
import sys
import tomllib
from contextlib import suppress
from multiprocessing import forkserver, set_forkserver_preload
from pathlib import Path

from cupdask.cluster.child_processes import start_sheltered, variables_restored
from cupdask.cluster.environment import WORKER_VARIABLES

# Dask's nannies set these for the workers that they spawn, which is too late for a fork.
_FROM_DASK = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "6640"}

_started = False


def is_local(cluster: str) -> bool:
    """Whether a `--cluster` option is known to mean workers on this machine, at a glance that imports no library.

    A profile that cannot be read here is left for `read_profile` to fetch, or to refuse.
    """
    with suppress(OSError, ValueError):
        if cluster != "local" and Path(cluster).is_file():
            return tomllib.loads(Path(cluster).read_text("utf-8-sig")).get("kind") == "local"
    return cluster == "local"


def head_start(preload: str = "cupdask.workflow.preload") -> None:
    """Start the server that local workers will fork from, which imports the module `preload`.

    It is for a process that runs one command, since forked workers have the environment of this moment.
    """
    global _started
    if sys.platform != "linux":  # macOS's system libraries do not survive a fork
        return
    # Before Python 3.12.8, the server looks for modules in the working folder and not where this process does.
    paths = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    _started = True
    with variables_restored():
        os.environ.update(WORKER_VARIABLES | _FROM_DASK | paths)
        set_forkserver_preload([preload])
        start_sheltered(forkserver.ensure_running)


def end_head_start() -> None:
    """Stop the server, if there is one. One that is still loading would outlive this process by seconds."""
    if _started:
        import psutil

        for child in psutil.Process().children():  # the only other is Python's resource tracker, which ignores this
            with suppress(psutil.NoSuchProcess):
                child.terminate()


def start_method() -> str:
    """How `multiprocessing` should start local workers."""
    return "forkserver" if _started else "spawn"
