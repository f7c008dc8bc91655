"""All that a user can tell the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

from layerflow.errors import InputError
from layerflow.model.hints import Hint
from layerflow.model.zones import Zone
from layerflow.options import DEFAULT_REST_S


@dataclass(frozen=True)
class Settings:
    preset: str = "balanced"
    device: str = "auto"
    model: str | PathLike[str] | None = None
    rest_s: float = DEFAULT_REST_S
    zones: Sequence[Zone] = ()
    hints: Sequence[Hint] = ()
    features: str | PathLike[str] | None = None  # None leaves the choice to the preset
    inclusive: bool = False  # the model's figure, whatever moves, and doubt all count as figure
    keep_cues: bool = False  # in each result, for the debug effect

    def __post_init__(self) -> None:
        if not self.rest_s >= 0:
            raise InputError(f"the resting time is {self.rest_s}, and must be 0 or more seconds")
