"""What `find` and `predict` return."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .records import Array
from .scheme import Scheme

_OPTIONAL = "score", "likelihood"


@dataclass(eq=False)
class Landmarks:
    """N fitted shapes. Points are (x, y), 0-based, with pixel centres on whole numbers.

    Every model gives a `likelihood`: the probability that each point is visible and near its true
    place. It is exactly 0 for a point outside the photo, and only for such a point.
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
        """Some of the shapes, by a slice, a mask or a list of indices."""
        return type(self)(
            **{k: v[rows] if isinstance(v, np.ndarray) else v for k, v in vars(self).items()}
        )
