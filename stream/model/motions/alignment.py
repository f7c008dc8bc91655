"""The affine motion that lays a region of one picture over another picture.

A motion here is a 3x3 matrix on (x, y, 1), in working pixels. A region is a mask at half the working size.
"""

from functools import cached_property

import cv2
import numpy as np

STILL = np.eye(3)
HALF_COST = 4.0  # the squared mismatch, in tolerances, that costs a half
_SLACK = 0.1  # pixels by which a match may be off
_SMOOTHING_SIGMA = 0.6
_MOST_SAMPLES = 500
_SEARCH_SAMPLES = 80
_SEARCH_RADIUS = 14
_STEPS = 4
_SETTLED = 0.02  # pixels
_INERTIA = np.array([3.0, 30.0, 30.0] * 2)  # of the shift and the slopes, against the samples' information


class View:
    """A frame's luma at the working size."""

    def __init__(self, luma: np.ndarray, noise: float) -> None:
        self.luma = cv2.GaussianBlur(luma, (3, 3), _SMOOTHING_SIGMA)
        self.slopes = [cv2.Sobel(self.luma, -1, *axis, ksize=1, scale=0.5) for axis in ((1, 0), (0, 1))]
        self.set_noise(noise)

    def set_noise(self, noise: float) -> None:
        """Of a difference between two frames, in levels. `tolerance` is what the right motion may leave."""
        self.noise = noise
        self.tolerance = _SLACK * cv2.blur(cv2.magnitude(*self.slopes), (3, 3)) + np.float32(noise)

    @cached_property
    def grey(self) -> np.ndarray:
        return cv2.convertScaleAbs(self.luma)


def cost_of(mismatch: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """From 0 for a match to 1 for an outlier."""
    square = mismatch * mismatch
    return square / (square + HALF_COST * tolerance * tolerance)


def shift(step: np.ndarray) -> np.ndarray:
    return np.array([[1, 0, step[0]], [0, 1, step[1]], [0, 0, 1]], float)


def step_at(motion: np.ndarray, places: np.ndarray) -> np.ndarray:
    return places @ (motion[:2, :2] - STILL[:2, :2]).T + motion[:2, 2]


def places_in(region: np.ndarray) -> np.ndarray:
    """Points x 2, x first, in working pixels."""
    found = cv2.findNonZero(region.view(np.uint8))
    return np.zeros((0, 2), np.int32) if found is None else 2 * found.reshape(-1, 2)


def carry(region: np.ndarray, motion: np.ndarray) -> np.ndarray:
    matrix = motion[:2] * (1, 1, 0.5)
    return cv2.warpAffine(region.view(np.uint8), matrix, region.shape[::-1], flags=cv2.INTER_NEAREST).view(
        bool
    )


def widen(region: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(region.view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)).view(bool)


class Match:
    """Samples of a region of `source`, to be found again in `target`."""

    def __init__(self, source: View, target: View, places: np.ndarray) -> None:
        if len(places) > _MOST_SAMPLES:
            # The golden ratio spreads them evenly, whatever the length of the region's rows.
            places = places[(np.arange(_MOST_SAMPLES) * 0.6180339887 % 1 * len(places)).astype(int)]
        at = places[:, 1], places[:, 0]
        self.places, self._target = places.astype(np.float32), target.luma
        self._values, self._tolerances = source.luma[at], source.tolerance[at]
        self._slopes = np.stack([slope[at] for slope in source.slopes], axis=1)
        self.centre = self.places.mean(axis=0)
        self._texture = 1 - source.noise / self._tolerances + 1e-3

    def _mismatches(self, motion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """And whether each sample stays in view."""
        moved = cv2.transform(self.places[None], motion[:2])
        found = cv2.remap(self._target, moved, None, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        height, width = self._target.shape
        return found[0] - self._values, cv2.inRange(moved, (0, 0), (width - 1, height - 1))[0] > 0  # type: ignore[call-overload]

    def cost(self, motion: np.ndarray) -> float:
        """The mean cost, in which textured samples count most."""
        mismatches, in_view = self._mismatches(motion)
        weights = self._texture * in_view
        return float((weights @ cost_of(mismatches, self._tolerances) + 0.1) / (weights.sum() + 0.1))

    def noise(self, motion: np.ndarray) -> float:
        """The standard deviation of the mismatch in the flatter half of the samples."""
        flatter = np.argsort(self._texture, kind="stable")[: len(self._texture) // 2 + 1]
        return 1.48 * float(np.sort(np.abs(self._mismatches(motion)[0][flatter]))[len(flatter) // 2])

    def distance(self, one: np.ndarray, other: np.ndarray) -> float:
        """The root mean square difference between two motions over the region."""
        gaps = cv2.transform(self.places[None], (one - other)[:2])
        return float(cv2.norm(gaps) / np.sqrt(len(self.places)))

    def refine(self, start: np.ndarray) -> np.ndarray:
        """Robust Gauss-Newton steps. What the samples leave open stays as in `start`."""
        offsets = self.places - self.centre
        radius = float(np.sqrt(np.mean(offsets * offsets))) + 1
        basis = np.vstack([STILL[2], shift(-self.centre)[:2] / radius])
        terms = np.column_stack([np.ones(len(offsets)), offsets / radius])
        rows = (self._slopes[:, :, None] * terms[:, None]).reshape(-1, 6) / self._tolerances[:, None]
        motion, change = start.copy(), np.zeros(6)
        for number in range(_STEPS):
            mismatches, in_view = self._mismatches(motion)
            errors = mismatches / self._tolerances
            weights = in_view / (1 + errors * errors / (HALF_COST * 2.0 ** (_STEPS - number - 1))) ** 2
            weighted = rows.T * weights
            step = -np.linalg.solve(
                weighted @ rows + np.diag(_INERTIA), weighted @ errors + _INERTIA * change
            )
            change += step
            motion[:2] += step.reshape(2, 3) @ basis
            if np.abs(step).max() < _SETTLED:
                break
        return motion

    def align(self, guesses: list[np.ndarray]) -> np.ndarray:
        return self.refine(min(guesses, key=self.cost))

    def search(self, start: np.ndarray) -> np.ndarray:
        """`start`, followed by the whole shift that matches best."""
        some = slice(None, None, len(self.places) // _SEARCH_SAMPLES + 1)
        side, margin = 2 * _SEARCH_RADIUS + 1, 2 * _SEARCH_RADIUS
        padded = cv2.copyMakeBorder(self._target, *[margin] * 4, cv2.BORDER_REPLICATE)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side))
        corners = np.rint(self.places[some] + step_at(start, self.places[some])).astype(int) + _SEARCH_RADIUS
        left, top = np.clip(corners, 0, np.subtract(windows.shape[1::-1], 1)).T
        mismatches = np.abs(windows[top, left] - self._values[some, None, None])
        costs = np.minimum(mismatches / self._tolerances[some, None, None], 10).sum(axis=0)
        down, across = divmod(int(costs.argmin()), side)
        return shift(np.array([across, down]) - _SEARCH_RADIUS) @ start
