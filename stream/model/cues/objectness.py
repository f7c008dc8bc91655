"""The objectness cue, from self-supervised features. It is carried along the flow between their runs.

Being relative, it is silent when nothing moves. A camera that stays in place has the memory instead.
"""

from math import sqrt

import cv2
import numpy as np

from layerflow.kernels.colour import YUV_TO_RGB, shrink_to_yuv
from layerflow.kernels.language import Index, Kernel, Plane, Values
from layerflow.kernels.maths import mix
from layerflow.kernels.planes import copy
from layerflow.kernels.program import Program
from layerflow.kernels.sampling import warp
from layerflow.model.appearance import Appearance
from layerflow.model.continuity import AGE, Continuity
from layerflow.model.cues.motion import MotionCue
from layerflow.model.dinov2 import PATCH_PX, WIDTH, Dinov2
from layerflow.model.observation import Observation, until_cut

_PATCHES = 38 * 21
_INTERVAL_S = 0.095
_LEAST_FRAMES_APART = 3  # or a live source that falls behind would pay for every frame, and fall further
_NEW_SHARE = 0.8


@Kernel
def _judge(
    y: Index,
    x: Index,
    cue: Plane,
    odds: Plane,
    answer: Plane,
    share: Values,
    moving: Values,
    activity: Values,
) -> None:
    odds[y, x] = mix(odds[y, x], answer[y, x], share[0])
    cue[y, x] = moving[0] * activity[0] * odds[y, x]


class ObjectnessCue:
    def __init__(
        self,
        ops: Program,
        seen: Observation,
        continuity: Continuity,
        motion: MotionCue,
        weights: dict[str, np.ndarray],
    ) -> None:
        self._device, self._seen, self._continuity, self._motion = ops.device, seen, continuity, motion
        shape = seen.predicted.shape
        rows = min(max(round(sqrt(_PATCHES * shape[0] / shape[1])), 6), _PATCHES // 6)
        self._grid = rows, _PATCHES // rows
        with self._device.array_library() as xp:
            self._network = Dinov2(xp, weights, self._grid)
        self._appearance: Appearance | None = None
        self._ran_at_s, self._frames_since = 0.0, 0
        self._answer, self._share = ops.zeros(shape), ops.zeros((1,))
        ops.call_on_host(self._consult)
        last_odds, self.log_odds = until_cut(ops, seen.is_cut, shape), ops.empty(shape)
        odds = warp(ops, last_odds, seen.flow)
        ops.run(
            _judge, shape, self.log_odds, odds, self._answer, self._share, seen.camera.moving, motion.activity
        )
        copy(ops, last_odds, odds)

    def _features(self) -> np.ndarray:
        yuv = shrink_to_yuv(
            self._device, self._seen.latest.frame, (PATCH_PX * self._grid[0], PATCH_PX * self._grid[1])
        )
        with self._device.array_library() as xp:
            features = self._network(yuv.transpose(1, 2, 0) @ xp.asarray(YUV_TO_RGB.T))
        return self._device.download(features)

    def _is_due(self, age_s: float) -> bool:
        has_waited = age_s - self._ran_at_s >= _INTERVAL_S and self._frames_since >= _LEAST_FRAMES_APART
        return self._appearance is None or has_waited

    def _consult(self) -> None:
        download, share = self._device.download, 0.0
        if not download(self._continuity.is_new)[0]:
            return
        age_s = float(download(self._seen.clock)[AGE])
        self._frames_since += 1
        if not download(self._seen.camera.is_moving)[0]:
            self._appearance = None  # as after every cut
        elif self._is_due(age_s):
            share = _NEW_SHARE if self._appearance else 1.0
            self._ran_at_s, self._frames_since = age_s, 0
            self._appearance = self._appearance or Appearance(WIDTH)
            motion, q = (
                cv2.resize(download(plane), self._grid[::-1], interpolation=cv2.INTER_AREA)
                for plane in (self._motion.log_odds, self._seen.predicted)
            )
            odds = self._appearance.log_odds(self._features(), motion, q)
            self._device.write(
                self._answer, cv2.resize(odds, self._answer.shape[::-1], interpolation=cv2.INTER_CUBIC)
            )
        self._device.write(self._share, np.array([share], np.float32))
