"""The step that the start and the layers share: one warp of the variational flow, then its weighted median."""

from layerflow.kernels.blending import combine, rescale, weigh
from layerflow.kernels.language import Array
from layerflow.kernels.program import Ops
from layerflow.kernels.variational import View, descend
from layerflow.kernels.weighted_median import weighted_median
from layerflow.model.pair.checks import matches, returns

_VISIBLE_PX = 2.0
_TRUST_PX = 0.7
_TRUST_LEVELS = 6.0
_LEAST_TRUST = 0.02

Views = tuple[View, View]


def trust_in(ops: Ops, views: Views, flow: Array, reverse: Array) -> Array:
    return weigh(ops, returns(ops, flow, reverse, _TRUST_PX), matches(ops, *views, flow, _TRUST_LEVELS))


def polish(
    ops: Ops,
    views: Views,
    flow: Array,
    reverse: Array,
    support: Array,
    base: Array,
    stride: int,
    pull: float = 0.0,
) -> Array:
    """`flow` leads from the first view to the second. What is kept smooth is its deviation from `base`."""
    visible = weigh(ops, returns(ops, flow, reverse, _VISIBLE_PX), support)
    deviation = descend(ops, *views, visible, base, combine(ops, 1.0, flow, -1.0, base), pull)
    trust = weigh(ops, trust_in(ops, views, combine(ops, 1.0, base, 1.0, deviation), reverse), support)
    deviation = weighted_median(
        ops, deviation, views[0].picture, rescale(ops, trust, 1.0, _LEAST_TRUST), stride
    )
    return combine(ops, 1.0, base, 1.0, deviation)
