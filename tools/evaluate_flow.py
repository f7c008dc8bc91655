"""Measures `estimate_flow` on the Middlebury training pairs, and on scenes generated from DAVIS clips."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from time import process_time
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

from layerflow import estimate_flow
from layerflow.kernels.bilateral import BilateralFilter
from layerflow.kernels.variational import describe
from layerflow.model.pair import em, estimate, flows, masks, polish, start
from layerflow.options import DEVICES, PRESETS

SCENE_SIZE = (1024, 436)
SCENES = 16
_UNKNOWN = 1e9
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
    return [
        Case(
            folder.name,
            *(
                cv2.imread(str(folder / name), cv2.IMREAD_COLOR_RGB)
                for name in ("frame10.png", "frame11.png")
            ),
            cv2.readOpticalFlow(str(folder / "flow10.flo")),
        )
        for folder in sorted((data / "middlebury").iterdir())
    ]


def _frame(path: Path, number: int) -> np.ndarray:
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
        _frame(ground / "video.mp4", random.integers(20)), ((100, 100), (100, 100), (0, 0)), "reflect"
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


def endpoint_error(flow: np.ndarray, case: Case) -> float:
    known = (np.abs(case.flow) < _UNKNOWN).all(axis=2)
    return float(np.linalg.norm(flow[known] - case.flow[known], axis=1).mean())


def dis_medium(case: Case) -> np.ndarray:
    greys = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (case.first, case.second))
    return cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(*greys, None)


def f_measure(found: np.ndarray, truth: np.ndarray) -> float:
    return float(2 * (found & truth).sum() / max(found.sum() + truth.sum(), 1))


def _lands_in_view(flow: np.ndarray) -> np.ndarray:
    landing = np.dstack(np.indices(flow.shape[:2])[::-1]) + flow + 0.5
    return ((landing > 0) & (landing < flow.shape[1::-1])).all(axis=2)


def _no_layers(ops: Any, views: Any, generic: list[Any], rounds: int) -> em.Layers:
    nothing = [ops.zeros(views[0].shape)] * 2
    return em.Layers(generic, generic, nothing, nothing)


# What to replace, and by what, to take a part out of the model.
Swap = tuple[Any, str, Any]
START_ALONE: list[Swap] = [(estimate, "separate", _no_layers)]
WITHOUT_IN_LAYERS: dict[str, list[Swap]] = {
    "FlowFusion": [(flows, "fuse", lambda ops, pair, support, proposals: proposals[0].flow)],
    "the fully connected term": [(BilateralFilter, "message", lambda self, q: self._ops.zeros(q.shape))],
    "the temporal term": [(masks, "_TIME_WEIGHTS", (0.0, 0.0))],
    "the temporal schedule": [(masks, "_TIME_WEIGHTS", masks._TIME_WEIGHTS[-1:] * 2)],
    "the second depth order": [(em, "reverse_depth", lambda ops, layers: layers)],
}
WITHOUT_IN_START: dict[str, list[Swap]] = {
    "the weighted median": [
        (user, "weighted_median", lambda ops, flow, *_: flow) for user in (start, polish)
    ],
    "the exposure's correction": [
        (start, "expose_alike", lambda ops, pictures, *_: tuple(describe(ops, one, one) for one in pictures))
    ],
    "the exhaustive search": [(start, "fuse_with_search", lambda ops, views, flows: flows)],
    "the neighbours' proposals": [(start, "fuse_with_neighbours", lambda ops, views, flows: flows)],
}


def _variants(case: Case, preset: str, device: str) -> Callable[[list[Swap], bool], estimate.FlowResult]:
    """Estimates the case's flow with parts swapped. The start is reused where they leave it alone."""
    starts = []

    def shared_start(*arguments: Any) -> Any:
        if not starts:
            starts.append(start.generic_flows(*arguments))
        return starts[0]

    def run(swaps: list[Swap], same_start: bool) -> estimate.FlowResult:
        with ExitStack() as stack:
            for swap in [*swaps, (estimate, "generic_flows", shared_start)] if same_start else swaps:
                stack.enter_context(patch.object(*swap))
            return estimate_flow(case.first, case.second, preset, device)

    return run


