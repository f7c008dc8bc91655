"""How a picture becomes a network's input."""

import json
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from layerflow.networks.runtimes import failures_of


@dataclass(frozen=True)
class Preprocessing:
    """A value is `gain * byte + offset`, for each of R, G and B."""

    gain: tuple[float, ...] = (1 / 255,) * 3
    offset: tuple[float, ...] = (0.0,) * 3
    shape: tuple[int, int] = (288, 512)  # for a file that leaves its height and width open

    def apply(self, rgb: np.ndarray, height: int, width: int) -> np.ndarray:
        """Height x width x 3 floats. The picture is squeezed, not cropped."""
        matrix = np.column_stack([np.diag(self.gain), self.offset])
        return cv2.transform(_resize(rgb, height, width).astype(np.float32), matrix)


def _resize(rgb: np.ndarray, height: int, width: int) -> np.ndarray:
    """INTER_AREA is quick only when it halves, so a large picture is first sampled at twice the size."""
    if rgb.shape[0] > height or rgb.shape[1] > width:
        twice = cv2.resize(rgb, (2 * width, 2 * height))
        return cv2.resize(twice, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.resize(rgb, (width, height))


def read_preprocessing(path: Path) -> Preprocessing:
    """From a `preprocessor_config.json` of the Transformers library."""
    with failures_of(path):
        config = json.loads(path.read_text(encoding="utf-8"))
        gain = np.full(3, config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1.0)
        offset = np.zeros(3)
        if config.get("do_normalize", True):
            mean, spread = np.array(config.get("image_mean", 0.0)), np.array(config.get("image_std", 1.0))
            gain, offset = gain / spread, offset - mean / spread
        return Preprocessing(tuple(gain), tuple(offset), _shape(config.get("size") or {}))


def _shape(size: int | dict[str, int]) -> tuple[int, int]:
    if isinstance(size, int):
        return size, size
    height, width = (size.get("shortest_edge", default) for default in Preprocessing.shape)
    return size.get("height", height), size.get("width", width)
