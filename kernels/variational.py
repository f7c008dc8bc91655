"""Variational flow to a fraction of a pixel: colour and gradient constancy, and edge-aware smoothness.

It minimises by the same relaxation as `matching.refine`, whose cheaper energy suits live video.
"""

from dataclasses import dataclass
from math import sqrt

from layerflow.kernels.blending import combine
from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes, inline
from layerflow.kernels.matching import relax
from layerflow.kernels.maths import clamp, clamp_index
from layerflow.kernels.planes import blur, step_x, step_y
from layerflow.kernels.program import Ops

_SURROUND_SIGMA = 2.0
_SURROUND_SHARE = 0.3  # of the local mean that is taken out, so that shading matters little
_DENOISE_SIGMA = 0.4
_FEATURE_WEIGHTS = (1.0, 1.0, 1.0, 0.5, 0.5)  # Y, U, V, and Y's slopes
_GRADIENT_FLOOR = 2.0  # squared levels a pixel; keeps noise in flat areas from steering the flow
_MISMATCH_FLOOR = 0.05  # pixels; below this, the penalty is quadratic
_OUTLIER = 0.5
_ROUGHNESS_FLOOR = 0.02
_EDGE_SCALE = 20.0
_LEAST_COUPLING = 0.1
_SMOOTHNESS = 0.3
_RELAX_STEPS = 24
_MOMENTUM = 0.8
_REWEIGHTS = 2
_SHARP = -0.6


@dataclass(frozen=True)
class View:
    """A picture at one scale."""

    picture: Array  # Y, U and V
    features: Array  # what stays constant along the flow


@inline
def _slope_x(planes: Planes, z: int, y: int, x: int) -> float:
    near = step_x(planes, z, y, x, 1) - step_x(planes, z, y, x, -1)
    return (8.0 * near - step_x(planes, z, y, x, 2) + step_x(planes, z, y, x, -2)) / 12.0


@inline
def _slope_y(planes: Planes, z: int, y: int, x: int) -> float:
    near = step_y(planes, z, y, x, 1) - step_y(planes, z, y, x, -1)
    return (8.0 * near - step_y(planes, z, y, x, 2) + step_y(planes, z, y, x, -2)) / 12.0


@Kernel
def _describe(y: Index, x: Index, features: Planes, picture: Planes, surround: Planes, share: float) -> None:
    for z in range(3):
        features[z, y, x] = picture[z, y, x] - share * surround[z, y, x]
    features[3, y, x] = _slope_x(picture, 0, y, x)
    features[4, y, x] = _slope_y(picture, 0, y, x)


def describe(ops: Ops, picture: Array) -> View:
    features = ops.empty((len(_FEATURE_WEIGHTS), *picture.shape[1:]))
    scales = blur(ops, picture, _DENOISE_SIGMA), blur(ops, picture, _SURROUND_SIGMA)
    ops.run(_describe, picture.shape[1:], features, *scales, _SURROUND_SHARE)
    return View(picture, features)


@inline
def _cubic(a: float, b: float, c: float, d: float, t: float, sharp: float) -> float:
    """Keys' interpolation from b to c."""
    s = 1.0 - t
    return b + t * t * (3.0 - 2.0 * t) * (c - b) + sharp * t * s * (s * (a - c) + t * (d - b))


@inline
def _cubic_in_row(plane: Plane, y: int, left: int, t: float, sharp: float) -> float:
    last = int(plane.shape[1] - 1)
    start = int(clamp_index(y, plane.shape[0]) * plane.shape[1])
    before = plane[0, int(start + max(left - 1, 0))]
    after = plane[0, int(start + min(left + 2, last))]
    return _cubic(
        before, plane[0, int(start + left)], plane[0, int(start + min(left + 1, last))], after, t, sharp
    )


@Kernel
def _warp_cubic(
    z: Index, y: Index, x: Index, out: Planes, planes: Planes, flow: Planes, sharp: float
) -> None:
    row = clamp(float(y) + flow[1, y, x], 0.0, float(planes.shape[1] - 1))
    column = clamp(float(x) + flow[0, y, x], 0.0, float(planes.shape[2] - 1))
    top = int(row)
    left = int(column)
    across = column - float(left)
    out[z, y, x] = _cubic(
        _cubic_in_row(planes[z], top - 1, left, across, sharp),
        _cubic_in_row(planes[z], top, left, across, sharp),
        _cubic_in_row(planes[z], top + 1, left, across, sharp),
        _cubic_in_row(planes[z], top + 2, left, across, sharp),
        row - float(top),
        sharp,
    )


