import threading

import pytest

from cupdask.cluster.turns import Turns
from cupdask.cluster.workers import Workers


def test_a_task_that_cannot_be_sent_does_not_hold_up_exclusive_work(client):
    workers = Workers(client, Turns(is_open=lambda: False))  # so that a wait fails in a second
    with pytest.raises(TypeError):
        workers.submit(id, threading.Lock())
    with workers.turns.exclusive():
        assert workers.call(abs, -1) == 1
