"""What is measured in a frame before any pixel is labelled."""

from dataclasses import dataclass, field

import numpy as np

from layerflow.kernels.barrier import barrier_distance
from layerflow.kernels.language import Array, Index, Kernel, Plane, Planes
from layerflow.kernels.matching import Pair
from layerflow.kernels.planes import clear, step_x, step_y
from layerflow.kernels.program import Program, Shape
from layerflow.kernels.sizes import enlarge, halve
from layerflow.kernels.smoothing import blur
from layerflow.model.camera import Camera
from layerflow.model.layer_flows import Motion, border_distance

_CHROMA_WEIGHT = 2.6


@dataclass
class Latest:
    """The frame at its full size, for work on the host. The program itself sees only the small picture."""

    frame: Array = None


@dataclass(frozen=True)
class Observation:
    """`picture` has the working size. All other planes are half as wide and high."""

    picture: Array  # Y, U and V
    small_picture: Array
    texture: Array  # the contrast around a pixel
    saliency: Array
    pyramid: list[Pair]
    flow: Array  # one generic flow for both layers
    predicted: Array  # the previous Q, carried along that flow
    back: Motion
    camera: Camera
    is_cut: Array  # one integer: whether nothing links this frame to the previous one
    clock: Array  # see continuity.STEP
    latest: Latest = field(default_factory=Latest)

    @property
    def shape(self) -> Shape:
        return self.picture.shape[1:]

    @property
    def pair(self) -> Pair:
        return self.pyramid[0]


def until_cut(ops: Program, is_cut: Array, shape: Shape) -> Array:
    """State that returns to zero at a scene cut."""
    state = ops.zeros(shape)
    with ops.when(is_cut):
        clear(ops, state)
    return state


@Kernel
def _contrast(y: Index, x: Index, out: Plane, picture: Planes) -> None:
    across = abs(step_x(picture, 0, y, x, 1)) + abs(step_x(picture, 0, y, x, -1))
    out[y, x] = 0.5 * (across + abs(step_y(picture, 0, y, x, 1)) + abs(step_y(picture, 0, y, x, -1)))


def measure_texture(ops: Program, picture: Array) -> Array:
    contrast = ops.empty(picture.shape[1:])
    ops.run(_contrast, contrast.shape, contrast, picture)
    return blur(ops, halve(ops, contrast), 1.2)


@Kernel
def _saliency(y: Index, x: Index, out: Plane, barriers: Planes) -> None:
    out[y, x] = barriers[0, y, x] + _CHROMA_WEIGHT * (barriers[1, y, x] + barriers[2, y, x])


def measure_saliency(ops: Program, small_picture: Array) -> Array:
    """How far each pixel is closed off from the border."""
    colours = halve(ops, halve(ops, small_picture))
    inside = ops.upload((border_distance(colours.shape[1:]) > 0).astype(np.float32))
    saliency = ops.empty(inside.shape)
    ops.run(_saliency, saliency.shape, saliency, barrier_distance(ops, colours, inside))
    return enlarge(ops, saliency, small_picture.shape[1:])
