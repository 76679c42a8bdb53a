"""One XGBoost fit across all the workers that hold its rows, started again if it fails.

XGBoost's traffic goes over sockets of its own, and so outside Dask's TLS. `Network` says whether a cluster admits that.
"""

import ctypes
import logging
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from distributed import Client, Future, Scheduler, Worker
from distributed.comm import get_address_host, parse_address
from distributed.core import Status
from distributed.utils import get_ip_interface

from cupdask.cluster.processes import release_free_memory
from cupdask.cluster.profiles import BatchProfile, KubernetesProfile, Profile, SchedulerProfile, profile_for
from cupdask.cluster.workers import Workers
from cupdask.errors import InputError

_ATTEMPTS = 4
# How long a worker waits for the others in the first attempt, when they meet and at each exchange: XGBoost has one
# limit for both. It starts short, since the wait for a worker that died before the meeting lasts all of it.
_PATIENCE_SECONDS = 60

ALLOW_VARIABLE = "CUPDASK_ALLOW_UNENCRYPTED_XGBOOST"

_by_client: WeakKeyDictionary[Client, "Network"] = WeakKeyDictionary()

logger = logging.getLogger(__name__)


def boost_across_workers(workers: Workers, rows: Sequence[Future], parameters: dict[str, Any], rounds: int) -> Any:
    """Fit one XGBoost booster on all the workers that hold its rows, and return it.

    Each of `rows` is the future of some arrays, under the names of a `DMatrix`'s arguments. The fit has the
    cluster to itself, because its tasks must all start at once and where their data is, and the scheduler moves a
    task that has to queue.

    XGBoost's errors do not tell a worker that is lost from one that is paused or slow, or from a fault in the fit.
    So any failure leads to another attempt, with twice the patience.
    """
    network = Network.of(workers.client)
    network.require_xgboost("This fit")
    address = network.meeting_address(workers.client)
    with workers.turns.exclusive():
        for attempt in range(1, _ATTEMPTS + 1):
            patience = _PATIENCE_SECONDS * 2 ** (attempt - 1)
            if attempt > 1:
                _await_idle_workers(workers, patience)
            layouts = workers.map(_layouts, rows)  # waits until any lost rows have been made again
            try:
                with _free_memory_released(workers):
                    return _boost(workers, rows, layouts, parameters, rounds, address, patience)
            except Exception as error:
                if attempt == _ATTEMPTS:
                    raise InputError(
                        f"Distributed XGBoost failed {_ATTEMPTS} times ({_reason(error)}). Check the workers' memory, "
                        "and that they can reach each other on any port. Or use --set distributed=false."
                    ) from error
                logger.warning("Distributed XGBoost was interrupted, so that fit starts again.")
    raise AssertionError("unreachable")


@dataclass(frozen=True)
class Network:
    """What a cluster's profile says of the network between its hosts.

    `interface` is the one on the scheduler's host through which workers meet for a fit. Without one, they meet at
    the scheduler's own address, which on a batch system is already on the profile's interface.
    """

    admits_xgboost: bool
    interface: str | None = None

    @classmethod
    def of(cls, cluster: object) -> "Network":
        """The network of a `--cluster` option or a client. It starts and contacts nothing."""
        if isinstance(cluster, Client):
            return _by_client.get(cluster) or cls(_admits(_is_encrypted(cluster.scheduler.address), None))
        return cls.of_profile(profile_for(cluster))

    @classmethod
    def of_profile(cls, profile: Profile) -> "Network":
        """The network that a profile describes."""
        if isinstance(profile, BatchProfile | KubernetesProfile):
            return cls(_admits(profile.tls, profile.allow_unencrypted_xgboost))
        if isinstance(profile, SchedulerProfile):
            has_tls = _is_encrypted(profile.address) or bool(profile.tls_ca_file or profile.tls_cert)
            return cls(_admits(has_tls, profile.allow_unencrypted_xgboost), profile.interface)
        return cls(admits_xgboost=True)

    def remember_for(self, client: Client) -> None:
        """Make `Network.of(client)` give this network. A job's steps are given the client, and not its profile."""
        _by_client[client] = self

    def require_xgboost(self, who: str) -> None:
        """Refuse, if distributed XGBoost is not admitted. `who` names what would run it."""
        if not self.admits_xgboost:
            raise InputError(
                f"{who} would run XGBoost across the workers. That sends sums over patients' data outside this "
                "cluster's TLS, with no encryption or authentication. If you trust the network, put "
                f"allow_unencrypted_xgboost = true in the cluster profile (without a profile, set {ALLOW_VARIABLE}=1). "
                "Or keep each fit on one worker, which then needs more memory, with --set distributed=false."
            )

    def meeting_address(self, client: Client) -> str:
        """The address on the scheduler's host at which XGBoost's workers find each other.

        Each is then known to the others by the address that it came from, so all of a fit stays on that network.
        Left to itself, XGBoost would take whatever address the host's name has.
        """
        try:
            return client.run_on_scheduler(_address_of_scheduler, self.interface)
        except ValueError as error:
            raise InputError(f"On the scheduler's host, {error}. Check the profile's interface.") from None


