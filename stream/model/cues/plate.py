"""The plate cue: the back layer's looks, carried along its motion, also under the figure."""

from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes
from layerflow.kernels.maths import clamp, log_ratio, mix, ramp
from layerflow.kernels.planes import clear
from layerflow.kernels.program import Program
from layerflow.kernels.sampling import stays_in_view, warp
from layerflow.kernels.smoothing import blur
from layerflow.model.observation import Observation, until_cut

_WEIGHT = 0.93
_TOLERANCE = 21.0  # levels
_TEXTURE_TOLERANCE = 0.4
_CHROMA_WEIGHT = 2.0
_MOST_AGAINST = 1.5
_MOST_FOR = 0.34
_MARGIN_SIGMA = 0.8
_TRUST_KEPT = 0.96
_LEARNING_RATE = 0.56


@Kernel
def _judge(
    y: Index, x: Index, cue: Plane, plate: Planes, picture: Planes, texture: Plane, back: Planes
) -> None:
    chroma = abs(picture[1, y, x] - plate[1, y, x]) + abs(picture[2, y, x] - plate[2, y, x])
    distance = abs(picture[0, y, x] - plate[0, y, x]) + _CHROMA_WEIGHT * chroma
    odds = log_ratio(distance, _TOLERANCE + _TEXTURE_TOLERANCE * texture[y, x])
    plate[3, y, x] = plate[3, y, x] if stays_in_view(back, y, x) else 0.0
    cue[y, x] = _WEIGHT * plate[3, y, x] * clamp(odds, -_MOST_AGAINST, _MOST_FOR)


@Kernel
def _learn(y: Index, x: Index, out: Planes, plate: Planes, picture: Planes, spread_q: Plane) -> None:
    rate = _LEARNING_RATE * (1.0 - ramp(spread_q[y, x], 0.05, 0.4))
    trust = mix(_TRUST_KEPT * plate[3, y, x], 1.0, rate)
    for channel in range(3):
        out[channel, y, x] = mix(plate[channel, y, x], picture[channel, y, x], rate / (trust + 1e-6))
    out[3, y, x] = trust if trust > 1e-3 else 0.0


class PlateCue:
    def __init__(self, ops: Program, seen: Observation) -> None:
        self._ops, self._seen, shape = ops, seen, seen.predicted.shape
        self._last = until_cut(ops, seen.is_cut, (4, *shape))  # Y, U, V, and how far to trust them
        self.log_odds = ops.empty(shape)
        clear(ops, self.log_odds)
        with ops.when(seen.camera.is_moving):
            back = seen.back.surface
            self._plate = warp(ops, self._last, back)
            ops.run(_judge, shape, self.log_odds, self._plate, seen.small_picture, seen.texture, back)
        clear(ops, self._last[3])  # it stays clear while the camera is still

    def learn(self, q: Array) -> None:
        with self._ops.when(self._seen.camera.is_moving):
            self._ops.run(
                _learn,
                q.shape,
                self._last,
                self._plate,
                self._seen.small_picture,
                blur(self._ops, q, _MARGIN_SIGMA),
            )
