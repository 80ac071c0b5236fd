"""What a finder should find in each photo, from labelled shapes or from boxes alone."""

import dataclasses
import hashlib
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from ...data.dataset import Dataset, Problems, Region, as_region
from ...data.images import read_image
from ...runtime.finder.specimens import NONE, Specimens
from ...runtime.frames import as_complex, fit_frame
from ...runtime.inputs import as_boxes, as_image
from ...runtime.records import Array
from ...runtime.spec import Framing
from ..labels.shapes import LabelledShapes
from ..labels.survey import faces_every_way
from .photos import Photo

_FINEST, _COARSEST = 160, 32  # pixels to the size of a photo's smallest specimen, as it is held
_SLIMMEST = 0.3  # aspect of a frame, however slim the shape


@dataclass
class LabelledPhoto:
    read: Callable[[], Array]
    specimens: Specimens = NONE
    ignored: Specimens = NONE


@dataclass
class FinderLabels:
    photos: dict[Path, LabelledPhoto] = field(default_factory=dict)
    symmetric: bool = True  # the mirror image of an upright specimen is one too
    from_boxes: bool = False
    any_heading: bool = False  # specimens may face ways that these labels do not show
    held_out: Collection[Path] = ()  # the photos to validate on, if they are chosen already
    held: list[Photo] = field(default_factory=list)
    largest: int = 0  # the most pixels that a photo had

    @property
    def specimens(self) -> Specimens:
        return Specimens.join([photo.specimens for photo in self.photos.values()])

    def load(self, memory: float) -> None:
        """Hold the photos in grey, in about `memory` bytes. Raises with all that are unusable."""
        typical, problems = float(np.median(abs(self.specimens.axes))), []
        for path, photo in self.photos.items():
            try:
                self._hold(photo, typical, 0.75 * memory / len(self.photos))
            except (ValueError, OSError) as error:
                problems.append(f"{path}: {error}")
        if problems:
            raise Problems(problems)

    def _hold(self, photo: LabelledPhoto, typical: float, room: float) -> None:
        image = as_image(photo.read())
        if self.from_boxes:
            as_boxes(photo.specimens.boxes, "xyxy", image)
        size = abs(photo.specimens.axes).min() if len(photo.specimens) else typical
        area = image.shape[0] * image.shape[1]
        scale = max(min(_FINEST / size, math.sqrt(room / area)), _COARSEST / size)
        self.held.append(Photo.shrunk(image, photo.specimens, photo.ignored, scale))
        self.largest = max(self.largest, area)

    def digest(self) -> str:
        """Of the boxes and the pixels that are held."""
        digest = hashlib.sha256()
        for photo in self.held:
            for array in (photo.grey, *vars(photo.specimens).values(), photo.ignored.boxes):
                digest.update(array.tobytes())
        return digest.hexdigest()


def from_boxes(dataset: Dataset) -> FinderLabels:
    labels = FinderLabels(from_boxes=True)
    for path, regions in _by_photo(dataset.regions).items():
        parts = ([region for region in regions if region.ignore == flag] for flag in (False, True))
        labels.photos[path] = LabelledPhoto(regions[0].read_image, *map(_boxed, parts))
    return _with_backgrounds(labels, dataset)


def from_shapes(
    dataset: Dataset, mean: Array, any_heading: bool = False
) -> tuple[FinderLabels, Framing]:
    """A specimen's frame is the box round the mean shape, where that fits its points best.

    Boxes that have no points are ignored, as they would be framed otherwise.
    """
    boxed = LabelledShapes.of(dataset)
    centres, axes = (p[:, 0] for p in fit_frame(mean, boxed.centres + boxed.sizes * boxed.shapes))
    roll = _upright(mean, axes, dataset.scheme.mirror is not None, any_heading)
    upright = mean * np.exp(1j * roll)
    low, high = (complex(end(upright.real), end(upright.imag)) for end in (np.min, np.max))
    size = max((high - low).real, (high - low).imag)
    width, height = (max(side, _SLIMMEST * size) for side in ((high - low).real, (high - low).imag))
    offset, axes = -(low + high) / 2 / size, axes * size / np.exp(1j * roll)
    aspects = np.full(len(axes), width / height)
    specimens = Specimens(centres - axes * offset, axes, aspects, np.zeros(len(axes)))
    symmetric = dataset.scheme.mirror is not None and roll == 0
    labels = FinderLabels(symmetric=symmetric, any_heading=any_heading)
    regions = _by_photo(dataset.regions)
    for path, rows in dataset.by_image().items():
        ignored = _boxed(regions.get(path, []))
        labels.photos[path] = LabelledPhoto(
            dataset[rows[0]].read_image, specimens.take(rows), ignored
        )
    return _with_backgrounds(labels, dataset), Framing(offset.real, offset.imag, 1 / size, roll)


def from_upright(dataset: Dataset, symmetric: bool) -> tuple[FinderLabels, Framing]:
    """A specimen's frame is its upright box, whichever way it faces."""
    labels, regions = FinderLabels(symmetric=symmetric), _by_photo(dataset.regions)
    for path, rows in dataset.by_image().items():
        own = [dataclasses.replace(as_region(dataset[row]), roll=None) for row in rows]
        labels.photos[path] = LabelledPhoto(
            own[0].read_image, _boxed(own), _boxed(regions.get(path, []))
        )
    aspects = labels.specimens.aspects
    scale = float(np.sqrt(np.median(np.minimum(aspects, 1 / aspects))))
    return _with_backgrounds(labels, dataset), Framing(0.0, 0.0, scale, 0.0)


def _upright(mean: Array, axes: Array, symmetric: bool, any_heading: bool) -> float:
    """The turn that makes the mean shape upright: as most specimens lie, or else on end."""
    usual = float(np.angle((axes / abs(axes)).sum()))
    if any_heading or faces_every_way(axes / np.exp(1j * usual)):
        return 0.0 if symmetric else float(np.pi / 2 - np.angle((mean**2).sum()) / 2)
    return 0.0 if symmetric and abs(usual) < 0.2 else usual


def _by_photo(regions: Sequence[Region]) -> dict[Path, list[Region]]:
    grouped: dict[Path, list[Region]] = {}
    for region in regions:
        grouped.setdefault(region.image_path, []).append(region)
    return grouped


def _boxed(regions: list[Region]) -> Specimens:
    low, high = as_complex(np.reshape([region.box for region in regions], (-1, 2, 2))).T
    width, height = (np.maximum(side, 1e-3) for side in ((high - low).real, (high - low).imag))
    turns = np.exp(1j * np.radians([region.roll or 0.0 for region in regions]))
    return Specimens((low + high) / 2, np.maximum(width, height) * turns, width / height, 0 * width)


def _with_backgrounds(labels: FinderLabels, dataset: Dataset) -> FinderLabels:
    for path in dataset.backgrounds:
        labels.photos.setdefault(path, LabelledPhoto(partial(read_image, path)))
    return labels
