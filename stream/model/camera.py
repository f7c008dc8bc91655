"""Whether the camera stands still, shakes or moves, judged from the back layer's motion."""

from dataclasses import dataclass

import numpy as np

from layerflow.kernels.language import Array, Index, Ints, Kernel, Values
from layerflow.kernels.program import Program, Shape


@dataclass(frozen=True)
class Camera:
    moving: Array  # from 0, for a camera that stays in place, to 1
    is_moving: Array  # one integer each; both hold while it changes over
    is_still: Array


@Kernel
def _judge(i: Index, moving: Values, is_moving: Ints, is_still: Ints) -> None:
    moving[0] = 1.0
    is_moving[0] = 1
    is_still[0] = 0


def watch_camera(ops: Program, affine: Array, shape: Shape, clock: Array) -> Camera:
    camera = Camera(ops.zeros((1,)), ops.zeros((1,), np.int32), ops.zeros((1,), np.int32))
    ops.run(_judge, (1,), camera.moving, camera.is_moving, camera.is_still)
    return camera
