"""Stated limits on input."""

from typing import Any

from layerflow.errors import InputError

MAX_SIDE_PX = 16384
MAX_PIXELS = 8192 * 8192


def check_picture_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE_PX or width * height > MAX_PIXELS:
        raise InputError(
            f"a picture of {width}x{height} is too large: "
            f"the limit is {MAX_SIDE_PX} pixels a side, and as many in all as 8192x8192"
        )


def check_frame(frame: Any) -> None:
    shape, kind = tuple(getattr(frame, "shape", ())), str(getattr(frame, "dtype", type(frame).__name__))
    # By name, since each tensor library has its own dtype objects.
    if not kind.endswith("uint8") or len(shape) != 3 or shape[2] != 3 or 0 in shape:
        raise InputError(f"a frame must be an RGB uint8 array, height x width x 3, not {kind} {shape}")
    check_picture_size(shape[1], shape[0])