def _errors_by_part(case: Case, device: str) -> dict[str, float]:
    run = _variants(case, "best", device)
    variants = {
        "the whole model": ([], True),
        "the variational start alone": (START_ALONE, True),
        **{f"without {part}": (swaps, True) for part, swaps in WITHOUT_IN_LAYERS.items()},
        **{f"without {part}": (swaps, False) for part, swaps in WITHOUT_IN_START.items()},
    }
    return {name: endpoint_error(run(*variant).flow, case) for name, variant in variants.items()}


def part_rows(data: Path, scenes: int = SCENES, device: str = "cpu") -> list[tuple[str, float, float]]:
    """What each part adds: a variant of `best`, its mean error on Middlebury, and that on the scenes."""
    real = [_errors_by_part(case, device) for case in middlebury(data)]
    generated = [_errors_by_part(generated_scene(data, seed), device) for seed in range(scenes)]
    return [
        (
            name,
            float(np.mean([each[name] for each in real])),
            float(np.mean([each[name] for each in generated])),
        )
        for name in real[0]
    ]


def measure(case: Case, preset: str, device: str) -> dict[str, float]:
    run, began = _variants(case, preset, device), process_time()
    result = run([], True)
    flow, occluded, seconds = result.flow, result.occluded, process_time() - began
    figures = {
        "error": endpoint_error(flow, case),
        "start alone": endpoint_error(run(START_ALONE, True).flow, case),
        "DIS medium": endpoint_error(dis_medium(case), case),
        "CPU seconds": seconds,
    }
    if case.occluded is not None:
        in_view = _lands_in_view(case.flow)
        figures["occlusion F"] = f_measure(occluded, case.occluded)
        figures["F in view"] = f_measure(occluded[in_view], case.occluded[in_view])
    return figures


def _print_row(name: str, cells: Any) -> None:
    print(
        f"{name:<36}", *(f"{cell:>12{'' if isinstance(cell, str) else '.3f'}}" for cell in cells), flush=True
    )


def report(cases: list[Case], preset: str, device: str) -> None:
    rows: list[list[float]] = []
    for case in cases:
        figures = measure(case, preset, device)
        if not rows:
            _print_row("", figures)
        rows.append(list(figures.values()))
        _print_row(case.name, rows[-1])
    for name, part in ("tuning half", rows[::2]), ("other half", rows[1::2]), ("mean", rows):
        _print_row(name, np.mean(part, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with middlebury/ and moving-camera/")
    parser.add_argument("--preset", choices=PRESETS, default="best")
    parser.add_argument("--device", choices=DEVICES, default="cpu")
    parser.add_argument("--scenes", type=int, default=SCENES, help="how many to generate, 2 or more")
    parser.add_argument("--parts", action="store_true", help="print what each part of best adds instead")
    arguments = parser.parse_args()
    data, preset, device = arguments.data, arguments.preset, arguments.device
    if arguments.scenes < 2 or not all((data / name).is_dir() for name in ("middlebury", "moving-camera")):
        parser.error(f"this needs 2 or more scenes, and middlebury/ and moving-camera/ in {data}")
    if arguments.parts:
        _print_row("", ["Middlebury", "scenes"])
        for name, *errors in part_rows(data, arguments.scenes, device):
            _print_row(name, errors)
        return
    estimate_flow(*np.zeros((2, 64, 64, 3), np.uint8), preset, device)  # loads the kernels
    report(middlebury(data), preset, device)
    report([generated_scene(data, seed) for seed in range(arguments.scenes)], preset, device)


if __name__ == "__main__":
    main()
