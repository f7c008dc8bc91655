"""Background blur. Only ground pixels are averaged, so the figure casts no halo."""

from layerflow.kernels.compose import over_strips
from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes
from layerflow.kernels.maths import ramp
from layerflow.kernels.planes import blur, enlarge, halve
from layerflow.model.result import Snapshot

_BLURRED_SIDE = 96  # the picture is halved until its longer side is this or less, and blurred there


@Kernel
def _weigh_ground(y: Index, x: Index, out: Planes, picture: Planes, spread_q: Plane) -> None:
    weight = 1.0001 - ramp(spread_q[y, x], 0.02, 0.3)
    for channel in range(3):
        out[channel, y, x] = weight * picture[channel, y, x]
    out[3, y, x] = weight


@Kernel
def _normalise(z: Index, y: Index, x: Index, out: Planes, sums: Planes) -> None:
    out[z, y, x] = sums[z, y, x] / max(sums[3, y, x], 1e-6)


def blur_ground(shot: Snapshot) -> Array:
    ops = shot.device
    sums = ops.empty((4, *shot.q.shape))
    ops.run(_weigh_ground, shot.q.shape, sums, shot.picture, blur(ops, shot.q, 1.0))
    while max(sums.shape[1:]) > _BLURRED_SIDE and min(sums.shape[1:]) >= 4:
        sums = halve(ops, sums)
    ground = ops.empty((3, *sums.shape[1:]))
    ops.run(_normalise, ground.shape, ground, blur(ops, sums, 1.8))
    return over_strips(
        ops, shot.frame, shot.matte, enlarge(ops, ground, (ground.shape[1], shot.frame.shape[1]))
    )
