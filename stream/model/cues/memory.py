"""The memory cue: how unlike the remembered ground a pixel is. It speaks while the camera stays in place."""

import numpy as np

from layerflow.kernels.language import Array, Bytes, Index, Ints, Kernel, Plane, Planes, Values, byte, inline
from layerflow.kernels.maths import clamp, log_ratio, mix, ramp
from layerflow.kernels.planes import blur, clear, copy, enlarge, fill, halve
from layerflow.kernels.program import Program
from layerflow.kernels.reduce import means
from layerflow.model.continuity import STEP, share_of
from layerflow.model.memory.light import measure_gain
from layerflow.model.memory.samples import SAMPLES, Samples
from layerflow.model.memory.tenure import judge_intake, prove_travel
from layerflow.model.memory.view import View
from layerflow.model.observation import Observation

_WEIGHT = 2.5
_MOST_FOR = 3.0
_MOST_AGAINST = 3.0
_LEAST_TOLERANCE = 9.0  # levels
_TOLERANCE_IN_THE_DARK = 0.6
_NOISE_FACTOR = 2.0
_NOISE_SPAN_S = 4.0
_FIRST_NOISE = 8.0
_SAMPLE_SPAN_S = 2.0  # between a pixel's samples
_MEAN_SPAN_S = 3.0
_RELIT_SHARE = 0.35  # of the ground, turning strange from one frame to the next
_RELIT_GAIN = 0.06
_SETTLED_S = 0.3  # until then the noise is not known

# The planes of the state.
_KNOWN = 0  # the share of a pixel's samples that are filled
_NOISE = 1  # the ground's usual distance from them


@Kernel
def _weigh_ground(y: Index, x: Index, out: Plane, predicted: Plane, motion: Plane, overlap: Plane) -> None:
    out[y, x] = overlap[y, x] * (1.0 - ramp(predicted[y, x], 0.0, 0.3)) * ramp(-motion[y, x], -0.3, 0.2)


@Kernel
def _product(y: Index, x: Index, out: Plane, first: Plane, second: Plane) -> None:
    out[y, x] = first[y, x] * second[y, x]


@Kernel
def _judge(y: Index, x: Index, cue: Plane, distance: Plane, state: Planes, luma: Plane) -> None:
    least = _LEAST_TOLERANCE * mix(_TOLERANCE_IN_THE_DARK, 1.0, ramp(luma[y, x], 0.0, 128.0))
    odds = _WEIGHT * log_ratio(distance[y, x], least + _NOISE_FACTOR * state[_NOISE, y, x])
    cue[y, x] = clamp(odds, -_MOST_AGAINST, _MOST_FOR) if state[_KNOWN, y, x] > 0.0 else 0.0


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
        state[_KNOWN, y, x] = 0.0


@Kernel
def _has_arrived(i: Index, is_new_view: Ints, turn: Ints, still_s: Values) -> None:
    is_new_view[0] = 1 if still_s[0] == 0.0 else 0
    turn[0] = (turn[0] + 1) % (SAMPLES * 1000)


@inline
def _lottery(y: int, x: int, turn: int) -> float:
    """From 0 to 1, evenly spread over neighbours and over turns."""
    return float(int((x * 49471 + y * 37345 + turn * 40503) & 0xFFFF)) / 65536.0


@Kernel
def _choose(
    y: Index,
    x: Index,
    chosen: Bytes,
    state: Planes,
    distance: Plane,
    shares: Planes,
    turn: Ints,
    clock: Values,
    still_s: Values,
) -> None:
    ground = shares[0, y, x]
    intake = shares[1, y, x]
    known = state[_KNOWN, y, x]
    rate = share_of(clock[STEP], min(_SAMPLE_SPAN_S, 0.2 * still_s[0]))
    lot = _lottery(y & 1023, x & 1023, turn[0])
    fills = (lot < intake) | ((known < 1.0) & (ground > 0.5))
    chosen[y, x] = byte(1 if fills | (lot < ground * rate) else 0)
    state[_KNOWN, y, x] = min(known + 1.001 / float(SAMPLES), 1.0) if fills else known
    share = ground * share_of(clock[STEP], min(_NOISE_SPAN_S, 0.3 * still_s[0])) + (
        intake if intake < 0.9 else 0.0
    )
    if known > 0.0:
        noise = state[_NOISE, y, x]
        state[_NOISE, y, x] = mix(noise, min(distance[y, x], 3.0 * noise + _LEAST_TOLERANCE), min(share, 1.0))


