"""Pairs of pictures with true flow: Middlebury's, and scenes generated from real pictures."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from footage import frames

SCENE_SIZE = (1024, 436)
_EXPOSURES = 9  # pictures that are averaged into a blurred one
_NOISE = 1.5  # levels


@dataclass(frozen=True)
class Case:
    name: str
    first: np.ndarray
    second: np.ndarray
    flow: np.ndarray
    occluded: np.ndarray | None = None


def middlebury(data: Path) -> list[Case]:
    cases = []
    for folder in sorted((data / "middlebury").iterdir()):
        first, second = (next(frames(folder / name)) for name in ("frame10.png", "frame11.png"))
        cases.append(Case(folder.name, first, second, cv2.readOpticalFlow(str(folder / "flow10.flo"))))
    return cases


def _frame(path: Path, number: int | np.integer) -> np.ndarray:
    video = cv2.VideoCapture(str(path))
    for _ in range(number):
        video.grab()
    return cv2.cvtColor(video.read()[1], cv2.COLOR_BGR2RGB).astype(np.float32)


@dataclass(frozen=True)
class _Sheet:
    """A flat picture with alpha. `place` maps it to the first frame, and `place + step` to the second."""

    rgba: np.ndarray
    place: np.ndarray
    step: np.ndarray

    def at(self, time: float) -> np.ndarray:
        return cv2.warpAffine(self.rgba, self.place + time * self.step, SCENE_SIZE, flags=cv2.INTER_CUBIC)

    def flow(self, grid: np.ndarray) -> np.ndarray:
        return cv2.transform(cv2.transform(grid, cv2.invertAffineTransform(self.place)), self.step)


def _sheet(
    random: np.random.Generator, rgba: np.ndarray, scale: float, centre: np.ndarray, speed: float, turn: float
) -> _Sheet:
    """Its middle lies at `centre` and moves `speed` pixels, while it turns and zooms by up to `turn`."""
    middle = np.argwhere(rgba[..., 3] > 0.5).mean(axis=0)[::-1]
    heading, (zoom, spin) = random.uniform(0, 2 * np.pi), scale * random.uniform(-turn, turn, 2)
    bend, shift = (
        np.array([[zoom, -spin], [spin, zoom]]),
        speed * np.array([np.cos(heading), np.sin(heading)]),
    )
    place = np.column_stack([scale * np.eye(2), centre - scale * middle])
    return _Sheet(rgba, place, np.column_stack([bend, shift - bend @ middle]))


def _sheets(random: np.random.Generator, clips: list[Path]) -> Iterator[_Sheet]:
    """A ground, and one to three figures."""
    ground, *figures = (clips[i] for i in random.choice(len(clips), random.integers(2, 5), replace=False))
    picture = np.pad(
        _frame(ground / "video.mp4", random.integers(20)), np.array([[100], [100], [0]]), "reflect"
    )
    rgba = np.dstack([picture, np.ones(picture.shape[:2], np.float32)])
    yield _sheet(random, rgba, 1.2, np.divide(SCENE_SIZE, 2), random.uniform(10, 50), 0.03)
    for clip in figures:
        number = random.integers(10)
        alpha = (_frame(clip / "truth.mkv", number)[..., :1] > 200).astype(np.float32)
        if not alpha.any():
            continue
        rgba = np.dstack([alpha * _frame(clip / "video.mp4", number), alpha])
        scale = min(1.3, np.sqrt(random.uniform(8e3, 6e4) / alpha.sum()))
        yield _sheet(
            random, rgba, scale, random.uniform(0.2, 0.8, 2) * SCENE_SIZE, random.uniform(10, 100), 0.08
        )


def _expose(random: np.random.Generator, sheets: list[_Sheet], time: float, shutter: float) -> np.ndarray:
    total = random.normal(0, _NOISE, (*SCENE_SIZE[::-1], 3))
    for moment in time + shutter * np.linspace(-0.5, 0.5, _EXPOSURES):
        picture = sheets[0].at(moment)[..., :3]
        for layer in (sheet.at(moment) for sheet in sheets[1:]):
            picture = layer[..., :3] + (1 - layer[..., 3:]) * picture
        total += picture / _EXPOSURES
    return total.round().clip(0, 255).astype(np.uint8)


def _depth(sheets: list[_Sheet], time: float) -> np.ndarray:
    """The number of the topmost sheet at each pixel."""
    return np.max([number * (sheet.at(time)[..., 3] > 0.5) for number, sheet in enumerate(sheets)], axis=0)


def generated_scene(data: Path, seed: int) -> Case:
    """Even and odd seeds draw on different clips. Pixels that leave the view count as occluded."""
    random = np.random.default_rng(seed)
    sheets = list(_sheets(random, sorted((data / "moving-camera").iterdir())[seed % 2 :: 2]))
    grid = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in SCENE_SIZE)))
    depth, shutter = _depth(sheets, 0), random.uniform(0.05, 0.3)
    flow = np.choose(depth[..., None], [sheet.flow(grid) for sheet in sheets])
    landing = cv2.remap(
        _depth(sheets, 1).astype(np.uint8), grid + flow, None, cv2.INTER_NEAREST, borderValue=255
    )
    first, second = (_expose(random, sheets, time, shutter) for time in (0, 1))
    if seed % 8 > 5:
        second = cv2.convertScaleAbs(second, alpha=random.uniform(0.8, 0.95))  # a change of exposure
    return Case(f"scene {seed}", first, second, flow, landing > depth)
