"""The mask step for two pictures, and the energy that settles which layer is in front."""

from layerflow.kernels.blending import rescale
from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes
from layerflow.kernels.maths import mix
from layerflow.kernels.planes import copy, median, sample_along, stays_in_view
from layerflow.kernels.program import Device
from layerflow.kernels.reduce import means
from layerflow.model import meanfield
from layerflow.model.links import Links, from_previous, with_following
from layerflow.model.meanfield import Evidence, MeanField
from layerflow.model.pair.checks import matches
from layerflow.model.pair.polish import Views
from layerflow.model.pair.start import BOTH_WAYS

# Weights are relative to that of the fully connected term.
_CLUSTER_WEIGHT = 0.3
_DATA_WEIGHT = 1.0
_WEAK_TIME_WEIGHT = 0.05
_STRONG_TIME_WEIGHT = 0.4
_MISMATCH_SCALE = 8.0  # levels
_OCCLUSION_MATCH = 0.4  # a worse match counts as an occlusion
_SWEEPS = 6


@Kernel
def _price(
    y: Index, x: Index, cost: Plane, match: Plane, flow: Planes, gain: float, occlusion: float
) -> None:
    cost[y, x] = gain * (occlusion - match[y, x]) if stays_in_view(flow, y, x) else 0.0


@Kernel
def _energy(
    y: Index,
    x: Index,
    out: Planes,
    q: Plane,
    other_q: Plane,
    front: Planes,
    back: Planes,
    costs: Planes,
    space: Plane,
) -> None:
    own = q[y, x]
    on_front = sample_along(other_q, front, y, x)
    on_back = 1.0 - sample_along(other_q, back, y, x)
    out[0, y, x] = costs[0, y, x] * own * on_front + costs[1, y, x] * (1.0 - own) * on_back
    out[1, y, x] = mix(on_front, 1.0 - on_front, own) if stays_in_view(front, y, x) else 0.0
    out[2, y, x] = -0.25 * (2.0 * own - 1.0) * space[y, x]


class MaskStep:
    def __init__(self, ops: Device, views: Views) -> None:
        self._ops, self._views = ops, views
        self._fields = [MeanField(ops, view.picture) for view in views]

    def _evidence(self, clusters: Array, messages: Array) -> Evidence:
        return Evidence(
            rescale(self._ops, clusters, _CLUSTER_WEIGHT * meanfield.BILATERAL_WEIGHT, 0.0), messages
        )

    def start(self, clusters: list[Array]) -> list[Array]:
        ops = self._ops
        return [
            field.infer(self._evidence(c, ops.zeros((2, *c.shape))), 4)
            for field, c in zip(self._fields, clusters)
        ]

    def link(self, front: list[Array], back: list[Array]) -> list[Links]:
        ops, links = self._ops, []
        gain = _DATA_WEIGHT * meanfield.BILATERAL_WEIGHT / meanfield.DATA_WEIGHT
        for a, b in BOTH_WAYS:
            flows, costs = ops.empty((2, *front[a].shape)), ops.empty(front[a].shape)
            for layer, flow in enumerate((front[a], back[a])):
                copy(ops, flows[layer], flow)
                match = matches(ops, self._views[a], self._views[b], flow, _MISMATCH_SCALE)
                ops.run(_price, match.shape, costs[layer], match, flow, gain, _OCCLUSION_MATCH)
            links.append(Links(flows, costs))
        return links

    def infer(self, masks: list[Array], links: list[Links], clusters: list[Array]) -> list[Array]:
        ops, masks = self._ops, [self._ops.upload(q) for q in masks]
        for time_weight in _WEAK_TIME_WEIGHT, _STRONG_TIME_WEIGHT:
            for _ in range(_SWEEPS // 2):
                for a, b in BOTH_WAYS:
                    messages = with_following(ops, from_previous(ops, links[a], masks[b]), links[b], masks[b])
                    self._fields[a].sweep(
                        masks[a],
                        self._evidence(clusters[a], messages),
                        time_weight * meanfield.BILATERAL_WEIGHT,
                    )
            masks = [median(ops, q) for q in masks]
        return masks

    def energy(self, masks: list[Array], links: list[Links]) -> float:
        ops, total = self._ops, 0.0
        for a, b in BOTH_WAYS:
            terms, space = ops.empty((3, *masks[a].shape)), self._fields[a].bilateral.message(masks[a])
            ops.run(
                _energy,
                space.shape,
                terms,
                masks[a],
                masks[b],
                links[a].flows[0],
                links[a].flows[1],
                links[a].costs,
                space,
            )
            data, time, smoothness = ops.download(means(ops, terms)).tolist()
            total += (
                meanfield.DATA_WEIGHT / meanfield.BILATERAL_WEIGHT * data
                + _STRONG_TIME_WEIGHT * time
                + smoothness
            )
        return total
