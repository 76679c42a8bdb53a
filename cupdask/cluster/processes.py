"""Worker processes on this machine: their environment, their signals and their head start.

In a head start, a server loads the workers' code on a second core while the driver loads its own. Local workers then
fork from that server. The command line imports this module before it begins, so it imports nothing slow.
"""

import ctypes
import os
import signal
import sys
import tomllib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import forkserver, resource_tracker, set_forkserver_preload
from pathlib import Path
from types import ModuleType
from typing import TypeVar

# Dask's default hands every freed array back to the system, and faulting the pages in again
# takes a third of a worker's time. What is kept is kept in one arena, where any thread can use it again
# for an array of any size. With an arena for each thread, a worker kept hundreds of megabytes that it could not use.
WORKER_VARIABLES = {
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_ARENA_MAX": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}

# Dask's nannies set these for the workers that they spawn, which is too late for a fork.
_FROM_DASK = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "6640"}

_M_MMAP_THRESHOLD = -3  # from glibc's malloc.h

_started = False

Result = TypeVar("Result")

_FROM_THE_TERMINAL = (signal.SIGINT, signal.SIGHUP)


def is_local(cluster: str) -> bool:
    """Whether a `--cluster` option is known to mean workers on this machine. It imports no library to find out.

    A profile that cannot be read here is left for `read_profile` to fetch, or to refuse.
    """
    with suppress(OSError, ValueError):
        if cluster != "local" and Path(cluster).is_file():
            return tomllib.loads(Path(cluster).read_text("utf-8-sig")).get("kind") == "local"
    return cluster == "local"


def head_start(*modules: str) -> None:
    """Start the server that local workers will fork from, which imports Dask and these `modules`.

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
        set_forkserver_preload(["distributed", *modules, "cupdask.cluster.preloaded"])
        start_with_signals_blocked(forkserver.ensure_running)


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


def start_with_signals_blocked(start: Callable[[], Result]) -> Result:
    """Call `start`, so that the processes it starts never hear Ctrl-C or the terminal closing.

    Those signals reach the whole process group, but it is for the driver to answer them and stop its workers.
    Threads and processes inherit blocked signals, so these are deaf from their first instruction. An interrupt
    waits until `start` has returned, so that nothing is left half started.
    """

    def block_and_start() -> Result:
        signal.pthread_sigmask(signal.SIG_BLOCK, _FROM_THE_TERMINAL)
        _start_resource_tracker()  # starting it unblocks SIGINT, so it must not start later
        signal.pthread_sigmask(signal.SIG_BLOCK, _FROM_THE_TERMINAL)
        return start()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(block_and_start).result()


@contextmanager
def variables_restored() -> Iterator[None]:
    """A context that undoes any change to the environment variables, which is how a child is given its own."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def main_module_hidden() -> Iterator[None]:
    """A context in which a spawned process does not run the user's script again, as it otherwise would.

    Workers need nothing from the script, and it may lack a `__main__` guard. `multiprocessing` has no option for this.
    """
    script = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def release_free_memory() -> None:
    """Return the pages that glibc keeps, for each thread, after their arrays were freed."""
    _call_glibc("malloc_trim", 0)


def release_arrays_when_freed() -> None:
    """From now on, return each large array's pages at once. That suits a driver, which computes little."""
    _call_glibc("mallopt", _M_MMAP_THRESHOLD, 2**20)


def _call_glibc(name: str, *arguments: int) -> None:
    """With another C library, this does nothing."""
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)


def _start_resource_tracker() -> None:
    """Start the process that removes the locks that killed workers leave, and tell it to do so without a warning."""
    with variables_restored():
        os.environ["PYTHONWARNINGS"] = "ignore:resource_tracker:UserWarning"
        resource_tracker.ensure_running()
