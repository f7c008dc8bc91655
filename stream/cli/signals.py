"""Makes Ctrl-C and SIGTERM unwind the program, so that outputs are closed and play."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.signal = number


@contextmanager
def interrupts_as_exceptions() -> Iterator[None]:
    before = {number: signal.signal(number, _interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _interrupt(number: int, _frame: object) -> None:
    # A second signal must not break off the closing that the first one began.
    error = sys.exception()
    while error and not isinstance(error, Interrupted):
        error = error.__context__
    if error is None:
        raise Interrupted(number)
