import subprocess
import sys

import psutil
import pytest

from cupdask import InputError
from cupdask.cluster.connect import connect


def test_the_local_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [socket for process in processes for socket in process.net_connections() if socket.status == "LISTEN"]
    assert len(sockets) >= 6  # a scheduler, its dashboard, two nannies, two workers
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}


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
