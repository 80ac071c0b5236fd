"""Draw training scenes on the CPU. `samples.augment.render` in training defines it."""

from typing import Any

import numpy as np

from ..runtime.records import Array
from .canvas import sample
from .engine import row
from .jit import helper, kernel
from .pointers import at
from .vectors import convert, greater, lesser, load, ramp, store

_MARGIN = 8  # floats to each side of a row, for the blur to run into


@helper
def _warp_row(tile: Any, tile_side: int, mesh: Any, nodes: int, y: int, out: Any) -> None:
    upper, share = at(mesh, y // 8 * nodes * 2), np.float32(y % 8 / 8)
    lower, across = at(upper, nodes * 2), convert(ramp(8), np.float32) * 0.125
    x0, y0 = upper[0] + (lower[0] - upper[0]) * share, upper[1] + (lower[1] - upper[1]) * share
    for i in range(2, 2 * nodes, 2):
        x1 = upper[i] + (lower[i] - upper[i]) * share
        y1 = upper[i + 1] + (lower[i + 1] - upper[i + 1]) * share
        xs = convert((across * (x1 - x0) + x0) * 65536.0, np.int32)
        ys = convert((across * (y1 - y0) + y0) * 65536.0, np.int32)
        store(out, 4 * i - 8, convert(sample(tile, tile_side, xs, ys), np.float32) * (1 / 65536))
        x0, y0 = x1, y1


@helper
def _cover(
    line: Any, tile_side: int, shift: int, span: Any, tone: Any, side: int, out: Any
) -> None:
    first, last = span
    start = min(max(int(np.ceil(first)), 0), side)
    place = (start + shift) % tile_side
    for x in range(start, min(int(np.ceil(last)), side)):
        out[x] = tone[0] + tone[1] * line[place]
        place = place + 1 if place + 1 < tile_side else 0


@helper
def _finish_row(rows: Any, y: int, side: int, blur: Any, tone: Any, noise: Any, out: Any) -> None:
    """Blur down the columns into the spare last row, then along it, and map the tone."""
    line = at(rows, side * side + _MARGIN)
    for x in range(0, side, 8):
        value = load(rows, y * side + x, 8) * blur[0]
        for reach in range(1, 4):
            above, below = max(y - reach, 0) * side, min(y + reach, side - 1) * side
            value = value + (load(rows, above + x, 8) + load(rows, below + x, 8)) * blur[reach]
        store(line, x, value)
    for reach in range(1, 4):
        line[-reach], line[side - 1 + reach] = line[0], line[side - 1]
    for x in range(0, side, 8):
        value = load(line, x, 8) * blur[0]
        for reach in range(1, 4):
            value = value + (load(line, x - reach, 8) + load(line, x + reach, 8)) * blur[reach]
        value = (value * tone[2] + tone[1]) * value + load(noise, x, 8) * tone[3] + (tone[0] + 0.5)
        store(out, x, convert(convert(lesser(greater(value, 0.0), 255.0), np.int32), np.uint8))


@kernel
def render(tiles: Array, recipe: Any, noise: Array, grain: tuple[int, int], out: Array) -> Array:
    """Scene n shows tile n, and is covered by tile n - 1."""
    mesh, keep, patch, shifts, blur, tone = recipe
    tile_side, side = tiles.shape[1], out.shape[1]
    memory = np.empty((side + 1) * side + 2 * _MARGIN, np.float32)
    rows = row(memory, 0, np.float32)
    for n in range(len(out)):
        tile, other = row(tiles, n, np.uint8), row(tiles, (n - 1) % len(tiles), np.uint8)
        for y in range(side):
            target, node, share = at(rows, y * side), y // 8, y % 8 / 8
            _warp_row(tile, tile_side, row(mesh, n, np.float32), mesh.shape[1], y, target)
            line = at(other, (shifts[n, 1] - y) % tile_side * tile_side)
            left = keep[n, node, 0] + (keep[n, node + 1, 0] - keep[n, node, 0]) * share
            right = keep[n, node, 1] + (keep[n, node + 1, 1] - keep[n, node, 1]) * share
            _cover(line, tile_side, shifts[n, 0], (0.0, left), (0.0, 1.0), side, target)
            _cover(line, tile_side, shifts[n, 0], (right, float(side)), (0.0, 1.0), side, target)
            down = np.float64(y - patch[n, 1])
            if abs(down) < patch[n, 3]:
                half = patch[n, 2] * np.sqrt(1 - patch[n, 4] * (down / patch[n, 3]) ** 2)
                middle = patch[n, 0] + patch[n, 5] * down
                span, greys = (middle - half, middle + half), (patch[n, 6] + 0.0, patch[n, 7] + 0.0)
                _cover(line, tile_side, shifts[n, 0], span, greys, side, target)
                if patch[n, 8] > 0:
                    for x in range(max(int(np.ceil(span[0])), 0), min(int(np.ceil(span[1])), side)):
                        target[x] += patch[n, 8] * np.sin(patch[n, 9] * x + patch[n, 10] * y)
        taps, curve = row(blur, n, np.float32), row(tone, n, np.float32)
        for y in range(side):
            grains = row(noise, (shifts[n, 2] + y * grain[1]) % grain[0], np.float32)
            _finish_row(rows, y, side, taps, curve, grains, at(row(out, n, np.uint8), y * side))
    return memory
