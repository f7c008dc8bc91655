"""An NVIDIA GPU as a device, through CuPy. Each instance has its own stream."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import cupy
import cupyx
import numpy as np
from numpy.typing import DTypeLike

from layerflow.kernels.cuda_compiler import OPTIONS, cuda_source, launch_parameters
from layerflow.kernels.language import Array, Kernel
from layerflow.kernels.program import Device, Launch, Shape, is_on_gpu

_MOST_PENDING_UPLOADS = 16  # bounds pinned memory when the host runs ahead of the GPU
_compiling = threading.Lock()  # the transpiler's warning filter is not thread-safe


@cache
def _compiled(kernel: Kernel, gpu: int) -> Any:
    with _compiling:
        compiled = cupy.RawKernel(cuda_source(kernel), "launch", OPTIONS)
        compiled.compile()
    return compiled


class Cuda(Device):
    name = "cuda"

    def __init__(self) -> None:
        self._gpu = cupy.cuda.Device()
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self._pending: deque[tuple[Any, np.ndarray]] = deque()
        # Results may be read on other threads, and must not slip into a graph being captured.
        self._lock = threading.RLock()

    @contextmanager
    def _current(self) -> Iterator[None]:
        with self._lock, cupy.cuda.Device(self._gpu.id), self._stream:
            yield

    @contextmanager
    def _between_callers_work(self) -> Iterator[None]:
        """Orders the block after and before the work on the caller's stream. The host does not wait."""
        theirs = cupy.cuda.get_current_stream(self._gpu.id)
        with self._current():
            if theirs is not self._stream:
                self._stream.wait_event(theirs.record())
            yield
            if theirs is not self._stream:
                theirs.wait_event(self._stream.record())

    def empty(self, shape: Shape, dtype: DTypeLike = np.float32) -> Array:
        with self._current():
            return cupy.empty(shape, dtype)

    def zeros(self, shape: Shape, dtype: DTypeLike = np.float32) -> Array:
        with self._current():
            return cupy.zeros(shape, dtype)

    def write(self, target: Array, values: Array) -> None:
        if not isinstance(values, np.ndarray):
            with self._current():
                cupy.copyto(target, values)
            return
        with self._current():
            pinned = cupyx.empty_pinned(values.shape, target.dtype)
            np.copyto(pinned, values)
            target.set(pinned, self._stream)
            self._pending.append((self._stream.record(), pinned))
            while self._pending and (self._pending[0][0].done or len(self._pending) > _MOST_PENDING_UPLOADS):
                self._pending[0][0].synchronize()
                self._pending.popleft()

    def download(self, array: Array) -> np.ndarray:
        with self._current():
            pinned = array.get(self._stream, out=cupyx.empty_pinned(array.shape, array.dtype), blocking=False)
            arrived = self._stream.record()
        arrived.synchronize()
        # Callers may keep thousands of results, which must not pin their memory.
        return pinned.copy()

    def adopt(self, array: Any) -> tuple[Array, bool]:
        if not is_on_gpu(array):
            return self.upload(np.asarray(array)), True
        theirs = cupy.from_dlpack(array)
        with self._between_callers_work():
            return self.upload(theirs), False

    def hand_over(self, array: Array) -> Array:
        # Allocated on the caller's stream, so that CuPy's pool reuses it only in that stream's order.
        with cupy.cuda.Device(self._gpu.id):
            theirs = cupy.empty(array.shape, array.dtype)
        with self._between_callers_work():
            self.write(theirs, array)
        return theirs

    def run(self, kernel: Kernel, grid: Shape, *arguments: Any) -> None:
        with self._current():
            self._launch(Launch(kernel, grid, kernel.check(grid, arguments), None))

    def _launch(self, launch: Launch) -> None:
        _compiled(launch.kernel, self._gpu.id)(*launch_parameters(launch))

    def prepare(self, launches: list[Launch]) -> Callable[[], None]:
        with self._current():
            for launch in launches:
                _compiled(launch.kernel, self._gpu.id)  # loading a module is not allowed during capture
            self._stream.begin_capture()
            try:
                for launch in launches:
                    self._launch(launch)
            finally:
                graph = self._stream.end_capture()

        # The graph holds only addresses: the default argument keeps their arrays alive.
        def replay(_buffers: list[Launch] = launches) -> None:
            with self._current():
                graph.launch(self._stream)

        return replay
