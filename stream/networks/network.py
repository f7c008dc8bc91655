"""A segmentation network, whatever its layout and whether it gives probabilities or logits."""

from pathlib import Path

import numpy as np

from layerflow.errors import InputError
from layerflow.networks.class_names import own_names
from layerflow.networks.preprocessing import Preprocessing
from layerflow.networks.runtimes import Runtime, failures_of

_OVERSHOOT = 0.05  # probabilities that were resampled or rounded stray a little


class Network:
    """One thread at a time may call it. `input_shape` is the height and width that it sees."""

    def __init__(
        self, path: Path, runtime: Runtime, preprocessing: Preprocessing, config: Path | None = None
    ) -> None:
        self.path, self._runtime, self.preprocessing = path, runtime, preprocessing
        sizes = runtime.input_sizes
        if len(sizes) != 4 or 3 not in (sizes[1], sizes[3]):
            raise ValueError(f"its input is {list(sizes)}, and must be [1, 3, H, W] or [1, H, W, 3]")
        self._channels_first = sizes[1] == 3
        height, width = sizes[2:] if self._channels_first else sizes[1:3]
        self.input_shape = height or preprocessing.shape[0], width or preprocessing.shape[1]
        # No file says which it gives. A first run on noise tells, and finds a broken model early.
        noise = np.random.default_rng(0).integers(0, 256, (*self.input_shape, 3), np.uint8)
        scores = self._scores(noise)
        self._gives_logits = not _are_probabilities(scores)
        self.class_names = own_names(path, runtime.metadata, config, max(len(scores), 2))

    def figure(self, rgb: np.ndarray) -> np.ndarray:
        """The probability of all but class 0, as float32 at the network's output size."""
        return 1 - self.classes(rgb)[0]

    def classes(self, rgb: np.ndarray) -> np.ndarray:
        """The probability of each class, as classes x height x width."""
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise InputError(f"a picture must be RGB uint8, height x width x 3, not {rgb.dtype} {rgb.shape}")
        with failures_of(self.path):
            scores = self._scores(rgb)
        self._gives_logits = self._gives_logits or not _are_probabilities(scores)
        if len(scores) == 1:
            scores = np.concatenate([np.zeros_like(scores) if self._gives_logits else 1 - scores, scores])
        if not self._gives_logits:
            return scores.clip(0, 1)
        odds = np.exp(scores - scores.max(axis=0))
        return odds / odds.sum(axis=0)

    def _scores(self, rgb: np.ndarray) -> np.ndarray:
        values = self.preprocessing.apply(rgb, *self.input_shape)
        tensor = np.ascontiguousarray(values.transpose(2, 0, 1) if self._channels_first else values)
        output = self._runtime(tensor[None])
        if output.dtype.kind != "f" or output.ndim not in (3, 4) or len(output) != 1:
            raise ValueError(f"its output is {output.dtype} {list(output.shape)}, not a picture of floats")
        if not np.isfinite(output).all():
            raise ValueError("its output is not finite")
        return np.ascontiguousarray(self._as_planes(output), np.float32)

    def _as_planes(self, output: np.ndarray) -> np.ndarray:
        """Of the two layouts, the one with the input's proportions. The input's own layout settles a tie."""
        if output.ndim == 3:
            return output
        first, last = output[0], output[0].transpose(2, 0, 1)
        height, width = self.input_shape
        return min(
            (first, last) if self._channels_first else (last, first),
            key=lambda planes: abs(np.log(planes.shape[1] * width / (planes.shape[2] * height))),
        )


def _are_probabilities(scores: np.ndarray) -> bool:
    in_range = scores.min() >= -_OVERSHOOT and scores.max() <= 1 + _OVERSHOOT
    return bool(in_range and (len(scores) == 1 or np.abs(scores.sum(axis=0) - 1).max() <= _OVERSHOOT))
