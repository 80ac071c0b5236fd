"""What a stage needs of a descriptor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..records import Array, require
from .patch import Pyramid

FARTHEST = 4096.0  # landmarks are read no further than this many canvas pixels from the centre


@dataclass(frozen=True, eq=False)
class Descriptor:
    """Turns the pixels round each landmark into bytes. One box size spans `zoom` canvas pixels."""

    variant: ClassVar[str]
    features: ClassVar[str] = "nforest.training:Features"  # its side in training

    zoom: float

    def __post_init__(self) -> None:
        require(4 <= self.zoom <= 2048, f"zoom is {self.zoom}, not between 4 and 2048")

    @classmethod
    def source(cls: Any, zoom: float, cells: int) -> "Descriptor":
        """What training stores for each sample: the descriptor itself, unless it learns."""
        made: Descriptor = cls(zoom, cells)
        return made

    def watched(self, landmarks: int) -> Sequence[int]:
        """Those of a shape's landmarks that it describes."""
        return range(landmarks)

    @property
    def length(self) -> int:
        """Bytes per landmark."""
        raise NotImplementedError

    def __call__(self, pyramid: Pyramid, centre: complex, axis: complex, local: Array) -> Array:
        """(L, length) uint8, for the landmarks at `centre + axis * local` in the image."""
        raise NotImplementedError

    def many(
        self, pyramids: list[Pyramid], centres: list[complex], axes: list[complex], local: Array
    ) -> Array:
        """The same for N shapes. Override it where they can share work."""
        return np.array([*map(self, pyramids, centres, axes, local)])
