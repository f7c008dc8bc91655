"""Turns the pictures that effects paint into what encoders take."""

from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from layerflow.kernels.cpu import Cpu
from layerflow.kernels.yuv420 import rgb_to_planes
from layerflow.media import colour

TIME_BASE = Fraction(1, 90_000)


def wrap(picture: np.ndarray) -> av.VideoFrame:
    pixel_format = "gray" if picture.ndim == 2 else "rgb24" if picture.shape[2] == 3 else "rgba"
    frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(picture), pixel_format)
    frame.color_range = ColorRange.JPEG
    return frame


def yuv_planes(picture: np.ndarray) -> np.ndarray:
    """BT.709 4:2:0 of a grey or RGB picture. An odd side grows by repeating its last pixel."""
    bottom, right = picture.shape[0] % 2, picture.shape[1] % 2
    if bottom or right:
        picture = cv2.copyMakeBorder(picture, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
    rgb = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if picture.ndim == 2 else np.ascontiguousarray(picture)
    return rgb_to_planes(Cpu(), rgb)


def yuv_frame(planes: np.ndarray, time_s: float) -> av.VideoFrame:
    """Shares the pixels. Encoders write to a frame's other fields, so each needs a frame of its own."""
    frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
    frame.colorspace, frame.color_range = colour.BT709, ColorRange.MPEG
    frame.time_base, frame.pts = TIME_BASE, round(time_s / TIME_BASE)
    return frame
