"""A worker process is killed in the middle of each kind of work, or is held up during distributed XGBoost."""

import os
import signal
import threading
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from distributed import Worker, WorkerPlugin

import cupdask
from cupdask.cluster import boosting
from cupdask.cluster.boosting import boost_across_workers
from cupdask.cluster.connect import connect
from cupdask.cluster.workers import WorkerBlocks
from cupdask.learners.boosting import Boosting
from cupdask.learners.classifiers import Trees
from tests.ensemble.tables import SHORT


@pytest.fixture(scope="module")
def mortal(client):
    """Workers to kill. Since `client` comes first, they and their replacements are forked, which is quick."""
    with connect("local", 2) as workers:
        yield workers


@contextmanager
def one_death(workers, folder, task, after=0, delay=0):
    """Kill the first worker that starts a `task` when it has started `after` of them already."""
    token = str(folder / "alive")

    class Killer(WorkerPlugin):
        seen = 0

        def transition(self, key, start, finish, **_):
            if finish == "executing" and str(key).startswith(task):
                self.seen += 1
                if self.seen > after and os.path.exists(token):  # noqa: PTH110
                    os.unlink(token)  # noqa: PTH108
                    threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL)).start()

    (folder / "alive").touch()
    workers.client.wait_for_workers(2)
    before = set(workers.client.nthreads())
    workers.client.register_plugin(Killer(), name="killer")
    yield
    assert before - set(workers.client.nthreads()), "no worker died"
    workers.client.wait_for_workers(2)
    workers.client.unregister_worker_plugin("killer")


@pytest.mark.parametrize(
    ("task", "after", "settings"),
    [
        ("count", 1, {}),
        ("path", 2, {}),
        ("sum_directly", 10, {"distributed": True, "block_rows": 90, "n_lambdas": 2, "lambda_min_ratio": 0.61}),
    ],
    ids=["screening", "folds", "map-reduce"],
)
def test_cross_validation_gives_the_same_probabilities(
    cohort, quick, client, mortal, made_once, tmp_path, task, after, settings
):
    options = {"model": "hidden-genome", "folds": 2, "set": quick | {"inner_folds": 2, "n_lambdas": 4} | settings}
    name = "calm-map-reduce" if settings else "calm"
    undisturbed = made_once(name, lambda folder: cupdask.evaluate(cohort, out=folder, cluster=client, **options))
    with one_death(mortal, tmp_path, task, after):
        cupdask.evaluate(cohort, out=tmp_path / "rough", cluster=mortal.client, **options)
    calm, rough = (
        pd.read_csv(run / "hidden-genome/probabilities.tsv", sep="\t") for run in (undisturbed, tmp_path / "rough")
    )
    pd.testing.assert_frame_equal(rough, calm, check_exact=True)


def test_a_direct_sum_outlives_a_worker_that_it_asks(mortal, tmp_path):
    token = tmp_path / "alive"

    def term(block):
        (worker,) = Worker._instances
        if not worker.state.executing and token.exists():  # the sum's own task runs on the other worker
            token.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    mortal.client.wait_for_workers(2)
    addresses = sorted(mortal.client.nthreads())
    blocks = [
        mortal.client.submit(abs, number, workers=addresses[number % 2], allow_other_workers=True, pure=False)
        for number in range(10)
    ]
    rows = WorkerBlocks(mortal, blocks)
    assert [rows.sum(term), rows.sum(term)] == [45, 45]
    token.touch()
    assert [rows.sum(term) for _ in range(3)] == [45, 45, 45]
    assert set(addresses) - set(mortal.client.nthreads()), "no worker died"


def test_the_default_model_is_the_same(rna_cohort, rna_ensemble, mortal, tmp_path):
    """The death comes late, and so takes fitted members and held-out scores with it."""
    with one_death(mortal, tmp_path, "records", after=3):
        cupdask.train(rna_cohort, out=tmp_path / "m", set=SHORT, cluster=mortal.client)
    assert next((tmp_path / "m").glob("*.npz")).name == next(rna_ensemble.glob("*.npz")).name  # by its checksum


