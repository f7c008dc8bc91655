"""Basic operations on stacks of float planes: copy, blur, halve, enlarge and median."""

import numpy as np

from layerflow.kernels.language import Array, Index, Ints, Kernel, Plane, Planes, Values, add_at, inline
from layerflow.kernels.maths import clamp, clamp_index, mix, within
from layerflow.kernels.program import Ops, Shape

BLUR_RADIUS = 4
UNIT = 4096.0  # of fixed-point sums
_CUBIC_SLOPE = -0.6


def as_stack(planes: Array) -> Array:
    return planes.reshape(-1, *planes.shape[-2:])


@inline
def step_x(planes: Planes, z: int, y: int, x: int, dx: int) -> float:
    """A neighbour in the row minus the pixel; 0 past the edge. Clamping x instead would cost a gather."""
    return planes[z, y, x + dx] - planes[z, y, x] if within(x + dx, planes.shape[2]) else 0.0


@inline
def step_y(planes: Planes, z: int, y: int, x: int, dy: int) -> float:
    return planes[z, y + dy if within(y + dy, planes.shape[1]) else y, x] - planes[z, y, x]


@inline
def or_zero(plane: Plane, y: int, x: int) -> float:
    """The pixel, with the row clamped, and 0 past either end of the row."""
    return plane[clamp_index(y, plane.shape[0]), x] if within(x, plane.shape[1]) else 0.0


@inline
def sample(plane: Plane, y: float, x: float) -> float:
    """A bilinear lookup in a plane of 2x2 pixels or more. Positions past the edge read the edge."""
    row = clamp(y, 0.0, float(plane.shape[0] - 1))
    column = clamp(x, 0.0, float(plane.shape[1] - 1))
    top = int(min(row, float(plane.shape[0] - 2)))
    left = int(min(column, float(plane.shape[1] - 2)))
    # One 32-bit offset from the plane's start serves all four gathers.
    offset = int(top * plane.shape[1] + left)
    across = column - float(left)
    upper = mix(plane[0, offset], plane[0, offset + 1], across)
    return mix(upper, mix(plane[1, offset], plane[1, offset + 1], across), row - float(top))


@inline
def spread(sums: Ints, corner: int, pitch: int, down: float, across: float, amount: float) -> None:
    """The transpose of a bilinear lookup, in fixed point."""
    lower = UNIT * amount * down
    upper = UNIT * amount - lower
    add_at(sums, corner, int(upper - upper * across + 0.5))
    add_at(sums, corner + 1, int(upper * across + 0.5))
    add_at(sums, corner + pitch, int(lower - lower * across + 0.5))
    add_at(sums, corner + pitch + 1, int(lower * across + 0.5))


@inline
def sample_along(plane: Plane, flow: Planes, y: int, x: int) -> float:
    return sample(plane, float(y) + flow[1, y, x], float(x) + flow[0, y, x])


@inline
def stays_in_view(flow: Planes, y: int, x: int) -> bool:
    row = float(y) + flow[1, y, x] + 0.5
    column = float(x) + flow[0, y, x] + 0.5
    return (row > 0.0) & (column > 0.0) & (row < float(flow.shape[1])) & (column < float(flow.shape[2]))


@inline
def rescaled(index: int, ratio: float) -> float:
    """Where a pixel's centre lies on a grid with `ratio` times as many pixels."""
    return (float(index) + 0.5) * ratio - 0.5


@Kernel
def _copy(i: Index, target: Ints, source: Ints) -> None:
    target[i] = source[i]


@Kernel
def _fill(i: Index, target: Ints, word: int) -> None:
    target[i] = word


@Kernel
def _add(i: Index, total: Values, part: Values) -> None:
    total[i] += part[i]


def _words(array: Array) -> Array:
    return array.reshape(-1).view(np.int32)


def copy(ops: Ops, target: Array, source: Array) -> None:
    ops.run(_copy, _words(target).shape, _words(target), _words(source))


def fill(ops: Ops, target: Array, value: float) -> None:
    ops.run(_fill, _words(target).shape, _words(target), np.array(value, target.dtype).view(np.int32)[()])


def clear(ops: Ops, target: Array) -> None:
    fill(ops, target, 0)


