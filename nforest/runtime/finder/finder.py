"""A loaded finder: scan a photo, verify what is proposed, and keep each specimen once."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import archive
from ..atomic import StrPath
from ..frames import as_complex
from ..inputs import as_image
from ..pixels import DIM, Levels, to_grey
from ..records import Array, in_chunks
from ..resampling import in_bytes, resample, standardised
from .frozen import ASPECT, CELL, CROP, KIND, SHIFT, THERE, TYPICAL, UPRIGHT, VIEW, FrozenFinder
from .specimens import NONE, Specimens, distinct, peaks
from .tiles import Tile, plan

MIN_SCORE = 0.5
SECOND_CHANCE = 1.5  # in logits: a first look this far under the bar still gets a second
SLACK = 0.8  # a specimen this share of `smallest` wide is still given, as widths are estimates
TURNED_AWAY = math.log(3)  # in logits: three turned scans give three times the false specimens
FARTHEST = 1.2  # that a network may move a frame, in each of its outputs
_WHOLE, _REAL = (int, np.integer), (int, float, np.integer, np.floating)
MIRRORED = np.array([1, -1, 1, 1, -1, 1, 1], np.float32)  # what mirroring does to the outputs
_AS_IT_IS = Levels()
_CONVERTED = 1 << 23  # a deep image of up to this many values is quicker to search in bytes


class Query(NamedTuple):
    """The options of a search, which mean what `Model.find` says."""

    smallest: float | None
    most: int | None
    min_score: float
    rotated: bool
    part: tuple[int, int]

    @classmethod
    def checked(cls, smallest: Any, most: Any, min_score: Any, rotated: Any, part: Any) -> "Query":
        check_search(smallest, most, min_score, part)
        return cls(smallest, most, min_score, bool(rotated), part)


class Finder:
    """Finds specimens, without landmarks. It never changes, so threads may share it.

    Get one from `nforest.load_finder`, or as a model's `finder`.
    """

    def __init__(self, frozen: FrozenFinder) -> None:
        self.frozen, self.info = frozen, frozen.info

    def __reduce__(self) -> tuple[Any, ...]:
        return Finder, (self.frozen,)

    def __repr__(self) -> str:
        return f"<nforest finder of specimens from {self.frozen.smallest:.0f} pixels wide>"

    def save(self, path: StrPath) -> None:
        """Write the finder alone, for `nforest.load_finder`."""
        archive.write(path, KIND, self.frozen)

    def find(
        self,
        image: Any,
        *,
        smallest: float | None = None,
        most: int | None = None,
        min_score: float | None = None,
        rotated: bool = False,
        part: tuple[int, int] = (0, 1),
    ) -> Specimens:
        """Every specimen in a photo, best first. Its arguments mean what `Model.find`'s do."""
        min_score = MIN_SCORE if min_score is None else min_score
        check_search(smallest, most, min_score, part)
        return self.search(image, smallest, logit(min_score), rotated, part).take(slice(most))

    def search(
        self,
        pixels: Any,
        smallest: float | None,
        bar: float,
        rotated: bool,
        part: tuple[int, int],
        known: Specimens = NONE,
    ) -> Specimens:
        """`find`, for those with a logit of `bar` or more, and not in a `known` one."""
        check_search(smallest, None, 0, part)
        return self._search(as_image(pixels), smallest, float(bar), bool(rotated), part, known)

    def propose(self, pixels: Any, tiles: Sequence[Tile], turns: range) -> Specimens:
        """The scanner's candidates, with its logits. `turns` counts quarter turns of each tile."""
        if not (turns.step == 1 and 0 <= turns.start < turns.stop <= 4):
            raise ValueError(f"turns is {turns!r}: give a part of range(4)")
        return Specimens.join([self._scan(as_image(pixels), run, turns) for run in _runs(tiles)])

    def look(self, pixels: Any, centres: Array, axes: Array, mirrored: bool = False) -> Array:
        """The verifier's outputs for each frame, perhaps as it gives them for the mirror image."""
        return self._look(as_image(pixels), centres, axes, bool(mirrored))

    def _search(
        self,
        pixels: Array,
        smallest: float | None,
        bar: float,
        rotated: bool,
        part: tuple[int, int],
        known: Specimens,
    ) -> Specimens:
        frozen, sides = self.frozen, pixels.shape[:2]
        turns = range(4 if rotated or frozen.any_heading else 1)
        step = frozen.usual_step(*sides) if smallest is None else frozen.step(smallest)
        runs = _runs(plan(*sides, step, part[1])[part[0]])
        if pixels.dtype != np.uint8 and part[1] == 1 and pixels.size <= _CONVERTED:
            pixels = in_bytes(pixels)

        def search_at(levels: Levels) -> tuple[Specimens, Array]:
            proposed = Specimens.join([self._scan(pixels, run, turns, levels) for run in runs])
            proposed = proposed.take(~known.hold(proposed.centres).any(0))
            found, upright = self._verify(pixels, proposed, bar, levels)
            merit = found.logits + upright * (len(turns) > 1)
            if rotated and not frozen.any_heading:
                away = found.axes.real < abs(found.axes.imag)
                found = dataclasses.replace(found, logits=found.logits - TURNED_AWAY * away)
            kept = (found.logits >= bar) & (found.sides.real >= SLACK * (smallest or 0))
            return found.take(kept), merit[kept]

        found, merit = search_at(Levels())
        levels = _dim_levels(pixels, step, not len(known) and (found.logits < 0).all())
        if levels.gain > 1:
            more, their_merit = search_at(levels)
            found, merit = Specimens.join([found, more]), np.append(merit, their_merit)
        found = found.take(distinct(found, merit))
        return found.take(np.argsort(-found.logits, kind="stable"))

    def _scan(
        self, pixels: Array, tiles: Sequence[Tile], turns: range, levels: Levels = _AS_IT_IS
    ) -> Specimens:
        """The first tile is read from the photo, and each other from the one before it."""
        scans, origin, step = [], 0j, 1.0
        for tile in tiles:
            grid = np.array([(tile.origin - origin) / step]), np.array([tile.step / step + 0j])
            grey = levels(resample(pixels, *grid, tile.height, tile.width)[0])
            pixels, origin, step, levels = grey[..., None], tile.origin, tile.step, Levels()
            scans += [self._cells(tile, grey, turn) for turn in turns]
        outputs, centres, steps = map(np.concatenate, zip(*scans, strict=True))
        aspects, logits = np.full(len(steps), self.frozen.aspect), outputs[:, THERE].astype(float)
        return peaks(Specimens(*corrected(centres, TYPICAL * steps, outputs), aspects, logits))

    def _cells(self, tile: Tile, grey: Array, turns: int) -> tuple[Array, Array, Array]:
        """The outputs of the cells that pass, and each one's centre and pixel in the photo."""
        origin, step, edge = tile.origin, complex(tile.step), tile.margin // CELL
        for _ in range(turns):
            grey, origin, step = np.rot90(grey), origin + step * (grey.shape[1] - 1), step * 1j
        cells = self.frozen.scanner(grey[None])[0]
        cells = cells[edge : cells.shape[0] - edge, edge : cells.shape[1] - edge]
        rows, columns = (cells[..., THERE] > self.frozen.propose_above).nonzero()
        first = origin + step * (tile.margin + 0.5) * (1 + 1j)
        centres = first + (CELL * step) * columns + (CELL * 1j * step) * rows
        return cells[rows, columns], centres, np.full(len(rows), step)

    def _verify(
        self, pixels: Array, proposed: Specimens, bar: float, levels: Levels
    ) -> tuple[Specimens, Array]:
        """Look at each candidate, and again at the likely ones where the first look put them.

        Gives those that reach `bar`, and for each the log probability that it is the right way up.
        """
        evidence, symmetric = self.frozen.evidence, self.frozen.symmetric
        prior = evidence.scanner * proposed.logits + evidence.bias
        first = self._look(pixels, proposed.centres, proposed.axes, False, levels).astype(float)
        likely = prior + evidence.verifier * first[:, THERE] >= bar - SECOND_CHANCE
        first = first[likely]
        frames = corrected(proposed.centres[likely], proposed.axes[likely], first)
        second = self._look(pixels, *frames, symmetric, levels).astype(float)
        logits = prior[likely] + evidence.verifier * (first[:, THERE] + second[:, THERE]) / 2
        aspects = np.exp(np.clip(second[:, ASPECT], -4, 4))
        found = Specimens(*corrected(*frames, second), aspects, logits)
        return found.take(logits >= bar), -np.logaddexp(0, -second[logits >= bar, UPRIGHT])

    def _look(
        self, pixels: Array, centres: Array, axes: Array, mirrored: bool, levels: Levels = _AS_IT_IS
    ) -> Array:
        def outputs_of(frames: Array) -> Array:
            steps = frames[:, 1] / VIEW
            origins = frames[:, 0] - steps * ((CROP - 1) / 2 * (1 + 1j))
            crops = standardised(levels(resample(pixels, origins, steps, CROP, CROP)))
            return self.frozen.verifier(crops[..., ::-1] if mirrored else crops)[:, 0, 0]

        outputs = in_chunks(outputs_of, np.array([centres, axes]).T, 20 * CROP * CROP)
        return outputs * MIRRORED if mirrored else outputs


