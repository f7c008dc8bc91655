"""Separates what moves from what does not in video."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from layerflow.errors import DeviceError, InputError, LayerflowError, OutputError

if TYPE_CHECKING:
    from layerflow.api import segment
    from layerflow.model.result import Result
    from layerflow.model.segmenter import Segmenter

__all__ = ["DeviceError", "InputError", "LayerflowError", "OutputError", "Result", "Segmenter", "segment"]

# Loaded on first use, so that the command line answers `--help` without importing numba.
_HOMES = {"segment": "api", "Result": "model.result", "Segmenter": "model.segmenter"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'layerflow' has no attribute {name!r}")
    return getattr(import_module(f"layerflow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
