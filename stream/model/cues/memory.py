"""The memory cue: how unlike the remembered ground a pixel is. It speaks while the camera stays in place."""

import numpy as np

from layerflow.kernels.language import Array, Index, Ints, Kernel, Plane, Planes, Values
from layerflow.kernels.maths import clamp, log_ratio, mix, ramp
from layerflow.kernels.planes import clear, copy, fill
from layerflow.kernels.program import Program
from layerflow.kernels.reduce import means
from layerflow.kernels.sizes import enlarge, halve
from layerflow.model.memory.learning import (
    KNOWN,
    LEAST_TOLERANCE,
    NOISE,
    blend_into_mean,
    learning_shares,
    renew_samples,
)
from layerflow.model.memory.light import measure_gain
from layerflow.model.memory.samples import SAMPLES, Samples
from layerflow.model.memory.tenure import judge_intake, prove_travel
from layerflow.model.memory.view import View
from layerflow.model.observation import Observation

_WEIGHT = 2.5
_MOST_FOR = 3.0
_MOST_AGAINST = 3.0
_TOLERANCE_IN_THE_DARK = 0.6
_NOISE_FACTOR = 2.0
_FIRST_NOISE = 8.0
_RELIT_SHARE = 0.35  # of the ground, turning strange from one frame to the next
_RELIT_GAIN = 0.06
_SETTLED_S = 0.3  # until then the noise is not known


@Kernel
def _weigh_ground(y: Index, x: Index, out: Plane, predicted: Plane, motion: Plane, overlap: Plane) -> None:
    out[y, x] = overlap[y, x] * (1.0 - ramp(predicted[y, x], 0.0, 0.3)) * ramp(-motion[y, x], -0.3, 0.2)


@Kernel
def _product(y: Index, x: Index, out: Plane, first: Plane, second: Plane) -> None:
    out[y, x] = first[y, x] * second[y, x]


@Kernel
def _judge(y: Index, x: Index, cue: Plane, distance: Plane, state: Planes, luma: Plane) -> None:
    least = LEAST_TOLERANCE * mix(_TOLERANCE_IN_THE_DARK, 1.0, ramp(luma[y, x], 0.0, 128.0))
    odds = _WEIGHT * log_ratio(distance[y, x], least + _NOISE_FACTOR * state[NOISE, y, x])
    cue[y, x] = clamp(odds, -_MOST_AGAINST, _MOST_FOR) if state[KNOWN, y, x] > 0.0 else 0.0


@Kernel
def _strangeness(
    y: Index, x: Index, out: Planes, cue: Plane, ground: Plane, gain: Plane, last_gain: Plane
) -> None:
    out[0, y, x] = ground[y, x] if cue[y, x] > 0.0 else 0.0
    out[1, y, x] = ground[y, x]
    out[2, y, x] = abs(gain[y, x] / last_gain[y, x] - 1.0) if last_gain[y, x] > 0.0 else 0.0
    out[3, y, x] = gain[y, x]
    last_gain[y, x] = gain[y, x]


@Kernel
def _judge_light(i: Index, is_relit: Ints, is_stale: Ints, sums: Values, still_s: Values) -> None:
    is_strange = sums[0] > _RELIT_SHARE * sums[1] + 0.05
    is_relit[0] = 1 if (is_strange | (sums[2] > _RELIT_GAIN)) & (still_s[0] > _SETTLED_S) else 0
    is_stale[0] = 1 if (is_relit[0] != 0) | (sums[3] > 2.0) | (sums[3] < 0.5) else 0


@Kernel
def _forget_ground(y: Index, x: Index, cue: Plane, state: Planes, figure: Plane) -> None:
    """What lies under the figure is kept, so that the figure stays."""
    if figure[y, x] < 0.5:
        cue[y, x] = -2.0 * _MOST_AGAINST  # the flow and the colours mislead too
        state[KNOWN, y, x] = 0.0


