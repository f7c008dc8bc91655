"""The weighted median of a flow: the non-local term of Classic+NL (Sun, Roth and Black, CVPR 2010).

Sorting does not vectorise, so each pass halves a bracket around the median. The bracket's ends snap to
values in the window, which crosses the gap between two motions at once.
"""

from layerflow.kernels.blending import combine
from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes, inline
from layerflow.kernels.maths import clamp_index
from layerflow.kernels.program import Ops

_RADIUS = 3
_PASSES = 6
_HUGE = 1e9
_LUMA_SCALE = 14.0  # levels, at which a neighbour's weight has fallen to a quarter
_CHROMA_SCALE = 8.0
_TRUST, _COLOUR = 2, 3  # planes of the padded stack, after the flow's two

# The weight up to the pivot less that above it; the lowest value, the two beside the pivot, the highest.
Tally = tuple[float, float, float, float, float]
Centre = tuple[float, float, float, float]  # Y, U, V and the pivot


@Kernel
def _pad(y: Index, x: Index, out: Plane, plane: Plane, margin: int, gain: float) -> None:
    out[y, x] = gain * plane[clamp_index(y - margin, plane.shape[0]), clamp_index(x - margin, plane.shape[1])]


@inline
def _count_row(
    tally: Tally, padded: Planes, z: int, y: int, x: int, stride: int, reach: int, centre: Centre
) -> Tally:
    excess, lowest, under, over, highest = tally
    own_luma, own_u, own_v, pivot = centre
    for tap in range(_RADIUS - reach, _RADIUS + reach + 1):
        column = x + tap * stride
        luma = padded[_COLOUR, y, column] - own_luma
        u = padded[_COLOUR + 1, y, column] - own_u
        v = padded[_COLOUR + 2, y, column] - own_v
        unlike = 1.0 + luma * luma + u * u + v * v
        weight = padded[_TRUST, y, column] / (unlike * unlike)
        value = padded[z, y, column]
        excess += weight if value <= pivot else -weight
        lowest = min(lowest, value)
        under = max(under, value if value <= pivot else -_HUGE)
        over = min(over, _HUGE if value <= pivot else value)
        highest = max(highest, value)
    return excess, lowest, under, over, highest


@Kernel
def _narrow(
    z: Index, y: Index, x: Index, low: Planes, high: Planes, padded: Planes, stride: int, is_first: int
) -> None:
    row = y + _RADIUS * stride
    column = x + _RADIUS * stride
    own = padded[z, row, column]
    pivot = own if is_first != 0 else 0.5 * (low[z, y, x] + high[z, y, x])
    luma = padded[_COLOUR, row, column]
    centre = luma, padded[_COLOUR + 1, row, column], padded[_COLOUR + 2, row, column], pivot
    # LLVM vectorises over x only if the rows are written out, and with fewer than 250 loads in all.
    tally = _count_row((0.0, own, -_HUGE, _HUGE, own), padded, z, y, x, stride, 1, centre)
    tally = _count_row(tally, padded, z, y + stride, x, stride, 2, centre)
    tally = _count_row(tally, padded, z, y + 2 * stride, x, stride, 3, centre)
    tally = _count_row(tally, padded, z, y + 3 * stride, x, stride, 3, centre)
    tally = _count_row(tally, padded, z, y + 4 * stride, x, stride, 3, centre)
    tally = _count_row(tally, padded, z, y + 5 * stride, x, stride, 2, centre)
    excess, lowest, under, over, highest = _count_row(tally, padded, z, y + 6 * stride, x, stride, 1, centre)
    lowest = lowest if is_first != 0 else low[z, y, x]
    highest = highest if is_first != 0 else high[z, y, x]
    low[z, y, x] = lowest if excess >= 0.0 else min(over, highest)
    high[z, y, x] = max(under, lowest) if excess >= 0.0 else highest


def weighted_median(ops: Ops, flow: Array, picture: Array, trust: Array, stride: int) -> Array:
    """Over a disc of 37 pixels, `stride` apart. Each weighs by its trust and by how alike its colour is."""
    margin = _RADIUS * stride
    padded = ops.empty((6, trust.shape[0] + 2 * margin, trust.shape[1] + 2 * margin))
    planes = flow[0], flow[1], trust, picture[0], picture[1], picture[2]
    gains = 1.0, 1.0, 1.0, 1 / _LUMA_SCALE, 1 / _CHROMA_SCALE, 1 / _CHROMA_SCALE
    for z, (plane, gain) in enumerate(zip(planes, gains, strict=True)):
        ops.run(_pad, padded.shape[1:], padded[z], plane, margin, gain)
    low, high = ops.empty(flow.shape), ops.empty(flow.shape)
    for number in range(_PASSES):
        ops.run(_narrow, flow.shape, low, high, padded, stride, number == 0)
    return combine(ops, 0.5, low, 0.5, high)
