import logging
import subprocess
import sys
import time

import httpx
import psutil
import pytest
from distributed import Client, LocalCluster, Security
from distributed.comm import connect as connect_to
from distributed.core import send_recv

from cupdask import InputError
from cupdask.cluster.connect import connect, installed_versions, local_cluster
from cupdask.cluster.profiles import LocalProfile


def test_the_local_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [socket for process in processes for socket in process.net_connections() if socket.status == "LISTEN"]
    assert len(sockets) >= 6  # a scheduler, its dashboard, two nannies, two workers
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}


def test_another_user_of_the_machine_can_neither_join_the_local_cluster_nor_read_its_pages():
    async def ask(address, security):
        comm = await connect_to(address, timeout=1, **security.get_connection_args("client"))
        return await send_recv(comm, op="identity")

    with connect("local", 1) as workers:
        client = workers.client
        for address in (client.scheduler.address, *client.nthreads()):
            assert client.sync(ask, address, client.security)
            for stranger in ((address, Security.temporary()), (address.replace("tls:", "tcp:"), Security())):
                with pytest.raises(OSError):  # noqa: PT011
                    client.sync(ask, *stranger)
        pages = f"http://127.0.0.1:{client.cluster.scheduler.http_server.port}"
        statuses = [
            httpx.get(f"{pages}/{page}", trust_env=False).status_code for page in ("health", "info/main/logs.html")
        ]
        assert statuses == [200, 404]


def test_an_address_joins_a_running_cluster_and_leaves_it_running(client):
    with connect(client.scheduler.address) as workers:
        assert workers.map(abs, [-1, -2]) == [1, 2]
    assert len(client.nthreads()) == 2


def test_a_word_that_is_no_cluster_is_refused():
    with pytest.raises(InputError, match="locl"), connect("locl"):
        pass


def test_a_script_needs_no_main_guard(tmp_path):
    script = "from cupdask.cluster.connect import connect\nwith connect('local', 1) as w: print(w.call(abs, -3))"
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=100)
    assert (done.stdout, done.stderr) == ("3\n", "")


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

    with (
        local_cluster(LocalProfile(workers=1, tls=False)) as cluster,
        pytest.raises(InputError, match="All workers were lost"),
    ):
        work(cluster)


def test_losing_the_scheduler_ends_the_wait(impatient):
    def work(cluster):
        with connect(cluster.scheduler_address) as workers:
            waiting = workers.client.submit(abs, -1, resources={"absent": 1})
            cluster.close()
            workers.gather([waiting])

    with local_cluster(LocalProfile(workers=1, tls=False)) as cluster, pytest.raises(InputError, match="lost"):
        work(cluster)
