"""A loaded finder: scan a photo, verify what is proposed, and keep each specimen once."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import archive
from .atomic import StrPath
from .chunks import in_chunks
from .finder import ASPECT, CELL, CROP, KIND, SHIFT, THERE, TYPICAL, UPRIGHT, VIEW, FrozenFinder
from .frames import as_complex
from .inputs import as_image
from .patch import grey_bytes
from .records import Array
from .resampling import resample, standardised
from .specimens import NONE, Specimens, distinct, peaks
from .tiles import Tile, plan

MIN_SCORE = 0.5
SECOND_CHANCE = 3.0  # in logits: a first look this far under the bar still gets a second
SLACK = 0.8  # a specimen this share of `smallest` wide is still given, as widths are estimates
_CONVERTED = 1 << 23  # a deep image of up to this many values is quicker to search in bytes


class Finder:
    """Finds specimens, without landmarks. It never changes, so threads may share it.

    Get one from `nforest.load_finder`, or as a model's `finder`.
    """

    def __init__(self, frozen: FrozenFinder) -> None:
        self.frozen, self.info = frozen, frozen.info
        self.scanner: Callable[[Array], Array] = frozen.scanner
        self.verifier: Callable[[Array], Array] = frozen.verifier

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.frozen,)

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
        min_score: float = MIN_SCORE,
        rotated: bool = False,
        part: tuple[int, int] = (0, 1),
    ) -> Specimens:
        """Every specimen in a photo, best first. The arguments are those of `Model.find`."""
        check_search(smallest, most, min_score, part)
        found = self.search(as_image(image), smallest, logit(min_score), rotated, part)
        return found.take(slice(most))

    def search(
        self,
        pixels: Array,
        smallest: float | None,
        bar: float,
        rotated: bool,
        part: tuple[int, int],
        known: Specimens = NONE,
    ) -> Specimens:
        """`find`, on checked arguments: those with a logit of `bar` or more, and not in `known`."""
        turns = range(4 if rotated or self.frozen.any_heading else 1)
        tiles = plan(*pixels.shape[:2], self._step(pixels, smallest), part[1])[part[0]]
        if pixels.dtype != np.uint8 and part[1] == 1 and pixels.size <= _CONVERTED:
            pixels = grey_bytes(pixels)[..., None]
        proposed = self.propose(pixels, tiles, turns)
        if len(known) and len(proposed):
            proposed = proposed.take(~known.hold(proposed.centres).any(0))
        if not len(proposed):
            return NONE
        found, upright = self._verify(pixels, proposed, bar)
        wanted = (found.logits >= bar) & (found.sides.real >= SLACK * (smallest or 0))
        found, upright = found.take(wanted), upright[wanted]
        if len(found) < 2:
            return found
        found = found.take(distinct(found, found.logits + (upright if len(turns) > 1 else 0)))
        return found.take(np.argsort(-found.logits, kind="stable"))

    def _step(self, pixels: Array, smallest: float | None) -> float:
        if smallest is not None:
            return self.frozen.step(smallest)
        affordable = math.sqrt(pixels.shape[0] * pixels.shape[1] / self.frozen.pixels)
        return max(self.frozen.step(self.frozen.smallest), round(4 * affordable) / 4)

    def propose(self, pixels: Array, tiles: Sequence[Tile], turns: range) -> Specimens:
        """The scanner's candidates, with its logits. `turns` counts quarter turns of each tile."""
        parts, first = [], 0
        for end, tile in enumerate(tiles, 1):
            if tile.margin or end == len(tiles):  # whole octaves are few, and are thinned together
                outputs, centres, steps = self.cells(pixels, tuple(tiles[first:end]), turns)
                if len(outputs):
                    centres, axes = corrected(centres, TYPICAL * steps, outputs)
                    aspects = np.full(len(axes), self.frozen.aspect)
                    parts.append(peaks(Specimens(centres, axes, aspects, outputs[:, THERE])))
                first = end
        return Specimens.join(parts) if parts else NONE

    def cells(self, pixels: Array, tiles: tuple[Tile, ...], turns: range) -> tuple[Array, ...]:
        """The outputs of the cells that pass, and each one's centre and pixel in the photo.

        The first tile is read from the photo, and each other from the one before it.
        """
        scans, origin, step = [], 0j, 1.0
        for tile in tiles:
            grid = np.array([(tile.origin - origin) / step]), np.array([tile.step / step + 0j])
            grey = resample(pixels, *grid, tile.height, tile.width)[0]
            pixels, origin, step = grey[..., None], tile.origin, tile.step
            scans += [self._scan(tile, grey, turn) for turn in turns]
        return tuple(map(np.concatenate, zip(*scans, strict=True)))

    def _scan(self, tile: Tile, grey: Array, turns: int) -> tuple[Array, Array, Array]:
        origin, step, edge = tile.origin, complex(tile.step), tile.margin // CELL
        for _ in range(turns):
            grey, origin, step = np.rot90(grey), origin + step * (grey.shape[1] - 1), step * 1j
        cells = self.scanner(grey[None])[0]
        cells = cells[edge : cells.shape[0] - edge, edge : cells.shape[1] - edge]
        rows, columns = (cells[..., THERE] > self.frozen.propose_above).nonzero()
        first = origin + step * (tile.margin + 0.5) * (1 + 1j)
        centres = first + (CELL * step) * columns + (CELL * 1j * step) * rows
        return cells[rows, columns], centres, np.full(len(rows), step)

    def _verify(self, pixels: Array, proposed: Specimens, bar: float) -> tuple[Specimens, Array]:
        """Look at each candidate, and again at the likely ones where the first look put them.

        Also gives the logarithm of the probability that each is the right way up.
        """
        evidence = self.frozen.evidence
        prior = evidence.scanner * proposed.logits + evidence.bias
        first = self.look(pixels, proposed.centres, proposed.axes)
        likely = prior + evidence.verifier * first[:, THERE] >= bar - SECOND_CHANCE
        if not likely.any():
            return NONE, np.empty(0)
        first = first[likely]
        frames = corrected(proposed.centres[likely], proposed.axes[likely], first)
        second = self.look(pixels, *frames, self.frozen.symmetric)
        logits = prior[likely] + evidence.verifier * (first[:, THERE] + second[:, THERE]) / 2
        aspects = np.exp(np.clip(second[:, ASPECT], -4, 4), dtype=float)
        found = Specimens(*corrected(*frames, second), aspects, logits.astype(float))
        return found, -np.logaddexp(0, -second[:, UPRIGHT])

    def look(self, pixels: Array, centres: Array, axes: Array, mirrored: bool = False) -> Array:
        """The verifier's outputs for each frame, perhaps as it gives them for the mirror image."""

        def verify(frames: Array) -> Array:
            steps = frames[:, 1] / VIEW
            origins = frames[:, 0] - steps * ((CROP - 1) / 2 * (1 + 1j))
            crops = standardised(resample(pixels, origins, steps, CROP, CROP))
            return self.verifier(crops[..., ::-1] if mirrored else crops)[:, 0, 0]

        outputs = in_chunks(verify, np.array([centres, axes]).T, 20 * CROP * CROP)
        return outputs * MIRRORED if mirrored else outputs


