"""Fading histograms of colour and texture for two classes, and the log-odds between them."""

from math import prod, sqrt

import numpy as np

from layerflow.kernels.colour import chroma_bin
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
)
from layerflow.kernels.maths import clamp, log_ratio, mix
from layerflow.kernels.program import Program
from layerflow.kernels.reduce import means
from layerflow.kernels.sizes import enlarge
from layerflow.model.observation import Observation, until_cut

_BINS = 16 * 16 * 16 * 4  # Y, U, V and texture
_UNIT = 256.0  # of the fixed-point votes
_WEIGHT = 0.91
_MOST = 3.9
_PERSISTENCE = 0.97
_CHROMA_KNEE = 15.0
_TEXTURE_STEP = 0.88
_FIGURE_BOOST = 0.46
_UNSEEN = 1.5e-05


@Kernel
def _bin(y: Index, x: Index, bins: IntPlane, picture: Planes, texture: Plane) -> None:
    chroma = chroma_bin(picture[1, y, x], _CHROMA_KNEE) * 16 + chroma_bin(picture[2, y, x], _CHROMA_KNEE)
    colour = int(picture[0, y, x] / 16.0) * 256 + chroma
    bins[y, x] = 4 * colour + int(min(sqrt(abs(texture[y, x])) / _TEXTURE_STEP, 3.0))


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
def _look_up(y: Index, x: Index, out: Plane, bins: IntPlane, odds: Values) -> None:
    out[y, x] = odds[bins[y, x]]


class Histograms:
    def __init__(self, ops: Program, seen: Observation) -> None:
        self._ops, shape = ops, seen.shape
        self._bins, self._odds = ops.empty(shape, np.int32), until_cut(ops, seen.is_cut, (_BINS,))
        self._shares = until_cut(ops, seen.is_cut, (2, _BINS))
        self._totals = until_cut(ops, seen.is_cut, (2,))
        ops.run(_bin, shape, self._bins, seen.picture, enlarge(ops, seen.texture, shape))

    def learn(self, lessons: Array) -> None:
        """`lessons` are each pixel's weights for the two classes, at half the working size."""
        ops, shape, votes = self._ops, lessons.shape[1:], self._ops.zeros((2 * _BINS,), np.int32)
        ops.run(_vote, shape, votes, self._bins, lessons)
        ops.run(_fade_totals, (2,), self._totals, means(ops, lessons))
        ops.run(_tabulate, (_BINS,), self._odds, self._shares, votes, self._totals, 1 / (_UNIT * prod(shape)))

    def log_odds(self) -> Array:
        out = self._ops.empty(self._bins.shape)
        self._ops.run(_look_up, out.shape, out, self._bins, self._odds)
        return out
