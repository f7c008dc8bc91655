"""Several samples of colour and gradient for each pixel of the ground, and a pixel's distance from them."""

import numpy as np

from layerflow.kernels.language import Array, BytePlanes, Index, Ints, Kernel, Plane, Planes, byte, inline
from layerflow.kernels.maths import clamp
from layerflow.kernels.planes import step_x, step_y
from layerflow.kernels.program import Ops

SAMPLES = 12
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
def _distance(features: Planes, samples: BytePlanes, first: int, y: int, x: int, brightest: float) -> float:
    remembered = min(float(samples[first, y, x]), brightest)
    darker = remembered - features[0, y, x]
    total = abs(darker) - (1.0 - _SHADOW_COST) * clamp(darker, 0.0, _SHADOW_DEPTH * remembered)
    for k in range(1, FEATURES):
        total += abs(features[k, y, x] - float(samples[first + k, y, x]))
    return total


@Kernel
def _keep_two_nearest(
    y: Index, x: Index, nearest: Planes, features: Planes, samples: BytePlanes, gain: Plane, is_first: int
) -> None:
    """Four samples a launch, which LLVM still unrolls."""
    first = 1e3 if is_first != 0 else nearest[0, y, x]
    second = 1e3 if is_first != 0 else nearest[1, y, x]
    for slot in range(4):
        distance = _distance(features, samples, slot * FEATURES, y, x, 255.0 / gain[y, x])
        second = min(second, max(first, distance))
        first = min(first, distance)
    nearest[0, y, x] = first
    nearest[1, y, x] = second


@Kernel
def _store(
    z: Index, y: Index, x: Index, samples: BytePlanes, features: Planes, chosen: Plane, turn: Ints
) -> None:
    plane = (turn[0] % (SAMPLES // 2) * 2 + z // FEATURES) * FEATURES + z % FEATURES
    if chosen[y, x] > float(z // FEATURES):
        samples[plane, y, x] = byte(int(features[z % FEATURES, y, x] + 0.5))


class Samples:
    def __init__(self, ops: Ops, picture: Array, gain: Array) -> None:
        self._ops, shape = ops, picture.shape[1:]
        self._samples = ops.zeros((SAMPLES * FEATURES, *shape), np.uint8)
        self._features, nearest = ops.empty((FEATURES, *shape)), ops.empty((2, *shape))
        ops.run(_describe, shape, self._features, picture, gain)
        for first in range(0, SAMPLES * FEATURES, 4 * FEATURES):
            group = self._samples[first : first + 4 * FEATURES]
            ops.run(_keep_two_nearest, shape, nearest, self._features, group, gain, first == 0)
        self.distance = nearest[1]  # the second nearest, so that one stray sample hides nothing

    def store(self, chosen: Array, turn: Array) -> None:
        """Replaces `chosen` samples of each pixel, from 0 to 2. The slots go round with `turn`."""
        self._ops.run(_store, (2 * FEATURES, *chosen.shape), self._samples, self._features, chosen, turn)
