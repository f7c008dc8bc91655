"""The ground's motion through a window of frames, and how much better a thing's own motion does there."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from layerflow.model.motions.alignment import STILL, Match, View, invert, places_in
from layerflow.model.motions.moments import Moment, histogram, rate

LAG = 3  # frames; parallax and limbs add up over them, and noise does not
LEAST_SAMPLES = 12
CLOSE_FIT, FAIR_FIT = 0.3, 0.6  # shares of a rival motion's cost
_WINDOW = 5
_RIGID_BELOW, _LOOSE_ABOVE = 0.18, 0.22  # the ground's cost
_SURELY_RIGID = 0.1
_NOISE_COST = 0.15
_LEAST_GAIN = 0.15
_RELIT = 1.2
_LEAST_NOISE = 0.6  # levels


@dataclass
class Fit:
    """The costs of a thing's pixels by its own motion, and by the ground's."""

    own: float
    ground: float

    @property
    def gains(self) -> bool:
        return self.ground - self.own > _LEAST_GAIN

    def is_within(self, share: float) -> bool:
        return self.gains and self.own < max(share * self.ground, _NOISE_COST)


@dataclass
class Past:
    view: View
    back: np.ndarray  # the ground's motion from the newest frame to this one


class Ground:
    def __init__(self, first: Moment, may_be_rigid: bool) -> None:
        self.motion = STILL  # from the previous frame to this one
        self.window = deque([Past(first.view, STILL)], _WINDOW)  # newest first
        self.colours, self.noise = histogram(first.colours), first.view.noise
        self.frames, self.cost, self._may_be_rigid = 0, 0.0, may_be_rigid
        self.is_rigid = False  # one affine motion explains it, so what departs from that moves on its own

    @property
    def lag(self) -> int:
        return min(LAG, self.frames)

    @property
    def is_proven(self) -> bool:
        """Whether it is rigid beyond the doubt of the first frames."""
        return self.is_rigid and (self.frames >= LAG or self.cost < _SURELY_RIGID)

    def follow(self, now: Moment, region: np.ndarray, guess: np.ndarray) -> None:
        """`region` is ground in this frame and the previous one."""
        sparse = np.ascontiguousarray(region[1::3, 1::3])
        places, share = 3 * places_in(sparse) + 2, rate(self.frames, 0.25)
        if len(places) < LEAST_SAMPLES:
            self._advance(now.view, guess)
            self.is_rigid = False
            return
        match = Match(self.window[0].view, now.view, places)
        self._advance(now.view, match.refine(min(self.motion, guess, key=match.cost)))
        if self.frames >= _WINDOW and self.frames % LAG:
            return
        self.noise += share * (max(match.noise(self.motion), _LEAST_NOISE) - self.noise)
        self.colours += share * (histogram(now.colours[1::3, 1::3][sparse]) - self.colours)
        if self.frames == 1:  # the noise was a guess so far
            for past in self.window:
                past.view.set_noise(self.noise)
        if self._may_be_rigid:
            self._judge(Match(now.view, self.window[-1].view, places))

    def _advance(self, view: View, motion: np.ndarray) -> None:
        self.motion, self.frames, back = motion, self.frames + 1, invert(motion)
        for past in self.window:
            past.back = past.back @ back
        self.window.appendleft(Past(view, STILL))

    def _judge(self, match: Match) -> None:
        share = 1 if self.frames < _WINDOW else 0.4
        self.cost += share * (match.cost(match.refine(self.window[-1].back)) - self.cost)
        self.is_rigid = self.cost < (_LOOSE_ABOVE if self.is_rigid else _RIGID_BELOW)

    def compare(self, places: np.ndarray, back: np.ndarray) -> Fit:
        """`back` leads from places in this frame to those `lag` frames before, roughly."""
        past = self.window[self.lag]
        match = Match(self.window[0].view, past.view, places)
        relit = Match(self.window[0].view.detail, past.view.detail, places).cost(past.back)
        return Fit(match.cost(match.refine(back)), min(match.cost(past.back), _RELIT * relit))
