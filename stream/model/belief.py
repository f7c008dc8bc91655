"""A network's answer, steadied over time and carried along the flow between its runs."""

from collections.abc import Callable
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes, Values
from layerflow.kernels.maths import mix, ramp
from layerflow.kernels.planes import copy
from layerflow.kernels.program import Program
from layerflow.kernels.sampling import sample_along
from layerflow.kernels.sizes import enlarge
from layerflow.kernels.smoothing import blur
from layerflow.model.continuity import STEP, Continuity
from layerflow.model.observation import Observation

if TYPE_CHECKING:
    from layerflow.networks import Network

# Between runs, by the network's input size: every frame for 256x144, and ten a second for 512x384 or more.
_INTERVAL_S_PER_PIXEL = 5e-7
_LONGEST_INTERVAL_S = 0.095


def interval_s(network: "Network") -> float:
    return min(_INTERVAL_S_PER_PIXEL * prod(network.input_shape), _LONGEST_INTERVAL_S)


@Kernel
def _share_of_new(y: Index, x: Index, out: Plane, mismatch: Plane, freshness: Values, trust: Values) -> None:
    doubt = max(ramp(mismatch[y, x], trust[1], trust[2]), freshness[1])
    out[y, x] = freshness[0] * mix(trust[0], 1.0, doubt)


@Kernel
def _steady(
    y: Index, x: Index, belief: Plane, last: Plane, flow: Planes, answer: Plane, share: Plane
) -> None:
    belief[y, x] = mix(sample_along(last, flow, y, x), answer[y, x], share[y, x])


class Consultation:
    """Calls `ask` with the frame whenever an answer is due.

    `trust` is the share of a new answer where the flow explains the picture, and the levels of `mismatch`
    between which that share rises to 1.
    """

    def __init__(
        self,
        ops: Program,
        seen: Observation,
        continuity: Continuity,
        ask: Callable[[np.ndarray], None],
        every_s: float,
        trust: tuple[float, float, float],
        mismatch: Array,
    ) -> None:
        self._ops, self._continuity, self._latest, self._ask = ops, continuity, seen.latest, ask
        self._every_s, self._waited_s = every_s, 0.0
        self._freshness = ops.zeros((2,))  # whether there is a new answer, and whether it replaces all before
        ops.call_on_host(self._consult)
        self._flow = enlarge(ops, seen.flow, seen.shape, 2.0)
        self.share_of_new = ops.empty(seen.shape)
        mismatch = enlarge(ops, blur(ops, mismatch, 2.0), seen.shape)
        ops.run(
            _share_of_new, seen.shape, self.share_of_new, mismatch, self._freshness, ops.constants(*trust)
        )

    def _consult(self) -> None:
        device, continuity = self._ops.device, self._continuity
        if not device.download(continuity.is_new)[0]:
            return
        step_s = float(device.download(continuity.clock)[STEP])
        starts_over = bool(device.download(continuity.is_cut)[0]) or not 0 < step_s < 0.5
        self._waited_s += step_s
        is_due = starts_over or self._waited_s >= self._every_s
        if is_due:
            self._waited_s = 0.0
            self._ask(device.download(self._latest.frame))
        device.write(self._freshness, np.array([is_due, starts_over], np.float32))

    def believe(self, answer: Array) -> Array:
        """One plane of the answer, joined to what was believed before."""
        ops = self._ops
        belief, last = ops.empty(answer.shape), ops.zeros(answer.shape)
        ops.run(_steady, answer.shape, belief, last, self._flow, answer, self.share_of_new)
        copy(ops, last, belief)
        return belief
