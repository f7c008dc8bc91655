"""Follows the separate things in the front layer from frame to frame.

This runs on every frame, so it works on boxes, in plain Python. Lengths are in working pixels.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import count
from math import dist, exp, hypot

import cv2
import numpy as np

SPECK_SHARE = 0.0002  # of the picture; smaller blobs are not looked at
SMALLEST_SHARE = 0.0008  # of the picture; nothing smaller becomes an object
MOST_BLOBS = 32  # the largest ones; bounds the work in a snowstorm
FRAGMENT_GAP = 0.2  # of a thing's width or height; a loose blob this near is part of it
SLACK_PX = 3.0  # outlines are no surer than this

# A track becomes an object once it has lasted, and has also travelled, is large, or has lasted long.
CONFIRM_S, CONFIRM_FRAMES = 0.3, 3
CONFIRM_TRAVEL = 0.5  # of its shorter side
CONFIRM_SHARE = 0.05  # of the picture
CONFIRM_IN_PLACE_S = 2.0

LONGEST_DROPOUT_S = 1.0
LONGEST_UNCONFIRMED_DROPOUT_S = 0.1
MERGE_OVERLAP = 0.4  # of a track's box must lie in another's blob for the two to share it
LONGEST_MERGE_S = 10.0
SMALLEST_PART = 0.25  # of a track's box; a smaller blob that parts from a merged group is not that track

VELOCITY_S = 0.4  # velocities are averages over about this long
MERGED_VELOCITY_S = 1.5  # the flow may be that of the object in front
REST_TOLERANCE = 0.1  # of its width or height
REST_AFTER_S = 2.0
WAKE_AFTER_S = 0.3
STILL_PX_PER_S = 3.0

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class MovingObject:
    """A thing in the front layer. Its id is never given to another."""

    id: int
    box: tuple[int, int, int, int]  # left, top, right, bottom in the frame's pixels; the last two exclusive
    area: int  # pixels of figure in the box
    velocity: tuple[float, float]  # pixels a second, x first
    resting: bool
    since_s: float  # when it began to move or to rest


def _size(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def _centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def _union(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def _intersection(a: Box, b: Box) -> Box:
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


def _overlap(a: Box, b: Box) -> float:
    apart = a[0] >= b[2] or b[0] >= a[2] or a[1] >= b[3] or b[1] >= a[3]
    return 0.0 if apart else _size(_intersection(a, b))


def _margins(box: Box, share: float) -> tuple[float, float]:
    return max(SLACK_PX, share * (box[2] - box[0])), max(SLACK_PX, share * (box[3] - box[1]))


def _surroundings(box: Box) -> Box:
    across, down = _margins(box, FRAGMENT_GAP)
    return box[0] - across, box[1] - down, box[2] + across, box[3] + down


def _find_blobs(mask: np.ndarray) -> list[Box]:
    """Largest first. Tracing outlines is cheaper than labelling pixels, and never wakes OpenCV's threads."""
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    speck = SPECK_SHARE * mask.size
    found = [(area, cv2.boundingRect(line)) for line in outlines if (area := cv2.contourArea(line)) >= speck]
    return [(x, y, x + w, y + h) for _, (x, y, w, h) in sorted(found, reverse=True)[:MOST_BLOBS]]


def _take_fragments(box: Box, loose: list[Box]) -> Box:
    """Grows the box by the loose blobs near it, and removes those from the list."""
    near = _surroundings(box)
    fragments = [blob for blob in loose if _overlap(near, blob)]
    for blob in fragments:
        loose.remove(blob)
    return reduce(_union, fragments, box)


