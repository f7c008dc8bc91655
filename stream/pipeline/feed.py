"""One live source, processed once for any number of subscribers."""

import threading
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from math import inf
from typing import Literal

from layerflow.errors import InputError, LayerflowError
from layerflow.limits import check_picture_size
from layerflow.media.live.arrivals import Picture, Sound
from layerflow.media.live.inputs import InputOptions, choose_input
from layerflow.media.live.reader import Reader
from layerflow.model.zones import Zone
from layerflow.pipeline.audience import Audience, OnEvent, OnPicture, OnSound, Subscription
from layerflow.pipeline.newest import Newest
from layerflow.pipeline.presenter import Presenter
from layerflow.pipeline.processor import Processor
from layerflow.pipeline.recipe import Recipe

State = Literal["loading", "paused", "connecting", "live", "no signal", "stopped", "failed"]
TICK_S = 0.2  # between "no signal" pictures
SILENCE_S = 2.0
STOP_WAIT_S = 0.5


@dataclass(frozen=True)
class Counters:
    state: State
    frames_in: int
    processed: int
    dropped: int  # since a newer frame came first
    skipped: int  # to keep to `max_fps`, or while paused
    damaged: int
    reconnects: int
    delay_s: float  # from frame received to subscribers served; a mean over the last frames
    subscribers: int
    problem: str | None  # why there is no signal, or why it failed


class Feed:
    """`source` is what `layerflow run` takes. A file plays at its own speed, over and over.

    With `must_open`, a source that never gave a picture fails the feed instead of being tried for ever.
    """

    def __init__(
        self,
        name: str,
        source: str,
        recipe: Recipe,
        max_fps: float | None = None,
        options: InputOptions = InputOptions(),  # noqa: B008 (it is frozen)
        must_open: bool = False,
    ) -> None:
        if recipe.effect == "alpha":
            raise InputError("live video has no transparency: use --effect replace, or --effect mask")
        if max_fps is not None and not 0 < max_fps < inf:
            raise InputError(f"the most frames a second must be a positive number, not {max_fps}")
        if options.size:
            check_picture_size(*options.size)
        self.name, self.recipe = name, recipe
        self._input = choose_input(source, options)
        self.source_name = self._input.name
        """Fit to show: it holds no secret."""
        self.has_sound = False
        self.error: Exception | None = None
        self._reader = Reader(self._input, self._offer, self._play, self._end, must_open)
        self._audience = Audience(self._reader.wanted)
        self._newest: Newest[Picture] = Newest()
        self._presenter = Presenter(self._audience, options.size)
        self._period_s, self._due_s, self._skipped = 1 / max_fps if max_fps else 0.0, -inf, 0
        self._state: State = "loading"
        self._loaded, self._finished = threading.Event(), threading.Event()
        # A daemon, since nothing can interrupt the compiling of kernels.
        self._thread = threading.Thread(target=self._run, name="layerflow-feed", daemon=True)

    def start(self) -> None:
        """Returns at once. The source is opened when the model has loaded and there is a subscriber."""
        self._thread.start()

    def wait_loaded(self, timeout_s: float | None = None) -> bool:
        """Raises what failed the feed, such as a model that can't be loaded."""
        return self._wait(self._loaded, timeout_s)

    def wait_finished(self, timeout_s: float | None = None) -> bool:
        """Until it is stopped or its pipe ends. Raises what failed the feed."""
        return self._wait(self._finished, timeout_s)

    def stop(self) -> None:
        """Waits briefly. A thread that is compiling or stuck in a read ends later, by itself."""
        self._reader.stop()
        self._newest.close()
        deadline_s = time.monotonic() + STOP_WAIT_S
        for thread in self._thread, self._reader.thread:
            if thread.is_alive():
                thread.join(max(deadline_s - time.monotonic(), 0))

    def subscribe(
        self, callback: OnPicture | None, *, on_sound: OnSound | None = None, on_event: OnEvent | None = None
    ) -> Subscription:
        """`callback(frame, received_s)` gets each picture, and the monotonic time at which it came in.

        The frame is yuv420p and the subscriber's own, but its pixels are shared. Its time counts from
        `origin_s`, as do those of sound and events. Callbacks run on the feed's threads, and must not block.
        """
        return self._audience.join(Subscription(self._audience, callback, on_sound, on_event))

    @property
    def origin_s(self) -> float:
        """On the monotonic clock."""
        return self._presenter.origin_s

    @property
    def zones(self) -> tuple[Zone, ...]:
        return tuple(self.recipe.zones)

    def set_zones(self, zones: Sequence[Zone]) -> None:
        """From the next frame on."""
        self.recipe = replace(self.recipe, zones=tuple(zones))

    def counters(self) -> Counters:
        reader, error = self._reader, self.error
        problem = reader.problem
        if error:
            problem = str(error) if isinstance(error, LayerflowError) else type(error).__name__
        return Counters(
            state=self._state,
            frames_in=reader.pictures + reader.damaged,
            processed=self._presenter.processed,
            dropped=self._newest.dropped,
            skipped=self._skipped,
            damaged=reader.damaged,
            reconnects=reader.reconnects,
            delay_s=self._presenter.delay_s,
            subscribers=len(self._audience.members),
            problem=problem,
        )

    def _wait(self, event: threading.Event, timeout_s: float | None) -> bool:
        happened = event.wait(timeout_s)
        if self.error:
            raise self.error
        return happened

    def _offer(self, picture: Picture) -> None:
        self.has_sound, time_s = picture.has_sound, picture.decoded.time_s
        if time_s < self._due_s or not self._audience.members:
            self._skipped += 1
            return
        if self._period_s:  # Half a period of credit keeps the rate, though frames come at other times.
            self._due_s = max(self._due_s, time_s - self._period_s / 2) + self._period_s
        self._newest.put(picture)

    def _play(self, sound: Sound) -> None:
        self._audience.play(replace(sound, time_s=sound.time_s - self.origin_s))

    def _end(self, error: Exception | None) -> None:
        self.error = self.error or error
        self._newest.close()

    def _run(self) -> None:
        try:
            with closing(Processor(self.recipe)) as processor:
                self._state = "paused"
                self._loaded.set()
                self._reader.thread.start()
                self._work(processor)
        except Exception as error:
            self._end(error)
        finally:
            self._reader.stop()
            self._state = "failed" if self.error else "stopped"
            self._loaded.set()
            self._finished.set()

    def _work(self, processor: Processor) -> None:
        presenter = self._presenter
        while (picture := self._newest.take(TICK_S)) or not self._newest.closed:
            if not self._audience.members:
                self._state = "paused"
                presenter.interrupt()
            elif picture:
                if self.zones != tuple(processor.recipe.zones):
                    processor.set_zones(self.zones)
                    presenter.interrupt()
                self._state = "live"
                presenter.present(picture, processor)
            elif self._is_down():
                self._state = "no signal"
                presenter.present_no_signal()
            elif self._state == "paused":
                self._state = "connecting"
        presenter.interrupt()

    def _is_down(self) -> bool:
        silent_s = time.monotonic() - self._presenter.presented_s
        is_silent = (
            self._state == "live" and not self._input.is_file and silent_s > SILENCE_S + self._period_s
        )
        return is_silent or self._state == "no signal" or self._reader.problem is not None
