"""The colour cue: a fading histogram of colour and texture for each layer.

It learns mostly from the other cues, and only a little from Q, or mistakes would feed themselves.
"""

from math import prod, sqrt

import numpy as np

from layerflow.kernels.language import (
    Array,
    Index,
    IntPlane,
    Ints,
    Kernel,
    Plane,
    Planes,
    Values,
    add_at,
    inline,
)
from layerflow.kernels.maths import clamp, log_ratio, mix, ramp
from layerflow.kernels.planes import enlarge
from layerflow.kernels.program import Program
from layerflow.kernels.reduce import means
from layerflow.model.observation import Observation, until_cut

_BINS = 16 * 16 * 16 * 4  # Y, U, V and texture
_UNIT = 256.0  # of the fixed-point votes
_WEIGHT = 0.95
_MOST = 2.3
_PERSISTENCE = 0.95
_CHROMA_KNEE = 30.0  # bins are narrower towards grey, where most pixels are
_TEXTURE_STEP = 1.4
_DOUBT = 0.46  # weaker evidence teaches nothing
_SUBJECT_SHARE = 0.4
_Q_SHARE = 0.3
_FIGURE_BOOST = 0.6
_BESIDE_MEMORY = 0.3
_UNSEEN = 2e-05


@inline
def _chroma_bin(chroma: float) -> int:
    return int(clamp(8.5 + 10.0 * chroma / (abs(chroma) + _CHROMA_KNEE), 0.0, 15.0))


@Kernel
def _bin(y: Index, x: Index, bins: IntPlane, picture: Planes, texture: Plane) -> None:
    colour = (int(picture[0, y, x] / 16.0) * 16 + _chroma_bin(picture[1, y, x])) * 16 + _chroma_bin(
        picture[2, y, x]
    )
    bins[y, x] = 4 * colour + int(min(sqrt(abs(texture[y, x])) / _TEXTURE_STEP, 3.0))


@Kernel
def _lessons(y: Index, x: Index, out: Planes, motion: Plane, subject: Plane, predicted: Plane) -> None:
    odds = motion[y, x] + _SUBJECT_SHARE * subject[y, x]
    out[0, y, x] = mix(ramp(odds, _DOUBT, _DOUBT + 1.0), predicted[y, x], _Q_SHARE)
    out[1, y, x] = mix(ramp(-odds, _DOUBT, _DOUBT + 1.0), 1.0 - predicted[y, x], _Q_SHARE)


@Kernel
def _vote(y: Index, x: Index, votes: Ints, bins: IntPlane, lessons: Planes) -> None:
    add_at(votes, bins[2 * y, 2 * x], int(_UNIT * lessons[0, y, x]))
    add_at(votes, bins[2 * y, 2 * x] + _BINS, int(_UNIT * lessons[1, y, x]))


@Kernel
def _fade_totals(layer: Index, totals: Values, latest: Values) -> None:
    totals[layer] = mix(latest[layer], totals[layer], _PERSISTENCE)


@Kernel
def _tabulate(
    i: Index, odds: Values, shares: Plane, votes: Ints, totals: Values, share_per_vote: float
) -> None:
    for layer in range(2):
        share = mix(share_per_vote * float(votes[layer * _BINS + i]), shares[layer, i], _PERSISTENCE)
        shares[layer, i] = share if share > 1e-12 else 0.0  # subnormal numbers are slow
        votes[layer * _BINS + i] = 0
    # Halfway between counts, which favour the larger layer, and likelihoods, which ignore size.
    boost = _FIGURE_BOOST * sqrt((totals[1] + 1e-3) / (totals[0] + 1e-3))
    odds[i] = clamp(
        _WEIGHT * log_ratio(boost * shares[0, i] + _UNSEEN, shares[1, i] + _UNSEEN), -_MOST, _MOST
    )


@Kernel
def _look_up(y: Index, x: Index, cue: Plane, bins: IntPlane, odds: Values, trust: Plane) -> None:
    cue[y, x] = odds[bins[y, x]] * mix(1.0, _BESIDE_MEMORY, trust[y, x])


def colour_cue(ops: Program, seen: Observation, motion: Array, subject: Array, memory_trust: Array) -> Array:
    shape, small = seen.contrast.shape, seen.predicted.shape
    bins, lessons, votes = (
        ops.empty(shape, np.int32),
        ops.empty((2, *small)),
        ops.zeros((2 * _BINS,), np.int32),
    )
    shares, totals = until_cut(ops, seen.is_cut, (2, _BINS)), until_cut(ops, seen.is_cut, (2,))
    odds, cue = ops.empty((_BINS,)), ops.empty(shape)
    ops.run(_bin, shape, bins, seen.picture, enlarge(ops, seen.texture, shape))
    ops.run(_lessons, small, lessons, motion, subject, seen.predicted)
    ops.run(_vote, small, votes, bins, lessons)
    ops.run(_fade_totals, (2,), totals, means(ops, lessons))
    ops.run(_tabulate, (_BINS,), odds, shares, votes, totals, 1 / (_UNIT * prod(small)))
    ops.run(_look_up, shape, cue, bins, odds, enlarge(ops, memory_trust, shape))
    return cue
