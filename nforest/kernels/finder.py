"""A finder on numba: one kernel call scans a photo's octaves, and one verifies its candidates."""

import functools

import numpy as np

from ..runtime.finder import CELL, CROP, FrozenFinder
from ..runtime.finding import Finder
from ..runtime.records import Array
from ..runtime.specimens import NONE, Specimens
from ..runtime.tiles import Tile
from .convnet import CompiledConvNet
from .resampling import layout, resample
from .scanning import TILE, scan
from .verifying import verify


class CompiledFinder(Finder):
    """Of an image that is not in bytes, numpy reads the pixels and only the networks are ours."""

    resample = staticmethod(resample)
    scanner: CompiledConvNet
    verifier: CompiledConvNet

    def __init__(self, frozen: FrozenFinder) -> None:
        super().__init__(frozen)
        self.scanner, self.verifier = map(CompiledConvNet, (frozen.scanner, frozen.verifier))
        self._bar, self._aspect = np.float32(frozen.propose_above), float(frozen.aspect)
        self._room, evidence = self.verifier.room(CROP, CROP), frozen.evidence
        self._weights = float(evidence.scanner), float(evidence.verifier), float(evidence.bias)
        self._prepared = functools.lru_cache(256)(self._prepare)

    def _prepare(self, tiles: tuple[Tile, ...]) -> tuple[Array, int, int]:
        """The tiles as records, the room for a buffer at any turn, and the number of cells."""
        sizes = [(tile.height, tile.width) for tile in tiles]
        room = max(self.scanner.room(*size[::order]) for size in sizes for order in (1, -1))
        return np.array(list(tiles), TILE), room, sum(h * w for h, w in sizes) // CELL**2

    def scan(self, pixels: Array, tiles: tuple[Tile, ...], turns: range) -> Specimens:
        if pixels.dtype != np.uint8:
            return super().scan(pixels, tiles, turns)
        records, room, cells = self._prepared(tiles)
        found = np.empty((2, cells * len(turns), 3), np.complex128)
        search = turns.start, turns.stop, self._bar, self._aspect
        count, _ = scan(self.scanner.layers, layout(pixels), records, search, room, found)
        return _specimens(found[1, :count].copy()) if count else NONE

    def verify(self, pixels: Array, proposed: Specimens, bar: float) -> tuple[Specimens, Array]:
        if pixels.dtype != np.uint8:
            return super().verify(pixels, proposed, bar)
        found = np.array([proposed.centres, proposed.axes, proposed.logits]).T.copy()
        upright, rule = np.empty(len(found)), (*self._weights, float(bar), self.frozen.symmetric)
        count, _ = verify(self.verifier.layers, layout(pixels), rule, self._room, found, upright)
        return _specimens(found[:count]), upright[:count]


def _specimens(rows: Array) -> Specimens:
    """From the kernels' rows: a centre, an axis, and a logit + i * aspect."""
    return Specimens(rows[:, 0], rows[:, 1], rows.imag[:, 2], rows.real[:, 2])
