"""Labelled photos, in the one form that every reader returns."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..runtime.records import Array
from ..runtime.scheme import Scheme


@dataclass(frozen=True, eq=False)
class Sample:
    """One specimen in one photo. Points are (x, y), 0-based, y down."""

    image_path: Path
    points: Array  # (L, 2), NaN if unlabelled
    labelled_box: Array | None = None  # x0, y0, x1, y1, if the file gave one
    visible: Array | None = None  # (L,) 1 or 0, NaN if not known; None if the file does not say
    id: str | None = None
    scale: float | None = None  # the user's units per pixel
    yaw: float | None = None  # degrees; positive when the face looks to the image's left
    source: str | None = None  # the photo that this one was made from, if known
    where: str = ""  # the file and the line or record, for messages
    confidence: float | None = None  # of a prediction

    @property
    def labelled(self) -> Array:
        return np.asarray(np.isfinite(self.points).all(1))

    @property
    def box(self) -> Array:
        """The file's box, or else one tight round the labelled points."""
        if self.labelled_box is not None:
            return self.labelled_box
        known = self.points[self.labelled]
        return np.concatenate([known.min(0), known.max(0)])


@dataclass(frozen=True, eq=False)
class Dataset:
    samples: Sequence[Sample]
    scheme: Scheme
    notes: list[str] = field(default_factory=list)  # what was skipped or assumed, for the user

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Sample:
        return self.samples[index]

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    @property
    def points(self) -> Array:
        """(N, L, 2)."""
        return np.array([sample.points for sample in self]).reshape(len(self), len(self.scheme), 2)

    @property
    def boxes(self) -> Array:
        """(N, 4)."""
        return np.array([sample.box for sample in self]).reshape(len(self), 4)

    @property
    def visible(self) -> Array:
        """(N, L), NaN where not known."""
        unknown = np.full(len(self.scheme), np.nan)
        return np.array([unknown if s.visible is None else s.visible for s in self], float)

    def by_image(self) -> dict[Path, list[int]]:
        rows: dict[Path, list[int]] = {}
        for index, sample in enumerate(self):
            rows.setdefault(sample.image_path, []).append(index)
        return rows

    def take(self, rows: Sequence[int] | Array) -> "Dataset":
        return dataclasses.replace(self, samples=[self.samples[row] for row in rows])

    def with_yaw(self, low: float, high: float) -> "Dataset":
        rows = [i for i, s in enumerate(self) if s.yaw is not None and low <= s.yaw < high]
        if not rows:
            raise ValueError(f"no sample has a yaw from {low:g} to {high:g}: widen the range")
        return self.take(rows)

    def with_points(self, wanted: Sequence[str | int]) -> "Dataset":
        """Only some landmarks, by group, name or number. Each sample keeps its box."""
        points = self.scheme.indices(*wanted)
        samples = [
            dataclasses.replace(
                sample,
                points=sample.points[points],
                visible=None if sample.visible is None else sample.visible[points],
                labelled_box=sample.box if self.scheme.face else sample.labelled_box,
            )
            for sample in self
            if sample.labelled[points].any()
        ]
        lost = len(self) - len(samples)
        notes = [f"skipped {lost} samples with none of the chosen points"] * bool(lost)
        return Dataset(samples, self.scheme.subset(points), self.notes + notes)


class Problems(ValueError):
    """Every bad record of a file at once, one to a line."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = list(lines)
        heading = [f"{len(lines)} problems:"] if len(lines) > 1 else []
        super().__init__("\n  ".join(heading + self.lines))

    def __reduce__(self) -> tuple[type, tuple[list[str]]]:
        return Problems, (self.lines,)
