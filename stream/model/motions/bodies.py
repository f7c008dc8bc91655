"""What the host knows of one layer: its motion, its colours, and whether it is rigid."""

from collections import Counter
from dataclasses import dataclass, field

import cv2
import numpy as np

from layerflow.model.motions.alignment import STILL, Match, View, places_in, shift, step_at
from layerflow.model.motions.pixels import COLOURS

LEAST_SPEED = 0.12  # pixels a frame; slower is at rest
_LEAST_SAMPLES = 12
_LEAST_SHOWN = 0.3  # of a layer's usual size, for its pixels to be believed
_LOST_COST = 0.2  # above the usual: then the motion is searched for
_RIGID_BELOW, _LOOSE_ABOVE = 0.35, 0.5  # of the cost that the ground's motion has
_CLEAN_BELOW, _CLUTTERED_ABOVE = 0.2, 0.28  # the ground's cost
_LEAST_NOISE = 0.6  # levels
_UNSEEN_COLOUR = 1e-3
_COLOUR_WEIGHT = 0.7
_MOST_COLOUR_ODDS = 2.0


@dataclass(frozen=True)
class Moment:
    """A frame as the host sees it. All but the view has half the working size."""

    view: View
    colours: np.ndarray  # each pixel's bin
    figure: np.ndarray  # the two-layer model's mask
    flow: np.ndarray  # the generic one
    step_s: float


def histogram(colours: np.ndarray) -> np.ndarray:
    return np.bincount(colours, minlength=COLOURS).astype(np.float32) / max(len(colours), 1)


def rate(count: int, least: float) -> float:
    """The weight of a new value in a mean that is plain at first and fades later."""
    return max(1 / (count + 1), least)


@dataclass(eq=False)
class Ground:
    motion: np.ndarray = field(default_factory=STILL.copy)  # from the previous frame to this one
    colours: np.ndarray = field(default_factory=lambda: np.zeros(COLOURS, np.float32))
    noise: float = 1.5
    cost: float = 0.0
    is_rigid: bool = False  # one affine motion explains it
    frames: int = 0

    def follow(self, before: Moment, now: Moment, region: np.ndarray, guess: np.ndarray) -> None:
        places = 3 * places_in(np.ascontiguousarray(region[1::3, 1::3])) + 2
        if len(places) < _LEAST_SAMPLES:
            self.is_rigid = False
            return
        match, share = Match(before.view, now.view, places), rate(self.frames, 0.1)
        self.motion = match.align([self.motion, guess])
        self.noise += share * (max(match.noise(self.motion), _LEAST_NOISE) - self.noise)
        self.cost += share * (match.cost(self.motion) - self.cost)
        self.is_rigid = self.cost < (_CLUTTERED_ABOVE if self.is_rigid else _CLEAN_BELOW)
        self.colours += share * (histogram(before.colours[1::3, 1::3][region[1::3, 1::3]]) - self.colours)
        self.frames += 1


@dataclass(eq=False)
class Body:
    """A layer other than the ground. Sizes are in pixels at half the working size."""

    id: int
    motion: np.ndarray  # from the previous frame to this one
    habit: np.ndarray  # its usual motion against the ground, which it keeps while it is hidden
    centre: np.ndarray
    colours: np.ndarray
    size: float  # the most that has lately shown
    cost: float  # of its own motion
    ground_cost: float  # of the ground's motion, on its pixels
    is_rigid: bool
    frames: int = 0
    shown: int = 0
    speed: float = 0.0  # against the ground
    moved_s: float = 0.0
    idle_s: float = 0.0  # for which it has been hidden, or has rested unseen by the two-layer model
    company: Counter[int] = field(default_factory=Counter)  # frames for which it has touched each id

    @property
    def radius(self) -> float:
        """In working pixels."""
        return 2 * float(np.sqrt(self.size / np.pi))

    def coast(self, ground: Ground) -> None:
        self.motion = ground.motion @ self.habit
        self.centre = self.centre + step_at(self.motion, self.centre)

    def follow(
        self, before: Moment, now: Moment, region: np.ndarray, clear: np.ndarray, ground: Ground
    ) -> None:
        """`region` is where it showed in the previous frame, and `clear` the part away from other layers."""
        self.frames, self.shown, last = self.frames + 1, int(np.count_nonzero(region)), self.motion
        self.size = max(self.shown, 0.99 * self.size)
        places = places_in(clear if np.count_nonzero(clear) > _LEAST_SHOWN * self.shown else region)
        is_in_full_view = self.shown > _LEAST_SHOWN * self.size
        self.coast(ground)
        if len(places) < _LEAST_SAMPLES:
            self.idle_s += now.step_s
            return
        match = Match(before.view, now.view, places)
        motion = self._align(match, now, [self.motion, last], ground, may_search=is_in_full_view)
        speed = match.distance(motion, ground.motion)
        # A sliver is easily taken over by what lies around it.
        if not is_in_full_view and match.distance(motion, self.motion) > 0.3 * self.speed + LEAST_SPEED:
            self.idle_s += now.step_s
            return
        self.motion, self.speed, self.centre = motion, speed, match.centre + step_at(motion, match.centre)
        if is_in_full_view:
            self._learn(match, before.colours[region], ground)
        self.moved_s += now.step_s * (speed > LEAST_SPEED)
        is_active = speed > LEAST_SPEED or before.figure[region].mean() > 0.3
        self.idle_s = 0.0 if is_active else self.idle_s + now.step_s

    def _align(
        self, match: Match, now: Moment, guesses: list[np.ndarray], ground: Ground, may_search: bool
    ) -> np.ndarray:
        x, y = (match.places[::4] // 2).astype(int).T
        flow = np.sort(now.flow[:, y, x])[:, len(x) // 2]
        motion = match.align([*guesses, shift(-2 * flow), ground.motion])
        if may_search and self.is_rigid and match.cost(motion) > self.cost + _LOST_COST:
            motion = min(motion, match.refine(match.search(guesses[0])), key=match.cost)
        if not self.is_rigid:  # limbs would make it spin
            motion = (
                shift(step_at(motion, match.centre) - step_at(ground.motion, match.centre)) @ ground.motion
            )
        return motion

    def _learn(self, match: Match, colours: np.ndarray, ground: Ground) -> None:
        self.habit += 0.5 * (np.linalg.inv(ground.motion) @ self.motion - self.habit)
        self.colours += rate(self.frames, 0.05) * (histogram(colours) - self.colours)
        if self.speed > LEAST_SPEED:
            share = rate(self.frames, 0.1)
            self.cost += share * (match.cost(self.motion) - self.cost)
            self.ground_cost += share * (match.cost(ground.motion) - self.ground_cost)
        self.is_rigid = ground.is_rigid and fits_rigidly(self.cost, self.ground_cost, self.is_rigid)

    def colour_odds(self, ground: Ground) -> np.ndarray:
        odds = cv2.log((self.colours + _UNSEEN_COLOUR) / (ground.colours + _UNSEEN_COLOUR)).ravel()
        return np.clip(_COLOUR_WEIGHT * odds, -_MOST_COLOUR_ODDS, _MOST_COLOUR_ODDS)

    def likeness(self, colours: np.ndarray) -> float:
        """Bhattacharyya's, from 0 to 1."""
        return float(np.sqrt(self.colours * colours).sum())


def fits_rigidly(cost: float, ground_cost: float, did_before: bool = False) -> bool:
    return cost < (_LOOSE_ABOVE if did_before else _RIGID_BELOW) * ground_cost
