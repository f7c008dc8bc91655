"""Runs reading, processing and writing at the same time."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from layerflow.media import Sink, Source
from layerflow.pipeline.queues import depth_for, read_ahead, write_behind

TimedPicture = tuple[np.ndarray, float]
Process = Callable[[Iterator[TimedPicture]], Iterator[np.ndarray]]


def run_stages(source: Source, process: Process, sink: Sink, on_frame: Callable[[], object]) -> None:
    """`process` makes one picture for each frame, and may read ahead.

    It runs in the caller's thread, so that Ctrl-C lands there and never in the middle of a write.
    """
    depth = depth_for(source.shape.width * source.shape.height * 3)
    times: deque[tuple[float, float]] = deque()

    def write(item: tuple[np.ndarray, float, float]) -> None:
        sink.write(*item)

    with read_ahead(source.frames(), depth) as frames, write_behind(write, depth) as put:

        def timed_pictures() -> Iterator[TimedPicture]:
            for frame in frames:
                times.append((frame.time_s, frame.duration_s))
                yield frame.rgb, frame.time_s

        for picture in process(timed_pictures()):
            put((picture, *times.popleft()))
            on_frame()
