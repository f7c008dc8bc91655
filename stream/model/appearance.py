"""Scores patches as figure or ground from their self-supervised features, on the host."""

from collections import deque

import numpy as np

_BORDER_PATCHES = 2
_LOW_PERCENTILE = 30.0
_HIGH_PERCENTILE = 98.5
_LOWEST_OBJECTNESS = 1.4  # below zero
_MOTION_LESSON = 0.5
_OBJECTNESS_LESSON = 1.3
_Q_LESSON = 0.2
_LESSON_BIAS = 0.2
_RIDGE = 1.0
_PERSISTENCE = 0.85
_FIGURE_BOOST = 2.0
_SHARPNESS = 15.0
_REMEMBERED_FRAMES = 4
_OBJECTNESS_WEIGHT = 0.8
_REGRESSION_WEIGHT = 1.5
_NEIGHBOUR_WEIGHT = 1.0
_MOST_FOR = 1.5
_MOST_AGAINST = 4.0


def _objectness(features: np.ndarray, q: np.ndarray) -> np.ndarray:
    """How unlike the ground along the border each patch is, from -1 to 1."""
    border = 1.001 - q
    border[_BORDER_PATCHES:-_BORDER_PATCHES, _BORDER_PATCHES:-_BORDER_PATCHES] = 0
    unlike = -features @ (border.ravel() @ features) / border.sum()
    low, high = np.percentile(unlike, (_LOW_PERCENTILE, _HIGH_PERCENTILE)).tolist()
    return np.clip(2 * (unlike - low) / (high - low + 1e-6) - _LOWEST_OBJECTNESS, -1, 1)


class Appearance:
    """Learns, as a clip runs, which features move on their own."""

    def __init__(self, width: int) -> None:
        self._gram, self._moments = np.zeros((width, width), np.float32), np.zeros(width, np.float32)
        self._remembered: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_REMEMBERED_FRAMES)

    def _regress(self, features: np.ndarray, lessons: np.ndarray) -> np.ndarray:
        weighted = features.T * (np.abs(lessons) + _FIGURE_BOOST * np.maximum(lessons, 0))
        self._gram = _PERSISTENCE * self._gram + weighted @ features
        self._moments = _PERSISTENCE * self._moments + weighted @ lessons
        ridge = _RIDGE * np.eye(len(self._gram), dtype=np.float32)
        return np.clip(features @ np.linalg.solve(self._gram + ridge, self._moments), -1, 1)

    def _ask_neighbours(self, features: np.ndarray, lessons: np.ndarray) -> np.ndarray:
        """The mean lesson of like patches, in this frame and the last few."""
        self._remembered.append((features, lessons))
        others, their_lessons = map(np.concatenate, zip(*self._remembered, strict=True))
        likeness = np.exp(_SHARPNESS * (features @ others.T - 1))
        np.fill_diagonal(likeness[:, -len(features) :], 0)
        return likeness @ their_lessons / (likeness.sum(axis=1) + 1e-12)

    def log_odds(self, features: np.ndarray, motion: np.ndarray, q: np.ndarray) -> np.ndarray:
        """`motion` is the motion cue and `q` the predicted Q, with one value for each patch."""
        features = features / np.linalg.norm(features, axis=1, keepdims=True)
        objectness = _objectness(features, q)
        lessons = (
            _MOTION_LESSON * motion + _Q_LESSON * (2 * q - 1)
        ).ravel() + _OBJECTNESS_LESSON * objectness
        lessons = np.clip(lessons + _LESSON_BIAS, -1, 1)
        odds = _OBJECTNESS_WEIGHT * objectness + _REGRESSION_WEIGHT * self._regress(features, lessons)
        odds += _NEIGHBOUR_WEIGHT * self._ask_neighbours(features, lessons)
        # Patches are coarse and bleed outwards, so they veto more than they add.
        return np.clip(odds, -_MOST_AGAINST, _MOST_FOR).reshape(q.shape)
