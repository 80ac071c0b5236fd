"""The grey photos that a finder learns from, held in memory with what is in them."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from ...runtime.finder.specimens import NONE, Specimens
from ...runtime.pixels import grey_bytes
from ...runtime.records import Array


@dataclass(frozen=True, eq=False)
class Photo:
    grey: Array  # (H, W) uint8
    specimens: Specimens = NONE
    ignored: Specimens = NONE  # what is in these is neither a specimen nor background

    @staticmethod
    def shrunk(image: Array, specimens: Specimens, ignored: Specimens, scale: float) -> "Photo":
        """An (H, W, C) image of any type, at `scale` times its size."""
        grey = grey_bytes(image)
        if scale >= 1 or min(grey.shape) * scale < 2:
            return Photo(grey, specimens, ignored)
        grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        shift = (scale - 1) / 2 * (1 + 1j)
        return Photo(grey, moved(specimens, shift, scale), moved(ignored, shift, scale))

    @functools.cached_property
    def octaves(self) -> list[Array]:
        """The photo and its halvings."""
        octaves = [self.grey]
        while min(octaves[-1].shape) >= 16:
            height, width = (side // 2 for side in octaves[-1].shape)
            even = octaves[-1][: 2 * height, : 2 * width]
            octaves.append(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        return octaves

    def anywhere(self, random: np.random.Generator) -> complex:
        return complex(random.random() * self.grey.shape[1], random.random() * self.grey.shape[0])


def moved(specimens: Specimens, shift: complex, factor: complex) -> Specimens:
    centres, axes = shift + factor * specimens.centres, factor * specimens.axes
    return Specimens(centres, axes, specimens.aspects, specimens.logits)


def cut_off(
    grey: Array, centre: complex, size: float, random: np.random.Generator
) -> tuple[Array, complex]:
    """A photo that ends inside a specimen on one side, or round it as in a close-up.

    Also gives the specimen's centre in it.
    """
    reach = size * random.uniform(0.33, 0.62, 4)
    if random.random() < 0.55:
        reach = np.where(np.arange(4) == random.integers(4), size * random.uniform(0.1, 0.6), 1e6)
    middle, ends = np.array([centre.real, centre.imag]), np.array(grey.shape[::-1])
    left, top = low = np.clip(middle - reach[:2], 0, ends - 1).astype(int)
    right, bottom = np.clip(middle + reach[2:], low + 1, ends).astype(int)
    return grey[top:bottom, left:right], centre - complex(left, top)


class Photos:
    """Photos, with a list of all their specimens to draw from."""

    def __init__(self, photos: list[Photo]) -> None:
        self.photos = photos
        self.specimens = Specimens.join([photo.specimens for photo in photos])
        self.owners = np.repeat(np.arange(len(photos)), [len(p.specimens) for p in photos])
        self.size = float(np.median(abs(self.specimens.axes)))  # of a typical specimen

    def any(self, random: np.random.Generator) -> Photo:
        return self.photos[int(random.random() * len(self.photos))]
