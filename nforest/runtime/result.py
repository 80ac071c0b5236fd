"""What `find` and `predict` return."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self, overload

import numpy as np

from .records import Array
from .scheme import Scheme

_OPTIONAL = "score", "likelihood"


@dataclass(eq=False)
class Landmarks:
    """N fitted shapes. Points are (x, y), 0-based, with pixel centres on whole numbers.

    Every model gives a `likelihood`: the probability that each point is visible and near its true
    place. It is exactly 0 for a point outside the photo, and only for such a point.

    Looping over it, or `found[0]`, gives one `Shape` at a time.
    """

    points: Array  # (N, L, 2) float32
    confidence: Array  # (N,) probability that the fit is good
    error: Array  # (N, L) expected distance from the true point, in pixels
    visibility: Array | None  # (N, L) probability; None if the labels had no visibility
    composition: Array | None  # (N, K) domain weights; None unless the model composes domains
    scheme: Scheme = dataclasses.field(repr=False)
    # (N,) probability that the specimen is there; None where boxes or starts were given
    score: Array | None = dataclasses.field(default=None, kw_only=True)
    # (N, L) float32; None only in a result that was made by hand
    likelihood: Array | None = dataclasses.field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.points)

    def group(self, *names: str | int) -> Array:
        """The (N, n, 2) points of groups such as "left_eye", or of single landmarks."""
        return self.points[:, self.scheme.indices(*names)]

    @property
    def boxes(self) -> Array:
        """(N, 4) boxes tight round the points."""
        return np.concatenate([self.points.min(1), self.points.max(1)], axis=1)

    @property
    def hidden(self) -> Array:
        """(N, L) bool: the points that are outside the photo, or more likely covered than not."""
        hidden = np.zeros(self.points.shape[:2], bool)
        if self.likelihood is not None:
            hidden |= self.likelihood == 0
        return hidden if self.visibility is None else hidden | (self.visibility < 0.5)

    @staticmethod
    def join(parts: list["Landmarks"]) -> "Landmarks":
        """Several results as one."""
        fields: dict[str, Any] = {"scheme": parts[0].scheme}
        for name in ("points", "confidence", "error", "visibility", "composition", *_OPTIONAL):
            arrays = [getattr(part, name) for part in parts]
            if name in _OPTIONAL:  # an empty part has no shape to lack one
                arrays = [getattr(part, name) for part in parts if len(part)] or arrays
            fields[name] = (
                None if any(array is None for array in arrays) else np.concatenate(arrays)
            )
        return Landmarks(**fields)

    def take(self, rows: Any) -> Self:
        """Some of the shapes, by a slice, a mask, an index or a list of indices."""
        rows = [rows] if isinstance(rows, int | np.integer) else rows
        return type(self)(
            **{k: v[rows] if isinstance(v, np.ndarray) else v for k, v in vars(self).items()}
        )

    def __iter__(self) -> Iterator["Shape"]:
        return (Shape(self.take(slice(row, row + 1))) for row in range(len(self)))

    @overload
    def __getitem__(self, rows: int) -> "Shape": ...
    @overload
    def __getitem__(self, rows: slice | list[int] | Array) -> Self: ...
    def __getitem__(self, rows: Any) -> "Shape | Self":
        if isinstance(rows, tuple):
            raise TypeError("a result takes one index: for landmarks, use result.points[...]")
        if isinstance(rows, int | np.integer) and not -len(self) <= rows < len(self):
            raise IndexError(f"there is no shape {rows}: the result has {len(self)}")
        return Shape(self.take(rows)) if isinstance(rows, int | np.integer) else self.take(rows)


class Shape:
    """One shape of a result, from `for face in found` or `found[0]`.

    It has the result's fields without their first axis. So `points` is (L, 2), and `confidence`
    and `score` are floats. It also has a `box` and, from a tracker, an `id` and `lost`.
    """

    def __init__(self, one: Landmarks) -> None:
        self._one, self.scheme = one, one.scheme
        self.points, self.error, self.confidence = (
            one.points[0],
            one.error[0],
            float(one.confidence[0]),
        )
        self.visibility, self.likelihood, self.composition = (
            None if rows is None else rows[0]
            for rows in (one.visibility, one.likelihood, one.composition)
        )
        self.score = None if one.score is None else float(one.score[0])
        self.id = int(one.ids[0]) if hasattr(one, "ids") else None
        self.lost = bool(one.lost[0]) if hasattr(one, "lost") else False

    def __repr__(self) -> str:
        box = ", ".join(f"{edge:.0f}" for edge in self.box)
        return f"<{len(self.points)} landmarks in ({box}), with confidence {self.confidence:.2f}>"

    def group(self, *names: str | int) -> Array:
        """The (n, 2) points of groups such as "left_eye", or of single landmarks."""
        return np.asarray(self._one.group(*names)[0])

    @property
    def box(self) -> Array:
        """x0, y0, x1, y1, tight round the points."""
        return np.asarray(self._one.boxes[0])

    @property
    def hidden(self) -> Array:
        """(L,) bool: the points that are outside the photo, or more likely covered than not."""
        return np.asarray(self._one.hidden[0])

    def stacked(self) -> Landmarks:
        """A result that holds this shape alone."""
        return self._one
