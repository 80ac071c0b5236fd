"""A model's spec: all that its file holds, and where its mean shape starts in a box or a frame."""

import cmath
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .cascade.cascade import Cascade
from .cascade.refiner import FrozenRefiner
from .depth import DepthModel
from .finder.frozen import FrozenFinder
from .finder.specimens import Specimens
from .frames import as_complex, fit_frame
from .migrations import renamed_fields
from .records import Array, expect, require
from .scheme import Scheme

# In the shipped finder's frame: the left end, the right end and the middle height of each part of a
# face. These are means of MediaPipe's mesh over FairFace's more frontal faces.
_FEATURES = {
    "right_eye": (-0.28, -0.11, -0.18),
    "left_eye": (0.11, 0.28, -0.18),
    "right_brow": (-0.35, -0.08, -0.29),
    "left_brow": (0.08, 0.35, -0.29),
    "mouth": (-0.17, 0.17, 0.225),
    "jaw": (-0.43, 0.43, 0.2),
}
_BOX = 0.05j, 0.88  # the centre and size of a usual face box, from the brows to the chin


@dataclass(frozen=True)
class Framing:
    """In a specimen's frame, the mean shape is `x + iy + scale * exp(i * roll) * mean`."""

    x: float
    y: float
    scale: float
    roll: float = 0.0

    def __post_init__(self) -> None:
        require(max(abs(self.x), abs(self.y)) < 100, "its offset is huge")
        require(1e-3 < self.scale < 1e3, "its scale is collapsed or huge")

    def starts(self, mean: Array, specimens: Specimens) -> Array:
        """(N, L) complex: the mean shape on each specimen."""
        placed = complex(self.x, self.y) + cmath.rect(self.scale, self.roll) * mean
        return np.asarray(specimens.centres[:, None] + specimens.axes[:, None] * placed)

    def frames(self, mean: Array, shapes: Array) -> tuple[Array, Array]:
        """The inverse: the centre and axis of each of (N, L) shapes."""
        centres, axes = fit_frame(mean, shapes)
        axes = axes[:, 0] / cmath.rect(self.scale, self.roll)
        return centres[:, 0] - axes * complex(self.x, self.y), axes


def face_framing(scheme: Scheme, mean: Array, offset: complex) -> Framing:
    """For the shipped finder: by the parts of a face that the scheme has, or else by its box.

    `offset` is from the centre of the model's boxes to that of its mean shape.
    """
    own, wanted = [], []
    for name, (left, right, height) in _FEATURES.items():
        if len(points := mean[scheme.groups.get(name, [])]) > 1:
            own += [
                complex(end, points.imag.mean()) for end in (min(points.real), max(points.real))
            ]
            wanted += [complex(left, height), complex(right, height)]
    if own and np.ptp(np.real(own)) > 1e-2:
        centre, axis = fit_frame(np.array(own) - np.mean(own), np.array(wanted))
        if axis[0].real > 0.9 * abs(axis[0]):  # groups may have been named otherwise
            place = centre[0] - axis[0].real * np.mean(own)
            return Framing(float(place.real), float(place.imag), float(axis[0].real))
    place = _BOX[0] + _BOX[1] * offset
    return Framing(place.real, place.imag, _BOX[1])


@dataclass(frozen=True, eq=False)
class Calibration:
    """Turns the head's scores into probabilities and distances that held on unseen photos."""

    slope: float
    intercept: float
    error_gain: Array  # (L,)
    visibility: bool  # whether the labels taught it

    def __post_init__(self) -> None:
        expect("error_gain", self.error_gain, "float32", None)
        require(self.slope > 0 and (self.error_gain > 0).all(), "its gains must be positive")


@dataclass(frozen=True, eq=False)
class ModelSpec:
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
    any_pose: bool = False
    refiner: FrozenRefiner | None = None
    depth: DepthModel | None = None

    def __post_init__(self) -> None:
        count = len(self.cascade.mean)
        expect("offset", self.offset, "float64", 2)
        require(np.abs(self.offset).max() < 100, "the offset is huge")
        require(self.cascade.is_finished, "the cascade is unfinished")
        fits = len(self.scheme) == len(self.calibration.error_gain) == count
        require(fits, f"the scheme or the calibration does not fit {count} landmarks")
        require(self.scheme.mirror or not self.mirrored, "mirroring needs a mirror map")
        require(0 <= self.retry_below < 1, "retry_below is not a probability")
        require(bool(self.finder) == bool(self.framing), "a finder and its framing go together")
        refined = count if self.refiner is None else len(self.refiner.offsets)
        require(refined == count, f"the refiner does not fit {count} landmarks")
        same = not self.depth or np.array_equal(self.depth.mean_points, self.cascade.mean_points)
        require(same, "the depth model has another mean shape")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(renamed_fields(state))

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
