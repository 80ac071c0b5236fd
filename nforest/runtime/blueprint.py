"""All that a model file holds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import descriptors  # noqa: F401  (a descriptor can be loaded once it is imported)
from .cascade import Cascade
from .finder import FrozenFinder
from .frames import as_complex
from .framing import Framing
from .records import OPTIONAL, Array, expect, require
from .refiner import FrozenRefiner
from .scheme import Scheme


@dataclass(frozen=True, eq=False)
class Calibration:
    """Turns a judge's verdict into probabilities and distances that held on unseen photos."""

    slope: float
    intercept: float
    error_gain: Array  # (L,)
    visibility: bool  # whether the labels taught it

    def __post_init__(self) -> None:
        expect("error_gain", self.error_gain, "float32", None)
        require(self.slope > 0 and (self.error_gain > 0).all(), "its gains must be positive")


@dataclass(frozen=True, eq=False)
class Blueprint:
    cascade: Cascade
    scheme: Scheme
    calibration: Calibration
    offset: Array  # (2,) from a box's centre to the mean shape's, in box sizes
    whole_photo: bool = False  # the box is the photo, unless the caller gives one
    mirrored: bool = False  # also fit the mirrored photo, and average
    retry_below: float = 0.0  # a fit with less confidence than this gets further starts
    info: dict[str, Any] = field(default_factory=dict)  # training settings and measured errors
    finder: FrozenFinder | None = None
    framing: Framing | None = None  # where the stages start on what the finder gives
    # Specimens lie anywhere and any way round: the stages need their heading, which a box lacks.
    roams: bool = field(default=False, metadata=OPTIONAL)
    refiner: FrozenRefiner | None = field(default=None, metadata=OPTIONAL)

    def __post_init__(self) -> None:
        count = len(self.cascade.mean)
        expect("offset", self.offset, "float64", 2)
        require(np.abs(self.offset).max() < 100, "the offset is huge")
        require(self.cascade.judge and self.cascade.stages, "the cascade is unfinished")
        fits = len(self.scheme) == len(self.calibration.error_gain) == count
        require(fits, f"the scheme or the calibration does not fit {count} landmarks")
        require(self.scheme.mirror or not self.mirrored, "mirroring needs a mirror map")
        require(0 <= self.retry_below < 1, "retry_below is not a probability")
        require(bool(self.finder) == bool(self.framing), "a finder and its framing go together")
        refined = count if self.refiner is None else len(self.refiner.offsets)
        require(refined == count, f"the refiner does not fit {count} landmarks")

    @property
    def kind(self) -> str:
        return self.cascade.variant

    @property
    def marks_hidden(self) -> bool:
        """Whether its visibility was learned from what augmentation hid."""
        augment = self.info.get("settings", {}).get("augment", {})
        return self.calibration.visibility and bool(augment.get("marks_hidden"))

    @property
    def terms(self) -> str:
        """The terms of use of all that the file holds: the landmarks', and then the finder's."""
        own, finders = self.info.get("terms"), self.finder and self.finder.info.get("terms")
        lines = [own, finders != own and finders and f"The finder: {finders}"]
        return "\n".join(str(line) for line in lines if line)


def place(mean: Array, offset: complex, boxes: Any) -> Array:
    """The mean shape in each x0, y0, x1, y1 box: (N, L) complex."""
    first, last = as_complex(np.reshape(boxes, (-1, 2, 1, 2))).swapaxes(0, 1)
    sizes = np.sqrt((last - first).real * (last - first).imag)
    return np.asarray((first + last) / 2 + sizes * offset + sizes * mean)


def whole_photo_box(height: int, width: int) -> list[float]:
    return [-0.5, -0.5, width - 0.5, height - 0.5]
