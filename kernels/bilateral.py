"""The high-dimensional Gaussian filter over position and colour.

Pixels are spread onto a 5-D grid, blurred there and read back with the same weights, so the filter is
symmetric. The grid has one row of cells for each colour that occurs in the picture, so it needs no hashing.
"""

from functools import cache
from math import ceil, prod, sqrt

import numpy as np

from layerflow.kernels.colour import YUV_TO_RGB
from layerflow.kernels.language import (
    Array,
    Index,
    IntPlane,
    Ints,
    Kernel,
    Plane,
    Planes,
    Values,
    add_at,
    inline,
)
from layerflow.kernels.maths import mix
from layerflow.kernels.planes import clear
from layerflow.kernels.program import Ops

# Spreading, blurring by (1, 2, 1) and reading back add up to these standard deviations, in grid steps.
_SPACE_SIGMA_IN_STEPS = sqrt(1 / 2 + 2 / 6)
_COLOUR_SIGMA_IN_STEPS = sqrt(1 / 2 + 2 / 12)
_UNIT = 4096.0  # of the fixed-point sums
_NEGLIGIBLE = 0.004


@inline
def colour_bin(picture: Planes, y: int, x: int, luma_step: float, chroma_step: float, side: int) -> int:
    """An index into a box of colours, `side` bins along U and V, with empty bins all round."""
    middle = 0.5 * float(side)
    u = int(picture[1, y, x] / chroma_step + middle)
    v = int(picture[2, y, x] / chroma_step + middle)
    return (int(picture[0, y, x] / luma_step + 1.0) * side + u) * side + v


def colour_box(luma_step: float, chroma_step: float) -> tuple[int, int, int]:
    """The box's shape. Its side is odd, so that grey lies in the middle of a bin."""
    side = 2 * ceil(128 / chroma_step) + 3
    return int(256 / luma_step) + 3, side, side


@cache
def _reachable_bins(luma_step: float, chroma_step: float) -> int:
    """An upper bound on the bins that RGB colours fall into: most of the box lies outside the RGB cube."""
    depth, side, _ = colour_box(luma_step, chroma_step)
    steps = np.array([luma_step, chroma_step, chroma_step])
    centres = (np.indices((depth, side, side)).reshape(3, -1).T + 0.5 - (1, side / 2, side / 2)) * steps
    reach = 128.5 + np.abs(YUV_TO_RGB) @ steps / 2
    return int((np.abs(centres @ YUV_TO_RGB.T - 127.5) <= reach).all(axis=1).sum())


@Kernel
def _bin_colours(
    y: Index, x: Index, bins: IntPlane, picture: Planes, luma_step: float, chroma_step: float, side: int
) -> None:
    bins[y, x] = colour_bin(picture, y, x, luma_step, chroma_step, side)


@Kernel
def _mark_colours(y: Index, x: Index, row_of_bin: Ints, bins: IntPlane) -> None:
    row_of_bin[bins[y, x]] = 1


@Kernel
def _number_colours(i: Index, row_of_bin: Ints, bin_of_row: Ints, colours: Ints) -> None:
    """Row 0 stays empty, and stands for every absent colour. No result depends on the rows' order."""
    if row_of_bin[i] != 0:
        row = add_at(colours, 0, 1) + 1
        row_of_bin[i] = row
        bin_of_row[row] = i


@Kernel
def _locate(
    y: Index,
    x: Index,
    corners: IntPlane,
    bins: IntPlane,
    row_of_bin: Ints,
    density: float,
    pitch: int,
    cells: int,
) -> None:
    cell = (int(float(y) * density) + 1) * pitch + int(float(x) * density) + 1
    corners[y, x] = row_of_bin[bins[y, x]] * cells + cell


@inline
def _within_cell(index: int, density: float) -> float:
    position = float(index) * density
    return position - float(int(position))


@inline
def _spread(sums: Ints, corner: int, pitch: int, down: float, across: float, amount: float) -> None:
    lower = _UNIT * amount * down
    upper = _UNIT * amount - lower
    add_at(sums, corner, int(upper - upper * across + 0.5))
    add_at(sums, corner + 1, int(upper * across + 0.5))
    add_at(sums, corner + pitch, int(lower - lower * across + 0.5))
    add_at(sums, corner + pitch + 1, int(lower * across + 0.5))


