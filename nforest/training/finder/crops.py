"""The verifier's samples: crops of specimens as a scanner frames them, and of its mistakes."""

import functools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from ...native import resample
from ...runtime.finder.frozen import CROP, VIEW
from ...runtime.records import Array
from ...runtime.resampling import standardised
from ..augment.lighting import Lighting
from ..augment.occlusion import paste, soft_masks
from .mistakes import Mistakes
from .photos import Photos, cut_off

_SPECIMENS, _TURNED = 0.38, 0.1  # shares of a batch, and of its specimens
_CUT, _COVERED, _MOVED, _COARSE, _CROWDED = 0.15, 0.2, 0.2, 0.22, 0.12  # shares of all crops
_MASKS = 512
_MIRRORED = np.array([-1, 1, 1, -1, 1])


@dataclass(frozen=True)
class Crops:
    photos: Photos
    mistakes: Mistakes
    symmetric: bool
    obscured: float  # times the usual shares that are cut, covered or blurred

    def draw(self, random: np.random.Generator, count: int) -> dict[str, Array]:
        """`greys`, and for each whether a specimen is `there` and `upright`, and its `moves`."""
        some = round(_SPECIMENS * count)
        rows = random.integers(len(self.photos.owners), size=some)
        true, (wrong_owners, wrong) = (
            self.photos.specimens,
            self.mistakes.draw(random, count - some),
        )
        there = np.arange(count) < some
        upright = there & (random.random(count) > _TURNED)
        shifts, growths = _errors(random, count, np.where(there, 1, 0.5))
        quarters = 1j ** (random.integers(1, 4, count) * (there & ~upright))
        axes = np.append(true.axes[rows], wrong.axes) / np.exp(growths) * quarters
        centres = np.append(true.centres[rows], wrong.centres) - axes * shifts
        owners = np.append(self.photos.owners[rows], wrong_owners)
        greys = np.array(
            [self._crop(*each, random) for each in zip(owners, centres, axes, strict=True)]
        )
        aspects = np.log(np.append(true.aspects[rows], wrong.aspects))
        moves = np.stack([shifts.real, shifts.imag, growths.real, growths.imag, aspects], 1)
        return {"greys": greys, "there": there, "upright": upright, "moves": moves.astype("f4")}

    def vary(self, batch: dict[str, Array], random: np.random.Generator) -> dict[str, Array]:
        """The same crops mirrored, covered and lit anew, which costs less than drawing more."""
        greys, moves, there = batch["greys"].copy(), batch["moves"].copy(), batch["there"]
        mirror, invert, fold = random.random((3, len(greys)))
        mirrored, folded = (mirror < 0.5) & self.symmetric, (fold < 0.05) & ~there
        greys[mirrored], moves[mirrored] = greys[mirrored, :, ::-1], moves[mirrored] * _MIRRORED
        greys[(invert < 0.15) & ~there] ^= 255  # background is scarcer than it needs to be
        greys[folded, :, : CROP // 2] = greys[folded, :, : CROP // 2 - 1 : -1]
        lighting = Lighting(blur=(0.4, 1.5), blurred=self.obscured * Lighting.blurred)
        greys = lighting(_overlaid(greys, there, self.obscured, random), random)
        return batch | {"greys": standardised(greys), "moves": moves}

    def _crop(
        self, owner: int, centre: complex, axis: complex, random: np.random.Generator
    ) -> Array:
        """Perhaps from a photo that ends inside the specimen, and perhaps of few pixels."""
        grey = self.photos.photos[owner].grey
        cut, coarse, *draws = random.random(6).tolist()
        if cut < self.obscured * _CUT:
            grey, centre = cut_off(grey, centre, abs(axis), random)
        side = round(CROP * (0.3 + 0.55 * draws[0]) if coarse < self.obscured * _COARSE else CROP)
        height, width = (round(side * (0.93 + 0.14 * draw)) for draw in draws[1:3])
        step = axis / VIEW * CROP / side
        origin = centre - step * complex(width - 1, height - 1) / 2
        crop = resample(grey[..., None], np.array([origin]), np.array([step]), height, width)[0]
        return cv2.resize(crop, (CROP, CROP), interpolation=cv2.INTER_CUBIC)


def _errors(random: np.random.Generator, count: int, share: Array) -> tuple[Array, Array]:
    """How frames should be shifted and grown: as much as after a scan, or after a first look."""
    x, y, size, turn = random.normal(size=(4, count)).clip(-2.3, 2.3)
    spread = share * random.uniform(0.25, 1.25, count)
    return 0.085 * spread * (x + 1j * y), spread * (0.16 * size + 0.24j * turn)


def _overlaid(greys: Array, there: Array, obscured: float, random: np.random.Generator) -> Array:
    """Give some crops another's surroundings, and partly cover some."""
    count, values = len(greys), greys.astype(np.float32)
    surrounds, patches = _masks()
    specimens, background = greys[there], values[~there]
    if not len(specimens) or not len(background):
        return values
    for share, masks in ((_MOVED, surrounds), (_COVERED, patches)):
        rows = np.flatnonzero(random.random(count) < obscured * share)
        others = background[random.integers(len(background), size=len(rows)), ::-1]
        paste(values, rows, others, masks[random.integers(_MASKS, size=len(rows))])
    for row in np.flatnonzero(random.random(count) < obscured * _CROWDED):  # one stands in front
        away = VIEW * random.uniform(0.55, 1.0) * np.exp(1j * random.uniform(-0.3, np.pi + 0.3))
        matrix = np.array([[1, 0, away.real], [0, 1, away.imag]])
        layers = np.dstack(
            [specimens[random.integers(len(specimens))], 1 - surrounds[row % _MASKS]]
        )
        front = cv2.warpAffine(layers, matrix, (CROP, CROP))
        paste(values, row, front[..., 0], front[..., 1])
    return values


@functools.cache
def _masks() -> tuple[Array, Array]:
    """Soft masks (_MASKS, CROP, CROP): of all but a specimen, and of something that covers part."""
    random = np.random.default_rng(0)

    def draw(low: float, high: float) -> Array:
        return random.uniform(low, high, (_MASKS, 1, 1))

    radii, away = VIEW * (draw(0.55, 0.75) + 1j * draw(0.6, 0.8)), draw(0.15, 0.75)
    surrounds = 1 - soft_masks(CROP, 0 * radii, radii, 8)
    centres, turns, power = VIEW * away * np.exp(1j * draw(0, math.tau)), draw(0, np.pi), draw(2, 6)
    radii = VIEW * (draw(0.15, 0.7) + 1j * (draw(0.06, 0.15) + away * draw(0, 0.4)))
    return surrounds, soft_masks(CROP, centres, radii, radii.imag / 1.5, turns, power)