def add_to(ops: Ops, total: Array, plane: Array) -> None:
    ops.run(_add, (total.size,), total.reshape(-1), plane.reshape(-1))


def add_up(ops: Ops, planes: list[Array]) -> Array:
    """The sum, in a new plane with the size of the largest."""
    smallest, *others = sorted(planes, key=lambda plane: plane.size)
    total = ops.empty(smallest.shape)
    copy(ops, total, smallest)
    for plane in others:
        total = enlarge(ops, total, plane.shape)
        add_to(ops, total, plane)
    return total


@Kernel
def _blur_rows(z: Index, y: Index, x: Index, out: Planes, planes: Planes, taps: Values) -> None:
    total = planes[z, y, x]
    for d in range(1, BLUR_RADIUS + 1):
        total += taps[d] * (step_x(planes, z, y, x, -d) + step_x(planes, z, y, x, d))
    out[z, y, x] = total


@Kernel
def _blur_columns(z: Index, y: Index, x: Index, out: Planes, planes: Planes, taps: Values) -> None:
    total = planes[z, y, x]
    for d in range(1, BLUR_RADIUS + 1):
        total += taps[d] * (step_y(planes, z, y, x, -d) + step_y(planes, z, y, x, d))
    out[z, y, x] = total


def gaussian_taps(sigma: float) -> np.ndarray:
    """The centre and one side of a Gaussian that sums to 1."""
    taps = np.exp(-0.5 * (np.arange(BLUR_RADIUS + 1) / sigma) ** 2)
    return (taps / (2 * taps.sum() - taps[0])).astype(np.float32)


def blur(ops: Ops, planes: Array, sigma: float, buffers: Array | None = None) -> Array:
    """A Gaussian blur. Weight that falls outside stays on the pixel, which keeps the operator symmetric.

    `buffers`, two stacks of the planes' shape, spare a caller that blurs often a new pair each time.
    """
    stack, taps = as_stack(planes), ops.upload(gaussian_taps(sigma))
    rows, out = (ops.empty(stack.shape), ops.empty(stack.shape)) if buffers is None else buffers
    ops.run(_blur_rows, stack.shape, rows, stack, taps)
    ops.run(_blur_columns, stack.shape, out, rows, taps)
    return out.reshape(planes.shape)


@Kernel
def _halve(z: Index, y: Index, x: Index, out: Planes, planes: Planes, gain: float) -> None:
    upper = planes[z, 2 * y, 2 * x] + planes[z, 2 * y, 2 * x + 1]
    lower = planes[z, 2 * y + 1, 2 * x] + planes[z, 2 * y + 1, 2 * x + 1]
    out[z, y, x] = 0.25 * gain * (upper + lower)


