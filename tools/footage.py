"""Reads the evaluation data. docs/figures.md describes the folder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from layerflow.media import open_source

GROUND, NOT_SCORED, FIGURE = 0, 128, 255


def clips(data: Path, kind: str) -> list[Path]:
    found = sorted((data / kind).glob("*"))
    if not found:
        raise SystemExit(f"{data / kind} holds no clips")
    return found


def frames(path: Path) -> Iterator[np.ndarray]:
    with open_source(path) as source:
        for frame in source.frames():
            yield frame.rgb


def truths(clip: Path) -> Iterator[np.ndarray]:
    for frame in frames(clip / "truth.mkv"):
        grey = frame[..., 1]
        yield np.where(grey > 192, FIGURE, np.where(grey > 64, NOT_SCORED, GROUND)).astype(np.uint8)


def is_scored(truth: np.ndarray) -> bool:
    return bool((truth != NOT_SCORED).any())
