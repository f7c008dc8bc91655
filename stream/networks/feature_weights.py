"""The weights of DINOv2-small, from the hub or a folder."""

from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from layerflow.errors import ModelError
from layerflow.model.dinov2 import WIDTH
from layerflow.model.presets import DINOV2
from layerflow.networks.hub import fetch

_REPOSITORY, _REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_FILE = "model.safetensors"
_WITHOUT = "or run without them: --features none"


@cache
def _read(path: Path) -> dict[str, np.ndarray]:
    try:
        weights = load_file(path)
    except (OSError, SafetensorError) as error:
        raise ModelError(
            f"can't read {path} ({error}): put the weights of {_REPOSITORY} there, {_WITHOUT}"
        ) from error
    if np.shape(weights.get("embeddings.cls_token", ())) != (1, 1, WIDTH):
        raise ModelError(f"{path} is another model: put the weights of {_REPOSITORY} there, {_WITHOUT}")
    return weights


def load_weights(name: str | PathLike[str]) -> dict[str, np.ndarray]:
    """`name` is "dinov2", for the hub's copy, or a folder that holds the file."""
    if name != DINOV2:
        return _read(Path(name) / _FILE)
    advice = f"give --features a folder that holds its {_FILE}, {_WITHOUT}"
    return _read(fetch(_REPOSITORY, _FILE, advice, _REVISION)[0])
