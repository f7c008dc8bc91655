"""Maps planes between a shaking camera's picture and the fixed view that the memory holds."""

from layerflow.kernels.affine import affine_at, affine_flow, centred, fit_affine
from layerflow.kernels.flow import build_pyramid, pyramid_flow
from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes, Values
from layerflow.kernels.matching import Pair
from layerflow.kernels.planes import as_stack, copy
from layerflow.kernels.program import Program
from layerflow.kernels.sampling import sample, stays_in_view
from layerflow.kernels.sizes import halve
from layerflow.model.observation import Observation

_OUTSIDE = 0.0


@Kernel
def _map(
    z: Index, y: Index, x: Index, out: Planes, planes: Planes, pose: Values, scale: float, backwards: float
) -> None:
    down = centred(y, out.shape[1])
    across = centred(x, out.shape[2])
    u, v = affine_at(pose, down, across)
    # The inverse, to second order.
    step = 2.0 * scale * backwards
    u, v = affine_at(pose, down - step * v / float(out.shape[1]), across - step * u / float(out.shape[2]))
    row = float(y) + scale * (1.0 - 2.0 * backwards) * v
    column = float(x) + scale * (1.0 - 2.0 * backwards) * u
    out[z, y, x] = sample(planes[z], row, column)


@Kernel
def _overlap(y: Index, x: Index, out: Plane, pose: Values, sign: float) -> None:
    down = centred(y, out.shape[0])
    across = centred(x, out.shape[1])
    u, v = affine_at(pose, down, across)
    reach = max(
        abs(down + sign * 2.0 * v / float(out.shape[0])), abs(across + sign * 2.0 * u / float(out.shape[1]))
    )
    out[y, x] = 1.0 if reach < 1.0 else 0.0


@Kernel
def _prior(y: Index, x: Index, out: Plane, flow: Planes, predicted: Plane) -> None:
    out[y, x] = 1.001 - predicted[y, x] if stays_in_view(flow, y, x) else 0.0


@Kernel
def _correct(k: Index, pose: Values, measured: Values) -> None:
    pose[k] = 2.0 * measured[k]


class View:
    def __init__(self, ops: Program, seen: Observation, remembered_luma: Array) -> None:
        """Corrects the camera's pose against the memory, since summed frame-to-frame motion drifts."""
        self._ops, self._camera, self._shape = ops, seen.camera, seen.predicted.shape
        with ops.when(seen.camera.is_shaken):
            remembered = build_pyramid(ops, halve(ops, remembered_luma))
            pyramid = [
                Pair(now.current, then.current)
                for now, then in zip(seen.pyramid[1:], remembered, strict=True)
            ]
            guess = halve(ops, affine_flow(ops, seen.camera.pose, self._shape), 0.5)
            flow = pyramid_flow(ops, pyramid, [guess])
            prior = ops.empty(flow.shape[1:])
            ops.run(_prior, prior.shape, prior, flow, halve(ops, seen.predicted))
            ops.run(_correct, (6,), seen.camera.pose, fit_affine(ops, halve(ops, flow), halve(ops, prior)))

    def _mapped(self, planes: Array, backwards: bool) -> Array:
        ops, out = self._ops, self._ops.empty(planes.shape)
        with ops.when(self._camera.is_steady):
            copy(ops, out, planes)
        with ops.when(self._camera.is_shaken):
            scale = planes.shape[-1] / self._shape[1]
            ops.run(
                _map,
                as_stack(out).shape,
                as_stack(out),
                as_stack(planes),
                self._camera.pose,
                scale,
                backwards,
            )
        return out

    def to_memory(self, planes: Array) -> Array:
        return self._mapped(planes, backwards=True)

    def to_picture(self, planes: Array) -> Array:
        return self._mapped(planes, backwards=False)

    def overlap(self, in_memory: bool) -> Array:
        """At half the working size: 1 where the memory is in the picture, or the picture in the memory."""
        out = self._ops.empty(self._shape)
        self._ops.run(_overlap, self._shape, out, self._camera.pose, -1.0 if in_memory else 1.0)
        return out