def _runs(tiles: Sequence[Tile]) -> list[Sequence[Tile]]:
    """Each tile of a large octave alone. Whole octaves are few, and are thinned together."""
    ends = [end for end, tile in enumerate(tiles, 1) if tile.margin or end == len(tiles)]
    return [tiles[first:end] for first, end in itertools.pairwise([0, *ends])]


def _dim_levels(pixels: Array, step: float, if_lamplit: Any) -> Levels:
    """Those of a second search: for a dim photo or, `if_lamplit`, one that is dark but for a few
    bright spots. Pixels are sampled so closely that several fall on any specimen."""
    if pixels.dtype != np.uint8:  # every grid of it is stretched as it is read
        return Levels()
    greys = np.sort(to_grey(pixels[:: int(4 * step), :: int(4 * step)]), axis=None)
    black, white, usual = map(int, greys[[0, -1, -1 - len(greys) // 32]])
    lamplit = white - black >= DIM and if_lamplit and usual < DIM
    return Levels.between(black, usual if lamplit else white)


def corrected(centres: Array, axes: Array, outputs: Array) -> tuple[Array, Array]:
    """Frames, moved as either network's outputs say."""
    moves = outputs[:, SHIFT : SHIFT + 4].astype(float).clip(-FARTHEST, FARTHEST)
    shift, growth = as_complex(moves.reshape(-1, 2, 2)).T
    return centres + axes * shift, axes * np.exp(growth)


def logit(probability: float) -> float:
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.log(probability / (1 - probability))


def check_search(smallest: Any, most: Any, min_score: Any, part: Any) -> None:
    if smallest is not None and not (isinstance(smallest, _REAL) and 0 < float(smallest) < 1e9):
        raise ValueError(f"smallest is {smallest!r}: give a width in pixels, above 0")
    if most is not None and not (isinstance(most, _WHOLE) and int(most) >= 0):
        raise ValueError(f"most is {most!r}: use a whole number from 0 up, or None for all")
    if not (isinstance(min_score, _REAL) and 0 <= float(min_score) <= 1):
        raise ValueError(f"min_score is {min_score!r}: use a probability, from 0 to 1")
    pair = isinstance(part, tuple | list) and len(part) == 2
    whole = pair and all(isinstance(number, _WHOLE) for number in part)
    if not (whole and 0 <= part[0] < part[1] <= 10_000):
        raise ValueError(f"part is {part!r}: give (i, n), with 0 <= i < n <= 10,000")
