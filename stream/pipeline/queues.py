"""Bounded queues that let a producer or a consumer work in a thread of its own.

Each is a queue of futures on one worker. So items keep their order, an error reaches the caller's thread,
and no thread ever blocks on a queue: there is nothing to wake when the caller fails or is interrupted.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
MAX_DEPTH = 4
QUEUE_BYTES = 64 << 20


def depth_for(item_bytes: int) -> int:
    return min(MAX_DEPTH, max(1, QUEUE_BYTES // item_bytes))


@contextmanager
def read_ahead(items: Iterator[T], depth: int) -> Iterator[Iterator[T]]:
    """Yields the items, none of which may be None, while a thread produces up to `depth` more."""

    def take() -> Iterator[T]:
        queue = deque(worker.submit(next, items, None) for _ in range(depth))
        while (item := queue.popleft().result()) is not None:
            queue.append(worker.submit(next, items, None))
            yield item

    worker = ThreadPoolExecutor(1, "layerflow-read")
    try:
        yield take()
    finally:
        worker.shutdown(cancel_futures=True)


@contextmanager
def write_behind(consume: Callable[[T], None], depth: int) -> Iterator[Callable[[T], None]]:
    """Yields a function that hands an item to `consume` in a thread, and waits while over `depth` are due.

    What was handed over is consumed before the block is left, unless `consume` fails.
    """
    queue: deque[Future[None]] = deque()

    def consume_after(previous: Future[None] | None, item: T) -> None:
        if previous:
            previous.result()
        consume(item)

    def put(item: T) -> None:
        queue.append(worker.submit(consume_after, queue[-1] if queue else None, item))
        if len(queue) > depth:
            queue.popleft().result()

    with ThreadPoolExecutor(1, "layerflow-write") as worker:
        yield put
    if queue:
        queue[-1].result()
