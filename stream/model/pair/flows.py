"""The flow step for one layer, in both directions."""

from layerflow.kernels.affine import affine_flow, fit_affine
from layerflow.kernels.blending import blend, combine, fill_in, weigh
from layerflow.kernels.language import Array
from layerflow.kernels.matching import Proposal, fuse
from layerflow.kernels.planes import warp
from layerflow.kernels.program import Ops
from layerflow.model.pair.checks import matches, returns
from layerflow.model.pair.polish import Views, polish
from layerflow.model.pair.start import BOTH_WAYS, luma_pair, neighbours

_AFFINE_TOLL = 0.3
_OWN_TOLL = 0.0
_GENERIC_TOLL = 0.05
_PULL = 0.0
_STRIDES = (1, 2)
_AFF = 1.0
_KEEP = 3
_FAR = 10.0
_KM = 1e3
_NB = 0
_RET = 1.0


def extend(ops: Ops, flow: Array, known: Array) -> tuple[Array, Array]:
    affine = affine_flow(ops, fit_affine(ops, flow, known), known.shape)
    affine = combine(ops, _AFF, affine, 0, affine)
    return combine(ops, 1.0, affine, 1.0, fill_in(ops, combine(ops, 1.0, flow, -1.0, affine), known)), affine


def flow_step(
    ops: Ops, views: Views, flows: list[Array], supports: list[Array], generic: list[Array]
) -> list[Array]:
    flows, affines, visible = list(flows), [], []
    for a, b in BOTH_WAYS:
        seen = weigh(
            ops, weigh(ops, supports[a], supports[a], 0.5, 1.0), warp(ops, supports[b], flows[a]), 0.5, 1.0
        )
        known = weigh(ops, seen, returns(ops, flows[a], flows[b], _RET), 0.5, 1.0)
        known = weigh(ops, known, matches(ops, views[a], views[b], flows[a], _KM), 0.2, 0.8)
        filled, affine = extend(ops, flows[a], known)
        if _KEEP:
            filled = blend(ops, filled, flows[a], seen if _KEEP == 1 else supports[a], 0.4, 0.6)
        proposals = [
            Proposal(filled, _OWN_TOLL),
            Proposal(affine, _AFFINE_TOLL),
            Proposal(generic[a], _GENERIC_TOLL),
        ]
        flows[a] = fuse(
            ops, luma_pair(views[a], views[b]), seen, proposals + (neighbours(filled) if _NB else [])
        )
        affines.append(affine)
        visible.append(seen)
    for stride in _STRIDES:
        for a, b in BOTH_WAYS:
            flows[a] = polish(
                ops, (views[a], views[b]), flows[a], flows[b], visible[a], affines[a], stride, _PULL
            )
    return flows
