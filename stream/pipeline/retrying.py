"""Keeps an output of an unattended feed going through a full disk, or whatever else fails it."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import TypeVar

from layerflow.errors import LayerflowError
from layerflow.media.live.output import Output
from layerflow.media.sink import output_errors

log = logging.getLogger("layerflow")
T = TypeVar("T")
# Many a write succeeds only since it waits in a buffer.
MENDED_S = 20.0


class Retrying(Output[T]):
    """After a failure it leaves out `pause_s`, and then opens the output again at an item that is fit."""

    def __init__(
        self, output: Output[T], feed: str, pause_s: float, may_resume_at: Callable[[T], bool]
    ) -> None:
        self.name, self._output, self._feed = output.name, output, feed
        self._pause_s, self._may_resume_at = pause_s, may_resume_at
        self._failed_s = -inf
        self._is_shut = self.is_failing = False

    def write(self, item: T) -> None:
        since_s = time.monotonic() - self._failed_s
        if self._is_shut and (since_s < self._pause_s or not self._may_resume_at(item)):
            return
        try:
            with output_errors(self.name):
                self._output.write(item)
        except Exception as error:
            self._fail(error)
            return
        self._is_shut = False
        if self.is_failing and since_s > MENDED_S:
            log.info("%s: %s works again", self._feed, self.name)
            self.is_failing = False

    def close(self) -> None:
        self._output.close()

    def abandon(self) -> None:
        self._output.abandon()

    def _fail(self, error: Exception) -> None:
        if not self.is_failing:
            log.error(
                "%s: %s; trying again", self._feed, error, exc_info=not isinstance(error, LayerflowError)
            )
        with suppress(Exception):  # The first error is the one to report.
            self._output.close()
        self._failed_s, self._is_shut, self.is_failing = time.monotonic(), True, True
