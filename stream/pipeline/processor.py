"""Segments and paints one live frame at a time, while other threads change how."""

import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from math import inf

import numpy as np

from layerflow.media.live.card import GREY
from layerflow.model.hints import Hint
from layerflow.model.result import Result
from layerflow.model.settings import Settings
from layerflow.model.stream import Stream
from layerflow.model.zones import Zone
from layerflow.pipeline.painter import Painter
from layerflow.pipeline.recipe import HIDING_EFFECTS, Recipe

# After a pause, a background video goes on from where it was.
LONGEST_STEP_S = 1.0
_REHEARSAL_SHAPE = (192, 320, 3)


class Processor:
    """Making one loads the model and the kernels, which takes from a moment to a minute."""

    def __init__(self, recipe: Recipe) -> None:
        self._stream, self._painter = _load(recipe, None)
        self.recipe = recipe
        """The one in use, with the zones last set."""
        self._working, self._changing = threading.Lock(), threading.Lock()
        self._wanted = recipe
        self._shape: tuple[int, ...] | None = None
        self._time_s, self._played_s = inf, 0.0

    def process(self, rgb: np.ndarray, time_s: float) -> tuple[np.ndarray, Result]:
        """The picture is always made with this frame's own mask."""
        with self._working:
            (result,) = self._stream.push(rgb, time_s)
            self._played_s += min(max(time_s - self._time_s, 0), LONGEST_STEP_S)
            self._shape, self._time_s = rgb.shape, time_s
            picture = self._painter.paint(result, self._played_s)
            return np.full_like(picture, GREY) if self._shows_too_much() else picture, result

    def change(self, recipe: Recipe) -> None:
        """Returns once the recipe is in use. Frames go on meanwhile, by the old one.

        If the new one hides what the old one shows, pictures are plain grey until a change succeeds.
        """
        self._wanted = recipe
        with self._changing:
            recipe = self._wanted  # Of changes that overlap, the last one asked for counts.
            same_model = _model_of(recipe) == _model_of(self.recipe)
            stream, painter = _load(recipe, self._stream if same_model else None)
            with self._working, closing(self._painter):
                if same_model and recipe.zones != self.recipe.zones:
                    stream.set_zones(recipe.zones)
                self._stream, self._painter, self.recipe = stream, painter, recipe
                self._played_s = 0.0

    def hint(self, hint: Hint) -> None:
        """For the next frame. Raises InputError if it lies outside the last one."""
        with self._working:
            if self._shape:
                hint.check_fits(*self._shape[:2])
            self._stream.hints.append(hint)

    def set_zones(self, zones: Sequence[Zone]) -> None:
        with self._changing, self._working:
            self._stream.set_zones(zones)
            self.recipe = replace(self.recipe, zones=tuple(zones))

    def close(self) -> None:
        with self._working:
            self._painter.close()

    def _shows_too_much(self) -> bool:
        used, wanted = self.recipe, self._wanted
        hides_the_same = used.effect in HIDING_EFFECTS and used.invert == wanted.invert
        return wanted.effect in HIDING_EFFECTS and not hides_the_same


def _model_of(recipe: Recipe) -> Settings:
    return replace(recipe.settings(), zones=(), hints=())


def _load(recipe: Recipe, stream: Stream | None) -> tuple[Stream, Painter]:
    painter = Painter(recipe)
    try:
        # A frame through a throwaway model loads every kernel, and teaches the real one nothing.
        rehearsal = Stream(replace(recipe.settings(), hints=()), may_look_ahead=False)
        (result,) = rehearsal.push(np.zeros(_REHEARSAL_SHAPE, np.uint8), 0.0)
        painter.paint(result, 0.0)
        return stream or Stream(recipe.settings(), may_look_ahead=False), painter
    except BaseException:
        painter.close()
        raise
