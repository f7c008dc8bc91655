"""Lets a CPU program's scratch buffers share memory, so that a frame's work stays in the processor's caches.

A buffer is scratch if it came from `empty`, nothing but launches refers to it, and the first launch that
uses it runs whenever a later one does. It then holds nothing from one replay to the next.
"""

import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from layerflow.kernels.cpu_abi import address_of
from layerflow.kernels.language import Array

if TYPE_CHECKING:
    from layerflow.kernels.program import Launch

_GAP = 320  # bytes; planes that lie a whole number of pages apart would compete for the same cache sets


@dataclass(eq=False)
class _Buffer:
    block: weakref.ref[np.ndarray]
    size: int
    uses: list[tuple[list[Any], int]] = field(default_factory=list)  # a launch's arguments, and a place there
    asides: set[int] = field(default_factory=set)
    gates: tuple[int, ...] = ()  # of its first launch
    is_written_first: bool = True
    first: int = 0
    last: int = 0


def share_scratch(
    launches: list["Launch"], empties: list[Array], allocate: Callable[[int], np.ndarray]
) -> None:
    """Rewrites the launches' arguments and clears `empties`, which hold the program's only references."""
    buffers = {id(one.base): _Buffer(weakref.ref(one.base), one.nbytes) for one in empties}
    starts = {id(one.base): address_of(one) for one in empties}
    empties.clear()
    _find_uses(launches, buffers)
    pools, spans = defaultdict(list), _aside_spans(launches)
    for key, buffer in buffers.items():
        if buffer.uses and buffer.is_written_first and _let_go(buffer, starts[key]):
            pools[_pool_of(buffer, spans)].append(buffer)
    for pool in pools.values():
        offsets = _pack(pool)
        arena = allocate(max(offsets[buffer] + buffer.size for buffer in pool))
        for buffer in pool:
            _move_in(buffer, arena, offsets[buffer])


def _find_uses(launches: list["Launch"], buffers: dict[int, _Buffer]) -> None:
    for number, launch in enumerate(launches):
        for place, value in enumerate(launch.arguments):
            if buffer := buffers.get(id(value.base)):
                if not buffer.uses:
                    buffer.gates, buffer.first = launch.gates, number
                buffer.is_written_first &= launch.gates[: len(buffer.gates)] == buffer.gates
                buffer.asides.add(launch.aside)
                buffer.uses.append((launch.arguments, place))
                buffer.last = number


def _let_go(buffer: _Buffer, start: int) -> bool:
    """Puts descriptions in place of its views. If its memory outlives that, it moves straight back."""
    for arguments, place in buffer.uses:
        view = arguments[place]
        arguments[place] = (
            view.shape,
            view.dtype,
            0 if view.nbytes == buffer.size else address_of(view) - start,
        )
    del view
    if (block := buffer.block()) is not None:
        _move_in(buffer, block, start - address_of(block))
    return block is None


def _move_in(buffer: _Buffer, memory: np.ndarray, start: int) -> None:
    for arguments, place in buffer.uses:
        shape, dtype, offset = arguments[place]
        arguments[place] = np.ndarray(shape, dtype, memory, start + offset)


def _aside_spans(launches: list["Launch"]) -> dict[int, tuple[int, int]]:
    """For each block, the launches beside which it may run."""
    spans: dict[int, tuple[int, int]] = {}
    end = len(launches)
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
