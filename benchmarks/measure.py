"""Wall time and peak memory of a whole command, shared by the benchmarks."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    """Peak resident memory is in GB: of the command's own process, and of the largest that it started."""

    seconds: float
    driver: float
    worker: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, driver {self.driver:.2f} GB, largest worker {self.worker:.2f} GB"


def data_folder() -> Path:
    if "CUPDASK_DATA" not in os.environ:
        raise SystemExit("Set CUPDASK_DATA to the folder of real cohorts.")
    return Path(os.environ["CUPDASK_DATA"]).resolve()


def cupdask(*arguments: object) -> Cost:
    """Run a command from process start to exit. The peaks are Linux's own high-water marks."""
    started, peaks = time.perf_counter(), {}
    process = psutil.Popen([sys.executable, "-m", "cupdask", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):
            for member in (process, *process.children(recursive=True)):
                status = Path(f"/proc/{member.pid}/status").read_text()
                peaks[member.pid] = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
        with suppress(psutil.TimeoutExpired):
            process.wait(0.2)
    if process.returncode:
        raise SystemExit(f"cupdask {arguments[0]} failed")
    return Cost(time.perf_counter() - started, peaks.pop(process.pid), max(peaks.values(), default=0))
