"""Labelled photos, in the one form that every reader returns."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.records import Array
from ..runtime.scheme import Scheme
from .arrays import from_arrays
from .samples import (
    Problems,
    Region,
    Sample,
    as_region,
    joined_terms,
    missing_photo,
    with_landmarks,
)
from .schemes import selected

__all__ = ["Dataset", "Problems", "Region", "Sample"]
__all__ += ["as_region", "joined_terms", "missing_photo", "with_extent"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples of one set of landmarks. It has a length, and can be indexed and iterated over.

    Get one from `nforest.read_dataset` or `Dataset.from_arrays`. Its methods return new data sets.

    Attributes:
        samples: A `Sample` for each specimen.
        scheme: The landmarks' names, groups and mirror pairs.
        notes: What was skipped or assumed in reading, as sentences for the user.
        regions: A `Region` for each box that has no points.
        backgrounds: The photos that the labels list with no specimen in them.
        unread: What else the files held, such as other columns. `write_dataset` reports it as lost.
        edges: The pairs of landmarks, by name, that a skeleton joins.
        files: The label files that were read, with the settings and lists that they rest on.
        splits: The photos of "train", "val" and "test", where the labels divide them so.
        frames: For each video, how many frames a table of tracks covers, lost ones included.
        individuals: All that such a table names, even those that were never found.
        image_ids: The id that a COCO file gave each photo. COCO output keeps them.
        category_ids: The id that it gave each category.
        by_position: Whether landmarks whose names differ from another set's are paired in order.
        accept_predictions: Whether training and scoring take `unconfirmed` samples for labels.
    """

    samples: Sequence[Sample]
    scheme: Scheme
    notes: list[str] = field(default_factory=list)
    _: KW_ONLY
    regions: Sequence[Region] = ()
    backgrounds: Sequence[Path] = ()
    unread: Sequence[str] = ()
    edges: Sequence[tuple[str, str]] = ()
    files: Sequence[Path] = ()
    splits: Mapping[str, frozenset[Path]] = field(default_factory=dict)
    frames: Mapping[str, int] = field(default_factory=dict)
    individuals: Sequence[str] = ()
    image_ids: Mapping[Path, int | str] = field(default_factory=dict)
    category_ids: Mapping[str, int | str] = field(default_factory=dict)
    by_position: bool = False
    accept_predictions: bool = False

    @classmethod
    def from_arrays(
        cls,
        images: Sequence[Any],
        points: Sequence[Any] | Array,
        boxes: Sequence[Any] | Array | None = None,
        *,
        scheme: str | Scheme | Sequence[str] | None = None,
        visible: Sequence[Any] | Array | None = None,
    ) -> "Dataset":
        """A data set of photos that are in memory. Nothing is written, and no image is copied.

        Args:
            images: Arrays or PIL images, of any kind that `Model.predict` takes.
            points: For each image (L, 2), or (n, L, 2) if it shows n specimens. NaN is unlabelled.
            boxes: For each image (4,) or (n, 4), as x0, y0, x1, y1, or None if it has none.
            scheme: A scheme's name, a `Scheme`, or the landmarks' names. By default it is
                recognised from the points, as `read_dataset` does.
            visible: For each image (L,) or (n, L): 1 if a point shows, 0 if it is hidden, and NaN
                if that is not known.

        Raises:
            ValueError: With a line for each image whose pixels, points or boxes cannot be used.
        """
        return Dataset(**from_arrays(images, points, boxes, scheme, visible))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from an earlier release lacks these."""
        vars(self).update(
            {key: {} for key in ("splits", "frames", "image_ids", "category_ids")} | state
        )

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Sample:
        return self.samples[index]

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    def __repr__(self) -> str:
        regions = f" and {len(self.regions)} regions" if self.regions else ""
        return f"<nforest data set of {len(self)} samples of {len(self.scheme)} landmarks{regions}>"

    @property
    def points(self) -> Array:
        """(N, L, 2), NaN where a landmark is unlabelled."""
        return np.array([sample.points for sample in self]).reshape(len(self), len(self.scheme), 2)

    @property
    def boxes(self) -> Array:
        """(N, 4): each sample's `box`."""
        return np.array([sample.box for sample in self]).reshape(len(self), 4)

    @property
    def visible(self) -> Array:
        """(N, L): 1 where a point shows, 0 where it is hidden, and NaN where that is not known."""
        unknown = np.full(len(self.scheme), np.nan)
        return np.array([unknown if s.visible is None else s.visible for s in self], float)

    @property
    def terms(self) -> str | None:
        """The terms of use of all its samples and regions, each line once."""
        return joined_terms(marked.terms for marked in self.marks())

    def marks(self) -> Iterator[Sample | Region]:
        """Its samples, and then its regions."""
        return itertools.chain(self.samples, self.regions)

    def split_of(self, photo: Path) -> str | None:
        """The split that a photo is in, or the first of them."""
        return next((name for name, photos in self.splits.items() if photo in photos), None)

    def by_image(self) -> dict[Path, list[int]]:
        """For each photo that has samples, their indices."""
        return dict(self.photos())

    def photos(self) -> Iterator[tuple[Path, list[int]]]:
        """The items of `by_image`, one at a time."""
        rows: dict[Path, list[int]] = {}
        for index, sample in enumerate(self):
            rows.setdefault(sample.image_path, []).append(index)
        return iter(rows.items())

    def take(self, rows: Sequence[int] | Array) -> "Dataset":
        """The samples at some indices, with the regions in their photos, and no other photo."""
        samples = [self.samples[row] for row in rows]
        photos = {sample.image_path for sample in samples} if self.regions else set()
        regions = [region for region in self.regions if region.image_path in photos]
        return dataclasses.replace(self, samples=samples, regions=regions, backgrounds=())

    def in_photos(self, wanted: Callable[[Path], bool]) -> "Dataset":
        """The samples, regions and backgrounds of the photos for which `wanted` is true."""
        return dataclasses.replace(
            self,
            samples=[sample for sample in self if wanted(sample.image_path)],
            regions=[region for region in self.regions if wanted(region.image_path)],
            backgrounds=list(filter(wanted, self.backgrounds)),
        )

    def noting(self, *notes: str) -> "Dataset":
        """With more notes."""
        return dataclasses.replace(self, notes=[*self.notes, *notes])

    def with_yaw(self, low: float, high: float) -> "Dataset":
        """The samples whose yaw is at least `low` and under `high` degrees. There must be some."""
        rows = [i for i, s in enumerate(self) if s.yaw is not None and low <= s.yaw < high]
        if not rows:
            raise ValueError(f"no sample has a yaw from {low:g} to {high:g}: widen the range")
        return self.take(rows)

    def with_points(self, wanted: Sequence[str | int]) -> "Dataset":
        """Only some landmarks, by group, by name, or by place counting from 0.

        A face keeps the box of all its points. A sample with none of them left becomes a region.
        """
        points = selected(self.scheme, wanted)
        kept = [sample for sample in self if sample.labelled[points].any()]
        lost = [as_region(sample) for sample in self if not sample.labelled[points].any()]
        if self.scheme.face:
            kept = [dataclasses.replace(sample, labelled_box=sample.box) for sample in kept]
        notes = [f"skipped {len(lost)} samples with none of the chosen points"] * bool(lost)
        return dataclasses.replace(
            self,
            samples=[with_landmarks(sample, points) for sample in kept],
            scheme=self.scheme.subset(points),
            notes=self.notes + notes,
            regions=[*self.regions, *lost],
        )


def with_extent(dataset: Dataset) -> Dataset:
    """Without the samples that have one point and no box, which give a fit no size to start at."""
    kept = [s for s in dataset if s.labelled_box is not None or s.labelled.sum() > 1]
    if not kept or len(kept) == len(dataset):
        return dataset
    note = f"skipped samples with one labelled point and no box: {len(dataset) - len(kept)}"
    return dataclasses.replace(dataset, samples=kept).noting(note)