@Kernel
def _splat(
    y: Index, x: Index, sums: Ints, values: Plane, corners: IntPlane, density: float, pitch: int
) -> None:
    if values[y, x] > _NEGLIGIBLE:
        _spread(sums, corners[y, x], pitch, _within_cell(y, density), _within_cell(x, density), values[y, x])


@Kernel
def _take_counts(k: Index, cell: Index, counts: Plane, sums: IntPlane, colours: Ints) -> None:
    if k >= colours[0]:
        return
    counts[k + 1, cell] = float(sums[k + 1, cell]) / _UNIT
    sums[k + 1, cell] = 0


@Kernel
def _take_signed(
    k: Index, cell: Index, out: Plane, sums: IntPlane, counts: Plane, scales: Plane, colours: Ints
) -> None:
    if k >= colours[0]:
        return
    out[k + 1, cell] = scales[k + 1, cell] * (2.0 * float(sums[k + 1, cell]) / _UNIT - counts[k + 1, cell])
    sums[k + 1, cell] = 0


@inline
def _along_v(grid: Plane, row_of_bin: Ints, centre: int, cell: int) -> float:
    sides = grid[row_of_bin[centre - 1], cell] + grid[row_of_bin[centre + 1], cell]
    return grid[row_of_bin[centre], cell] + 0.5 * sides


@inline
def _along_uv(grid: Plane, row_of_bin: Ints, centre: int, cell: int, side: int) -> float:
    sides = _along_v(grid, row_of_bin, centre - side, cell) + _along_v(grid, row_of_bin, centre + side, cell)
    return _along_v(grid, row_of_bin, centre, cell) + 0.5 * sides


@Kernel
def _blur_colours(
    k: Index,
    cell: Index,
    out: Plane,
    grid: Plane,
    row_of_bin: Ints,
    bin_of_row: Ints,
    colours: Ints,
    side: int,
) -> None:
    if k >= colours[0]:
        return
    centre = bin_of_row[k + 1]
    darker = _along_uv(grid, row_of_bin, centre - side * side, cell, side)
    lighter = _along_uv(grid, row_of_bin, centre + side * side, cell, side)
    out[k + 1, cell] = _along_uv(grid, row_of_bin, centre, cell, side) + 0.5 * (darker + lighter)


@inline
def _along_x(grid: Plane, row: int, cell: int) -> float:
    return grid[row, cell] + 0.5 * (grid[row, cell - 1] + grid[row, cell + 1])


@inline
def _around(grid: Plane, row: int, cell: int, pitch: int) -> float:
    return _along_x(grid, row, cell) + 0.5 * (
        _along_x(grid, row, cell - pitch) + _along_x(grid, row, cell + pitch)
    )


@Kernel
def _blur_to_scales(k: Index, i: Index, scales: Plane, grid: Plane, colours: Ints, pitch: int) -> None:
    if k >= colours[0]:
        return
    scales[k + 1, i + pitch + 1] = 1.0 / sqrt(_around(grid, k + 1, i + pitch + 1, pitch) + 1.0)


@Kernel
def _blur_cells(
    k: Index, i: Index, out: Plane, grid: Plane, scales: Plane, colours: Ints, pitch: int
) -> None:
    if k >= colours[0]:
        return
    out[k + 1, i + pitch + 1] = scales[k + 1, i + pitch + 1] * _around(grid, k + 1, i + pitch + 1, pitch)


@Kernel
def _own_weights(
    y: Index, x: Index, own: Plane, scales: Values, corners: IntPlane, density: float, pitch: int
) -> None:
    """What the filter would hand each pixel back of its own value."""
    corner = corners[y, x]
    down = _within_cell(y, density)
    across = _within_cell(x, density)
    a = scales[corner] * (1.0 - down) * (1.0 - across)
    b = scales[corner + 1] * (1.0 - down) * across
    c = scales[corner + pitch] * down * (1.0 - across)
    d = scales[corner + pitch + 1] * down * across
    own[y, x] = a * a + b * b + c * c + d * d + (a + d) * (b + c) + 0.5 * (a * d + b * c)


