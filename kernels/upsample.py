"""From the working size back to the frame's: a matte whose edges follow the full-size picture, and flows."""

import numpy as np

from layerflow.kernels.colour import as_rows, rgb_at, to_yuv
from layerflow.kernels.language import Array, Bytes, Index, Ints, Kernel, Plane, Planes, Values, byte, inline
from layerflow.kernels.maths import clamp_index, ramp
from layerflow.kernels.planes import as_stack, rescaled, sample, step_x
from layerflow.kernels.program import Ops

_CERTAIN = 0.05  # this close to 0 or 1 counts as 0 or 1
_EDGE = 1  # marks pixels that need a closer look
_COLOUR_SCALE = 150.0  # squared levels
_CHROMA_WEIGHT = 3.0


@inline
def _row_range(q: Planes, y: int, x: int) -> tuple[float, float]:
    row = clamp_index(y, q.shape[1])
    left = step_x(q, 0, row, x, -1)
    right = step_x(q, 0, row, x, 1)
    return q[0, row, x] + min(min(left, right), 0.0), q[0, row, x] + max(max(left, right), 0.0)


@Kernel
def _find_edges(y: Index, x: Index, kinds: Bytes, q: Planes) -> None:
    low_a, high_a = _row_range(q, y - 1, x)
    low_b, high_b = _row_range(q, y, x)
    low_c, high_c = _row_range(q, y + 1, x)
    kind = 0 if max(max(high_a, high_b), high_c) < _CERTAIN else _EDGE
    kinds[y, x] = byte(255 if min(min(low_a, low_b), low_c) > 1.0 - _CERTAIN else kind)


@Kernel
def _find_occupied_rows(y: Index, occupied: Ints, kinds: Bytes) -> None:
    total = 0
    for x in range(kinds.shape[1]):
        total += int(kinds[y, x])
    occupied[y] = total


@inline
def kinship(
    picture: Planes, row: int, column: int, y: float, x: float, luma: float, u: float, v: float, scale: float
) -> float:
    """The say that a working pixel has at a place of this colour, up to 1.5 pixels away."""
    off_luma = picture[0, row, column] - luma
    off_u = picture[1, row, column] - u
    off_v = picture[2, row, column] - v
    unlike = scale + off_luma * off_luma + _CHROMA_WEIGHT * (off_u * off_u + off_v * off_v)
    return (1.5 - abs(float(row) - y)) * (1.5 - abs(float(column) - x)) / (unlike * unlike)


@inline
def _joint_bilateral(q: Plane, picture: Planes, y: float, x: float, luma: float, u: float, v: float) -> float:
    total = 0.0
    weights = 1e-20
    for dy in range(-1, 2):
        row = clamp_index(int(y + 0.5) + dy, q.shape[0])
        for dx in range(-1, 2):
            column = clamp_index(int(x + 0.5) + dx, q.shape[1])
            weight = kinship(picture, row, column, y, x, luma, u, v, _COLOUR_SCALE)
            total += weight * q[row, column]
            weights += weight
    return total / weights


@Kernel
def _matte(
    y: Index,
    x: Index,
    matte: Bytes,
    frame: Bytes,
    kinds: Bytes,
    occupied: Ints,
    q: Plane,
    picture: Planes,
    down: float,
    across: float,
) -> None:
    if occupied[int(rescaled(y, down) + 0.5)] == 0:
        return
    row = rescaled(y, down)
    column = rescaled(x, across)
    kind = kinds[int(row + 0.5), int(column + 0.5)]
    if kind == _EDGE:
        red, green, blue = rgb_at(frame, y, x)
        luma, u, v = to_yuv(red, green, blue)
        probability = _joint_bilateral(q, picture, row, column, luma, u, v)
        kind = byte(255.0 * ramp(probability, _CERTAIN, 1.0 - _CERTAIN) + 0.5)
    matte[y, x] = kind


def upsample_matte(ops: Ops, q: Array, picture: Array, frame: Array) -> Array:
    """Q at the frame's size, from 0 to 255. Each pixel takes it from the nearby ones of like colour."""
    shape = frame.shape[:2]
    kinds, matte = ops.empty(q.shape, np.uint8), ops.zeros(shape, np.uint8)
    occupied = ops.empty(q.shape[:1], np.int32)
    ops.run(_find_edges, q.shape, kinds, as_stack(q))
    ops.run(_find_occupied_rows, occupied.shape, occupied, kinds)
    ops.run(
        _matte,
        shape,
        matte,
        as_rows(frame),
        kinds,
        occupied,
        q,
        picture,
        q.shape[0] / shape[0],
        q.shape[1] / shape[1],
    )
    return matte


@Kernel
def _threshold(y: Index, x: Index, mask: Bytes, matte: Bytes, on: int) -> None:
    mask[y, x] = byte(on if matte[y, x] > 127 else 0)


def threshold(ops: Ops, matte: Array, on: int) -> Array:
    """Bytes that are `on` in the figure and 0 in the ground."""
    mask = ops.empty(matte.shape, np.uint8)
    ops.run(_threshold, matte.shape, mask, matte, on)
    return mask


@Kernel
def _to_share(y: Index, x: Index, out: Plane, matte: Bytes) -> None:
    out[y, x] = min(float(matte[y, x]) / 255.0, 1.0)


def to_probability(ops: Ops, matte: Array) -> Array:
    out = ops.empty(matte.shape)
    ops.run(_to_share, matte.shape, out, matte)
    return out


@Kernel
def _flow(
    y: Index, x: Index, out: Plane, flows: Planes, matte: Bytes, least_front: int, ratios: Values
) -> None:
    row = rescaled(y, ratios[1])
    column = rescaled(x, ratios[0])
    first = 0 if matte[y, x] >= least_front else 2
    out[y, 2 * x] = sample(flows[first], row, column) / ratios[0]
    out[y, 2 * x + 1] = sample(flows[first + 1], row, column) / ratios[1]


def upsample_flow(ops: Ops, flows: Array, matte: Array, least_front: int) -> Array:
    """Height x width x 2: the front's flow where the matte is `least_front` or more, else the back's."""
    out = ops.empty((*matte.shape, 2))
    ratios = ops.upload(np.divide(flows.shape[:-3:-1], matte.shape[::-1], dtype=np.float32))
    ops.run(_flow, matte.shape, as_rows(out), as_stack(flows), matte, least_front, ratios)
    return out
