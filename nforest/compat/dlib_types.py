"""dlib's small geometric types, with its names and its behaviour."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


def _rounded(value: float) -> int:
    return math.floor(value + 0.5)


class point:
    """`x` and `y` are ints, as in dlib. `xf` and `yf` keep the fractions."""

    def __init__(self, x: Any, y: float | None = None) -> None:
        if y is None:
            x, y = (getattr(x, "xf", x.x), getattr(x, "yf", x.y)) if hasattr(x, "x") else x
        self.xf, self.yf = float(x), float(y)
        self.x, self.y = _rounded(self.xf), _rounded(self.yf)

    def __eq__(self, other: Any) -> bool:
        return (self.x, self.y) == (getattr(other, "x", None), getattr(other, "y", None))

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


class rectangle:
    """Its right and bottom edges are inside it."""

    def __init__(self, left: Any = 0, top: int = 0, right: int = -1, bottom: int = -1) -> None:
        self._edges = edges(left) if hasattr(left, "left") else (left, top, right, bottom)
        self._edges = tuple(map(_rounded, self._edges))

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

    def __eq__(self, other: Any) -> bool:
        return hasattr(other, "left") and self._edges == edges(other)

    def __str__(self) -> str:
        return f"[{self.tl_corner()} {self.br_corner()}]"

    def __repr__(self) -> str:
        return f"rectangle({','.join(map(str, self._edges))})"


def edges(box: Any) -> tuple[Any, ...]:
    return box.left(), box.top(), box.right(), box.bottom()


class full_object_detection:
    """A rectangle and its parts. A prediction also has nforest's `confidence`."""

    def __init__(self, rect: Any, parts: Iterable[Any], confidence: float | None = None) -> None:
        self.rect, self._parts, self.confidence = rect, [point(part) for part in parts], confidence

    @property
    def num_parts(self) -> int:
        return len(self._parts)

    def part(self, idx: int) -> point:
        if not 0 <= idx < self.num_parts:
            raise IndexError(f"part {idx} is not from 0 to {self.num_parts - 1}")
        return self._parts[idx]

    def parts(self) -> list[point]:
        return list(self._parts)


points = rectangles = full_object_detections = list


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
