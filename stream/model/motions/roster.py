"""Which layers there are: they are born, followed, merged and retired, and known again when they return."""

from collections.abc import Iterator
from itertools import permutations
from typing import Protocol

import numpy as np

from layerflow.model.motions.alignment import carry, step_at, widen
from layerflow.model.motions.bodies import LEAST_SPEED, Body, Ground, Moment, histogram
from layerflow.model.motions.scout import LEAST_SIZE, Find, Scout, Whereabouts, goes_with

_LONGEST_IDLE_S = 3.0
_LEAST_IDLE_S = 0.15
_REMEMBERED_S = 3.0
_LEAST_LIKENESS = 0.6
_TOUCHING = 3.0  # pixels at half the working size
_TRIAL_FRAMES = 6
_INSEPARABLE = 0.8  # of its life
_NEAR = 12.0


class Shapes(Protocol):
    """The layers' planes as the previous frame left them. Regions have half the working size."""

    def labels(self) -> np.ndarray: ...

    def region(self, slot: int) -> np.ndarray: ...

    def seed(self, slot: int, region: np.ndarray, luma: np.ndarray) -> None: ...

    def add(self, slot: int, region: np.ndarray) -> None: ...


class Roster:
    """Holds the layers from one cut to the next."""

    def __init__(
        self, first: Moment, slots: int, shapes: Shapes, ids: Iterator[int], may_be_rigid: bool
    ) -> None:
        self._slots, self._shapes, self._ids, self._may_be_rigid = slots, shapes, ids, may_be_rigid
        self._now, self.ground, self._scout = first, Ground(), Scout(first.figure.shape)
        self.places: dict[int, Whereabouts] = {}  # by slot
        self.claimed = np.zeros(first.figure.shape, bool)
        self._lost: list[Body] = []
        self._scout.advance(first, self.ground, [])
        shapes.seed(0, ~self.claimed, first.view.luma)

    def update(self, now: Moment, ground_guess: np.ndarray, ordered: np.ndarray) -> None:
        self._before, self._now = self._now, now
        self._follow(ground_guess)
        self._retire()
        self._merge()
        self._scout.advance(now, self.ground, [*self.places.values()])
        if self._has_room():
            for find in self._scout.clusters(self.ground):
                self._admit_cluster(find)
        self.claimed, finds = self._scout.pieces([*self.places.values()], ordered, self._has_room())
        for find in finds:
            self._admit(find)

    def _has_room(self) -> bool:
        return len(self.places) + 1 < self._slots

    def _follow(self, ground_guess: np.ndarray) -> None:
        before, now, labels = self._before, self._now, self._shapes.labels()
        figure = labels > 0
        self.ground.follow(before, now, ~widen(figure | before.figure | now.figure, 2), ground_guess)
        self.ground.is_rigid &= self._may_be_rigid
        for slot, place in self.places.items():
            body, shape, own = place.body, self._shapes.region(slot), labels == slot
            body.follow(before, now, own & shape, own & shape & ~widen(figure & ~own, 2), self.ground)
            self.places[slot] = Whereabouts.of(body, carry(shape, body.motion))
        for body in self._lost:
            body.coast(self.ground)
            body.idle_s += now.step_s

    def _retire(self) -> None:
        for slot, place in [*self.places.items()]:
            body = place.body
            patience_s = np.clip(3 * body.moved_s, _LEAST_IDLE_S, _LONGEST_IDLE_S)
            if np.count_nonzero(place.region) < LEAST_SIZE // 2 or body.idle_s > patience_s:
                del self.places[slot]
                body.idle_s = 0.0
                self._lost.append(body)
        extent = self._now.view.luma.shape[::-1]
        self._lost = [
            body
            for body in self._lost
            if body.idle_s < _REMEMBERED_S and all(body.centre > 0) and all(body.centre < extent)
        ]

    def _merge(self) -> None:
        for (slot, place), (other_slot, other) in permutations([*self.places.items()], 2):
            if place.body.id < other.body.id or not {slot, other_slot} <= self.places.keys():
                continue
            if other.distance[place.region].min() <= _TOUCHING:
                place.body.company[other.body.id] += 1
                if _are_one(place.body, other.body):
                    self._absorb(other_slot, place.region)
                    del self.places[slot]

    def _absorb(self, slot: int, region: np.ndarray) -> None:
        place = self.places[slot]
        self._shapes.add(slot, carry(region, np.linalg.inv(place.body.motion)))
        self.places[slot] = Whereabouts.of(place.body, place.region | region)

    def _admit_cluster(self, find: Find) -> None:
        for slot, place in self.places.items():
            if place.distance[find.region].min() <= _NEAR and goes_with(find, place.body):
                if place.body.is_rigid:
                    self._absorb(slot, find.region)
                return
        self._admit(find)

    def _admit(self, find: Find) -> None:
        colours, centre = histogram(self._now.colours[find.region]), find.match.centre.astype(float)
        size, motion = np.count_nonzero(find.region), np.linalg.inv(find.back)
        former = self._recognise(colours, centre)
        if not self._has_room():
            return
        habit, is_rigid = np.linalg.inv(self.ground.motion) @ motion, find.is_rigid and self.ground.is_rigid
        number = former.id if former else next(self._ids)
        body = Body(number, motion, habit, centre, colours, size, find.cost, find.ground_cost, is_rigid)
        body.speed, body.moved_s = find.speed, former.moved_s if former else 0.0
        slot = min(set(range(1, self._slots)) - self.places.keys())
        self._shapes.seed(slot, carry(find.region, find.back), self._before.view.luma)
        self.places[slot] = Whereabouts.of(body, find.region)

    def _recognise(self, colours: np.ndarray, centre: np.ndarray) -> Body | None:
        """Takes out the lost or hidden layer that a newcomer most likely is."""
        hidden = {
            place.body: slot
            for slot, place in self.places.items()
            if place.body.frames and place.body.shown < 0.2 * place.body.size
        }

        def fitness(body: Body) -> float:
            reach = 3 * body.radius + 20 * body.speed * body.idle_s
            return body.likeness(colours) - 0.3 * float(np.linalg.norm(body.centre - centre) / reach) ** 2

        best = max([*self._lost, *hidden], key=fitness, default=None)
        if best is None or fitness(best) < _LEAST_LIKENESS:
            return None
        if best in hidden:
            del self.places[hidden[best]]
        else:
            self._lost.remove(best)
        return best


def _are_one(younger: Body, older: Body) -> bool:
    """Two layers that touch are one if they have hardly ever been apart, unless each has its rigid motion."""
    if younger.company[older.id] < max(_INSEPARABLE * younger.frames, _TRIAL_FRAMES):
        return False
    gap = np.linalg.norm(step_at(younger.motion, younger.centre) - step_at(older.motion, younger.centre))
    if younger.is_rigid and older.is_rigid:
        return bool(gap < LEAST_SPEED < younger.speed)
    return True