@Kernel
def _slice(
    y: Index,
    x: Index,
    out: Plane,
    grid: Values,
    values: Plane,
    own: Plane,
    corners: IntPlane,
    density: float,
    pitch: int,
) -> None:
    corner = corners[y, x]
    across = _within_cell(x, density)
    upper = mix(grid[corner], grid[corner + 1], across)
    lower = mix(grid[corner + pitch], grid[corner + pitch + 1], across)
    out[y, x] = mix(upper, lower, _within_cell(y, density)) - own[y, x] * (2.0 * values[y, x] - 1.0)


class BilateralFilter:
    """Built once for a YUV picture and applied many times. It is normalised as D^-1/2 K D^-1/2."""

    def __init__(
        self, ops: Ops, picture: Array, space_sigma: float, luma_sigma: float, chroma_sigma: float
    ) -> None:
        self._ops, self._shape = ops, picture.shape[1:]
        density = _SPACE_SIGMA_IN_STEPS / space_sigma  # cells a pixel
        colour_steps = luma_sigma / _COLOUR_SIGMA_IN_STEPS, chroma_sigma / _COLOUR_SIGMA_IN_STEPS
        box = colour_box(*colour_steps)
        # A colour's cells lie row after row, with an empty one between rows and empty rows at both ends.
        down, across = (int(side * density) + 2 for side in self._shape)
        pitch = across + 1
        inner_cells = ceil(down * pitch / 16) * 16
        cells = ceil((inner_cells + 2 * pitch + 2) / 16) * 16
        rows = _reachable_bins(*colour_steps)
        self._all_cells, self._inner_cells = (rows, cells), (rows, inner_cells)
        self._pitch, self._side = pitch, box[1]

        bins, corners = ops.empty(self._shape, np.int32), ops.empty(self._shape, np.int32)
        self._row_of_bin, self._bin_of_row = (
            ops.empty((prod(box),), np.int32),
            ops.empty((rows + 1,), np.int32),
        )
        self._colours = ops.empty((1,), np.int32)
        clear(ops, self._row_of_bin)
        clear(ops, self._colours)
        ops.run(_bin_colours, self._shape, bins, picture, *colour_steps, self._side)
        ops.run(_mark_colours, self._shape, self._row_of_bin, bins)
        ops.run(_number_colours, (prod(box),), self._row_of_bin, self._bin_of_row, self._colours)
        ops.run(_locate, self._shape, corners, bins, self._row_of_bin, density, pitch, cells)
        self._places = corners, density, pitch

        self._sums = ops.zeros((rows + 1, cells), np.int32)
        self._counts, self._scales, self._grid, self._blurred = (
            ops.zeros((rows + 1, cells)) for _ in range(4)
        )
        self._own, self._message = ops.empty(self._shape), ops.empty(self._shape)
        ops.run(
            _splat,
            self._shape,
            self._sums.reshape(-1),
            ops.upload(np.ones(self._shape, np.float32)),
            *self._places,
        )
        ops.run(_take_counts, self._all_cells, self._counts, self._sums, self._colours)
        self._blur_colours(self._counts)
        ops.run(_blur_to_scales, self._inner_cells, self._scales, self._blurred, self._colours, pitch)
        ops.run(_own_weights, self._shape, self._own, self._scales.reshape(-1), *self._places)

    def _blur_colours(self, grid: Array) -> None:
        tables = self._row_of_bin, self._bin_of_row, self._colours, self._side
        self._ops.run(_blur_colours, self._all_cells, self._blurred, grid, *tables)

    def message(self, q: Array) -> Array:
        """For each pixel, the weighted sum of 2q - 1 over all the others. The next call overwrites it.

        Only q is spread, since it is 0 in most pixels; the -1 comes from the counts.
        """
        ops, grid = self._ops, self._grid
        ops.run(_splat, self._shape, self._sums.reshape(-1), q, *self._places)
        ops.run(_take_signed, self._all_cells, grid, self._sums, self._counts, self._scales, self._colours)
        self._blur_colours(grid)
        ops.run(_blur_cells, self._inner_cells, grid, self._blurred, self._scales, self._colours, self._pitch)
        ops.run(_slice, self._shape, self._message, grid.reshape(-1), q, self._own, *self._places)
        return self._message
