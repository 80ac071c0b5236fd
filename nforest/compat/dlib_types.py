"""dlib's small geometric types, with its names and its behaviour."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..runtime.records import Array
from .dlib_native import Items, Mirrored, base

_ABSENT = 2**62  # dlib marks a missing part with a coordinate beyond this
_LARGEST = 2**63 - 1
_Point, _Rectangle, _Detection = map(base, ("point", "rectangle", "full_object_detection"))


def _rounded(value: float) -> int:
    return math.floor(value + 0.5) if value < _ABSENT or math.isnan(value) else _LARGEST


def _coordinate(axis: str) -> property:
    """Setting it also sets the float, and dlib's copy."""

    def move(self: "point", value: float) -> None:
        self.__dict__.update({axis: _rounded(value), f"{axis}f": float(value)})
        if hasattr(_Point, axis):
            getattr(_Point, axis).__set__(self, _rounded(value))

    return property(lambda self: self.__dict__[axis], move)


class point(Mirrored, _Point):  # type: ignore[misc, valid-type]
    """`x` and `y` are ints, as in dlib. `xf` and `yf` keep the fractions."""

    x: Any = _coordinate("x")
    y: Any = _coordinate("y")

    def __init__(self, x: Any, y: float | None = None) -> None:
        if y is None:
            x, y = (getattr(x, "xf", x.x), getattr(x, "yf", x.y)) if hasattr(x, "x") else x
        state, self.xf, self.yf = self.__dict__, float(x), float(y)
        state["x"], state["y"] = _rounded(self.xf), _rounded(self.yf)
        _Point.__init__(self, state["x"], state["y"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        point.__init__(self, state["xf"], state["yf"])

    def __eq__(self, other: Any) -> bool:
        return (self.x, self.y) == (getattr(other, "x", None), getattr(other, "y", None))

    def __hash__(self) -> int:
        return hash((self.x, self.y))

    def __add__(self, other: Any) -> "point":
        return point(self.x + other.x, self.y + other.y)

    def __sub__(self, other: Any) -> "point":
        return point(self.x - other.x, self.y - other.y)

    def __mul__(self, factor: float) -> "point":
        return point(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "point":
        return point(self.x / divisor, self.y / divisor)

    def __str__(self) -> str:
        return f"({self.x}, {self.y})"

    def __repr__(self) -> str:
        return f"point{self}"


class rectangle(Mirrored, _Rectangle):  # type: ignore[misc, valid-type]
    """Its right and bottom edges are inside it."""

    def __init__(self, left: Any = 0, top: int = 0, right: int = -1, bottom: int = -1) -> None:
        self._edges = edges(left) if hasattr(left, "left") else (left, top, right, bottom)
        self._edges = tuple(map(_rounded, self._edges))
        _Rectangle.__init__(self, *self._edges)

    def __setstate__(self, state: dict[str, Any]) -> None:
        rectangle.__init__(self, *state["_edges"])

    def left(self) -> int:
        return self._edges[0]

    def top(self) -> int:
        return self._edges[1]

    def right(self) -> int:
        return self._edges[2]

    def bottom(self) -> int:
        return self._edges[3]

    def is_empty(self) -> bool:
        return self.left() > self.right() or self.top() > self.bottom()

    def width(self) -> int:
        return 0 if self.is_empty() else self.right() - self.left() + 1

    def height(self) -> int:
        return 0 if self.is_empty() else self.bottom() - self.top() + 1

    def area(self) -> int:
        return self.width() * self.height()

    def center(self) -> point:
        sums = self.left() + self.right() + 1, self.top() + self.bottom() + 1
        return point(*(int((total - (total < 0)) / 2) for total in sums))

    def dcenter(self) -> point:
        return point((self.left() + self.right()) / 2, (self.top() + self.bottom()) / 2)

    def tl_corner(self) -> point:
        return point(self.left(), self.top())

    def tr_corner(self) -> point:
        return point(self.right(), self.top())

    def bl_corner(self) -> point:
        return point(self.left(), self.bottom())

    def br_corner(self) -> point:
        return point(self.right(), self.bottom())

    def intersect(self, other: Any) -> "rectangle":
        pairs = list(zip(self._edges, edges(other), strict=True))
        return rectangle(*map(max, pairs[:2]), *map(min, pairs[2:]))

    def contains(self, item: Any, y: int | None = None) -> bool:
        if hasattr(item, "left"):
            return rectangle(item) + self == self
        x, y = (item.x, item.y) if y is None else (item, y)
        return bool(self.left() <= x <= self.right() and self.top() <= y <= self.bottom())

    def __add__(self, other: Any) -> "rectangle":
        other = (
            rectangle(other)
            if hasattr(other, "left")
            else rectangle(other.x, other.y, other.x, other.y)
        )
        if self.is_empty() or other.is_empty():
            return self if other.is_empty() else other
        pairs = list(zip(self._edges, edges(other), strict=True))
        return rectangle(*map(min, pairs[:2]), *map(max, pairs[2:]))

    __iadd__ = __add__

    def __eq__(self, other: Any) -> bool:
        return hasattr(other, "left") and self._edges == edges(other)

    def __hash__(self) -> int:
        return hash(self._edges)

    def __str__(self) -> str:
        return f"[{self.tl_corner()} {self.br_corner()}]"

    def __repr__(self) -> str:
        return f"rectangle({','.join(map(str, self._edges))})"


def edges(box: Any) -> tuple[Any, ...]:
    return box.left(), box.top(), box.right(), box.bottom()


class full_object_detection(Mirrored, _Detection):  # type: ignore[misc, valid-type]
    """A rectangle and its parts. A prediction also has nforest's `confidence`."""

    rect: Any = None

    def __init__(self, rect: Any, parts: Iterable[Any], confidence: float | None = None) -> None:
        self.rect, self._parts, self.confidence = rect, [point(part) for part in parts], confidence
        _Detection.__init__(
            self, rectangle(rect) if hasattr(rect, "left") else rectangle(), self._parts
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        full_object_detection.__init__(self, state["rect"], state["_parts"], state["confidence"])

    @property
    def num_parts(self) -> int:
        return len(self._parts)

    def part(self, idx: int) -> point:
        if not 0 <= idx < self.num_parts:
            raise IndexError(f"part {idx} is not from 0 to {self.num_parts - 1}")
        return self._parts[idx]

    def parts(self) -> "points":
        return points(self._parts)


def points_of(detection: Any) -> Array:
    """(L, 2) floats, from ours or dlib's. A missing part is NaN."""
    found = np.array([(part.xf, part.yf) for part in map(point, detection.parts())])
    return np.where(found < _ABSENT, found, np.nan)


class points(Items, base("points")):  # type: ignore[misc]
    _native, _blank = base("points"), lambda: point(0, 0)


class rectangles(Items, base("rectangles")):  # type: ignore[misc]
    _native, _blank = base("rectangles"), rectangle


class full_object_detections(Items, base("full_object_detections")):  # type: ignore[misc]
    _native, _blank = base("full_object_detections"), lambda: full_object_detection(rectangle(), [])


@dataclass
class mmod_rectangle:
    rect: rectangle = field(default_factory=rectangle)
    confidence: float = 0.0


mmod_rectangles = mmod_rectangless = list


@dataclass(frozen=True)
class rgb_pixel:
    red: int
    green: int
    blue: int


@dataclass
class shape_predictor_training_options:
    """`be_verbose`, `num_threads` and `random_seed` apply. The rest tune dlib's own trees, and are
    accepted so that scripts run. `overrides` takes nforest's settings, such as "model=gnf_tiny"."""

    be_verbose: bool = False
    num_threads: int = 0
    random_seed: str = ""
    overrides: tuple[str, ...] = ()
    cascade_depth: int = 10
    tree_depth: int = 4
    num_trees_per_cascade_level: int = 500
    nu: float = 0.1
    oversampling_amount: int = 20
    oversampling_translation_jitter: float = 0.0
    feature_pool_size: int = 400
    feature_pool_region_padding: float = 0.0
    lambda_param: float = 0.1
    num_test_splits: int = 20
    landmark_relative_padding_mode: bool = True
