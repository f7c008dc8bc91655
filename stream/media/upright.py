"""Turns decoded frames into upright, progressive RGB pictures of one size."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer

from layerflow.limits import check_picture_size
from layerflow.media import colour
from layerflow.media.filters import FilterChain, video_buffer
from layerflow.media.frame import Frame

log = logging.getLogger("layerflow")
TRANSPOSE = "transpose=cclock_flip"


@dataclass(frozen=True)
class Decoded:
    picture: av.VideoFrame
    pixel_aspect: Fraction
    time_s: float
    duration_s: float


@dataclass(frozen=True)
class Shape:
    width: int
    height: int
    pixel_aspect: Fraction


def upright_shape(decoded: Decoded) -> Shape:
    picture = decoded.picture
    check_picture_size(picture.width, picture.height)
    if TRANSPOSE in _turning_filters(picture):
        return Shape(picture.height, picture.width, 1 / decoded.pixel_aspect)
    return Shape(picture.width, picture.height, decoded.pixel_aspect)


def upright_frames(stream: Iterable[Decoded], shape: Shape) -> Iterator[Frame]:
    """One frame for each decoded one. Those of another shape are fitted into `shape`, with black bars."""
    waiting: deque[tuple[float, float]] = deque()
    chain: FilterChain[av.VideoFrame] | None = None
    chain_filters: list[str] = []
    interlaced = resized = False

    def process(picture: av.VideoFrame | None) -> Iterator[Frame]:
        for rgb in chain.process(picture) if chain else ():
            yield Frame(np.ascontiguousarray(rgb.to_ndarray()), *waiting.popleft())

    for index, decoded in enumerate(stream):
        picture = decoded.picture
        to_rgb = colour.prepare_for_rgb(picture)
        interlaced |= picture.interlaced_frame
        fitting = _fitting_filters(upright_shape(decoded), shape)
        if fitting and not resized:
            resized = True
            log.warning(
                "frame %d has another size; all are fitted to %dx%d", index, shape.width, shape.height
            )
        filters = [
            video_buffer(picture),
            *(["bwdif=mode=send_frame:deint=interlaced"] if interlaced else []),
            *to_rgb,
            *_turning_filters(picture),
            *fitting,
            "format=rgb24",
            "buffersink",
        ]
        if filters != chain_filters:
            yield from process(None)
            chain, chain_filters = FilterChain(filters), filters
        # Times bypass the filters, because bwdif changes the time base.
        picture.pts = index
        waiting.append((decoded.time_s, decoded.duration_s))
        yield from process(picture)
    yield from process(None)


def _turning_filters(picture: av.VideoFrame) -> list[str]:
    """Applies the display matrix, which is also how FFmpeg reports a picture's EXIF orientation."""
    # `picture.side_data` would tie the frame into a cycle, and its memory would wait for the collector.
    matrix = SideDataContainer(picture).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return []
    (a, b, _), (c, d, _), _ = np.frombuffer(matrix, np.int32).reshape(3, 3).tolist()
    # The matrix takes (x, y) to (a x + c y, b x + d y).
    filters, x_sign, y_sign = ([TRANSPOSE], c, b) if abs(b) > abs(a) else ([], a, d)
    return filters + ["hflip"] * (x_sign < 0) + ["vflip"] * (y_sign < 0)


def _fitting_filters(own: Shape, target: Shape) -> list[str]:
    if (own.width, own.height) == (target.width, target.height):
        return []
    own_width = own.width * own.pixel_aspect / target.pixel_aspect
    zoom = min(target.width / own_width, Fraction(target.height, own.height))
    width, height = (max(1, round(side * zoom)) for side in (own_width, own.height))
    return [f"scale={width}:{height}", f"pad={target.width}:{target.height}:-1:-1"]
