"""The generic flow that the layers start from: variational, coarse to fine, in both directions at once."""

from layerflow.kernels.blending import blend, constant
from layerflow.kernels.language import Array
from layerflow.kernels.matching import Pair, Proposal, fuse
from layerflow.kernels.planes import blur, enlarge
from layerflow.kernels.program import Ops
from layerflow.kernels.search import search
from layerflow.kernels.variational import View, descend, describe
from layerflow.kernels.weighted_median import weighted_median
from layerflow.model.pair.checks import returns
from layerflow.model.pair.polish import Views, polish

_RATIO = 0.7
_ANTIALIAS_SIGMA = 0.55
_SMALLEST_SIDE = 12
_SEARCH_PIXELS = 30000
_REACH = 0.125
_SEARCH_TOLL = 0.3
_NEIGHBOUR_TOLL = 0.3
_NEIGHBOUR_STEPS = (3, 8)
_WARPS = 4
_STRIDES = (1, 2)

BOTH_WAYS = (0, 1), (1, 0)


def build_levels(ops: Ops, pictures: list[Array]) -> list[Views]:
    """Finest first."""
    levels = [(describe(ops, pictures[0]), describe(ops, pictures[1]))]
    height, width = pictures[0].shape[1:]
    while min(height, width) * _RATIO ** len(levels) >= _SMALLEST_SIDE:
        shape = tuple(round(side * _RATIO ** len(levels)) for side in (height, width))
        first, second = (
            enlarge(ops, blur(ops, view.picture, _ANTIALIAS_SIGMA), shape) for view in levels[-1]
        )
        levels.append((describe(ops, first), describe(ops, second)))
    return levels


def luma_pair(own: View, other: View) -> Pair:
    return Pair(own.features[0], other.features[0])


def neighbours(flow: Array) -> list[Proposal]:
    shifts = [shift for step in _NEIGHBOUR_STEPS for shift in ((0, step), (0, -step), (step, 0), (-step, 0))]
    return [Proposal(flow, _NEIGHBOUR_TOLL, shift) for shift in shifts]


def generic_flows(ops: Ops, levels: list[Views]) -> list[Array]:
    """From the first picture to the second, and back."""
    flows = [ops.zeros((2, *levels[-1][0].picture.shape[1:]))] * 2
    search_level = next((views for views in levels[1:] if views[0].picture[0].size <= _SEARCH_PIXELS), None)
    for views in reversed(levels):
        shape = views[0].picture.shape[1:]
        flows = [enlarge(ops, flow, shape, max(shape) / max(flow.shape[1:])) for flow in flows]
        zero = ops.zeros((2, *shape))
        ones = constant(ops, shape, 1.0)
        if views is search_level:
            found = [
                search(ops, views[a].features, views[b].features, round(_REACH * max(shape)))
                for a, b in BOTH_WAYS
            ]
            for a, b in BOTH_WAYS:
                sure = returns(ops, found[a], found[b], 1.2)
                guess = weighted_median(ops, found[a], views[a].picture, sure, 1)
                guess = blend(ops, flows[a], guess, blur(ops, sure, 2.0), 0.4, 0.4001)
                for _ in range(2):
                    guess = descend(ops, views[a], views[b], ones, zero, guess, 0.0)
                flows[a] = fuse(
                    ops,
                    luma_pair(views[a], views[b]),
                    ones,
                    [Proposal(flows[a]), Proposal(guess, _SEARCH_TOLL)],
                )
        for a, b in BOTH_WAYS:
            flows[a] = fuse(
                ops,
                luma_pair(views[a], views[b]),
                returns(ops, flows[a], flows[b], 1e3),
                [Proposal(flows[a]), *neighbours(flows[a])],
            )
        for warp in range(_WARPS):
            for a, b in BOTH_WAYS:
                flows[a] = polish(
                    ops, (views[a], views[b]), flows[a], flows[b], ones, zero, _STRIDES[warp % len(_STRIDES)]
                )
    return flows
