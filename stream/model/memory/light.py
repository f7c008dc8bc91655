"""How much brighter the scene is than the memory: over all, and smoothly from place to place."""

from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes, Values
from layerflow.kernels.maths import clamp
from layerflow.kernels.program import Ops
from layerflow.kernels.reduce import means
from layerflow.kernels.sizes import halve
from layerflow.kernels.smoothing import blur

_CHROMA_TOLERANCE = 4.0  # levels
_GAIN_TOLERANCE = 0.1
_LOCAL_STIFFNESS = 0.05
_LOCAL_SIGMA = 2.5


@Kernel
def _ratios(
    y: Index, x: Index, out: Planes, picture: Planes, remembered: Planes, ground: Plane, guess: Values
) -> None:
    ratio = clamp((picture[0, y, x] + 4.0) / (remembered[0, y, x] + 4.0), 0.25, 4.0)
    tint = abs(picture[1, y, x] - ratio * remembered[1, y, x]) + abs(
        picture[2, y, x] - ratio * remembered[2, y, x]
    )
    surprise = (ratio * (guess[1] + 1e-6) / (guess[0] + 1e-6) - 1.0) / _GAIN_TOLERANCE
    weight = ground[y, x] / (
        (1.0 + tint * tint / (_CHROMA_TOLERANCE * _CHROMA_TOLERANCE)) * (1.0 + abs(surprise))
    )
    # Clipped highlights say nothing about the gain.
    weight = weight if max(picture[0, y, x], remembered[0, y, x]) < 245.0 else 0.0
    out[0, y, x] = weight * ratio
    out[1, y, x] = weight


@Kernel
def _gain(y: Index, x: Index, out: Plane, local: Planes, overall: Values) -> None:
    gain = (overall[0] + 1e-6) / (overall[1] + 1e-6)
    out[y, x] = (local[0, y, x] + _LOCAL_STIFFNESS * gain) / (local[1, y, x] + _LOCAL_STIFFNESS)


def measure_gain(ops: Ops, picture: Array, remembered: Array, ground: Array) -> Array:
    """The gain at a quarter of the pictures' size. `ground` weighs the pixels that can tell."""
    picture, remembered, ground = (halve(ops, planes) for planes in (picture, remembered, ground))
    ratios, overall = ops.empty((2, *ground.shape)), ops.zeros((2,))
    for _ in range(3):
        ops.run(_ratios, ground.shape, ratios, picture, remembered, ground, overall)
        overall = means(ops, ratios)
    local = blur(ops, halve(ops, ratios), _LOCAL_SIGMA)
    gain = ops.empty(local.shape[1:])
    ops.run(_gain, gain.shape, gain, local, overall)
    return gain