def _boost(
    workers: Workers,
    rows: Sequence[Future],
    layouts: list[dict[str, Any]],
    parameters: dict[str, Any],
    rounds: int,
    address: str,
    patience: int,
) -> Any:
    import dask.array as da
    import xgboost.dask  # seconds to import
    from xgboost.collective import Config

    def whole(name: str) -> da.Array:
        chunks = (workers.submit(_array_for_xgboost, piece, name) for piece in rows)
        return da.concatenate(
            [da.from_delayed(chunk, *layout[name]) for chunk, layout in zip(chunks, layouts, strict=True)]
        )

    arrays = {name: whole(name) for name in layouts[0]}
    with workers.as_scheduler():
        matrix = xgboost.dask.DaskQuantileDMatrix(workers.client, **arrays, max_bin=parameters["max_bin"])
        joining = Config(retry=1, timeout=patience, tracker_host_ip=address, tracker_timeout=patience)
        return xgboost.dask.train(workers.client, parameters, matrix, rounds, coll_cfg=joining)["booster"]


def _array_for_xgboost(arrays: dict[str, np.ndarray], name: str) -> np.ndarray:
    """The task that hands an array to a fit. It also quietens XGBoost on its thread, which will run the fit.

    At any verbosity, each worker logs its rank at each fit. Only XGBoost's C interface can filter the log, and it does
    so for one thread at a time.
    """
    import xgboost

    ctypes.CDLL(xgboost.build_info()["libxgboost"]).XGBRegisterLogCallback(_log_all_but_ranks)
    return arrays[name]


@ctypes.CFUNCTYPE(None, ctypes.c_char_p)
def _log_all_but_ranks(message: bytes) -> None:
    if b" got rank " not in message:
        sys.stderr.write(f"{message.decode(errors='replace')}\n")


@contextmanager
def _free_memory_released(workers: Workers) -> Iterator[None]:
    """Have the workers return their free memory to the system, before a fit and after it.

    XGBoost's sketch of the quantiles takes about 100 kB a column on each worker, however few its rows. It is made of
    small allocations, which neither reuse the room of large arrays nor leave theirs to them.
    """
    workers.client.run(release_free_memory, on_error="ignore")
    yield
    workers.client.run(release_free_memory, on_error="ignore")


def _await_idle_workers(workers: Workers, seconds: float) -> None:
    """Wait until every worker could start a task at once, or for `seconds`: it may be busy with another client's.

    A worker that does not answer is awaited beyond that, until it does or the scheduler gives it up.
    """
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if all(answer is True for answer in workers.client.run(_is_idle, on_error="return").values()):
            return
        time.sleep(0.25)


def _is_idle(dask_worker: Worker) -> bool:
    """A worker may still be in the failed attempt, or Dask may have paused it for lack of memory."""
    return dask_worker.status == Status.running and not dask_worker.state.executing_count


def _reason(error: Exception) -> str:
    """The innermost cause in one of XGBoost's messages, which list their causes and end in a stack trace."""
    lines = str(error).partition("Stack trace:")[0].strip().splitlines() or [type(error).__name__]
    return re.sub(r"^(- )?\[.*?\]:? ", "", lines[-1]).rstrip(".")


def _layouts(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name: (array.shape, array.dtype) for name, array in arrays.items()}


def _is_encrypted(address: str) -> bool:
    """An address without a scheme has the one that Dask's configuration makes the default."""
    return parse_address(address)[0] in ("tls", "wss")


def _admits(has_tls: bool, allowed: bool | None) -> bool:
    """Whether XGBoost may run. `allowed` is the profile's key, which overrides the environment variable."""
    return not has_tls or (os.environ.get(ALLOW_VARIABLE) == "1" if allowed is None else allowed)


def _address_of_scheduler(interface: str | None, dask_scheduler: Scheduler) -> str:
    return get_ip_interface(interface) if interface else get_address_host(dask_scheduler.address)
