"""A channel that reads its own source: a webcam, a stream, a pipe or a file."""

import time
from dataclasses import replace

from layerflow.media.live.arrivals import Sound
from layerflow.media.live.inputs import InputOptions, choose_input
from layerflow.media.live.reader import Reader
from layerflow.pipeline.channel import STOP_WAIT_S, Channel, Counters
from layerflow.pipeline.recipe import Recipe


class Feed(Channel):
    """`source` is what `layerflow run` takes. It is open while the model is loaded and there is a subscriber.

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
        unattended: bool = False,
    ) -> None:
        super().__init__(name, recipe, max_fps, options.size, unattended)
        self._input = choose_input(source, options)
        self._reader = Reader(
            self._input,
            self._audience.present,
            on_picture=self._offer,
            on_sound=self._play,
            on_problem=self._inbox.wake,
            on_end=self._end,
            must_open=must_open,
            label=f"{name} ({self._input.name})" if unattended else self._input.name,
        )

    def stop(self) -> None:
        """Waits briefly. A thread that is compiling or stuck in a read ends later, by itself."""
        deadline_s = time.monotonic() + STOP_WAIT_S
        self._reader.stop()
        super().stop()
        if self._reader.thread.is_alive():
            self._reader.thread.join(max(deadline_s - time.monotonic(), 0))

    def counters(self) -> Counters:
        counters, reader = super().counters(), self._reader
        return replace(
            counters,
            frames_in=counters.frames_in + reader.damaged,
            damaged=reader.damaged,
            reconnects=reader.reconnects,
            problem=counters.problem or reader.problem,
        )

    def _play(self, sound: Sound) -> None:
        self._audience.play(replace(sound, time_s=sound.time_s - self.origin_s))

    def _end(self, error: Exception | None) -> None:
        self.error = self.error or error
        self._inbox.close()

    def _open(self) -> None:
        if self._reader.thread.ident is None:
            self._reader.thread.start()

    def _is_down(self) -> bool:
        is_silent = self._state == "live" and not self._input.is_file and super()._is_down()
        return is_silent or self._state == "no signal" or self._reader.problem is not None

    def _release(self) -> None:
        self._reader.stop()
        super()._release()
