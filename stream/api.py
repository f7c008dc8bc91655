"""`segment`, which joins the model to files. PyAV is loaded only for a path."""

import os
from collections.abc import Iterable, Iterator

from layerflow.kernels.language import Array
from layerflow.model.result import Result
from layerflow.model.segmenter import frame_rate, segment_timed


def _decode(path: str) -> Iterator[tuple[Array, float]]:
    from layerflow.media import open_source

    with open_source(path) as source:
        for frame in source.frames():
            yield frame.rgb, frame.time_s


def segment(
    frames: str | os.PathLike[str] | Iterable[Array],
    preset: str = "balanced",
    device: str = "auto",
    fps: float | None = None,
) -> Iterator[Result]:
    """Lazily yields one result per frame, in order, for a path or an iterable of RGB uint8 arrays.

    A video's frames keep their own times unless `fps` is given. Arrays count as 25 a second without it.
    """
    rate = frame_rate(fps)
    if isinstance(frames, str | os.PathLike):
        timed = _decode(os.fspath(frames))
        if fps is None:
            return segment_timed(timed, preset, device)
        frames = (frame for frame, _ in timed)
    return segment_timed(((frame, index / rate) for index, frame in enumerate(frames)), preset, device)
