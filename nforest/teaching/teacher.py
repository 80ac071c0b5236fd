"""What a teacher is, and the forms in which one can be given."""

import contextlib
import dataclasses
import functools
import inspect
import os
import pkgutil
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.dataset import joined_terms
from ..data.origins import Origin
from ..data.schemes import MEDIAPIPE478
from ..loading import load
from ..runtime import limits
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from ..runtime.scheme import Scheme
from .mediapipe_mesh import Mesher

_FUNCTION = re.compile(r"[\w.]+:[\w.]+")
_FORM = f"it must give (N, L, 2) or (N, L, 3), with 2 to {limits.LANDMARKS} landmarks"
_NOT_PIXELS = 2  # shares of a photo, confidences and COCO's flags stay within this
_SOLID = 20  # pixels across: the depths of a larger specimen pass `_NOT_PIXELS`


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
        try:
            points = np.array([] if found is None else found, float)
        except (TypeError, ValueError):
            raise self._refusal(f"a {type(found).__name__} that is not one array", _FORM) from None
        if not points.size:
            return np.empty((0, 0, 2)), np.empty(0)
        points = points[None] if points.ndim == 2 else points
        shaped = points.ndim == 3 and points.shape[2] in (2, 3)
        if not shaped or not 2 <= points.shape[1] <= limits.LANDMARKS:
            raise self._refusal(f"an array of {points.shape}", _FORM)
        self._check_pixels(points)
        return points, np.ones(len(points))

    def _check_pixels(self, points: Array) -> None:
        """Many models give shares of the photo, or a confidence after each x and y."""
        across = np.ptp(points[..., :2], axis=1).max()
        if across > 0 and abs(points[..., :2]).max() <= _NOT_PIXELS:
            raise self._refusal("shares of the photo", "multiply them by its width and height")
        if points.shape[2] == 3 and across > _SOLID and abs(points[..., 2]).max() <= _NOT_PIXELS:
            raise self._refusal(
                "a third column that is too small for a depth in pixels",
                "scale it as x is scaled or, if it is no depth, leave it out",
            )

    def _refusal(self, what: str, remedy: str) -> ValueError:
        return ValueError(f"the teacher {self.name} gave {what}: {remedy}")


def as_teacher(given: Any, backend: str = "c") -> Teacher:
    if isinstance(given, Teacher):
        inherited = (Origin.of_model(model).terms for model in _models_in(given.label))
        return dataclasses.replace(given, terms=joined_terms([given.terms, *inherited]))
    if isinstance(given, Model):
        return _of_model(given)
    if isinstance(owner := getattr(given, "__self__", None), Model):  # such as model.find
        return dataclasses.replace(_of_model(owner), label=given)
    if callable(given):
        return as_teacher(Teacher(given, getattr(given, "__name__", type(given).__name__)))
    if given == "mediapipe":
        mesher = Mesher()
        return Teacher(mesher, mesher.name, mesher.terms, MEDIAPIPE478, mesher.surface)
    if not isinstance(given, str) or os.path.exists(given):
        return _of_model(load(given, backend))
    if _FUNCTION.fullmatch(given):
        return as_teacher(_named(given), backend)
    try:
        return _of_model(load(given, backend))
    except FileNotFoundError as error:
        cause = f"there is no file {given}" if error.filename else error
        raise FileNotFoundError(
            f"a teacher is mediapipe, MODULE:FUNCTION or a model, and {cause}"
        ) from None


def _models_in(label: Any, depth: int = 3) -> Iterator[Model]:
    """The models that a function or an object holds or names, whose terms follow its labels."""
    if isinstance(label, Model):
        yield label
    elif depth and callable(label) and not isinstance(label, type):
        held = [getattr(label, "__self__", None), *getattr(label, "__dict__", {}).values()]
        if inspect.ismethod(label):
            held += getattr(label.__self__, "__dict__", {}).values()
        if isinstance(label, functools.partial):
            held += [label.func, *label.args, *label.keywords.values()]
        if inspect.isfunction(label):
            with contextlib.suppress(ValueError):  # it names a variable that has no value yet
                seen = inspect.getclosurevars(label)
                held += [*seen.nonlocals.values(), *seen.globals.values()]
            held += label.__defaults__ or ()
        for value in held:
            yield from _models_in(value, depth - 1)


def _named(name: str) -> Any:
    try:
        found = pkgutil.resolve_name(name.replace(".py:", ":"))
    except AttributeError as error:
        raise ValueError(f"cannot find the teacher {name}: {error}") from None
    if not (callable(found) or isinstance(found, Model | str | os.PathLike)):
        raise ValueError(f"the teacher {name} is a {type(found).__name__}: name a function")
    return found


def _of_model(model: Model) -> Teacher:
    origin = Origin.of_model(model)
    return Teacher(model.predict, str(origin.teacher), origin.terms, model.scheme)
