"""Looks for things that have no layer yet: among the clusters of point tracks, and in the two-layer mask."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from layerflow.model.motions.alignment import STILL, Match, View, carry, cost_of, places_in, shift, widen
from layerflow.model.motions.bodies import LEAST_SPEED, Body, Ground, Moment, fits_rigidly
from layerflow.model.motions.tracks import find_clusters

LEAST_SIZE = 12  # pixels at half the working size
_WINDOW = 5  # frames
_LONGEST_PAUSE = 8  # frames between two searches that find nothing
_UNEXPLAINED = 0.45
_LEAST_GAIN = 0.12  # in cost, over the ground's motion
_GAP = 2  # pieces of the mask that are twice as close count as one
_NEAR = 8.0
_WAIT = 3  # frames for which a piece must stand alone
_WAIT_TO_SPLIT = 8
_WAIT_AT_REST = 40


@dataclass(frozen=True)
class Find:
    region: np.ndarray
    match: Match
    back: np.ndarray  # its motion to the previous frame
    cost: float
    ground_cost: float
    speed: float  # against the ground

    @property
    def moves(self) -> bool:
        return self.speed > LEAST_SPEED and self.ground_cost - self.cost > _LEAST_GAIN

    @property
    def is_rigid(self) -> bool:
        return self.moves and fits_rigidly(self.cost, self.ground_cost)


@dataclass(frozen=True)
class Whereabouts:
    """Where a layer is expected in this frame, also where it is hidden."""

    body: Body
    region: np.ndarray
    distance: np.ndarray  # of each pixel from the region

    @classmethod
    def of(cls, body: Body, region: np.ndarray) -> "Whereabouts":
        return cls(body, region, cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3))


@dataclass
class _Past:
    view: View
    back: np.ndarray  # the ground's motion from the newest frame to this one
    taken: np.ndarray  # by rigid layers


class Scout:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self._past: deque[_Past] = deque(maxlen=_WINDOW)  # newest first
        self._waited = np.zeros(shape, np.uint8)  # frames for which each stray piece has been there
        self._pause, self._next_search, self._frames = 1, 1, -1

    def advance(self, now: Moment, ground: Ground, known: list[Whereabouts]) -> None:
        self._now, self._ground_back = now, np.linalg.inv(ground.motion)
        for past in self._past:
            past.back = past.back @ self._ground_back
        self._past.appendleft(_Past(now.view, STILL, self._taken(known)))
        self._frames += 1

    def _taken(self, known: list[Whereabouts]) -> np.ndarray:
        taken = np.zeros(self._waited.shape, bool)
        for place in known:
            if place.body.is_rigid:
                taken |= place.distance <= _GAP
        return taken

    def _examine(self, region: np.ndarray, guess: np.ndarray | None) -> Find:
        match = Match(self._past[0].view, self._past[1].view, places_in(region))
        if guess is None:
            flow = shift(2 * np.median(self._now.flow[:, region], axis=1))
            back = min(match.refine(flow), match.refine(match.search(flow)), key=match.cost)
        else:
            back = match.refine(guess)
        costs = match.cost(back), match.cost(self._ground_back)
        return Find(region, match, back, *costs, match.distance(back, self._ground_back))

    def _unexplained(self) -> np.ndarray:
        """Where neither the ground's motion through the window nor a rigid layer accounts for the picture."""
        now, past = self._past[0], self._past[min(3, len(self._past) - 1)]
        luma, flags = now.view.luma, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        before = cv2.warpAffine(
            past.view.luma, past.back[:2], luma.shape[::-1], luma.copy(), flags, cv2.BORDER_TRANSPARENT
        )
        cost = cv2.resize(cost_of(luma - before, now.view.tolerance), None, None, 0.5, 0.5, cv2.INTER_AREA)
        return (cv2.blur(cost, (3, 3)) > _UNEXPLAINED) & ~now.taken & ~carry(past.taken, past.back)

    def clusters(self, ground: Ground) -> Iterator[Find]:
        """Rigid things. The longer searches find nothing, the rarer they get."""
        if self._frames < self._next_search or not ground.is_rigid:
            return
        region = widen(~widen(~self._unexplained(), 1), 1)
        self._next_search = self._frames + 2
        if np.count_nonzero(region) < 2 * LEAST_SIZE:
            self._pause = 1
            return
        self._next_search, self._pause = self._frames + self._pause, min(self._pause + 1, _LONGEST_PAUSE)
        views = [past.view for past in self._past]
        for cluster in find_clusters(views, region, self._now.flow, self._ground_back):
            if np.count_nonzero(cluster.region) >= LEAST_SIZE:
                find = self._examine(cluster.region, cluster.back)
                if find.is_rigid:
                    yield find

    def pieces(
        self, known: list[Whereabouts], ordered: np.ndarray, has_room: bool
    ) -> tuple[np.ndarray, list[Find]]:
        """The part of the two-layer mask that belongs to loose layers, and pieces that deserve their own."""
        self._past[0].taken = taken = self._taken(known)
        figure = self._now.figure & (~taken | ordered)
        count, numbers = cv2.connectedComponents(widen(figure, _GAP).view(np.uint8))
        sizes = np.bincount(numbers[figure], minlength=count)
        is_main, is_claimed = np.zeros((2, count), bool)
        for place in known:
            if not place.body.is_rigid:
                is_main[np.bincount(numbers[figure & (place.distance <= _GAP)], minlength=1).argmax()] = True
                is_claimed[numbers[figure & (place.distance <= _NEAR)]] = True
        is_claimed[numbers[figure & ordered]] = True
        waited, self._waited, finds = self._waited, np.zeros_like(self._waited), []
        for number in np.argsort(-sizes, kind="stable"):
            if sizes[number] < LEAST_SIZE or is_main[number]:
                continue
            around = numbers == number
            frames = int(waited[around].max()) + 1
            self._waited[around] = min(frames, _WAIT_AT_REST)
            if find := self._judge(around & figure, frames, is_claimed[number], known, ordered):
                is_claimed[number] = True
                finds += [find] * has_room
        is_claimed[0] = False
        return is_claimed[numbers], finds

    def _judge(
        self, region: np.ndarray, frames: int, is_claimed: bool, known: list[Whereabouts], ordered: np.ndarray
    ) -> Find | None:
        is_wanted = not known or (ordered[region].any() and all(place.body.is_rigid for place in known))
        if not is_wanted and frames < (_WAIT_TO_SPLIT if is_claimed else _WAIT):
            return None
        find = self._examine(region, None)
        if is_wanted:
            return find
        neighbours = [place.body for place in known if place.distance[region].min() <= _NEAR]
        if any(goes_with(find, body) for body in neighbours):
            return None
        # Beside rigid layers, a piece at rest is most likely the ghost that one of them has left.
        is_doubtful = is_claimed or any(place.body.is_rigid for place in known)
        return find if find.moves or not is_doubtful or (frames >= _WAIT_AT_REST and not is_claimed) else None


def goes_with(find: Find, body: Body) -> bool:
    """Whether a layer's motion is as good as the find's own."""
    back = np.linalg.inv(body.motion)
    leeway = LEAST_SPEED + (0.1 if body.is_rigid else 0.5) * find.speed
    return find.match.distance(find.back, back) < leeway or find.match.cost(back) < find.cost + _LEAST_GAIN
