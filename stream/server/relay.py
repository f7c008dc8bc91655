"""A feed whose pictures are pushed to it over WebRTC: a visitor's camera, or what a publisher sends."""

import ctypes
import logging
import platform
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import av
from aiortc import MediaStreamError, MediaStreamTrack

from layerflow.errors import InputError, LayerflowError
from layerflow.media.live.arrivals import Picture
from layerflow.media.upright import Decoded
from layerflow.model.hints import Hint
from layerflow.model.zones import Zone
from layerflow.pipeline.audience import Audience, OnPicture, Subscription
from layerflow.pipeline.feed import SILENCE_S, STOP_WAIT_S, TICK_S, Counters, State
from layerflow.pipeline.newest import Newest
from layerflow.pipeline.presenter import Presenter
from layerflow.pipeline.processor import Processor
from layerflow.pipeline.recipe import Recipe
from layerflow.server.config import MAX_SIZE
from layerflow.server.pictures import fitted_size

log = logging.getLogger("layerflow")
MAX_WAITING_HINTS = 4


class Relay:
    """Has what the server uses of `Feed`. Setting `recipe` changes it, and mends a relay that failed.

    No picture is made between that and the new recipe's first, so the old one never stands in for it.
    """

    def __init__(self, name: str, recipe: Recipe) -> None:
        self.name, self.recipe = name, recipe
        self.error: Exception | None = None
        self._tried: Recipe | None = None
        self._processor: Processor | None = None
        self._audience = Audience(threading.Event())
        self._presenter, self._size = Presenter(self._audience, None), (0, 0)
        self._newest: Newest[Picture] = Newest()
        self._hints: deque[tuple[float, float, bool]] = deque(maxlen=MAX_WAITING_HINTS)
        self._state: State = "loading"
        self._received = self._processed = self._skipped = self._senders = 0
        self._received_s = time.monotonic()
        # A daemon, since nothing can interrupt the compiling of kernels.
        self._thread = threading.Thread(target=self._run, name="layerflow-relay", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._newest.close()
        if self._thread.is_alive():
            self._thread.join(STOP_WAIT_S)

    async def receive(self, track: MediaStreamTrack) -> None:
        """Until the track ends. Takes every frame at once, since aiortc's queue has no bound."""
        self._senders += 1
        while True:
            try:
                frame = await track.recv()
            except MediaStreamError:
                return
            assert isinstance(frame, av.VideoFrame)
            if fitted_size(frame) != (frame.width, frame.height):
                size, limit = f"{frame.width}x{frame.height}", "x".join(map(str, MAX_SIZE))
                raise InputError(f"a picture of {size} is too large: the limit is {limit}")
            self._received += 1
            self._received_s = now_s = time.monotonic()
            if self._audience.members:
                self._newest.put(Picture(Decoded(frame, Fraction(1), now_s, 0.0), now_s))
            else:
                self._skipped += 1

    def subscribe(self, callback: OnPicture) -> Subscription:
        return self._audience.join(Subscription(self._audience, callback, None, None))

    def hint(self, x: float, y: float, figure: bool) -> None:
        """At shares of the width and height, from 0 to 1."""
        self._hints.append((x, y, figure))

    @property
    def zones(self) -> tuple[Zone, ...]:
        return tuple(self.recipe.zones)

    def set_zones(self, zones: Sequence[Zone]) -> None:
        self.recipe = replace(self.recipe, zones=tuple(zones))

    def counters(self) -> Counters:
        return Counters(
            state=self._state if self._tried is self.recipe else "loading",
            frames_in=self._received,
            processed=self._processed,
            dropped=self._newest.dropped,
            skipped=self._skipped,
            damaged=0,
            reconnects=max(self._senders - 1, 0),
            delay_s=self._presenter.delay_s,
            subscribers=len(self._audience.members),
            problem=None,
        )

    def _run(self) -> None:
        while (picture := self._newest.take(TICK_S)) or not self._newest.closed:
            try:
                if self._tried is not self.recipe:
                    self._load()
                elif self._processor and not self.error:
                    self._show(picture, self._processor)
            except Exception as error:
                self.error, self._state = error, "failed"
                log.error("%s: %s", self.name, error, exc_info=not isinstance(error, LayerflowError))
        if self._processor:
            self._processor.close()
            self._processor = None
            _return_free_memory()

    def _load(self) -> None:
        self._state, self.error = "loading", None
        self._tried = recipe = self.recipe
        if self._processor:
            self._processor.change(recipe)
        else:
            self._processor = Processor(recipe)
        self._presenter.interrupt()
        self._state = "connecting"

    def _show(self, picture: Picture | None, processor: Processor) -> None:
        if not self._audience.members:
            self._state = "paused"
        elif picture:
            self._present(picture, processor)
        elif time.monotonic() - self._received_s > SILENCE_S:
            self._state = "no signal"
            self._presenter.present_no_signal()

    def _present(self, picture: Picture, processor: Processor) -> None:
        frame = picture.decoded.picture
        if self._size != (frame.width, frame.height):  # A phone was turned, or another publisher came.
            origin_s, self._size = self._presenter.origin_s, (frame.width, frame.height)
            self._presenter = Presenter(self._audience, None)
            self._presenter.origin_s = origin_s
            self._hints.clear()
        while self._hints:
            x, y, figure = self._hints.popleft()
            processor.hint(Hint(figure=figure, points=[(x * (frame.width - 1), y * (frame.height - 1))]))
        self._presenter.present(picture, processor)
        self._state, self._processed = "live", self._processed + 1


def _return_free_memory() -> None:
    """glibc keeps a freed model in its thread's arena, and the next camera's thread seldom gets that one."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
