"""The hint cue: regions that a user has claimed for the figure or the ground, followed from frame to frame."""

import numpy as np

from layerflow.kernels.bilateral import BilateralFilter
from layerflow.kernels.language import Index, Kernel, Plane, Planes
from layerflow.kernels.maths import mix, ramp, sigmoid
from layerflow.kernels.planes import copy, enlarge, warp
from layerflow.kernels.program import Program
from layerflow.model.observation import Observation, until_cut

_WEIGHT = 20.0
_HOLD = 3.0
_SNAP = 3.0


@Kernel
def _snap(y: Index, x: Index, claim: Plane, message: Plane) -> None:
    """Carrying blurs a claim, and the flow errs at outlines. This draws it back to the picture's edges."""
    claim[y, x] = ramp(sigmoid(_HOLD * (2.0 * claim[y, x] - 1.0) + _SNAP * message[y, x]), 0.06, 0.94)


@Kernel
def _take_hints(y: Index, x: Index, cue: Plane, claims: Planes, hinted: Plane) -> None:
    claims[0, y, x] = mix(claims[0, y, x], max(hinted[y, x], 0.0), abs(hinted[y, x]))
    claims[1, y, x] = mix(claims[1, y, x], max(-hinted[y, x], 0.0), abs(hinted[y, x]))
    hinted[y, x] = 0.0
    cue[y, x] = _WEIGHT * (ramp(claims[0, y, x], 0.3, 0.9) - ramp(claims[1, y, x], 0.3, 0.9))


class HintCue:
    def __init__(self, ops: Program, seen: Observation, bilateral: BilateralFilter) -> None:
        self._device, shape = ops.device, seen.contrast.shape
        self._hinted, self._is_used = ops.zeros(shape), ops.zeros((1,), np.int32)
        self.log_odds = ops.zeros(shape)
        with ops.when(self._is_used):
            last_claims = until_cut(ops, seen.is_cut, (2, *shape))
            claims = warp(ops, last_claims, enlarge(ops, seen.flow, shape, 2.0))
            for layer in range(2):
                ops.run(_snap, shape, claims[layer], bilateral.message(claims[layer]))
            ops.run(_take_hints, shape, self.log_odds, claims, self._hinted)
            copy(ops, last_claims, claims)

    def give(self, hinted: np.ndarray) -> None:
        """For the next frame: 1 for figure, -1 for ground and 0 elsewhere, at the working size."""
        self._device.write(self._hinted, hinted)
        self._device.write(self._is_used, np.ones(1, np.int32))