@Kernel
def _shares(
    y: Index,
    x: Index,
    out: Planes,
    spread_q: Plane,
    intake: Plane,
    overlap: Plane,
    is_cut: Ints,
    is_stale: Ints,
) -> None:
    figure = ramp(spread_q[y, x], 0.03, 0.2)
    # Nothing is known to be ground until motion has had its say, and a new light is learnt at a gain of 1.
    seen = overlap[y, x] if is_cut[0] + is_stale[0] == 0 else 0.0
    out[0, y, x] = seen * (1.0 - figure)
    out[1, y, x] = seen * figure * intake[y, x]


@Kernel
def _blend(
    z: Index,
    y: Index,
    x: Index,
    mean: Planes,
    picture: Planes,
    gain: Plane,
    shares: Planes,
    known: Plane,
    clock: Values,
) -> None:
    share = shares[0, y, x] * share_of(clock[STEP], _MEAN_SPAN_S) + shares[1, y, x]
    mean[z, y, x] = mix(
        mean[z, y, x], picture[z, y, x] / gain[y, x], min(share, 1.0) if known[y, x] > 0.1 else 1.0
    )


class MemoryCue:
    def __init__(self, ops: Program, seen: Observation, motion: Array) -> None:
        self._ops, self._seen = ops, seen
        shape, small = seen.shape, seen.predicted.shape
        self.log_odds, self.trust = ops.empty(shape), ops.empty(small)
        self.is_relit, self._turn = ops.zeros((1,), np.int32), ops.zeros((1,), np.int32)
        self._state, self._mean, self._known = (
            ops.zeros((2, *shape)),
            ops.zeros((3, *small)),
            ops.zeros(small),
        )
        self._last_gain = ops.zeros(small)
        for silent in self.log_odds, self.trust, self.is_relit:
            clear(ops, silent)
        with ops.when(seen.camera.is_still):
            is_new_view = ops.empty((1,), np.int32)
            ops.run(_has_arrived, (1,), is_new_view, self._turn, seen.camera.still_s)
            with ops.when(is_new_view):
                for state in self._state, self._known, self._last_gain:
                    clear(ops, state)
                fill(ops, self._state[_NOISE], _FIRST_NOISE)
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
        ops, seen, view, shape = self._ops, self._seen, self._view, self.log_odds.shape
        with ops.when(seen.camera.is_still):
            travel = view.to_memory(prove_travel(ops, seen, progress, q, hinted))
            q = view.to_memory(q)
            intake = judge_intake(ops, seen, q, travel, (self._small_picture, self._mean, self._gain), rest_s)
            shares, chosen = ops.empty((2, *q.shape)), ops.empty(shape, np.uint8)
            ops.run(
                _shares,
                q.shape,
                shares,
                blur(ops, q, 1.0),
                intake,
                self._overlap,
                seen.is_cut,
                self._is_stale,
            )
            ops.run(
                _blend,
                self._mean.shape,
                self._mean,
                self._small_picture,
                self._gain,
                shares,
                self._known,
                seen.clock,
            )
            timing = self._turn, seen.clock, seen.camera.still_s
            ops.run(
                _choose,
                shape,
                chosen,
                self._state,
                self._samples.distance,
                enlarge(ops, shares, shape),
                *timing,
            )
            self._samples.store(chosen, self._turn)
            copy(ops, self._known, halve(ops, self._state[_KNOWN]))
