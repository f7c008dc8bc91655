"""How the memory takes in what the picture shows of the ground."""

import numpy as np

from layerflow.kernels.language import Array, Bytes, Index, Ints, Kernel, Plane, Planes, Values, byte, inline
from layerflow.kernels.maths import mix, ramp
from layerflow.kernels.program import Ops
from layerflow.kernels.sizes import enlarge
from layerflow.kernels.smoothing import blur
from layerflow.model.continuity import STEP, share_of
from layerflow.model.memory.samples import SAMPLES, Samples
from layerflow.model.observation import Observation

LEAST_TOLERANCE = 9.0  # levels
_NOISE_SPAN_S = 4.0
_SAMPLE_SPAN_S = 2.0  # between a pixel's samples
_MEAN_SPAN_S = 3.0

# The planes of the state.
KNOWN = 0  # the share of a pixel's samples that are filled
NOISE = 1  # the ground's usual distance from them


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
    known = state[KNOWN, y, x]
    rate = share_of(clock[STEP], min(_SAMPLE_SPAN_S, 0.2 * still_s[0]))
    lot = _lottery(y & 1023, x & 1023, turn[0])
    fills = (lot < intake) | ((known < 1.0) & (ground > 0.5))
    chosen[y, x] = byte(1 if fills | (lot < ground * rate) else 0)
    state[KNOWN, y, x] = min(known + 1.001 / float(SAMPLES), 1.0) if fills else known
    share = ground * share_of(clock[STEP], min(_NOISE_SPAN_S, 0.3 * still_s[0]))
    share += intake if intake < 0.9 else 0.0
    if known > 0.0:
        noise = state[NOISE, y, x]
        state[NOISE, y, x] = mix(noise, min(distance[y, x], 3.0 * noise + LEAST_TOLERANCE), min(share, 1.0))


def renew_samples(
    ops: Ops, seen: Observation, samples: Samples, state: Array, shares: Array, turn: Array
) -> None:
    chosen, timing = ops.empty(seen.shape, np.uint8), (turn, seen.clock, seen.camera.still_s)
    ops.run(_choose, seen.shape, chosen, state, samples.distance, enlarge(ops, shares, seen.shape), *timing)
    samples.store(chosen, turn)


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


def learning_shares(
    ops: Ops, seen: Observation, q: Array, intake: Array, overlap: Array, is_stale: Array
) -> Array:
    """Two planes: how far a pixel is learnt as ground, and as figure that the memory takes in."""
    shares = ops.empty((2, *q.shape))
    ops.run(_shares, q.shape, shares, blur(ops, q, 1.0), intake, overlap, seen.is_cut, is_stale)
    return shares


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


def blend_into_mean(
    ops: Ops, seen: Observation, mean: Array, picture: Array, gain: Array, shares: Array, known: Array
) -> None:
    ops.run(_blend, mean.shape, mean, picture, gain, shares, known, seen.clock)
