"""What `find` and `predict` return."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, overload

import numpy as np

from .depth import DepthModel
from .pose import known_heads, transforms, usual_cameras
from .records import Array
from .scheme import Scheme

_OPTIONAL = "score", "likelihood", "photo_size"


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
    # (N, 2) the width and height of each shape's photo; None only in a result made by hand
    photo_size: Array | None = dataclasses.field(default=None, kw_only=True, repr=False)
    depth_model: DepthModel | None = dataclasses.field(default=None, kw_only=True, repr=False)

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

    @property
    def depth(self) -> Array | None:
        """(N, L) pixels, growing away from the camera, from the mean of each shape's points.

        It is None if the model's labels had no depth.
        """
        return self.depth_model(self.points) if self.depth_model else None

    @property
    def camera(self) -> Array | None:
        """(N, 3, 3) the pinhole camera that `transform` assumes, which maps its axes to pixels.

        It looks through the middle of the photo, and its focal length is the photo's longer side.
        It is NaN for a shape that a tracker has lost.
        """
        return None if self.photo_size is None else usual_cameras(self.photo_size)

    @property
    def transform(self) -> Array | None:
        """(N, 4, 4) from each head to the `camera`, in millimetres: right, down and ahead.

        A head's origin is between its eyes, and it has the camera's axes when it faces that. The
        matrix is NaN where `head_pose` is, and None unless the shapes are whole faces. For a
        camera that you know, use `head_transform`.
        """
        heads, camera = known_heads(self.points, self.scheme, self.confidence), self.camera
        if heads is None or camera is None:
            return None
        camera = camera[heads.rows, None]
        rays = (heads.seen - camera[..., :2, 2]) / camera[..., :1, 0]
        return heads.spread(transforms(heads.body, rays))

    @staticmethod
    def join(parts: list["Landmarks"]) -> "Landmarks":
        """Several results as one."""
        fields: dict[str, Any] = {"scheme": parts[0].scheme, "depth_model": parts[0].depth_model}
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
        self.visibility, self.likelihood, self.composition = map(
            _first, (one.visibility, one.likelihood, one.composition)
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

    @property
    def depth(self) -> Array | None:
        """(L,) pixels, growing away from the camera. None if the model's labels had no depth."""
        return _first(self._one.depth)

    @property
    def camera(self) -> Array | None:
        """(3, 3) the pinhole camera that `transform` assumes."""
        return _first(self._one.camera)

    @property
    def transform(self) -> Array | None:
        """(4, 4) from the head to the `camera`, in millimetres. None unless this is a face."""
        return _first(self._one.transform)

    def stacked(self) -> Landmarks:
        """A result that holds this shape alone."""
        return self._one


def _first(rows: Array | None) -> Array | None:
    return None if rows is None else rows[0]


def photo_sizes(images: Sequence[Array]) -> Array:
    """(N, 2) widths and heights."""
    return np.array([image.shape[1::-1] for image in images], int).reshape(-1, 2)
