"""Several samples of colour and gradient for each pixel of the ground, and a pixel's distance from them."""

import numpy as np

from layerflow.kernels.language import (
    Array,
    BytePlanes,
    Bytes,
    Index,
    Ints,
    Kernel,
    Plane,
    Planes,
    byte,
    inline,
)
from layerflow.kernels.maths import clamp
from layerflow.kernels.planes import step_x, step_y
from layerflow.kernels.program import Ops

SAMPLES = 6
FEATURES = 5  # Y, U, V and the gradient of Y
_CHROMA_WEIGHT = 2.0
_GRADIENT_WEIGHT = 0.5
_SHADOW_DEPTH = 0.35  # a pixel may be this much darker at little cost
_SHADOW_COST = 0.45


@Kernel
def _describe(y: Index, x: Index, features: Planes, picture: Planes, gain: Plane) -> None:
    inverse = 1.0 / gain[y, x]
    features[0, y, x] = min(picture[0, y, x] * inverse, 255.0)
    for channel in range(1, 3):
        features[channel, y, x] = clamp(128.0 + _CHROMA_WEIGHT * inverse * picture[channel, y, x], 0.0, 255.0)
    across = step_x(picture, 0, y, x, 1) - step_x(picture, 0, y, x, -1)
    down = step_y(picture, 0, y, x, 1) - step_y(picture, 0, y, x, -1)
    features[3, y, x] = clamp(128.0 + _GRADIENT_WEIGHT * inverse * across, 0.0, 255.0)
    features[4, y, x] = clamp(128.0 + _GRADIENT_WEIGHT * inverse * down, 0.0, 255.0)


@inline
def _gap(features: Planes, samples: BytePlanes, first: int, k: int, y: int, x: int) -> float:
    """Over features k and k + 1."""
    gap = abs(features[k, y, x] - float(samples[first + k, y, x]))
    return gap + abs(features[k + 1, y, x] - float(samples[first + k + 1, y, x]))


@inline
def _distance(features: Planes, samples: BytePlanes, first: int, y: int, x: int, brightest: float) -> float:
    remembered = min(float(samples[first, y, x]), brightest)
    darker = remembered - features[0, y, x]
    total = abs(darker) - (1.0 - _SHADOW_COST) * clamp(darker, 0.0, _SHADOW_DEPTH * remembered)
    return total + _gap(features, samples, first, 1, y, x) + _gap(features, samples, first, 3, y, x)


@Kernel
def _keep_nearest(
    y: Index, x: Index, nearest: Plane, features: Planes, samples: BytePlanes, gain: Plane, is_first: int
) -> None:
    """Three samples a launch: a loop over them would not be vectorised."""
    brightest = 255.0 / gain[y, x]
    least = _distance(features, samples, 0, y, x, brightest)
    least = min(least, _distance(features, samples, FEATURES, y, x, brightest))
    least = min(least, _distance(features, samples, 2 * FEATURES, y, x, brightest))
    nearest[y, x] = least if is_first != 0 else min(least, nearest[y, x])


@Kernel
def _store(y: Index, x: Index, samples: BytePlanes, features: Planes, chosen: Bytes, turn: Ints) -> None:
    if chosen[y, x] != 0:
        first = turn[0] % SAMPLES * FEATURES
        for k in range(FEATURES):
            samples[first + k, y, x] = byte(int(features[k, y, x] + 0.5))


class Samples:
    def __init__(self, ops: Ops, picture: Array, gain: Array) -> None:
        self._ops, shape = ops, picture.shape[1:]
        self._samples = ops.zeros((SAMPLES * FEATURES, *shape), np.uint8)
        self._features, self.distance = ops.empty((FEATURES, *shape)), ops.empty(shape)
        ops.run(_describe, shape, self._features, picture, gain)
        for first in range(0, SAMPLES * FEATURES, 3 * FEATURES):
            group = self._samples[first : first + 3 * FEATURES]
            ops.run(_keep_nearest, shape, self.distance, self._features, group, gain, first == 0)

    def store(self, chosen: Array, turn: Array) -> None:
        """Replaces one sample of each chosen pixel. The slots go round with `turn`."""
        self._ops.run(_store, chosen.shape, self._samples, self._features, chosen, turn)
