"""The CPU as a device. Kernels run without the GIL, on the calling thread and one helper."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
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
from layerflow.kernels.scratch import share_scratch

_CACHE_LINE = 64
_Call = tuple[memoryview | None, Callable[..., None], tuple[Any, ...]]  # gate, kernel and arguments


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

    def share_scratch(self, launches: list[Launch], empties: list[Array]) -> None:
        share_scratch(launches, empties, lambda size: self.zeros((size,), np.uint8))

    def prepare(self, launches: list[Launch]) -> Callable[[], None]:
        blocks: list[tuple[Launch, list[_Call]]] = []
        for launch in launches:
            if not blocks or launch.joins or launch.aside != blocks[-1][0].aside:
                blocks.append((launch, []))
            gate = None if launch.gate is None else launch.gate.data
            blocks[-1][1].append(
                (gate, entry_point(launch.kernel), (*launch.grid, *map(_unboxed, launch.arguments)))
            )
        helper = ThreadPoolExecutor(1, "layerflow-aside")

        def replay() -> None:
            handed_over: list[tuple[Future[None], list[_Call]]] = []
            try:
                for first, calls in blocks:
                    if first.joins:
                        _finish(handed_over)
                    if first.aside:
                        handed_over.append((helper.submit(_call_all, calls), calls))
                    else:
                        _call_all(calls)
            finally:
                _finish(handed_over)

        return replay


def _call_all(calls: list[_Call]) -> None:
    for gate, function, arguments in calls:
        if gate is None or gate[0]:
            function(*arguments)


def _finish(handed_over: list[tuple[Future[None], list[_Call]]]) -> None:
    """What the helper has not begun is done here, so a busy second core holds nothing up."""
    while handed_over:
        future, calls = handed_over.pop()
        if future.cancel():
            _call_all(calls)
        else:
            future.result()


def _aligned(allocate: Callable[..., np.ndarray], shape: Shape, dtype: DTypeLike) -> np.ndarray:
    """numpy aligns to 16 bytes only, which makes every wide load straddle two cache lines."""
    block = allocate(prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, block, -block.ctypes.data % _CACHE_LINE)


def _unboxed(argument: Any) -> Any:
    return argument.item() if isinstance(argument, np.generic) else argument
