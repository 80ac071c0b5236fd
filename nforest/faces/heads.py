"""What the landmarks of each face scheme mean in 3-D, and the head that they lie on."""

import functools
from typing import Any

import numpy as np

from ..data.schemes import IBUG68, MEDIAPIPE478, SCHEMES
from ..loading import load
from ..runtime.records import Array
from ..runtime.result import Landmarks, Shape
from ..runtime.scheme import Scheme

# By scheme, the landmark that stands for each of some of the 68. Each stands for its mirror too.
AS_68 = {
    "ibug68": {point: point for point in range(68)},
    "wflw98": {8: 16, 17: 33, 21: 37, 27: 51, 30: 54, 31: 55, 33: 57, 36: 60, 39: 64, 48: 76},
    "cofw29": {8: 28, 17: 0, 21: 2, 30: 20, 31: 18, 33: 21, 36: 8, 39: 10, 48: 22},
    "aflw21": {8: 20, 17: 0, 21: 2, 30: 14, 31: 13, 36: 6, 39: 8, 48: 17},
    "aflw19": {8: 18, 17: 0, 21: 2, 30: 13, 31: 12, 36: 6, 39: 8, 48: 15},
    "mediapipe478": {30: 4, 36: 33, 39: 133, 48: 61},
}
# The landmarks that expressions move least, where a scheme has enough to choose from. None is on
# the jaw of the 68: that follows the face's outline, which slides over a head as it turns.
_RIGID = {
    "ibug68": [17, 19, 21, 27, 28, 29, 30, 31, 32, 33, 36, 39],
    "mediapipe478": [10, 151, 67, 54, 162, 127, 234, 93, 116, 117, 119, 123, 33, 133]
    + [168, 6, 197, 195, 5, 4, 2, 98],
}
_OPEN = {"ibug68": "face68-open", "mediapipe478": "face478-open"}  # whose heads stand in for others


def _both_sides(half: list[float], middle: bool = True) -> list[float]:
    return half + half[-2 if middle else -1 :: -1]


# How far each of the 68 stands out, for training to turn faces whose labels have no depth. It is
# rough, and set by eye: in face widths, towards the camera, from the outer corners of the eyes.
DEPTH = np.array(
    _both_sides([-0.48, -0.46, -0.44, -0.40, -0.32, -0.21, -0.09, 0.02, 0.06])  # jaw
    + _both_sides([-0.01, 0.06, 0.11, 0.13, 0.14], middle=False)  # brows
    + [0.14, 0.20, 0.26, 0.28]  # the ridge of the nose
    + _both_sides([0.14, 0.17, 0.18])  # its base
    + [0.0, 0.05, 0.05, 0.03, 0.05, 0.04]  # right eye
    + [0.03, 0.05, 0.05, 0.0, 0.04, 0.05]  # left eye
    + _both_sides([0.06, 0.13, 0.18, 0.18])  # upper lip
    + _both_sides([0.12, 0.15, 0.16])  # lower lip
    + _both_sides([0.06, 0.14, 0.16])  # inside the upper lip
    + _both_sides([0.14, 0.15])  # inside the lower lip
)


def as_faces(found: Any) -> tuple[Array, Scheme, Array | None]:
    """(N, L, 2) floats, their scheme and any confidence: from a result, its shapes, or points."""
    shapes = found if isinstance(found, list | tuple) else [found]
    if not shapes:
        return np.empty((0, len(IBUG68), 2)), IBUG68, None
    if all(isinstance(shape, Shape) for shape in shapes):
        found = Landmarks.join([shape.stacked() for shape in shapes])
    if isinstance(found, Landmarks):
        if found.scheme.name not in AS_68:
            raise ValueError(
                f"this needs a whole face in a known scheme, not {found.scheme.name!r}"
            )
        return found.points.astype(float), found.scheme, found.confidence
    wanted = (
        f"pass what find or predict gave, or 68 points a face (or a mesh's {len(MEDIAPIPE478)})"
    )
    try:
        points = np.asarray(found, float)
    except (TypeError, ValueError):
        raise TypeError(f"{wanted}, not a {type(found).__name__}") from None
    for scheme in (IBUG68, MEDIAPIPE478):
        if points.shape[-2:] == (len(scheme), 2):
            faces = points.reshape(-1, len(scheme), 2)
            if not (np.isfinite(faces).all((1, 2)) | np.isnan(faces).all((1, 2))).all():
                raise ValueError("a face has NaN or infinite points: give every one a place")
            return faces, scheme, None
    raise ValueError(f"{wanted}, not an array of {points.shape}")


@functools.lru_cache(8)
def rigid_head(name: str, own: tuple[tuple[float, ...], ...] | None) -> tuple[list[int], Array]:
    """Rigid landmarks, and their places from between the eyes, whose centres are 1 apart.

    A model that learned no head of its `own` gets an open model's, so no terms come with it.
    """
    mirror, as_68 = SCHEMES[name].mirror or (), AS_68[name]
    if own or name in _OPEN:
        whole = own or _open_head(name)
        half = _RIGID.get(name, as_68.values())
        places = {point: whole[point] for one in half for point in (one, mirror[one])}
    else:
        places = {}
        for point, landmark in as_68.items():
            x, y, z = _open_head("ibug68")[point]
            places[landmark], places[mirror[landmark]] = (x, y, z), (-x, y, z)
    right = np.mean([places[as_68[corner]] for corner in (36, 39)], 0)
    left = np.mean([places[mirror[as_68[corner]]] for corner in (36, 39)], 0)
    head = np.array(list(places.values()))
    return list(places), (head - (left + right) / 2) / np.linalg.norm(left - right)


@functools.cache
def _open_head(scheme: str) -> tuple[tuple[float, ...], ...]:
    head = load(_OPEN[scheme], "numpy").scheme.head
    assert head
    return head
