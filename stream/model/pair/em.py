"""Variational EM on two layers, from a generic flow."""

from layerflow.kernels.blending import rescale, weigh
from layerflow.model.pair.checks import matches, returns
from layerflow.model.pair.clusters import cluster
from layerflow.model.pair.flows import flow_step
from layerflow.model.pair.masks import MaskStep
from layerflow.model.pair.start import BOTH_WAYS

_ROUNDS = 2
_TM = 1e3
_MARGIN = 0.002
LOG = []


def separate(ops, views, generic):
    trusts = [
        weigh(
            ops, returns(ops, generic[a], generic[b], 0.7), matches(ops, views[a], views[b], generic[a], _TM)
        )
        for a, b in BOTH_WAYS
    ]
    clusters = cluster(ops, generic, trusts)
    step = MaskStep(ops, views)
    masks = step.start(clusters)
    flip = lambda masks: [rescale(ops, q, -1.0, 1.0) for q in masks]
    front = flow_step(ops, views, generic, masks, generic)
    back = flow_step(ops, views, generic, flip(masks), generic)
    orders = []
    for f, b, m, c, toll in (
        (front, back, masks, clusters, 0),
        (back, front, flip(masks), [rescale(ops, c, -1, 0) for c in clusters], _MARGIN),
    ):
        links = step.link(f, b)
        m = step.infer(m, links, c)
        orders.append((step.energy(m, links) + toll, f, b, m, c))
    LOG.append(round(orders[1][0] - orders[0][0], 4))
    _, front, back, masks, clusters = min(orders, key=lambda o: o[0])
    for _ in range(_ROUNDS - 1):
        front = flow_step(ops, views, front, masks, generic)
        back = flow_step(ops, views, back, flip(masks), generic)
        masks = step.infer(masks, step.link(front, back), clusters)
    return front, back, masks
