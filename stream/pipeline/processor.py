"""Segments and paints one live frame at a time."""

import threading
from dataclasses import replace
from fractions import Fraction
from math import inf

import numpy as np

from layerflow.media.upright import Decoded, Shape, Upright
from layerflow.media.yuv import Yuv420, yuv_frame
from layerflow.model.devices import open_device
from layerflow.model.hints import Hint
from layerflow.model.result import Result
from layerflow.model.settings import Settings
from layerflow.model.setup import load_setup
from layerflow.model.stream import Stream
from layerflow.pipeline.painter import Painter
from layerflow.pipeline.recipe import PERSON, Recipe

# After a pause, a background video goes on from where it was.
LONGEST_STEP_S = 1.0
_REHEARSAL = Shape(640, 360, Fraction(1))
_rehearsed: list[Recipe] = []
_rehearsing = threading.Lock()


class Processor:
    """Making one loads the model and the kernels, which takes from a moment to a minute."""

    def __init__(self, recipe: Recipe) -> None:
        self._stream, self._painter = _load(recipe, None)
        self.recipe = recipe
        self._painted_s, self._played_s = inf, 0.0

    def segment(self, rgb: np.ndarray, time_s: float) -> Result:
        (result,) = self._stream.push(rgb, time_s)
        return result

    def paint(self, result: Result) -> np.ndarray:
        self._played_s += min(max(result.time_s - self._painted_s, 0), LONGEST_STEP_S)
        self._painted_s = result.time_s
        return self._painter.paint(result, self._played_s)

    def change(self, recipe: Recipe) -> None:
        """What the model has learnt stays, unless the recipe needs another model."""
        same_model = _model_of(recipe) == _model_of(self.recipe)
        if _unmarked(recipe) != _unmarked(self.recipe):
            self._stream, painter = _load(recipe, self._stream if same_model else None)
            self._painter.close()
            self._painter, self._played_s = painter, 0.0
        if same_model and recipe.zones != self.recipe.zones:
            self._stream.set_zones(recipe.zones)
        self.recipe = recipe

    def hint(self, hint: Hint) -> None:
        """For the next frame."""
        self._stream.hints.append(hint)

    def close(self) -> None:
        self._painter.close()


def check_loads(recipe: Recipe) -> None:
    """Raises for a background, device or model that is mistaken, without waiting for kernels.

    `person` and a preset's own features can't be mistaken, and may only be out of reach for now.
    """
    Painter(recipe).close()
    settings = _model_of(recipe)
    open_device(settings.device)
    if settings.model not in (None, PERSON) or settings.features:
        load_setup(settings, may_look_ahead=False)


def _unmarked(recipe: Recipe) -> Recipe:
    return replace(recipe, zones=(), hints=())


def _model_of(recipe: Recipe) -> Settings:
    return _unmarked(recipe).settings()


def _load(recipe: Recipe, stream: Stream | None) -> tuple[Stream, Painter]:
    painter = Painter(recipe)
    try:
        stream = stream or Stream(recipe.settings(), may_look_ahead=False)
        _rehearse(_unmarked(recipe), painter)
        return stream, painter
    except BaseException:
        painter.close()
        raise


def _rehearse(recipe: Recipe, painter: Painter) -> None:
    """A frame through a throwaway model loads every kernel, for all feeds with this recipe."""
    with _rehearsing:
        if recipe not in _rehearsed:
            stream = Stream(recipe.settings(), may_look_ahead=False)
            (result,) = stream.push(_black_frame(), 0.0)
            Yuv420().planes(painter.paint(result, 0.0))
            _rehearsed.append(recipe)


def _black_frame() -> np.ndarray:
    """Converted as a camera's is, which has kernels too."""
    coded = yuv_frame(Yuv420().planes(np.zeros((_REHEARSAL.height, _REHEARSAL.width, 3), np.uint8)), 0.0)
    (frame,) = Upright(_REHEARSAL).convert(Decoded(coded, Fraction(1), 0.0, 0.0))
    return frame.rgb
