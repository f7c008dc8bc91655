"""The network cue: a neural model's answer, steadied over time and carried along the flow between runs."""

from math import prod
from typing import TYPE_CHECKING

import cv2
import numpy as np

from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes, Values
from layerflow.kernels.matching import mismatch_along
from layerflow.kernels.maths import clamp, mix, ramp
from layerflow.kernels.planes import blur, copy, enlarge, halve, warp
from layerflow.kernels.program import Program
from layerflow.model.continuity import STEP, Continuity
from layerflow.model.observation import Observation

if TYPE_CHECKING:
    from layerflow.networks import Network

# Between runs, by the network's input size: every frame for 256x144, and ten a second for 512x384 or more.
_INTERVAL_S_PER_PIXEL = 5e-7
_LONGEST_INTERVAL_S = 0.095
_WEIGHT = 4.0
_STEADY_SHARE = 0.2  # of a new answer, where the flow explains the picture
_LOW_MISMATCH = 1.0  # levels
_HIGH_MISMATCH = 4.0
_EDGE_SIGMA = 1.5
_OTHERS_WEIGHT = 0.5


@Kernel
def _mismatch(y: Index, x: Index, out: Plane, current: Plane, previous: Plane, flow: Planes) -> None:
    out[y, x] = mismatch_along(current, previous, flow, y, x)


@Kernel
def _steady(y: Index, x: Index, belief: Plane, answer: Plane, mismatch: Plane, freshness: Values) -> None:
    doubt = max(ramp(mismatch[y, x], _LOW_MISMATCH, _HIGH_MISMATCH), freshness[1])
    belief[y, x] = mix(belief[y, x], answer[y, x], freshness[0] * mix(_STEADY_SHARE, 1.0, doubt))


@Kernel
def _judge(y: Index, x: Index, cue: Plane, belief: Plane) -> None:
    cue[y, x] = _WEIGHT * (2.0 * belief[y, x] - 1.0)


@Kernel
def _let_decide(y: Index, x: Index, total: Plane, cue: Plane, spread: Plane) -> None:
    at_edge = 4.0 * spread[y, x] * (1.0 - spread[y, x])
    total[y, x] = cue[y, x] + _OTHERS_WEIGHT * at_edge * clamp(total[y, x], -_WEIGHT, _WEIGHT)


@Kernel
def _take_either(y: Index, x: Index, total: Plane, cue: Plane) -> None:
    total[y, x] = max(total[y, x], cue[y, x])


class NetworkCue:
    def __init__(
        self, ops: Program, seen: Observation, continuity: Continuity, network: "Network", frame: Array
    ) -> None:
        self._ops, self._continuity, self._network, self._frame = ops, continuity, network, frame
        shape, self._waited_s = seen.shape, 0.0
        self._interval_s = min(_INTERVAL_S_PER_PIXEL * prod(network.input_shape), _LONGEST_INTERVAL_S)
        # Freshness is whether there is a new answer, and whether it replaces the belief whole.
        self._answer, self._freshness = ops.zeros(shape), ops.zeros((2,))
        ops.call_on_host(self._consult)
        last_belief, mismatch = ops.zeros(shape), ops.empty(seen.predicted.shape)
        self._belief = warp(ops, last_belief, enlarge(ops, seen.flow, shape, 2.0))
        ops.run(_mismatch, mismatch.shape, mismatch, seen.pair.current, seen.pair.previous, seen.flow)
        ops.run(
            _steady,
            shape,
            self._belief,
            self._answer,
            enlarge(ops, blur(ops, mismatch, 2.0), shape),
            self._freshness,
        )
        copy(ops, last_belief, self._belief)
        self.log_odds = ops.empty(shape)
        ops.run(_judge, shape, self.log_odds, self._belief)

    def _consult(self) -> None:
        device, continuity = self._ops.device, self._continuity
        if not device.download(continuity.is_new)[0]:
            return
        step_s = float(device.download(continuity.clock)[STEP])
        starts_over = bool(device.download(continuity.is_cut)[0]) or not 0 < step_s < 0.5
        self._waited_s += step_s
        is_due = starts_over or self._waited_s >= self._interval_s
        if is_due:
            self._waited_s = 0.0
            answer = self._network.figure(device.download(self._frame))
            device.write(self._answer, cv2.resize(answer, self._answer.shape[::-1]))
        device.write(self._freshness, np.array([is_due, starts_over], np.float32))

    def decide(self, total: Array) -> None:
        """Replaces the other cues' sum: they keep a say only along the network's edges."""
        ops = self._ops
        spread = enlarge(ops, blur(ops, halve(ops, self._belief), _EDGE_SIGMA), total.shape)
        ops.run(_let_decide, total.shape, total, self.log_odds, spread)

    def join(self, total: Array) -> None:
        """Adds the network's figure to that of the other cues."""
        self._ops.run(_take_either, total.shape, total, self.log_odds)
