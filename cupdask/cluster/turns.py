"""Letting one piece of work have the workers to itself."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    """Any number of ordinary tasks at once, or one thread's exclusive work."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running = 0
        self._owner: int | None = None

    def begin(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._owner in (None, threading.get_ident()))
            self._running += 1

    def end(self) -> None:
        with self._changed:
            self._running -= 1
            self._changed.notify_all()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Hold back other threads' new work, and wait for all that has begun to end."""
        with self._changed:
            self._changed.wait_for(lambda: self._owner is None)
            self._owner = threading.get_ident()
        try:
            with self._changed:
                self._changed.wait_for(lambda: self._running == 0)
            yield
        finally:
            with self._changed:
                self._owner = None
                self._changed.notify_all()
