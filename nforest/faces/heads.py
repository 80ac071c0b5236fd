"""Faces in any form that a caller may give, and the rough depth of the 68 points."""

import dataclasses
from typing import Any

import numpy as np

from ..data.schemes import IBUG68, MEDIAPIPE478, SCHEMES
from ..runtime.heads import AS_68
from ..runtime.records import Array
from ..runtime.result import Landmarks, Shape
from ..runtime.scheme import Scheme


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
        scheme = found.scheme
        if not scheme.mirror:  # it was trained without mirror images
            scheme = dataclasses.replace(scheme, mirror=SCHEMES[scheme.name].mirror)
        return found.points.astype(float), scheme, found.confidence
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
