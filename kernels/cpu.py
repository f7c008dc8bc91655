"""The CPU as a device. Kernels run on the calling thread, without the GIL."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from math import prod
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from layerflow.errors import InputError
from layerflow.kernels.cpu_compiler import entry_point
from layerflow.kernels.language import Array, Kernel
from layerflow.kernels.program import Device, Launch, Shape, is_on_gpu

_CACHE_LINE = 64


class Cpu(Device):
    name = "cpu"

    def empty(self, shape: Shape, dtype: DTypeLike = np.float32) -> Array:
        return _aligned(np.empty, shape, dtype)

    def zeros(self, shape: Shape, dtype: DTypeLike = np.float32) -> Array:
        return _aligned(np.zeros, shape, dtype)

    def write(self, target: Array, values: Array) -> None:
        np.copyto(target, values)

    def download(self, array: Array) -> np.ndarray:
        return array

    def adopt(self, array: Any) -> tuple[Array, bool]:
        if is_on_gpu(array):
            raise InputError('the frame is on a GPU, but the segmenter runs on the CPU: use device="cuda"')
        return self.upload(np.asarray(array)), True

    def hand_over(self, array: Array) -> Array:
        return array

    def array_library(self) -> AbstractContextManager[ModuleType]:
        return nullcontext(np)

    def run(self, kernel: Kernel, grid: Shape, *arguments: Any) -> None:
        entry_point(kernel)(*grid, *kernel.check(grid, arguments))

    def prepare(self, launches: list[Launch]) -> Callable[[], None]:
        calls = [
            (None if gate is None else gate.data, entry_point(kernel), (*grid, *map(_unboxed, arguments)))
            for kernel, grid, arguments, gate in launches
        ]

        def replay() -> None:
            for gate, function, arguments in calls:
                if gate is None or gate[0]:
                    function(*arguments)

        return replay


def _aligned(allocate: Callable[..., np.ndarray], shape: Shape, dtype: DTypeLike) -> np.ndarray:
    """numpy aligns to 16 bytes only, which makes every wide load straddle two cache lines."""
    block = allocate(prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, block, -block.ctypes.data % _CACHE_LINE)


def _unboxed(argument: Any) -> Any:
    return argument.item() if isinstance(argument, np.generic) else argument
