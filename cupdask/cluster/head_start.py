"""Loading the workers' code on a second core while the driver loads its own. Local workers then fork from it."""

import os
import sys
from multiprocessing import forkserver, set_forkserver_preload

from cupdask.cluster.environment import WORKER_VARIABLES

# Dask's nannies set these for the workers that they spawn, which is too late for a fork.
_FROM_DASK = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "6640"}

_started = False


def head_start() -> None:
    """For a process that runs one command: forked workers have the environment of this moment."""
    global _started
    if sys.platform != "linux":  # macOS's system libraries do not survive a fork
        return
    # Before Python 3.12.8, the server looks for modules in the working folder and not where this process does.
    paths = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    own = dict(os.environ)
    os.environ.update(WORKER_VARIABLES | _FROM_DASK | paths)
    set_forkserver_preload(["cupdask.workflow.preload"])
    forkserver.ensure_running()
    os.environ.clear()
    os.environ.update(own)
    _started = True


def start_method() -> str:
    return "forkserver" if _started else "spawn"
