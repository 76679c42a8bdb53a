import logging
import time

import pytest
from distributed import Client, LocalCluster

from cupdask import InputError
from cupdask.cluster.connect import connect, local_cluster
from cupdask.cluster.environment import installed_versions


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("CUPDASK_TIMEOUT", "2s")


@pytest.fixture
def empty_cluster():
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, silence_logs=logging.CRITICAL) as cluster:
        yield cluster


def test_workers_that_never_arrive_are_an_error(empty_cluster, impatient):
    with pytest.raises(InputError, match="No worker arrived within 2 s"), connect(empty_cluster.scheduler_address):
        pass


def test_a_callers_own_client_is_watched_and_left_open(empty_cluster, impatient):
    with Client(empty_cluster, set_as_default=False) as client:
        with pytest.raises(InputError, match="No worker arrived"), connect(client):
            pass
        assert client.status == "running"


def test_too_few_workers_are_an_error(client, impatient):
    with pytest.raises(InputError, match="Only 2 of 3 workers"), connect(client.scheduler.address, 3):
        pass


def test_workers_with_other_versions_are_an_error(client, tmp_path, monkeypatch):
    theirs = installed_versions()["numpy"]
    (tmp_path / "numpy-1.0.dist-info").mkdir()
    (tmp_path / "numpy-1.0.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: numpy\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=rf"numpy {theirs} \(here 1.0\)"), connect(client.scheduler.address):
        pass


def test_losing_every_worker_for_good_ends_the_wait(impatient):
    def work(cluster):
        with connect(cluster.scheduler_address) as workers:
            cluster.scale(0)
            while workers.client.nthreads():
                time.sleep(0.05)
            workers.side_by_side(lambda number: workers.call(abs, number), [-1, -2])

    with local_cluster(1) as cluster, pytest.raises(InputError, match="All workers were lost"):
        work(cluster)


def test_losing_the_scheduler_ends_the_wait(impatient):
    def work(cluster):
        with connect(cluster.scheduler_address) as workers:
            waiting = workers.client.submit(abs, -1, resources={"absent": 1})
            cluster.close()
            workers.gather([waiting])

    with local_cluster(1) as cluster, pytest.raises(InputError, match="lost"):
        work(cluster)
