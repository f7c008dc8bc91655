"""The generic flow that the layers start from: variational, coarse to fine, in both directions at once."""

from layerflow.kernels.blending import blend, combine, weigh
from layerflow.kernels.language import Array
from layerflow.kernels.matching import Pair, Proposal, fuse
from layerflow.kernels.planes import blur, enlarge
from layerflow.kernels.program import Ops
from layerflow.kernels.search import search
from layerflow.kernels.variational import View, descend, describe
from layerflow.kernels.weighted_median import weighted_median
from layerflow.model.pair.checks import matches, returns

_RATIO = 0.6
_ANTIALIAS_SIGMA = 0.7
_SMALLEST_SIDE = 12
_SEARCH_PIXELS = 30000
_REACH = 0.125
_SEARCH_TOLL = 0.3
_NEIGHBOUR_TOLL = 0.3
_NEIGHBOUR_STEPS = (3, 8)
_WARPS = 4
_STRIDES = (2, 1)
_TRUST_PX = 0.7
_TRUST_LEVELS = 15.0
_VISIBLE_PX = 2.0
_LEAST_TRUST = 0.02
_PULL = 0.0

Views = tuple[View, View]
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


def polish(ops, own, other, support, base, flow, reverse, stride, pull=0.0):
    deviation = descend(ops, own, other, support, base, combine(ops, 1.0, flow, -1.0, base), pull)
    flow = combine(ops, 1.0, base, 1.0, deviation)
    trust = weigh(ops, returns(ops, flow, reverse, _TRUST_PX), matches(ops, own, other, flow, _TRUST_LEVELS))
    trust = combine(ops, 1.0, trust, _LEAST_TRUST, ops.upload(__import__("numpy").ones(trust.shape, "f")))
    return combine(ops, 1.0, base, 1.0, weighted_median(ops, deviation, own.picture, trust, stride))


def generic_flows(ops: Ops, levels: list[Views]) -> list[Array]:
    """From the first picture to the second, and back."""
    flows = [ops.zeros((2, *levels[-1][0].picture.shape[1:]))] * 2
    search_level = next((views for views in levels[1:] if views[0].picture[0].size <= _SEARCH_PIXELS), None)
    for views in reversed(levels):
        shape = views[0].picture.shape[1:]
        flows = [enlarge(ops, flow, shape, max(shape) / max(flow.shape[1:])) for flow in flows]
        zero = ops.zeros((2, *shape))
        ones = ops.upload(__import__("numpy").ones(shape, "f"))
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
                support = returns(ops, flows[a], flows[b], _VISIBLE_PX)
                flows[a] = polish(
                    ops, views[a], views[b], support, zero, flows[a], flows[b], _STRIDES[warp % len(_STRIDES)]
                )
    return flows
