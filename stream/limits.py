"""Stated limits on input."""

from layerflow.errors import InputError

MAX_SIDE_PX = 16384
MAX_PIXELS = 8192 * 8192


def check_picture_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE_PX or width * height > MAX_PIXELS:
        raise InputError(
            f"a picture of {width}x{height} is too large: "
            f"the limit is {MAX_SIDE_PX} pixels a side, and as many in all as 8192x8192"
        )
