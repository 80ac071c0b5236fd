"""The scanner's samples: mosaics of crops pasted over each other, and what each cell should say.

Crops hide where a data set's specimens tend to lie, and cut and cover each other as in a crowd.
"""

import cmath
import math
from dataclasses import dataclass

import cv2
import numpy as np

from ...runtime.finder.frozen import CELL, SPAN, TYPICAL
from ...runtime.finder.specimens import Specimens
from ...runtime.records import Array
from ..augment.lighting import Lighting
from .photos import Photo, Photos, cut_off, moved

SIDE = 96
_CELLS = CELL * np.arange(SIDE // CELL) + 0.5
_CENTRES = (_CELLS + 1j * _CELLS[:, None]).ravel()
_CORE = np.array([x + 1j * y for x in (-0.3, -0.1, 0.1, 0.3) for y in (-0.3, 0, 0.3)])
_LARGEST = 2.25 * SPAN
_CUT = 0.15  # the share of crops from a photo that ends at the specimen
_PATCHED = 0.6  # the share of mosaics with a patch of background on top
_CORNERS = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])


class _Canvas:
    def __init__(self, grey: Array, owners: Array) -> None:
        self.grey, self.owners = grey, owners  # the crop that each pixel shows
        self.crops: list[tuple[Photo, complex, complex]] = []

    def paste(
        self, photo: Photo, source: complex, target: complex, factor: complex, outline: Array | None
    ) -> None:
        """Show the photo's `source` at `target`, within an `outline` of points of the photo."""
        shift = target - factor * source
        level = min(max(int(-math.log2(abs(factor))), 0), len(photo.octaves) - 1)
        a, b = factor * 2**level, shift + factor * (2**level - 1) / 2 * (1 + 1j)
        x, y, width, height = 0, 0, SIDE, SIDE
        if outline is not None:
            corners = (shift + factor * outline).view(float).reshape(-1, 2).astype(np.int32)
            cv2.fillConvexPoly(self.owners, corners, (len(self.crops),))
            x, y, width, height = cv2.boundingRect(corners.clip(0, SIDE - 1))
        matrix = np.array([[a.real, -a.imag, b.real - x], [a.imag, a.real, b.imag - y]])
        shown = cv2.warpAffine(
            photo.octaves[level], matrix, (width, height), borderMode=cv2.BORDER_REPLICATE
        )
        within = slice(y, y + height), slice(x, x + width)
        np.copyto(self.grey[within], shown, where=self.owners[within] == len(self.crops))
        self.crops.append((photo, shift, factor))


