"""Flat, single-threaded tasks on Dask workers, submitted by the driver alone, and blocks of rows that stay there."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from concurrent.futures import Future as ThreadFuture
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from inspect import iscoroutinefunction
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker
from distributed.protocol import pickle
from threadpoolctl import ThreadpoolController

from cupdask import progress
from cupdask.cluster.direct_sums import plan_route, sum_directly
from cupdask.errors import InputError
from cupdask.numerics.row_blocks import BRANCHES, add_up, reduce_in_tree

Result = TypeVar("Result")

_MESSAGE_BYTES = 4 * 2**20
_ROUTE_LIFE = 100  # one sum in this many goes through the scheduler, after which the direct route is planned anew


@dataclass(frozen=True)
class Workers:
    """A handle on a cluster, through which the driver runs tasks.

    A task's arguments may be futures, or lists of futures. Each strand of work, which is a thread of the driver that
    submits tasks and waits for them, may have a copy with its own `priority` and progress `tally`.
    """

    client: Client
    turns: "Turns"
    priority: float = 0
    tally: "Tally | None" = None

    @classmethod
    def of(cls, client: Client) -> "Workers":
        """The workers of a Dask client."""
        return cls(client, Turns(lambda: client.status == "running"))

    @property
    def n_threads(self) -> int:
        """How many tasks can run at once, and at least 1."""
        return max(1, sum(self.client.nthreads().values()))

    def with_progress(self, stage: str) -> "Workers":
        """The same workers, with the tasks counted in a progress bar named `stage`."""
        return replace(self, tally=Tally(stage))

    def submit(self, function: Callable[..., Any], *args: Any) -> Future:
        """Start `function(*args)` on a worker, and return its future."""

        def ended(_: Future) -> None:
            self.turns.end()
            if self.tally:
                self.tally.add(finished=1)

        task = function if iscoroutinefunction(function) else _SingleThreaded(function)
        self.turns.begin()
        try:
            future = self.client.submit(task, *args, pure=False, priority=self.priority)
        except BaseException:
            self.turns.end()
            raise
        if self.tally:
            self.tally.add(submitted=1)
        future.add_done_callback(ended)
        return future

    def gather(self, futures: Sequence[Future]) -> list[Any]:
        """Wait until none of the tasks is running, then give their results or the first one's error."""
        failed = [future for future in futures if future.status != "finished" and future.exception()]
        try:
            if failed:
                failed[0].result()
            return self.client.gather(list(futures))
        except KilledWorker as error:
            raise InputError(
                f"Workers keep dying while they run {error.task}, most likely for lack of memory. "
                "Give each worker more memory, or use fewer workers."
            ) from None

    def put(self, value: Any) -> Future:
        """Send a value once for many tasks. Unlike scattered data, it outlives the worker that holds it.

        A model goes in several messages, so that none of them holds up the scheduler.
        """
        packed = pickle.dumps(value)
        first, *others = (packed[start : start + _MESSAGE_BYTES] for start in range(0, len(packed), _MESSAGE_BYTES))
        return self.submit(_unpacked, [first, *(self.submit(bytes, part) for part in others)])

    def side_by_side(self, strand: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
        """Run `strand(item)`, which submits tasks and waits for them, in a few threads of the driver."""
        threads = ThreadPoolExecutor(2 + self.n_threads // 4)
        try:
            return list(threads.map(strand, items))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    @contextmanager
    def meanwhile(self, strand: Callable[..., Result], *args: Any) -> Iterator[ThreadFuture[Result]]:
        """Run `strand(*args, workers)` on whichever workers the enclosed work leaves idle."""
        thread = ThreadPoolExecutor(1)
        try:
            yield thread.submit(strand, *args, replace(self, priority=self.priority - 1))
        finally:
            thread.shutdown(wait=False)

    @contextmanager
    def as_scheduler(self) -> Iterator[None]:
        """Within this, Dask collections that this thread computes run on these workers."""
        self.turns.begin()
        try:
            with self.client.as_current():
                yield
        finally:
            self.turns.end()

    def call(self, function: Callable[..., Result], *args: Any) -> Result:
        """Run `function(*args)` on a worker, and wait for its result."""
        return self.gather([self.submit(function, *args)])[0]

    def map(
        self, function: Callable[..., Result], items: Sequence[Any], *args: Any, stage: str | None = None
    ) -> list[Result]:
        """Run `function(item, *args)` on the workers for each item, and give the results in order."""
        workers = self.with_progress(stage) if stage else self
        return self.gather([workers.submit(function, item, *args) for item in items])


@dataclass
class WorkerBlocks:
    """Blocks of rows in the workers' memory, with the methods of `RowBlocks`.

    Each block is a future, so the scheduler computes it again if its worker dies.
    """

    workers: Workers
    futures: Sequence[Future]
    _n_sums: int = field(default=0, init=False)
    _route: bytes | None = field(default=None, init=False)

    def map(self, function: Callable[..., Any], *args: Any) -> "WorkerBlocks":
        if len(self.futures) > BRANCHES:  # the driver sends each argument once, and the workers pass it on
            args = tuple(self.workers.submit(_argument, value) for value in args)
        return WorkerBlocks(self.workers, [self.workers.submit(function, block, *args) for block in self.futures])

    def sum(self, function: Callable[..., Result], *args: Any) -> Result:
        """The workers add the terms in a tree, and only the total reaches the driver.

        The first sum is a task for each block, and later ones go directly to where the blocks lie. Tasks are used
        again after any failure, and now and then besides, so that the scheduler can restore and spread the blocks.
        """
        total = self._direct_sum(function, args) if self._n_sums % _ROUTE_LIFE else None
        self._n_sums += 1
        if total is None:
            self._route, terms = None, self.map(function, *args).futures
            (total,) = self.workers.gather([reduce_in_tree(partial(self.workers.submit, add_up), list(terms))])
        return total

    def collect(self) -> list[Any]:
        return self.workers.gather(self.futures)

    def _direct_sum(self, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        self._route = self._route or plan_route(self.workers.client, self.futures)
        if self._route is None:
            return None
        return self.workers.call(sum_directly, self._route, pickle.dumps(partial(_term, function, args)))


class Turns:
    """A lock on the workers, which admits any number of ordinary tasks at once or one thread's exclusive work.

    The tasks of a client that has closed never report their end, so waiting stops when `is_open` says no.
    """

    def __init__(self, is_open: Callable[[], bool]) -> None:
        self._is_open = is_open
        self._changed = threading.Condition()
        self._running = 0
        self._owner: int | None = None

    def begin(self) -> None:
        """Count an ordinary task as running, once no other thread has the workers to itself."""
        with self._changed:
            self._wait_for(lambda: self._owner in (None, threading.get_ident()))
            self._running += 1

    def end(self) -> None:
        """Count an ordinary task as ended."""
        with self._changed:
            self._running -= 1
            self._changed.notify_all()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Hold back other threads' new work, and wait for all that has begun to end."""
        with self._changed:
            self._wait_for(lambda: self._owner is None)
            self._owner = threading.get_ident()
        try:
            with self._changed:
                self._wait_for(lambda: self._running == 0)
            yield
        finally:
            with self._changed:
                self._owner = None
                self._changed.notify_all()

    def _wait_for(self, ready: Callable[[], bool]) -> None:
        while not self._changed.wait_for(ready, timeout=1):
            if not self._is_open():
                raise CancelledError


@dataclass
class Tally:
    """A count of tasks, for a progress bar whose total is not known in advance."""

    stage: str
    submitted: int = 0
    finished: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, submitted: int = 0, finished: int = 0) -> None:
        """Count more tasks, and announce the progress."""
        with self.lock:
            self.submitted += submitted
            self.finished += finished
            progress.announce(self.stage, self.finished, self.submitted)


def _unpacked(parts: list[bytes]) -> Any:
    return pickle.loads(b"".join(parts))


class _SingleThreaded:
    """A task's function, wrapped so that BLAS uses one thread.

    Threaded BLAS adds in an order that depends on the machine, and a job's result must not.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.__name__ = getattr(function, "__name__", "task").strip("_")

    def __call__(self, *args: Any) -> Any:
        _limit_threads()
        return self.function(*args)


@cache
def _limit_threads() -> None:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be limited

    ThreadpoolController().limit(limits=1)


def _term(function: Callable[..., Any], args: tuple[Any, ...], block: Any) -> Any:
    return _SingleThreaded(function)(block, *args)


def _argument(value: Any) -> Any:
    return value