@Kernel
def _has_arrived(i: Index, is_new_view: Ints, turn: Ints, still_s: Values) -> None:
    is_new_view[0] = 1 if still_s[0] == 0.0 else 0
    turn[0] = (turn[0] + 1) % (SAMPLES * 1000)


class MemoryCue:
    def __init__(self, ops: Program, seen: Observation, motion: Array) -> None:
        self._ops, self._seen = ops, seen
        shape, small = seen.shape, seen.predicted.shape
        self.log_odds, self.trust = ops.empty(shape), ops.empty(small)
        self.is_relit, self._turn = ops.zeros((1,), np.int32), ops.zeros((1,), np.int32)
        self._state, self._mean = ops.zeros((2, *shape)), ops.zeros((3, *small))
        self._known, self._last_gain = ops.zeros(small), ops.zeros(small)
        for silent in self.log_odds, self.trust, self.is_relit:
            clear(ops, silent)
        with ops.when(seen.camera.is_still):
            is_new_view = ops.empty((1,), np.int32)
            ops.run(_has_arrived, (1,), is_new_view, self._turn, seen.camera.still_s)
            with ops.when(is_new_view):
                for state in self._state, self._known, self._last_gain:
                    clear(ops, state)
                fill(ops, self._state[NOISE], _FIRST_NOISE)
            self._compare(motion)

    def _compare(self, motion: Array) -> None:
        ops, seen, small = self._ops, self._seen, self.trust.shape
        view = self._view = View(ops, seen, self._mean[0])
        picture = view.to_memory(seen.picture)
        self._small_picture, self._overlap = halve(ops, picture), view.overlap(in_memory=True)
        at_rest, ground = ops.empty(small), ops.empty(small)
        ops.run(_weigh_ground, small, at_rest, seen.predicted, motion, view.overlap(in_memory=False))
        ops.run(_product, small, ground, view.to_memory(at_rest), self._known)
        self._gain = enlarge(ops, measure_gain(ops, self._small_picture, self._mean, ground), small)
        self._samples = Samples(ops, picture, enlarge(ops, self._gain, picture.shape[1:]))
        cue = ops.empty(self.log_odds.shape)
        ops.run(_judge, cue.shape, cue, self._samples.distance, self._state, picture[0])

        strangeness, self._is_stale = ops.empty((4, *small)), ops.empty((1,), np.int32)
        ops.run(_strangeness, small, strangeness, halve(ops, cue), ground, self._gain, self._last_gain)
        ops.run(
            _judge_light, (1,), self.is_relit, self._is_stale, means(ops, strangeness), seen.camera.still_s
        )
        with ops.when(self._is_stale):
            figure = enlarge(ops, view.to_memory(seen.predicted), cue.shape)
            ops.run(_forget_ground, cue.shape, cue, self._state, figure)
            clear(ops, self._last_gain)
        covered = view.overlap(in_memory=False)
        ops.run(_product, cue.shape, self.log_odds, view.to_picture(cue), enlarge(ops, covered, cue.shape))
        ops.run(_product, small, self.trust, view.to_picture(self._known), covered)

    def learn(self, q: Array, progress: Array, hinted: Array, rest_s: float) -> None:
        """Q, the travel cue's progress and the hint cue, all at half the working size."""
        ops, seen, view = self._ops, self._seen, self._view
        with ops.when(seen.camera.is_still):
            travel = view.to_memory(prove_travel(ops, seen, progress, q, hinted))
            q = view.to_memory(q)
            pictures = self._small_picture, self._mean, self._gain
            intake = judge_intake(ops, seen, q, travel, pictures, rest_s)
            shares = learning_shares(ops, seen, q, intake, self._overlap, self._is_stale)
            blend_into_mean(ops, seen, self._mean, pictures[0], self._gain, shares, self._known)
            renew_samples(ops, seen, self._samples, self._state, shares, self._turn)
            copy(ops, self._known, halve(ops, self._state[KNOWN]))
