"""Generated clips with known truth. Needs only numpy, OpenCV and layerflow."""

import numpy as np

from layerflow.scenes import texture

SIZE = (120, 160)
RED, GREY = (200, 70, 60), (110, 120, 125)


def room(seed=0, size=SIZE, colour=GREY):
    return texture(np.random.default_rng(seed), *size, colour, contrast=22)


def with_square(ground, left, top=40, side=36, colour=RED):
    """The picture and the mask of a textured square, which may lie partly outside."""
    height, width = ground.shape[:2]
    rows, columns = np.ogrid[:height, :width]
    mask = (rows >= top) & (rows < top + side) & (columns >= left) & (columns < left + side)
    skin = np.roll(texture(np.random.default_rng(7), height, width, colour), (top, left), (0, 1))
    return np.where(mask[..., None], skin, ground), mask


def noisy(frames, sigma=3.0, seed=1):
    random = np.random.default_rng(seed)
    for frame in frames:
        yield np.clip(frame + sigma * random.standard_normal(frame.shape, np.float32), 0, 255).astype(
            np.uint8
        )


def iou(first, second):
    return (first & second).sum() / max((first | second).sum(), 1)
