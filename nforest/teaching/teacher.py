"""What a teacher is, and the forms in which one can be given."""

import os
import pkgutil
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..loading import load
from ..runtime import limits
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from ..runtime.scheme import Scheme

_FUNCTION = re.compile(r"[\w.]+:[\w.]+")


@dataclass(frozen=True)
class Teacher:
    """A model that labels photos, with what should be said of its labels.

    Attributes:
        label: Takes an RGB photo of bytes. Gives the points of each specimen in it as (N, L, 2),
            as (N, L, 3) with a depth in pixels that grows away from the camera, or as `Landmarks`.
            With no specimen, it gives None or an empty list.
        name: What the label file calls it.
        terms: Its terms of use.
        scheme: Its landmarks. By default they are recognised from its points.
        surface: For a teacher with depth: from (L, 3) points to (K, 3) places that the camera sees.
    """

    label: Callable[[Array], Any]
    name: str
    terms: str | None = None
    scheme: Scheme | None = None
    surface: Callable[[Array], Array] | None = None

    def __call__(self, photo: Array) -> tuple[Array, Array]:
        """Checked points (N, L, 2 or 3), and a confidence for each specimen."""
        found = self.label(photo)
        if isinstance(found, Landmarks):
            return found.points.astype(float), found.confidence
        points = np.array([] if found is None else found, float)
        if not points.size:
            return np.empty((0, 0, 2)), np.empty(0)
        points = points[None] if points.ndim == 2 else points
        shaped = points.ndim == 3 and points.shape[2] in (2, 3)
        if not shaped or not 2 <= points.shape[1] <= limits.LANDMARKS:
            raise ValueError(
                f"the teacher {self.name} gave an array of {points.shape}: it must give (N, L, 2) "
                f"or (N, L, 3), with 2 to {limits.LANDMARKS} landmarks"
            )
        return points, np.ones(len(points))


def as_teacher(given: Any) -> Teacher:
    if isinstance(given, Teacher):
        return given
    if isinstance(given, Model):
        return _of_model(given)
    if callable(given):
        return Teacher(given, getattr(given, "__name__", type(given).__name__))
    if given == "mediapipe":
        from .mediapipe_mesh import mesh_teacher

        return mesh_teacher()
    if isinstance(given, str) and _FUNCTION.fullmatch(given) and not os.path.exists(given):
        try:
            return as_teacher(pkgutil.resolve_name(given))
        except AttributeError as error:
            raise ValueError(f"cannot find the teacher {given}: {error}") from None
    return _of_model(load(given))


def _of_model(model: Model) -> Teacher:
    name = f"the nforest model {model.path.name}" if model.path else "an nforest model"
    return Teacher(model.predict, name, model.info.get("terms"), model.scheme)
