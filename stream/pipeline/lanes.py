"""Gives each live output a thread and a bounded queue, so that none can hold up another."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from layerflow.media.live.output import Output
from layerflow.media.sink import output_errors
from layerflow.pipeline.newest import Newest

log = logging.getLogger("layerflow")
T = TypeVar("T")


class Backlog(Generic[T]):
    """Keeps every item until one has waited `longest_s`. Then it drops all, and resumes at a fit one."""

    def __init__(self, name: str, longest_s: float, may_resume_at: Callable[[T], bool]) -> None:
        self._name, self._longest_s, self._may_resume_at = name, longest_s, may_resume_at
        self._items: deque[tuple[float, T]] = deque()
        self._changed = threading.Condition()
        self._closed = self._skipping = self._warned = False

    def put(self, item: T) -> None:
        now_s = time.monotonic()
        with self._changed:
            if self._items and now_s - self._items[0][0] > self._longest_s:
                if not self._warned:
                    log.warning("%s does not keep up, and misses a part", self._name)
                self._items.clear()
                self._skipping = self._warned = True
            self._skipping = self._skipping and not self._may_resume_at(item)
            if not (self._skipping or self._closed):
                self._items.append((now_s, item))
                self._changed.notify()

    def take(self) -> T | None:
        """None when it is closed and empty."""
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._closed)
            return self._items.popleft()[1] if self._items else None

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()


class Lane(Generic[T]):
    def __init__(self, output: Output[T], queue: Backlog[T] | Newest[T]) -> None:
        self.output, self.queue = output, queue
        self.error: Exception | None = None
        # A daemon, since a write to a pipe or a network disk may never return.
        self.thread = threading.Thread(target=self._run, name="layerflow-output", daemon=True)

    def put(self, item: T) -> None:
        if not self.error:
            self.queue.put(item)

    def finish(self, deadline_s: float) -> None:
        """Once the queue is closed. The deadline is on the monotonic clock."""
        try:
            self.thread.join(max(deadline_s - time.monotonic(), 0))
        finally:
            self.output.abandon()

    def _run(self) -> None:
        try:
            with output_errors(self.output.name):
                while (item := self.queue.take()) is not None:
                    self.output.write(item)
                self.output.close()
        except Exception as error:
            self.error = error
            with suppress(Exception):  # The first error is the one to report.
                self.output.close()
