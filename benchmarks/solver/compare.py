"""Time the 50-lambda path beside glmnet and adelie, on one thread each, and compare the objectives.

CUPDASK_DATA names the folder of public cohorts. Reading, design matrices and compilation are not timed.
"""

import argparse
import math
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from designs import DESIGNS, Design
from scipy.special import log_softmax
from threadpoolctl import threadpool_limits

import cupdask
from cupdask.numerics.arrays import FloatArray
from cupdask.numerics.group_lasso.path import group_lasso_path, solve_paths
from cupdask.numerics.group_lasso.problem import LabelledRows, Problem
from cupdask.numerics.row_blocks import LocalBlocks, RowBlocks

HERE = Path(__file__).parent
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
REPEATS = 5
ADELIE_LIMIT = 1.05  # times glmnet's time: past that, adelie cannot be the faster peer
ADELIE_SECONDS_ALONE = 300


@dataclass(frozen=True)
class Run:
    """`weights` is lambdas x (intercept, features) x classes, or None for a run that was stopped."""

    solver: str
    wall: float
    cpu: float
    weights: FloatArray | None


@dataclass
class CountedBlocks:
    blocks: RowBlocks[Any]
    trips: list[str] = field(default_factory=list)

    def map(self, function: Callable[..., Any], *args: Any) -> "CountedBlocks":
        return CountedBlocks(self.blocks.map(function, *args), self.trips)

    def sum(self, function: Callable[..., Any], *args: Any) -> Any:
        self.trips.append(function.__name__)
        return self.blocks.sum(function, *args)

    def collect(self) -> list[Any]:
        return self.blocks.collect()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--design", choices=DESIGNS, action="append", help="default: tcga-7 and msk-22")
    parser.add_argument("--rscript", help="an Rscript that has glmnet 5")
    parser.add_argument("--adelie-python", help="a Python that has adelie")
    options = parser.parse_args()
    if not os.environ.get("CUPDASK_DATA"):
        parser.error("set CUPDASK_DATA to the folder of public cohorts")

    print(f"One thread each, compilation excluded. cupdask: the median of {REPEATS} runs; peers: one run.")
    for name in options.design or ["tcga-7", "msk-22"]:
        design = DESIGNS[name](Path(os.environ["CUPDASK_DATA"]))
        print(f"\n{name}: {design.X.shape[0]:,} x {design.X.shape[1]:,}, {design.y.max() + 1} classes")
        with threadpool_limits(1):
            lambdas = group_lasso_path(design.X, design.y).lambdas  # compiles the kernels too
            ours = sorted((run_ours(design, lambdas) for _ in range(REPEATS)), key=lambda run: run.wall)
            peers = run_peers(design, lambdas, options.rscript, options.adelie_python)
            report(design, lambdas, ours[REPEATS // 2], peers)
            report_blocks(design, lambdas, ours[0])


def run_ours(design: Design, lambdas: FloatArray) -> Run:
    wall, cpu = time.perf_counter(), time.process_time()
    path = group_lasso_path(design.X, design.y, lambdas)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    weights = np.concatenate([path.intercept[:, None], path.coef], axis=1)
    return Run(f"cupdask {cupdask.__version__}", wall, cpu, weights)


def run_peers(design: Design, lambdas: FloatArray, rscript: str | None, python: str | None) -> list[Run]:
    runs = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        design.write(folder, lambdas)

        def run(solver: str, command: list[Any], limit: float = math.inf) -> Run:
            process = subprocess.run(command, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, text=True)
            if process.returncode == -signal.SIGALRM:
                return Run(solver, limit, math.nan, None)
            process.check_returncode()
            version, wall, cpu = process.stdout.split()[-3:]
            weights = np.fromfile(folder / f"{solver}.f64").reshape(-1, design.X.shape[1] + 1, design.y.max() + 1)
            return Run(f"{solver} {version}", float(wall), float(cpu), weights)

        if rscript:
            runs.append(run("glmnet", [rscript, HERE / "fit_glmnet.R", folder]))
        if python:
            limit = math.ceil(ADELIE_LIMIT * runs[0].wall) if runs else ADELIE_SECONDS_ALONE
            runs.append(run("adelie", [python, HERE / "fit_adelie.py", folder, str(limit)], limit))
    return runs


def log_probabilities(design: Design, weights: FloatArray) -> FloatArray:
    return np.array([log_softmax(design.X @ w[1:] + w[0], axis=1) for w in weights])


def objective(design: Design, lambdas: FloatArray, weights: FloatArray) -> FloatArray:
    """The objective at each lambda that a solver reached, in float64."""
    loss = -log_probabilities(design, weights)[:, np.arange(len(design.y)), design.y].mean(axis=1)
    sizes = np.linalg.norm(weights[:, 1:], axis=2) @ design.X.toarray().std(axis=0)
    return loss + lambdas[: len(weights)] * sizes


def report(design: Design, lambdas: FloatArray, ours: Run, peers: list[Run]) -> None:
    assert ours.weights is not None
    our_objective = objective(design, lambdas, ours.weights)
    print(f"  {ours.solver:<20}{ours.wall:6.2f} s wall {ours.cpu:6.2f} s CPU")
    for peer in peers:
        if peer.weights is None:
            print(f"  {peer.solver:<20}over {peer.wall:.0f} s")
            continue
        gaps = 100 * (our_objective[: len(peer.weights)] / objective(design, lambdas, peer.weights) - 1)
        print(
            f"  {peer.solver:<20}{peer.wall:6.2f} s wall {peer.cpu:6.2f} s CPU; over {len(gaps)} lambdas, "
            f"our objective is {gaps.min():+.2g}% to {gaps.max():+.2g}% from its"
        )
    if peers:
        print(
            f"  {min(peer.wall for peer in peers) / ours.wall:.0f} times as fast as the faster peer",
            flush=True,
        )


def report_blocks(design: Design, lambdas: FloatArray, whole: Run) -> None:
    """Count round trips over seven blocks, for one path and for one with its ten inner folds."""
    assert whole.weights is not None
    parts = np.array_split(np.arange(len(design.y)), 7)
    blocks = LocalBlocks([LabelledRows(design.X[part], design.y[part], part % 10) for part in parts])
    expected = np.exp(log_probabilities(design, whole.weights))
    for folds in [[None], [None, *range(10)]]:
        rows = CountedBlocks(blocks)
        paths = solve_paths(rows, design.y.max() + 1, [Problem(fold) for fold in folds], lambdas)
        weights = np.concatenate([paths[0].intercept[:, None], paths[0].coef], axis=1)
        difference = np.abs(np.exp(log_probabilities(design, weights)) - expected).max()
        print(
            f"  {len(paths):2} in lockstep on {len(parts)} blocks: {len(rows.trips):,} round trips, "
            f"{sum((~path.converged).sum() for path in paths)} fits unconverged, "
            f"probabilities within {difference:.1e} of one block's"
        )


if __name__ == "__main__":
    main()