def _measure(box: Box, mask: np.ndarray, flow: np.ndarray) -> tuple[int, float, float]:
    """The area of figure in the box, and how far that has moved since the previous frame."""
    left, top, right, bottom = map(round, box)
    rows, columns = slice(top // 2, (bottom + 1) // 2), slice(left // 2, (right + 1) // 2)
    inside = mask[::2, ::2][rows, columns].copy()
    across, down = (-2 * cv2.mean(plane[rows, columns], inside)[0] for plane in flow)
    return int(np.count_nonzero(mask[top:bottom, left:right])), across, down


class _Track:
    def __init__(self, box: Box, time_s: float) -> None:
        self.id = 0  # until it is confirmed
        self.box = self.expected = self.first_box = self._anchor = box
        self.first_seen_s = self.seen_s = self.since_s = self._anchored_s = self._at_anchor_s = time_s
        self.group: Box | None = None  # the blob that it shares with others
        self.apart_s = 0.0  # it outlives a merge by as long as it was seen apart, so that fragments fuse soon
        self.area = self.frames = 0
        self.velocity = self._flow = (0.0, 0.0)
        self.resting = False
        self._recent: deque[tuple[float, Box]] = deque()

    def predict(self, time_s: float) -> None:
        ahead_s = min(time_s - self.seen_s, LONGEST_DROPOUT_S)
        x, y, box = self.velocity[0] * ahead_s, self.velocity[1] * ahead_s, self.box
        self.expected = box[0] + x, box[1] + y, box[2] + x, box[3] + y

    def likeness(self, blob: Box) -> float:
        """Intersection over union; barely above 0 for a blob that is only near."""
        size, own_size = _size(blob), _size(self.expected)
        if self.group and size < SMALLEST_PART * own_size:
            return 0.0
        shared = _overlap(self.expected, blob)
        near = _surroundings(self.group or _union(self.box, self.expected))
        return shared / (own_size + size - shared) + 0.01 * _overlap(near, blob) / _size(near)

    def is_lost(self, time_s: float) -> bool:
        patience_s = LONGEST_DROPOUT_S if self.id else LONGEST_UNCONFIRMED_DROPOUT_S
        return time_s - self.seen_s > patience_s

    def is_convincing(self, picture_area: int) -> bool:
        age_s, (left, top, right, bottom) = self.seen_s - self.first_seen_s, self.box
        if age_s < CONFIRM_S or self.frames < CONFIRM_FRAMES or self.area < SMALLEST_SHARE * picture_area:
            return False
        far = max(SLACK_PX, CONFIRM_TRAVEL * min(right - left, bottom - top))
        travelled = dist(_centre(self.box), _centre(self.first_box)) > far
        return travelled or self.area >= CONFIRM_SHARE * picture_area or age_s >= CONFIRM_IN_PLACE_S

    def confirm(self, new_id: int) -> None:
        self.id = new_id
        # Someone who is seated from the first frame has not moved.
        self.resting |= self._anchored_s == self.first_seen_s

    def see(self, box: Box, time_s: float, step_s: float, mask: np.ndarray, flow: np.ndarray) -> None:
        self.box, self.seen_s = box, time_s
        self.frames += 1
        self.apart_s = min(self.apart_s + (-step_s if self.group else step_s), LONGEST_MERGE_S)
        self.area, across, down = _measure(box, mask, flow)
        if step_s > 0:
            self._update_velocity(across / step_s, down / step_s, step_s)
        self._update_rest()

    def _update_velocity(self, across: float, down: float, step_s: float) -> None:
        """The median of the flow and the speeds of two opposite edges, since any one of them can be wrong."""
        memory_s = MERGED_VELOCITY_S if self.group else VELOCITY_S
        gain = max(1 - exp(-step_s / memory_s), 1 / self.frames)
        x, y = self._flow
        self.velocity = self._flow = x, y = x + gain * (across - x), y + gain * (down - y)
        recent = self._recent
        if self.group:
            recent.clear()  # its edges are guesses
            return
        while len(recent) > 1 and recent[1][0] <= self.seen_s - VELOCITY_S:
            recent.popleft()
        if recent:
            then_s, then = recent[0]
            left, top, right, bottom = [(self.box[i] - then[i]) / (self.seen_s - then_s) for i in range(4)]
            self.velocity = sorted((left, x, right))[1], sorted((top, y, bottom))[1]
        recent.append((self.seen_s, self.box))

    def join(self, group: Box | None) -> None:
        if group and not self.group:
            self._flow = self.velocity
        self.group = group

    def _is_at_anchor(self) -> bool:
        across, down = _margins(self._anchor, REST_TOLERANCE)
        left, top, right, bottom = [self.box[i] - self._anchor[i] for i in range(4)]
        # What rests and then fades, or is partly hidden, has not moved.
        if self.resting and hypot(*self.velocity) < STILL_PX_PER_S:
            left, top, right, bottom = min(left, 0), min(top, 0), max(right, 0), max(bottom, 0)
        return abs(left) + abs(right) <= 2 * across and abs(top) + abs(bottom) <= 2 * down

    def _update_rest(self) -> None:
        now_s = self.seen_s
        if self._is_at_anchor():
            self._at_anchor_s = now_s
            if not self.resting and now_s - self._anchored_s >= REST_AFTER_S:
                self.resting, self.since_s = True, self._anchored_s
        elif not self.resting or now_s - self._at_anchor_s >= WAKE_AFTER_S:
            if self.resting:
                self.resting, self.since_s = False, self._at_anchor_s
            self._anchor, self._anchored_s, self._at_anchor_s = self.box, now_s, now_s

    def describe(self, across: float, down: float) -> MovingObject:
        """The arguments are a working pixel's size in the frame."""
        (left, top, right, bottom), (x, y) = self.box, self.velocity
        box = round(left * across), round(top * down), round(right * across), round(bottom * down)
        area = round(self.area * across * down)
        return MovingObject(self.id, box, area, (x * across, y * down), self.resting, self.since_s)


def _pair_off(tracks: list[_Track], loose: list[Box]) -> dict[_Track, Box]:
    """One blob for each track, likeliest pairs first. The blobs are removed from the list."""
    pairs = [(score, track, blob) for track in tracks for blob in loose if (score := track.likeness(blob))]
    blobs: dict[_Track, Box] = {}
    for _, track, blob in sorted(pairs, key=lambda pair: -pair[0]):
        if track not in blobs and blob in loose:
            blobs[track] = blob
            loose.remove(blob)
    return {track: _take_fragments(blob, loose) for track, blob in blobs.items()}


def _divide(blob: Box, tracks: list[_Track]) -> list[Box]:
    """Each track keeps its expected box, and each edge of the blob goes to the outermost of them."""
    boxes = [
        _intersection(track.expected, blob) if _overlap(track.expected, blob) >= SLACK_PX**2 else blob
        for track in tracks
    ]
    outer = reduce(_union, boxes)
    edges = [[blob[i] if box[i] == outer[i] else box[i] for i in range(4)] for box in boxes]
    return [(left, top, right, bottom) for left, top, right, bottom in edges]


class Tracker:
    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._ids = count(1)
        self._time_s: float | None = None
        self._shapes: tuple[int, ...] = ()

    def update(
        self, q: np.ndarray, front_flow: np.ndarray, frame_shape: Sequence[int], time_s: float, is_cut: bool
    ) -> tuple[MovingObject, ...]:
        """The objects in view, by rising id. One that drops out briefly comes back with the same id.

        `q` is the front layer's probability. `front_flow` is 2 x height x width, at half its size.
        """
        last_s, shapes = time_s if self._time_s is None else self._time_s, (*q.shape, *frame_shape[:2])
        if is_cut or time_s < last_s or shapes != self._shapes:
            self._tracks = []
        self._time_s, self._shapes = time_s, shapes
        figure = q > 0.5
        mask = figure.view(np.uint8)
        blobs = _find_blobs(mask) if figure.any() else []
        boxes = self._assign(blobs, last_s, time_s) if blobs else {}
        for track, box in boxes.items():
            track.see(box, time_s, time_s - last_s, mask, front_flow)
            if not track.id and track.is_convincing(mask.size):
                track.confirm(next(self._ids))
        self._tracks = [track for track in self._tracks if not track.is_lost(time_s)]
        pixel = frame_shape[1] / q.shape[1], frame_shape[0] / q.shape[0]
        return tuple(track.describe(*pixel) for track in sorted(boxes, key=lambda t: t.id) if track.id)

    def _assign(self, loose: list[Box], last_s: float, time_s: float) -> dict[_Track, Box]:
        """Confirmed tracks choose first. Blobs that nobody takes start new tracks."""
        for track in self._tracks:
            track.predict(time_s)
        confirmed = [track for track in self._tracks if track.id]
        blobs = _pair_off(confirmed, loose)
        just_hidden = [track for track in confirmed if track not in blobs and track.seen_s == last_s]
        boxes: dict[_Track, Box] = {}
        for owner, blob in blobs.items():
            hidden = [
                t for t in just_hidden if _overlap(t.expected, blob) > MERGE_OVERLAP * _size(t.expected)
            ]
            just_hidden = [track for track in just_hidden if track not in hidden]
            boxes |= self._share(blob, [owner, *hidden])
        boxes |= _pair_off([track for track in self._tracks if not track.id], loose)
        while loose:
            box = _take_fragments(loose.pop(0), loose)
            self._tracks.append(_Track(box, time_s))
            boxes[self._tracks[-1]] = box
        return boxes

    def _share(self, blob: Box, tracks: list[_Track]) -> dict[_Track, Box]:
        """A track that has been merged for too long is absorbed by the others."""
        if len(tracks) > 1 and (weakest := min(tracks, key=lambda t: (t.apart_s, -t.id))).apart_s <= 0:
            tracks.remove(weakest)
            self._tracks.remove(weakest)
        for track in tracks:
            track.join(blob if len(tracks) > 1 else None)
        return dict(zip(tracks, _divide(blob, tracks) if len(tracks) > 1 else [blob], strict=True))
