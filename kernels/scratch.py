"""Lets a CPU program's scratch buffers share memory, so that a frame's work stays in the processor's caches.

A buffer is scratch if it came from `empty`, nothing but launches refers to it, and the first launch that
uses it runs whenever a later one does. It then holds nothing from one replay to the next.
"""

import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from layerflow.kernels.program import Launch

_GAP = 320  # bytes; planes that lie a whole number of pages apart would compete for the same cache sets


@dataclass(eq=False)
class _Buffer:
    block: weakref.ref[np.ndarray]
    address: int
    size: int
    gates: tuple[int, ...] | None = None  # of its first launch
    is_scratch: bool = True
    asides: frozenset[int] = frozenset()
    first: int = 0
    last: int = 0


class _View(NamedTuple):
    buffer: _Buffer
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype


def share_scratch(
    launches: list["Launch"], empties: list[np.ndarray], allocate: Callable[[int], np.ndarray]
) -> None:
    """Rewrites `launches`, and clears `empties`: the two must hold the program's only references."""
    buffers = {id(one.base): _Buffer(weakref.ref(one.base), one.ctypes.data, one.nbytes) for one in empties}
    empties.clear()
    _find_lifetimes(launches, buffers)
    _replace_arguments(launches, lambda value: _describe(value, buffers))
    homes = {
        buffer: (block, buffer.address - block.ctypes.data)
        for buffer in buffers.values()
        if (block := buffer.block()) is not None
    }
    pools = defaultdict(list)
    spans = _aside_spans(launches)
    for buffer in buffers.values():
        if buffer not in homes and buffer.gates is not None:
            pools[_pool_of(buffer, spans)].append(buffer)
    for pool in pools.values():
        offsets = _pack(pool)
        arena = allocate(max(offsets[buffer] + buffer.size for buffer in pool))
        homes |= {buffer: (arena, offsets[buffer]) for buffer in pool}
    _replace_arguments(launches, lambda value: _rebuild(value, homes))


def _replace_arguments(launches: list["Launch"], change: Callable[[Any], Any]) -> None:
    launches[:] = [launch._replace(arguments=tuple(map(change, launch.arguments))) for launch in launches]


def _find_lifetimes(launches: list["Launch"], buffers: dict[int, _Buffer]) -> None:
    for number, launch in enumerate(launches):
        for value in launch.arguments:
            if buffer := buffers.get(id(value.base)):
                if buffer.gates is None:
                    buffer.gates, buffer.first = launch.gates, number
                buffer.is_scratch &= launch.gates[: len(buffer.gates)] == buffer.gates
                buffer.asides |= {launch.aside}
                buffer.last = number


def _describe(value: Any, buffers: dict[int, _Buffer]) -> Any:
    buffer = buffers.get(id(value.base))
    if buffer is None or not buffer.is_scratch:
        return value
    offset = 0 if value.nbytes == buffer.size else value.ctypes.data - buffer.address
    return _View(buffer, offset, value.shape, value.dtype)


def _rebuild(value: Any, homes: dict[_Buffer, tuple[np.ndarray, int]]) -> Any:
    if not isinstance(value, _View):
        return value
    memory, start = homes[value.buffer]
    return np.ndarray(value.shape, value.dtype, memory, start + value.offset)


def _aside_spans(launches: list["Launch"]) -> dict[int, tuple[int, int]]:
    """For each block, the launches beside which it may run."""
    spans, end = {}, len(launches)
    for number, launch in reversed(list(enumerate(launches))):
        if launch.aside:
            spans[launch.aside] = number, spans.get(launch.aside, (number, end))[1]
        end = number if launch.joins else end
    return spans


def _pool_of(buffer: _Buffer, spans: dict[int, tuple[int, int]]) -> int:
    """What one thread alone uses lies in that thread's pool. The rest lives for as long as both may run."""
    if len(buffer.asides) == 1:
        return min(buffer.asides)
    for start, end in (spans[aside] for aside in buffer.asides if aside):
        buffer.first, buffer.last = min(buffer.first, start), max(buffer.last, end)
    return 0


def _pack(pool: Iterable[_Buffer]) -> dict[_Buffer, int]:
    """Each buffer takes the lowest gap that is free for all its life."""
    offsets: dict[_Buffer, int] = {}
    taken: list[tuple[int, int, int]] = []  # start, end, and the last launch
    for buffer in sorted(pool, key=lambda buffer: buffer.first):
        taken = sorted(stretch for stretch in taken if stretch[2] >= buffer.first)
        size, offset = -(-buffer.size // 64) * 64 + _GAP, 0
        for start, end, _ in taken:
            if start - offset >= size:
                break
            offset = end
        offsets[buffer] = offset
        taken.append((offset, offset + size, buffer.last))
    return offsets
