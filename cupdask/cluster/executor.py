"""The little that ingest and prediction ask of a cluster, so that small jobs can do without one."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

Result = TypeVar("Result")


class Executor(Protocol):
    def map(
        self, function: Callable[..., Result], items: Sequence[Any], *args: Any, stage: str | None = None
    ) -> list[Result]:
        """`function(item, *args)` for each item, in order. `stage` names the work in a progress bar."""
        ...

    def put(self, value: Any) -> Any:
        """Something to pass to `map` in place of a large value."""
        ...


class InProcess:
    """Runs everything in the calling process, and imports no part of Dask."""

    def map(
        self, function: Callable[..., Result], items: Sequence[Any], *args: Any, stage: str | None = None
    ) -> list[Result]:
        return [function(item, *args) for item in items]

    def put(self, value: Any) -> Any:
        return value