@dataclass(frozen=True)
class Mosaics:
    photos: Photos
    roll: float  # radians to each side of upright
    symmetric: bool
    least: float  # the smallest size to find, in the scanner's pixels
    obscured: float  # times the usual shares that are cut, covered or blurred

    def draw(self, random: np.random.Generator, count: int) -> dict[str, Array]:
        """`greys`, and for each cell `there`, whether that is `known`, and the frame's `moves`."""
        greys, owners = np.zeros((2, count, SIDE, SIDE), np.uint8)
        canvases = [self._paint(_Canvas(*pair), random) for pair in zip(greys, owners, strict=True)]
        mirrored = np.arange(count) % 2 * self.symmetric > 0
        greys[mirrored] = greys[mirrored, :, ::-1]
        targets = self._targets(_marks(canvases, owners, mirrored), count)
        return {"greys": greys} | targets

    def vary(self, batch: dict[str, Array], random: np.random.Generator) -> dict[str, Array]:
        """The same mosaics in another light, which costs much less than drawing new ones."""
        lighting = Lighting(blur=(0.4, 1.3), blurred=self.obscured * Lighting.blurred)
        return batch | {"greys": lighting(batch["greys"], random)}

    def _paint(self, canvas: _Canvas, random: np.random.Generator) -> _Canvas:
        self._background(canvas, None, random)
        for corner in random.permutation(_CORNERS)[: 1 if random.random() < 0.25 else 4]:
            place = SIDE * (0.5 + 0.5j + 0.26 * corner + complex(*random.uniform(-0.2, 0.2, 2)))
            self._specimen(canvas, place, random)
        if random.random() < self.obscured * _PATCHED:
            self._background(canvas, random.uniform(3, 14, 2), random)
        return canvas

    def _background(self, canvas: _Canvas, half: Array | None, random: np.random.Generator) -> None:
        """Any part of any photo, over the whole canvas or a patch of it."""
        photo = self.photos.any(random)
        turn = random.normal(0, 0.3) if random.random() < 0.6 else random.uniform(0, math.tau)
        least = min(SIDE / min(photo.grey.shape), 3 * SPAN / self.photos.size)
        least = min(least, 0.6 * SPAN / self.photos.size) if random.random() < 0.15 else least
        factor = cmath.rect(least * 4 ** random.random(), turn)
        source, target, outline = photo.anywhere(random), SIDE * complex(*random.random(2)), None
        if half is None:
            middle = complex(*photo.grey.shape[::-1]) / 2
            spare = max(0.2, 1 - SIDE / abs(factor) / min(photo.grey.shape))
            source, target = middle + spare * (source - middle), SIDE * (0.5 + 0.5j)
        else:
            corners = _CORNERS.real * half[0] + 1j * _CORNERS.imag * half[1]
            outline = source + corners / abs(factor)
        canvas.paste(photo, source, target, factor, outline)

    def _specimen(self, canvas: _Canvas, place: complex, random: np.random.Generator) -> None:
        row = random.integers(len(self.photos.owners))
        photo = self.photos.photos[self.photos.owners[row]]
        centre, axis = self.photos.specimens.centres[row], self.photos.specimens.axes[row]
        size = self.least * (_LARGEST / self.least) ** random.random() ** 1.15
        turn = self.roll * random.uniform(-1, 1) * (1 if random.random() < 0.5 else 0.4)
        left, top, right, bottom = (abs(axis) * random.uniform(0.5, 1.5, 4)).tolist()
        x0, x1 = max(centre.real - left, 0), min(centre.real + right, photo.grey.shape[1])
        y0, y1 = max(centre.imag - top, 0), min(centre.imag + bottom, photo.grey.shape[0])
        outline = np.array([complex(x0, y0), complex(x1, y0), complex(x1, y1), complex(x0, y1)])
        factor = cmath.rect(size, turn) / axis
        if (
            random.random() < self.obscured * _CUT
        ):  # a search repeats a photo's edges, as pasting does
            grey, inside = cut_off(photo.grey, centre, abs(axis), random)
            parts = (moved(boxes, inside - centre, 1) for boxes in (photo.specimens, photo.ignored))
            photo = Photo(grey, *(_within(grey, part) for part in parts))
            centre, outline = inside, outline + inside - centre
        canvas.paste(photo, centre, place, factor, outline)

    def _targets(self, boxes: tuple[Array, ...], count: int) -> dict[str, Array]:
        """Cells near a plain specimen should find it. Other cells on any box may say anything."""
        mosaics, centres, axes, seen, sure = boxes
        sizes, offsets = abs(axes)[:, None], centres[:, None] - _CENTRES
        apart = np.maximum(abs(offsets.real), abs(offsets.imag))
        fitting = (sizes > 0.69 * self.least) & ((sizes < 3.2 * SPAN) | ~sure[:, None])
        doubted = (apart < np.maximum(0.5 * sizes, CELL)) & fitting & (seen > 0.2)[:, None]
        plain = sure & (seen > 0.45) & (abs(np.angle(axes)) <= self.roll + 0.01)
        sized = (sizes > self.least - 0.01) & (sizes < _LARGEST + 0.01)
        marks, cells = np.nonzero((apart < 3.2 + 0.1 * sizes) & sized & plain[:, None])
        known, there = np.ones((count, len(_CENTRES)), bool), np.zeros((count, len(_CENTRES)), bool)
        rows, columns = doubted.nonzero()
        known[mosaics[rows], columns] = False
        known[mosaics[marks], cells] = there[mosaics[marks], cells] = True
        moves = np.zeros((*there.shape, 2), np.complex64)
        moves[mosaics[marks], cells, 0] = offsets[marks, cells] / TYPICAL
        moves[mosaics[marks], cells, 1] = np.log(axes[marks] / TYPICAL)
        return {"there": there, "known": known, "moves": moves.view(np.float32)}


def _within(grey: Array, boxes: Specimens) -> Specimens:
    x, y = boxes.centres.real, boxes.centres.imag
    return boxes.take((x >= 0) & (y >= 0) & (x < grey.shape[1]) & (y < grey.shape[0]))


def _marks(canvases: list[_Canvas], owners: Array, mirrored: Array) -> tuple[Array, ...]:
    """Of each labelled box: its mosaic, centre and axis, the share seen, and whether it is sure."""
    rows = [
        (mosaic, crop, sure, shift + factor * centre, factor * axis)
        for mosaic, canvas in enumerate(canvases)
        for crop, (photo, shift, factor) in enumerate(canvas.crops)
        for sure, boxes in enumerate((photo.ignored, photo.specimens))
        for centre, axis in zip(boxes.centres.tolist(), boxes.axes.tolist(), strict=True)
    ]
    rows.append((0, -1, 0, -1e3, 1))  # far outside, so that there is always one
    mosaics, crops, sure, centres, axes = map(np.array, zip(*rows, strict=True))
    core = centres[:, None] + axes[:, None] * _CORE
    x, y = core.real.round().astype(int), core.imag.round().astype(int)
    inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < SIDE)
    shown = owners[mosaics[:, None], y * inside, x * inside] == crops[:, None]
    seen = np.where(sure | (abs(axes) < 2 * SPAN), (inside & shown).mean(1), 1)
    centres = np.where(mirrored[mosaics], SIDE - 1 - centres.conj(), centres)
    return mosaics, centres, np.where(mirrored[mosaics], axes.conj(), axes), seen, sure > 0
