"""The twin of `Finder.scan`."""

import math
from typing import Any

import numpy as np

from ..runtime.finder import CELL, SCANNER_OUTPUTS, SHIFT, THERE, TYPICAL
from ..runtime.finding import FARTHEST
from ..runtime.records import Array
from ..runtime.specimens import ALIKE, NEAR
from ..runtime.tiles import Tile
from .convnet import run, start_of
from .jit import helper, kernel
from .patch import magnitude
from .pointers import at, pointer, rounded_up
from .resampling import SCRATCH, sample

TILE = np.dtype([("origin", "c16"), ("step", "f8"), *((name, "i8") for name in Tile._fields[2:])])
_PITCH = rounded_up(SCANNER_OUTPUTS)  # from one cell's outputs to the next's


@kernel
def scan(layers: Array, image: Any, tiles: Array, search: Any, room: int, found: Array) -> Any:
    """Fills `found[0]` with the cells that pass, and `found[1]` with their peaks, which it counts.

    `search` is the first turn, the end of the turns, the lowest logit, and the aspect to give.
    """
    memory = np.empty(4 * room + SCRATCH + 64, np.uint8)
    work, rows = start_of(memory), pointer(np.int64(found.ctypes.data), np.complex128)
    count, origin, step, one = np.int64(0), 0j, 1.0, np.int64(1)
    for index in range(len(tiles)):
        tile, address = tiles[index], work + 3 * room + index % 2 * (room // 2)
        grey, height, width = pointer(address, np.uint8), tile.height, tile.width
        first = (tile.origin - origin) / step
        sample(image, first, tile.step / step + 0j, height, width, work + 4 * room, grey)
        image, origin, step = (address, height, width, width, one, 0 * one), tile.origin, tile.step
        view, corner, pixel = (grey, one, width, height, width), origin, step + 0j
        for turn in range(search[1]):
            if turn >= search[0]:
                cells = run(layers, view, work, room)
                count += _keep(cells, view, tile.margin, corner, pixel, search, at(rows, 3 * count))
            grey, across, down, height, width = view
            view = at(grey, (width - 1) * across), down, -across, width, height
            corner, pixel = corner + pixel * (width - 1), pixel * 1j
    count = _peaks(rows, count, at(rows, 3 * found.shape[1]))
    return count, memory  # numba frees an array after its last use, and pointers do not count


@helper
def _keep(
    cells: Any, view: Any, margin: int, corner: complex, pixel: complex, search: Any, out: Any
) -> int:
    rows, columns, edge = view[3] // CELL, view[4] // CELL, margin // CELL
    first, count = corner + pixel * (margin + 0.5) * (1 + 1j), 0
    for row in range(rows - 2 * edge):
        for column in range(columns - 2 * edge):
            cell = at(cells, ((row + edge) * columns + column + edge) * _PITCH)
            if cell[THERE] > search[2]:
                centre = first + CELL * pixel * column + CELL * 1j * pixel * row
                out[3 * count], out[3 * count + 1] = corrected(centre, TYPICAL * pixel, cell)
                out[3 * count + 2] = complex(np.float64(cell[THERE]), search[3])
                count += 1
    return count


@helper
def corrected(centre: complex, axis: complex, outputs: Any) -> tuple[complex, complex]:
    x, y = _move(outputs[SHIFT]), _move(outputs[SHIFT + 1])
    growth, turn = math.exp(_move(outputs[SHIFT + 2])), _move(outputs[SHIFT + 3])
    change = complex(growth * math.cos(turn), growth * math.sin(turn))
    return centre + axis * complex(x, y), axis * change


@helper
def _move(output: Any) -> Any:
    return min(max(np.float64(output), -FARTHEST), FARTHEST)


@helper
def _peaks(rows: Any, count: int, out: Any) -> int:
    kept = 0
    for index in range(count):
        own, beaten = at(rows, 3 * index), False
        reach = magnitude(own[1])
        for rival in range(count):
            other = at(rows, 3 * rival)
            if other[2].real > own[2].real and magnitude(other[0] - own[0]) < NEAR * reach:
                beaten |= magnitude(other[1] - own[1]) < ALIKE * reach
        if not beaten:
            out[3 * kept], out[3 * kept + 1], out[3 * kept + 2] = own[0], own[1], own[2]
            kept += 1
    return kept
