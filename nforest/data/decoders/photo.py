"""An open image file: what its header says, and how to get its pixels upright."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...runtime.records import Array

# For each EXIF orientation: whether to swap the axes, and then to reverse x and to reverse y.
_TURNS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
_AS_STORED = (False, False, False)


class UnreadType(Exception):
    """The file is a photo, of a type that is refused."""


@dataclass(frozen=True)
class Photo:
    stored: tuple[int, int]  # height and width, before any turn
    decode: Callable[[int], Array]  # a page as it is stored: (H, W) grey or (H, W, 3) RGB
    orientation: int = 1
    pages: int = 1
    pixel_bytes: int = 4  # the memory that decoding takes, for each pixel
    spacing: tuple[float, float] | None = None  # millimetres between rows, and between columns
    rate: float | None = None  # pages a second
    animated: bool = False  # whether the first page stands for them all, as it does in a viewer

    @property
    def sideways(self) -> bool:
        return _TURNS.get(self.orientation, _AS_STORED)[0]

    @property
    def size(self) -> tuple[int, int]:
        """The upright height and width."""
        return self.stored[::-1] if self.sideways else self.stored

    @property
    def scale(self) -> float | None:
        """Millimetres per pixel, if the file says and its pixels are square."""
        if self.spacing and abs(self.spacing[0] - self.spacing[1]) < 1e-3 * self.spacing[0]:
            return self.spacing[0]
        return None

    def upright(self, page: int = 0) -> Array:
        return np.ascontiguousarray(turned(self.decode(page), self.orientation))

    def upright_points(self, points: Array) -> Array:
        """Where points (n, 2) on the stored pixels lie in the upright photo."""
        swap, *reverse = _TURNS.get(self.orientation, _AS_STORED)
        points = points[:, ::-1] if swap else points
        return np.where(reverse, np.array(self.size[::-1]) - 1 - points, points)


def turned(pixels: Array, orientation: int) -> Array:
    swap, across, down = _TURNS.get(orientation, _AS_STORED)
    pixels = pixels.swapaxes(0, 1) if swap else pixels
    return pixels[:: -1 if down else 1, :: -1 if across else 1]


def orientation_of(swap: bool, across: bool, down: bool) -> int:
    return next((key for key, turn in _TURNS.items() if turn == (swap, across, down)), 1)


def unturned(upright: Array, orientation: int) -> Array:
    """The pixels as they are stored. Every turn but the two quarter turns undoes itself."""
    return turned(upright, {6: 8, 8: 6}.get(orientation, orientation))


def inverted(pixels: Array, bits: int) -> Array:
    """Brightness, from pixels in which zero is white."""
    if pixels.dtype.kind == "u":
        black = pixels.dtype.type(2**bits - 1)
        return np.asarray(black - np.minimum(pixels, black))
    values = pixels.astype(np.float32)
    return np.asarray(np.nanmax(values) - values)