def warp_cubic(ops: Ops, planes: Array, flow: Array) -> Array:
    out = ops.empty(planes.shape)
    ops.run(_warp_cubic, out.shape, out, planes, flow, _SHARP)
    return out


@Kernel
def _constrain(
    y: Index,
    x: Index,
    tensor: Planes,
    mean: Planes,
    change: Planes,
    z: int,
    start: Planes,
    flow: Planes,
    support: Plane,
    gain: float,
    floor: float,
    eps: float,
    outlier: float,
) -> None:
    """Adds one feature's constancy, linearised at `start` and weighted robustly at `flow`."""
    slope_x = _slope_x(mean, z, y, x)
    slope_y = _slope_y(mean, z, y, x)
    target = slope_x * start[0, y, x] + slope_y * start[1, y, x] - change[z, y, x]
    mismatch = slope_x * flow[0, y, x] + slope_y * flow[1, y, x] - target
    contrast = slope_x * slope_x + slope_y * slope_y + floor
    astray = sqrt(mismatch * mismatch / contrast + eps * eps)
    weight = gain * support[y, x] / (contrast * astray * (1.0 + astray / outlier))
    tensor[0, y, x] += weight * slope_x * slope_x
    tensor[1, y, x] += weight * slope_x * slope_y
    tensor[2, y, x] += weight * slope_y * slope_y
    tensor[3, y, x] += weight * slope_x * target
    tensor[4, y, x] += weight * slope_y * target


@inline
def _coupling(
    u: float, v: float, luma: float, blue: float, red: float, eps: float, edge: float, least: float
) -> float:
    unlike = (luma * luma + 3.0 * (blue * blue + red * red)) / (edge * edge)
    return (least + 1.0 / (1.0 + unlike)) / sqrt(u * u + v * v + eps * eps)


@Kernel
def _couple(
    y: Index,
    x: Index,
    weights: Planes,
    flow: Planes,
    picture: Planes,
    smoothness: float,
    pull: float,
    eps: float,
    edge: float,
    least: float,
) -> None:
    weights[0, y, x] = smoothness * _coupling(
        step_x(flow, 0, y, x, 1),
        step_x(flow, 1, y, x, 1),
        step_x(picture, 0, y, x, 1),
        step_x(picture, 1, y, x, 1),
        step_x(picture, 2, y, x, 1),
        eps,
        edge,
        least,
    )
    weights[1, y, x] = smoothness * _coupling(
        step_y(flow, 0, y, x, 1),
        step_y(flow, 1, y, x, 1),
        step_y(picture, 0, y, x, 1),
        step_y(picture, 1, y, x, 1),
        step_y(picture, 2, y, x, 1),
        eps,
        edge,
        least,
    )
    weights[2, y, x] = pull / sqrt(flow[0, y, x] * flow[0, y, x] + flow[1, y, x] * flow[1, y, x] + 0.01)


def descend(
    ops: Ops, own: View, other: View, support: Array, base: Array, deviation: Array, pull: float
) -> Array:
    """One warp: a better `deviation` of the flow from `base`. It is kept smooth, and pulled towards zero."""
    shape, start = support.shape, deviation
    warped = warp_cubic(ops, other.features, combine(ops, 1.0, base, 1.0, start))
    mean, change = combine(ops, 0.5, warped, 0.5, own.features), combine(ops, 1.0, warped, -1.0, own.features)
    weights, zero = ops.empty((3, *shape)), ops.zeros(start.shape)
    for _ in range(_REWEIGHTS):
        tensor = ops.zeros((5, *shape))
        for z, gain in enumerate(_FEATURE_WEIGHTS):
            ops.run(
                _constrain,
                shape,
                tensor,
                mean,
                change,
                z,
                start,
                deviation,
                support,
                gain,
                _GRADIENT_FLOOR,
                _MISMATCH_FLOOR,
                _OUTLIER,
            )
        ops.run(
            _couple,
            shape,
            weights,
            deviation,
            own.picture,
            _SMOOTHNESS,
            pull,
            _ROUGHNESS_FLOOR,
            _EDGE_SCALE,
            _LEAST_COUPLING,
        )
        deviation = relax(ops, deviation, tensor, weights, zero, _RELAX_STEPS, _MOMENTUM)
    return deviation
