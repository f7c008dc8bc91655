"""Turns the pictures that effects paint into what encoders take."""

from collections.abc import Sequence
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import ColorRange

from layerflow.media import colour
from layerflow.media.filters import FilterChain, video_buffer

TIME_BASE = Fraction(1, 90_000)


def wrap(picture: np.ndarray) -> av.VideoFrame:
    pixel_format = "gray" if picture.ndim == 2 else "rgb24" if picture.shape[2] == 3 else "rgba"
    frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(picture), pixel_format)
    frame.color_range = ColorRange.JPEG
    return frame


def from_rgb(
    first: np.ndarray, pixel_format: str, right: int, bottom: int, before: Sequence[str] = ()
) -> FilterChain[av.VideoFrame]:
    """For wrapped pictures like `first`. They grow by `right` columns and `bottom` rows."""
    padding = [f"pad=iw+{right}:ih+{bottom}", f"fillborders=right={right}:bottom={bottom}:mode=smear"]
    return FilterChain(
        [
            video_buffer(wrap(first)),
            *before,
            *(["format=gbrp", *padding] if right or bottom else []),
            *([] if pixel_format == "gray" else [colour.TO_YUV]),
            f"format={pixel_format}",
            "buffersink",
        ]
    )


class Yuv420:
    """Converts grey or RGB pictures of any size to BT.709 planes, padded to an even size."""

    _chain: FilterChain[av.VideoFrame]

    def __init__(self) -> None:
        self._shape: tuple[int, ...] = ()

    def planes(self, picture: np.ndarray) -> np.ndarray:
        if picture.shape != self._shape:
            height, width = picture.shape[:2]
            self._shape, self._chain = picture.shape, from_rgb(picture, "yuv420p", width % 2, height % 2)
        (frame,) = self._chain.process(wrap(picture))
        return frame.to_ndarray()


def yuv_frame(planes: np.ndarray, time_s: float) -> av.VideoFrame:
    """Shares the pixels. Encoders write to a frame's other fields, so each needs a frame of its own."""
    frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
    frame.colorspace, frame.color_range = colour.BT709, ColorRange.MPEG
    frame.time_base, frame.pts = TIME_BASE, round(time_s / TIME_BASE)
    return frame
