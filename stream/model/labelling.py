"""A frame's labels, where there are more than figure and ground: layers, or a network's classes."""

from dataclasses import dataclass, field

import numpy as np

from layerflow.kernels.language import Array


@dataclass(frozen=True, eq=False)
class Layer:
    """Something that moves as one. The ground's id is 0."""

    id: int
    motion: np.ndarray  # 2 x 3: the flow to the previous frame is motion @ (x, y, 1), in the frame's pixels
    area: float  # the share of the picture in which it is visible


@dataclass(frozen=True, eq=False)
class Labelling:
    """`winners` has the working size, and holds places in the tuples."""

    winners: Array
    values: tuple[int, ...]  # what `Result.labels` shows
    names: tuple[str, ...]
    is_figure: tuple[bool, ...]
    layers: tuple[Layer, ...] = ()
    flows: dict[int, Array] = field(default_factory=dict)  # each layer's own, by its id