def halve(ops: Ops, planes: Array, gain: float = 1.0) -> Array:
    """Means of 2x2 blocks. An odd last row or column is left out."""
    out = ops.empty((*planes.shape[:-2], planes.shape[-2] // 2, planes.shape[-1] // 2))
    ops.run(_halve, as_stack(out).shape, as_stack(out), as_stack(planes), gain)
    return out


@Kernel
def _double(z: Index, y: Index, x: Index, out: Planes, planes: Planes, gain: float) -> None:
    other = clamp_index((y >> 1) + 2 * (y & 1) - 1, planes.shape[1])
    centre = mix(planes[z, y >> 1, x], planes[z, other, x], 0.25)
    left = mix(step_x(planes, z, y >> 1, x, -1), step_x(planes, z, other, x, -1), 0.25)
    right = mix(step_x(planes, z, y >> 1, x, 1), step_x(planes, z, other, x, 1), 0.25)
    out[z, y, 2 * x] = gain * (centre + 0.25 * left)
    out[z, y, 2 * x + 1] = gain * (centre + 0.25 * right)


@inline
def _ratio(small: int, large: int) -> float:
    """`halve` leaves out an odd last row or column, so its result must not be stretched over that."""
    return 0.5 if large == 2 * small + 1 else float(small) / float(large)


@Kernel
def _resize(z: Index, y: Index, x: Index, out: Planes, planes: Planes, gain: float) -> None:
    row = rescaled(y, _ratio(planes.shape[1], out.shape[1]))
    column = rescaled(x, _ratio(planes.shape[2], out.shape[2]))
    out[z, y, x] = gain * sample(planes[z], row, column)


def enlarge(ops: Ops, planes: Array, shape: Shape, gain: float = 1.0) -> Array:
    """Bilinear. Doubling needs no gathers, so it is used as far as it goes."""
    height, width = planes.shape[-2:]
    if (height, width) == shape:
        return planes
    doubles = shape[0] % (2 * height) == 0 and shape[1] % (2 * width) == 0
    out = ops.empty((*planes.shape[:-2], *((2 * height, 2 * width) if doubles else shape)))
    grid = (*as_stack(out).shape[:2], width if doubles else shape[1])
    ops.run(_double if doubles else _resize, grid, as_stack(out), as_stack(planes), gain)
    return enlarge(ops, out, shape)


@Kernel
def _warp(z: Index, y: Index, x: Index, out: Planes, planes: Planes, flow: Planes) -> None:
    out[z, y, x] = sample_along(planes[z], flow, y, x)


def warp(ops: Ops, planes: Array, flow: Array) -> Array:
    """Carries planes of the previous frame into this one."""
    out = ops.empty(planes.shape)
    ops.run(_warp, as_stack(out).shape, as_stack(out), as_stack(planes), flow)
    return out


@inline
def _cubic(a: float, b: float, c: float, d: float, t: float) -> float:
    """Keys' interpolation from b to c."""
    s = 1.0 - t
    return b + t * t * (3.0 - 2.0 * t) * (c - b) + _CUBIC_SLOPE * t * s * (s * (a - c) + t * (d - b))


@inline
def _cubic_in_row(plane: Plane, y: int, left: int, t: float) -> float:
    last = int(plane.shape[1] - 1)
    start = int(clamp_index(y, plane.shape[0]) * plane.shape[1])
    return _cubic(
        plane[0, int(start + max(left - 1, 0))],
        plane[0, int(start + left)],
        plane[0, int(start + min(left + 1, last))],
        plane[0, int(start + min(left + 2, last))],
        t,
    )


@Kernel
def _warp_cubic(z: Index, y: Index, x: Index, out: Planes, planes: Planes, flow: Planes) -> None:
    row = clamp(float(y) + flow[1, y, x], 0.0, float(planes.shape[1] - 1))
    column = clamp(float(x) + flow[0, y, x], 0.0, float(planes.shape[2] - 1))
    top = int(row)
    left = int(column)
    across = column - float(left)
    out[z, y, x] = _cubic(
        _cubic_in_row(planes[z], top - 1, left, across),
        _cubic_in_row(planes[z], top, left, across),
        _cubic_in_row(planes[z], top + 1, left, across),
        _cubic_in_row(planes[z], top + 2, left, across),
        row - float(top),
    )


def warp_cubic(ops: Ops, planes: Array, flow: Array) -> Array:
    """Dearer than `warp`, but it does not blur, which would draw a matched flow towards half pixels."""
    out = ops.empty(planes.shape)
    ops.run(_warp_cubic, out.shape, out, planes, flow)
    return out


@inline
def _middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@inline
def _middle_of_five(a: float, b: float, c: float, d: float, e: float) -> float:
    return _middle(max(min(a, b), min(c, d)), min(max(a, b), max(c, d)), e)


@Kernel
def _median(z: Index, y: Index, x: Index, out: Planes, planes: Planes) -> None:
    up = max(y - 1, 0)
    down = min(y + 1, planes.shape[1] - 1)
    own = planes[z, y, x]
    above = planes[z, up, x]
    below = planes[z, down, x]
    cross = _middle_of_five(
        own + step_x(planes, z, y, x, -1), own + step_x(planes, z, y, x, 1), above, below, own
    )
    diagonals = _middle_of_five(
        above + step_x(planes, z, up, x, -1),
        above + step_x(planes, z, up, x, 1),
        below + step_x(planes, z, down, x, -1),
        below + step_x(planes, z, down, x, 1),
        own,
    )
    out[z, y, x] = _middle(cross, diagonals, own)


def median(ops: Ops, planes: Array) -> Array:
    """The hybrid median of 3x3 pixels. Unlike the plain one, it keeps lines that are one pixel wide."""
    out = ops.empty(planes.shape)
    ops.run(_median, as_stack(out).shape, as_stack(out), as_stack(planes))
    return out
