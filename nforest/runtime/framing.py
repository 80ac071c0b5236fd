"""Between a finder's frames and a model's shapes: where the mean shape lies on a specimen."""

import cmath
from dataclasses import dataclass

import numpy as np

from .frames import fit_frame
from .records import Array, require
from .scheme import Scheme
from .specimens import Specimens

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