MIRRORED = np.array([1, -1, 1, 1, -1, 1, 1], np.float32)


def corrected(centres: Array, axes: Array, outputs: Array) -> tuple[Array, Array]:
    """Frames, moved as either network's outputs say."""
    moves = np.minimum(np.maximum(outputs[:, SHIFT : SHIFT + 4], -1.2), 1.2)
    shift, growth = as_complex(moves.reshape(-1, 2, 2)).T
    return centres + axes * shift, axes * np.exp(growth)


def logit(probability: float) -> float:
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.log(probability / (1 - probability))


def check_search(smallest: Any, most: Any, min_score: Any, part: Any) -> None:
    if smallest is not None and not (
        isinstance(smallest, numbers.Real) and 0 < float(smallest) < 1e9
    ):
        raise ValueError(f"smallest is {smallest!r}: give a width in pixels, above 0")
    if most is not None and not (isinstance(most, numbers.Integral) and int(most) >= 0):
        raise ValueError(f"most is {most!r}: use a whole number from 0 up, or None for all")
    if not (isinstance(min_score, numbers.Real) and 0 <= float(min_score) <= 1):
        raise ValueError(f"min_score is {min_score!r}: use a probability, from 0 to 1")
    pair = isinstance(part, tuple | list) and len(part) == 2
    whole = pair and all(isinstance(number, numbers.Integral) for number in part)
    if not (whole and 0 <= part[0] < part[1] <= 10_000):
        raise ValueError(f"part is {part!r}: give (i, n), with 0 <= i < n <= 10,000")
