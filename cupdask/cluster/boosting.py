"""One XGBoost fit across all the workers that hold its rows, started again if one of them is lost."""

import logging
import operator
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dask.array as da
import numpy as np
from distributed import Future

from cupdask.cluster.free_memory import release_free_memory
from cupdask.cluster.network import Network
from cupdask.cluster.workers import Workers

_ATTEMPTS = 4
_JOIN_SECONDS = 60  # how long a worker waits for the others before it gives the attempt up
_NOTICE_SECONDS = 5  # how long the scheduler may take to miss a worker that XGBoost has already missed

logger = logging.getLogger(__name__)


def boost_across_workers(workers: Workers, rows: Sequence[Future], parameters: dict[str, Any], rounds: int) -> Any:
    """Fit one XGBoost booster on all the workers that hold its rows, and return it.

    Each of `rows` is the future of some arrays, under the names of a `DMatrix`'s arguments. The fit has the
    cluster to itself, because its tasks must all start at once and where their data is, and the scheduler moves a
    task that has to queue.
    """
    network = Network.of(workers.client)
    network.require_xgboost("This fit")
    address = network.meeting_address(workers.client)
    with workers.turns.exclusive():
        for attempt in range(1, _ATTEMPTS + 1):
            layouts = workers.map(_layouts, rows)  # waits until any lost rows have been made again
            before = set(workers.client.nthreads())
            try:
                with _free_memory_released(workers):
                    return _boost(workers, rows, layouts, parameters, rounds, address)
            except Exception:
                if attempt == _ATTEMPTS or not _one_is_lost(workers, before):
                    raise
                logger.warning("A worker was lost during distributed XGBoost, so that fit starts again.")
    raise AssertionError("unreachable")


def _boost(
    workers: Workers,
    rows: Sequence[Future],
    layouts: list[dict[str, Any]],
    parameters: dict[str, Any],
    rounds: int,
    address: str,
) -> Any:
    import xgboost.dask  # seconds to import
    from xgboost.collective import Config

    def whole(name: str) -> da.Array:
        chunks = (workers.submit(operator.getitem, piece, name) for piece in rows)
        return da.concatenate([da.from_delayed(one, *own[name]) for one, own in zip(chunks, layouts, strict=True)])

    arrays = {name: whole(name) for name in layouts[0]}
    with workers.as_scheduler():
        matrix = xgboost.dask.DaskQuantileDMatrix(workers.client, **arrays, max_bin=parameters["max_bin"])
        joining = Config(retry=1, timeout=_JOIN_SECONDS, tracker_host_ip=address, tracker_timeout=_JOIN_SECONDS)
        return xgboost.dask.train(workers.client, parameters, matrix, rounds, coll_cfg=joining)["booster"]


@contextmanager
def _free_memory_released(workers: Workers) -> Iterator[None]:
    """XGBoost's sketch of the quantiles takes about 100 kB a column on each worker, however few its rows.

    It is in small parts, which neither reuse the room of large arrays nor leave theirs to them.
    """
    workers.client.run(release_free_memory, on_error="ignore")
    yield
    workers.client.run(release_free_memory, on_error="ignore")


def _one_is_lost(workers: Workers, before: set[str]) -> bool:
    deadline = time.monotonic() + _NOTICE_SECONDS
    while not (lost := before - set(workers.client.nthreads())) and time.monotonic() < deadline:
        time.sleep(0.1)
    return bool(lost)


def _layouts(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name: (array.shape, array.dtype) for name, array in arrays.items()}
