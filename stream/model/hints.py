"""What a user says about a frame: this is figure, or this is ground."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from layerflow.errors import InputError


@dataclass(frozen=True, eq=False)
class Hint:
    """One of `mask`, `box` and `points`, in the pixels of the upright frame."""

    frame: int = 0  # counted from 0
    figure: bool = True
    mask: np.ndarray | None = None  # height x width; not 0 where the hint applies
    box: tuple[float, float, float, float] | None = None  # left, top, right, bottom
    points: Sequence[tuple[float, float]] = ()  # x first

    def __post_init__(self) -> None:
        if (self.mask is not None) + (self.box is not None) + bool(len(self.points)) != 1:
            raise InputError("a hint takes exactly one of mask, box and points")
