"""A finder on numba: one kernel call scans a photo's octaves, and one looks at its candidates."""

import functools
from typing import Any

import numpy as np

from ..runtime.finder import (
    CELL,
    CROP,
    SCANNER_OUTPUTS,
    THERE,
    VERIFIER_OUTPUTS,
    VIEW,
    FrozenFinder,
)
from ..runtime.finding import MIRRORED, Finder
from ..runtime.records import Array
from ..runtime.tiles import Tile
from .convnet import CompiledConvNet, run, start_of
from .jit import helper, kernel
from .pointers import at, rounded_up
from .resampling import SCRATCH, layout, sample, standardise

_TILE = np.dtype([("origin", "c16"), ("step", "f8"), *((n, "i8") for n in Tile._fields[2:])])
_PITCH = rounded_up(SCANNER_OUTPUTS)  # from one cell's outputs to the next's


class CompiledFinder(Finder):
    """Of an image that is not in bytes, numpy reads the pixels and only the networks are ours."""

    scanner: CompiledConvNet
    verifier: CompiledConvNet

    def __init__(self, frozen: FrozenFinder) -> None:
        super().__init__(frozen)
        self.scanner, self.verifier = map(CompiledConvNet, (frozen.scanner, frozen.verifier))
        self._room, self._bar = self.verifier.room(CROP, CROP), np.float32(frozen.propose_above)
        self._prepared = functools.lru_cache(256)(self._prepare)

    def _prepare(self, tiles: tuple[Tile, ...]) -> tuple[Array, int, int]:
        """The tiles as records, the room for a buffer at any turn, and the number of cells."""
        sizes = [(tile.height, tile.width) for tile in tiles]
        room = max(self.scanner.room(*size[::order]) for size in sizes for order in (1, -1))
        return np.array(list(tiles), _TILE), room, sum(h * w for h, w in sizes) // CELL**2

    def cells(self, pixels: Array, tiles: tuple[Tile, ...], turns: range) -> tuple[Array, ...]:
        if pixels.dtype != np.uint8:
            return super().cells(pixels, tiles, turns)
        records, room, most = self._prepared(tiles)
        outputs = np.empty((most * len(turns), SCANNER_OUTPUTS), np.float32)
        frames = np.empty((2, len(outputs)), np.complex128)
        search = turns.start, turns.stop, self._bar
        count, _ = _scan(
            self.scanner.layers, layout(pixels), records, search, room, outputs, frames
        )
        return outputs[:count], frames[0, :count], frames[1, :count]

    def look(self, pixels: Array, centres: Array, axes: Array, mirrored: bool = False) -> Array:
        if pixels.dtype != np.uint8:
            return super().look(pixels, centres, axes, mirrored)
        outputs = np.empty((len(centres), VERIFIER_OUTPUTS), np.float32)
        frames = np.array([centres, axes / VIEW], np.complex128)
        _look(self.verifier.layers, layout(pixels), frames, mirrored, self._room, outputs)
        return outputs


@kernel
def _scan(
    layers: Array, image: Any, tiles: Array, search: Any, room: int, outputs: Array, frames: Array
) -> tuple[int, Array]:
    memory = np.empty(4 * room + SCRATCH + 64, np.uint8)
    work, count, origin, step = start_of(memory), 0, 0j, 1.0
    for index in range(len(tiles)):
        tile, offset = tiles[index], 3 * room + index % 2 * (room // 2)
        grey, moved = at(work, offset), tile.origin - origin
        first = complex(moved.real * (1 / step), moved.imag * (1 / step))  # as numpy divides
        sample(
            image, first, tile.step / step + 0j, tile.height, tile.width, at(work, 4 * room), grey
        )
        address = ((np.int64(memory.ctypes.data) + 63) & -64) + offset
        image = address, tile.height, tile.width, tile.width, np.int64(1), np.int64(0)
        origin, step = tile.origin, tile.step
        view, corner, pixel = (
            (grey, np.int64(1), tile.width, tile.height, tile.width),
            origin,
            step + 0j,
        )
        for turn in range(search[1]):
            if turn >= search[0]:
                cells = run(layers, view, work, room)
                count = _keep(
                    cells, view, tile.margin, corner, pixel, search[2], count, outputs, frames
                )
            grey, across, down, height, width = view
            view = at(grey, (width - 1) * across), down, -across, width, height
            corner, pixel = corner + pixel * (width - 1), pixel * 1j
    return count, memory  # numba frees an array after its last use, and pointers do not count


@helper
def _keep(
    cells: Any,
    view: Any,
    margin: int,
    corner: complex,
    pixel: complex,
    bar: float,
    count: int,
    outputs: Array,
    frames: Array,
) -> int:
    """Append the cells that pass. Returns how many there now are."""
    rows, columns, edge = view[3] // CELL, view[4] // CELL, margin // CELL
    first = corner + pixel * (margin + 0.5) * (1 + 1j)
    for row in range(rows - 2 * edge):
        for column in range(columns - 2 * edge):
            cell = at(cells, ((row + edge) * columns + column + edge) * _PITCH)
            if cell[THERE] > bar:
                for output in range(SCANNER_OUTPUTS):
                    outputs[count, output] = cell[output]
                frames[0, count] = first + CELL * pixel * column + CELL * 1j * pixel * row
                frames[1, count] = pixel
                count += 1
    return count


@kernel
def _look(layers: Array, image: Any, frames: Array, mirrored: bool, room: int, out: Array) -> Array:
    memory = np.empty(4 * room + SCRATCH + 64, np.uint8)
    work, side = start_of(memory), np.int64(CROP)
    grey, across = at(work, 3 * room), -1 if mirrored else 1
    for index in range(len(out)):
        step = frames[1, index]
        origin = frames[0, index] - step * ((CROP - 1) / 2 * (1 + 1j))
        sample(image, origin, step, side, side, at(work, 4 * room), grey)
        standardise(grey, side * side)
        outputs = run(
            layers, (at(grey, mirrored * (side - 1)), across, side, side, side), work, room
        )
        for output in range(VERIFIER_OUTPUTS):
            out[index, output] = outputs[output] * MIRRORED[output] if mirrored else outputs[output]
    return memory