def piece(seed):
    X = np.random.default_rng(seed).normal(size=(3000, 30)).astype(np.float32)
    return {"data": X, "label": (X[:, 0] > 0) + 1 * (X[:, 1] > 0)}


@pytest.fixture
def rows(mortal):
    """Rows on both workers."""

    def made(seed, make=piece):
        import xgboost.dask  # noqa: F401  so that the fit, and not this import, is what gets interrupted

        return make(seed)

    mortal.client.wait_for_workers(2)
    places = enumerate(2 * list(mortal.client.nthreads()))
    rows = [mortal.client.submit(made, seed, workers=[at], allow_other_workers=True, pure=False) for seed, at in places]
    mortal.map(len, rows)
    return rows


def assert_boosts(workers, rows, rounds):
    booster = boost_across_workers(workers, rows, Boosting(1, eta=10 / rounds).parameters(3, 0), rounds)
    X, labels = piece(9).values()
    assert booster.num_boosted_rounds() == rounds
    assert (Trees.of(booster).logits(X).argmax(axis=1) == labels).mean() > 0.97


def test_distributed_xgboost_does_not_print_its_ranks(capfd):
    with connect("local", 1) as workers:  # started here, so that its output is captured
        assert_boosts(workers, [workers.submit(piece, seed) for seed in range(4)], 20)
    assert "got rank" not in "".join(capfd.readouterr())


@pytest.mark.parametrize("delay", [0, 0.5], ids=["while-joining", "while-boosting"])
def test_distributed_xgboost_starts_again(mortal, rows, tmp_path, caplog, monkeypatch, delay):
    monkeypatch.setattr("cupdask.cluster.boosting._PATIENCE_SECONDS", 4)
    with one_death(mortal, tmp_path, "fn", delay=delay):
        assert_boosts(mortal, rows, 500)
    assert "starts again" in caplog.text


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")  # XGBoost's tracker gives up too
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_distributed_xgboost_waits_for_a_frozen_worker(mortal, rows, caplog, monkeypatch):
    """The worker stops in its third round, and is woken only when the other has given up on it."""

    def freeze_once():
        import xgboost

        update = xgboost.Booster.update

        def freeze(booster, matrix, iteration, **options):
            if iteration == 2:
                xgboost.Booster.update = update
                os.kill(os.getpid(), signal.SIGSTOP)
            return update(booster, matrix, iteration, **options)

        xgboost.Booster.update = freeze
        return os.getpid()

    def wake_and_wait(*arguments):
        os.kill(pid, signal.SIGCONT)
        await_idle(*arguments)

    before, await_idle = mortal.client.nthreads(), boosting._await_idle_workers
    (pid,) = mortal.client.run(freeze_once, workers=[min(before)]).values()
    monkeypatch.setattr(boosting, "_PATIENCE_SECONDS", 2)
    monkeypatch.setattr(boosting, "_await_idle_workers", wake_and_wait)
    assert_boosts(mortal, rows, 20)
    assert "starts again" in caplog.text
    assert mortal.client.nthreads() == before


def test_xgboost_that_keeps_failing_gives_its_reason_and_had_more_patience_each_time(mortal, rows, monkeypatch):
    def fail(*arguments):
        patience.append(arguments[-1])
        raise ValueError("[04:13:50] result.cc:83:\n\n- [socket.cc:189|04:13:50]: No route.\nStack trace:\n  [bt] (0)")

    patience = []
    monkeypatch.setattr(boosting, "_boost", fail)
    with pytest.raises(cupdask.InputError, match=r"failed 4 times \(No route\)"):
        boost_across_workers(mortal, rows, {}, 1)
    assert patience == [60, 120, 240, 480]
