"""The mask step: damped parallel mean-field updates of Q, the probability of the front layer."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from layerflow.kernels.bilateral import BilateralFilter
from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes
from layerflow.kernels.maths import mix, sigmoid
from layerflow.kernels.planes import blur, gaussian_taps, median
from layerflow.kernels.program import Ops

BILATERAL_WEIGHT = 7.9
SPACE_SIGMA = 0.06  # of the side of a square with the picture's area
LUMA_SIGMA = 14.0
CHROMA_SIGMA = 7.0
NEARBY_WEIGHT = 1.3
NEARBY_SIGMA = 2.5
DATA_WEIGHT = 0.61
WEAK_TIME_WEIGHT = 0.21
STRONG_TIME_WEIGHT = 1.2
DAMPING = 0.2
_START_GAIN = 3.0


@dataclass(frozen=True)
class Evidence:
    """What a frame's pixels are told from outside the frame's own mask."""

    cues: Array  # log-odds
    links: Array  # two planes, from the neighbouring frames: the data term, and their 2Q - 1


def _own_share(size: int) -> np.ndarray:
    """The weight that the position-only blur leaves on each pixel of a row."""
    taps = gaussian_taps(NEARBY_SIGMA)
    before = np.cumsum(np.append(0, taps[1:]))[np.minimum(np.arange(size), len(taps) - 1)]
    return 1 - before - before[::-1]


@Kernel
def _start(y: Index, x: Index, q: Plane, cues: Plane, links: Planes) -> None:
    q[y, x] = sigmoid(
        _START_GAIN * (cues[y, x] + DATA_WEIGHT * links[0, y, x] + WEAK_TIME_WEIGHT * links[1, y, x])
    )


@Kernel
def _update(
    y: Index,
    x: Index,
    q: Plane,
    cues: Plane,
    links: Planes,
    bilateral: Plane,
    blurred: Plane,
    own_share: Plane,
    time_weight: float,
    bilateral_weight: float,
    nearby_weight: float,
    damping: float,
) -> None:
    nearby = 2.0 * blurred[y, x] - 1.0 - own_share[y, x] * (2.0 * q[y, x] - 1.0)
    space = bilateral_weight * bilateral[y, x] + nearby_weight * nearby
    logit = space + DATA_WEIGHT * links[0, y, x] + time_weight * links[1, y, x] + cues[y, x]
    q[y, x] = mix(sigmoid(logit), q[y, x], damping)


class MeanField:
    """Inference for one picture."""

    def __init__(self, ops: Ops, picture: Array) -> None:
        self._ops = ops
        self.bilateral = BilateralFilter(
            ops, picture, SPACE_SIGMA * sqrt(picture[0].size), LUMA_SIGMA, CHROMA_SIGMA
        )
        self._own_share = ops.upload(np.outer(*map(_own_share, picture.shape[1:])).astype(np.float32))

    def sweep(self, q: Array, evidence: Evidence, time_weight: float) -> None:
        """Updates every pixel of `q` at once."""
        messages = self.bilateral.message(q), blur(self._ops, q, NEARBY_SIGMA), self._own_share
        weights = time_weight, BILATERAL_WEIGHT, NEARBY_WEIGHT, DAMPING
        self._ops.run(_update, q.shape, q, evidence.cues, evidence.links, *messages, *weights)

    def infer(self, evidence: Evidence, sweeps: int) -> Array:
        """The temporal weight is weak at first, so that the data can undo a bad start."""
        q = self._ops.empty(evidence.cues.shape)
        self._ops.run(_start, q.shape, q, evidence.cues, evidence.links)
        for _ in range(sweeps // 2):
            self.sweep(q, evidence, WEAK_TIME_WEIGHT)
        q = median(self._ops, q)
        for _ in range(sweeps - sweeps // 2):
            self.sweep(q, evidence, STRONG_TIME_WEIGHT)
        return q
