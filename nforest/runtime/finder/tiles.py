"""How a search is cut up: into octaves, and each into tiles that bound its memory and its time."""

import functools
import itertools
import math
from typing import NamedTuple

from .frozen import CELL, SPAN

MARGIN = 2 * CELL  # pixels round a tile, which its neighbours answer for
_LARGEST = 512 * 512  # pixels in a tile
_LEAST_CELLS = 4  # across a tile
LEAST_SIDE = 48  # of an octave, with the photo's edges repeated to fill it


class Tile(NamedTuple):
    """A grid of grey pixels. Pixel (u, v) lies at `origin + step * (u + iv)` in the photo."""

    origin: complex
    step: float
    height: int
    width: int
    margin: int = 0  # 0 for a whole octave


@functools.lru_cache(64)
def plan(height: int, width: int, step: float, parts: int = 1) -> tuple[tuple[Tile, ...], ...]:
    """The tiles of each of `parts` shares of a search, whose finest octave has this `step`."""
    octaves = _octaves(height, width, step)
    largest = min(_LARGEST, sum(map(_area, octaves)) / parts)
    tiles = [tile for octave in octaves for tile in _cut(octave, largest)]
    total, done = sum(map(_area, tiles)), 0
    shares: list[list[Tile]] = [[] for _ in range(parts)]
    for tile in tiles:
        shares[parts * (2 * done + _area(tile)) // (2 * total)].append(tile)
        done += _area(tile)
    return tuple(map(tuple, shares))


def _area(tile: Tile) -> int:
    return tile.height * tile.width


def _octaves(height: int, width: int, step: float) -> list[Tile]:
    """Each is centred on the one before, on whole pixels. The last sees more than the photo."""
    octaves: list[Tile] = []
    if max(height, width) < SPAN * step * 0.75 or min(height, width) < SPAN * step / 4:
        return octaves
    finer = Tile(0j, 1, height, width)
    while not octaves or SPAN * step < 1.4 * math.sqrt(height * width):
        rows, columns = (
            max(LEAST_SIDE, CELL * math.ceil(s / step / CELL)) for s in (height, width)
        )
        ratio = step / finer.step
        left, top = (finer.width - ratio * columns) // 2, (finer.height - ratio * rows) // 2
        first = complex(left, top) + (ratio - 1) / 2 * (1 + 1j)
        finer = Tile(finer.origin + finer.step * first, step, rows, columns)
        octaves.append(finer)
        step *= 2
    return octaves


def _cut(octave: Tile, largest: float) -> list[Tile]:
    if _area(octave) <= max(largest, LEAST_SIDE**2):
        return [octave]
    side = max(math.sqrt(largest), _LEAST_CELLS * CELL)
    return [
        Tile(
            octave.origin + octave.step * complex(left - MARGIN, top - MARGIN),
            octave.step,
            bottom - top + 2 * MARGIN,
            right - left + 2 * MARGIN,
            MARGIN,
        )
        for top, bottom in _spans(octave.height, side)
        for left, right in _spans(octave.width, side)
    ]


def _spans(length: int, side: float) -> list[tuple[int, int]]:
    count = math.ceil(length / side)
    return list(itertools.pairwise(length // CELL * n // count * CELL for n in range(count + 1)))
