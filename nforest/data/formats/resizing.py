"""Labels that say their photo had another size than it has."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...runtime.records import Array
from ..decoders.photo import Photo


@dataclass(frozen=True)
class Resizing:
    stated: tuple[int, int]  # height and width
    photo: Photo

    @property
    def unturned(self) -> bool:
        """Whether the labels are on the pixels as stored, which an EXIF tag turns."""
        stated, size = _aspect(self.stated), _aspect(self.photo.size)
        return self.photo.sideways and abs(stated + size) < 0.02 < abs(stated - size)

    @property
    def rotated(self) -> bool:
        """Whether the photo has been turned since, with nothing to say which way."""
        stated, size = _aspect(self.stated), _aspect(self.photo.size)
        return not self.photo.sideways and abs(stated + size) < 0.02 < abs(stated - size)

    @property
    def gain(self) -> Array:
        """The photo's pixels for each of the labels', across and down."""
        size = self.photo.stored if self.unturned else self.photo.size
        return np.asarray(np.divide(size, self.stated)[::-1])

    def points(self, points: Array) -> Array:
        scaled = (points + 0.5) * self.gain - 0.5
        return self.photo.upright_points(scaled) if self.unturned else scaled

    def box(self, box: Array) -> Array:
        return np.sort(self.points(box.reshape(2, 2)), axis=0).ravel()

    def scale(self, scale: float) -> float:
        across, down = self.gain
        if abs(across - down) > 0.02 * across:
            raise ValueError(
                "its photo has been stretched, so no one scale holds: remove the scale"
            )
        return float(scale / math.sqrt(across * down))

    def complaint(self, image: Path) -> str:
        (height, width), (tall, wide) = self.stated, self.photo.size
        sizes = f"the labels are for a photo of {width} x {height}, but {image} is {wide} x {tall}"
        if self.unturned:
            cause = ", as its EXIF tag turns it: pass --rescale to turn the labels with it"
        elif self.rotated:
            cause = ", and no EXIF tag explains the turn: restore the photo that was labelled"
        else:
            cause = ": pass --rescale if it has been resized since"
        return (
            f"{sizes}{cause}, or pass --ignore-sizes if the points fit it as they are "
            "(data.rescale and data.ignore_sizes in training)"
        )


def _aspect(size: tuple[int, int]) -> float:
    return math.log(size[1] / size[0])
