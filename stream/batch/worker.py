"""A local worker process: pickled requests come on stdin, and pickled reports leave on stdout."""

import os
import pickle
import signal
import sys
import time
from contextlib import suppress

_PROGRESS_EVERY_S = 0.1


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The batch ends its workers itself.
    reports = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A library that prints must not garble the reports.
    told_s = 0.0

    def tell(report: object) -> None:
        nonlocal told_s
        if isinstance(report, float) and time.monotonic() < told_s + _PROGRESS_EVERY_S:
            return
        told_s = time.monotonic()
        try:
            pickle.dump(report, reports)
            reports.flush()
        except OSError:  # The batch was killed.
            os._exit(1)

    from layerflow.batch.work import convert_video

    with suppress(EOFError):
        while True:
            order, path, threads = pickle.load(sys.stdin.buffer)
            tell(convert_video(order, path, threads, tell))


if __name__ == "__main__":
    serve()
