"""Have a teacher label photos, and leave out what it is not sure of."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..data import schemes
from ..data.dataset import Dataset, Region, Sample, joined_terms
from ..data.file_names import photos_in
from ..data.images import read_image
from ..drawing import to_colour
from ..runtime.atomic import StrPath
from ..runtime.records import Array
from .teacher import Teacher, as_teacher

_TURN, _SHRINK = 8.0, 0.9  # of the second look, for landmarks that have no mirror map


def teach(
    teacher: Any,
    photos: StrPath | Iterable[StrPath],
    *,
    terms: str | None = None,
    min_confidence: float = 0.5,
    tolerance: float = 0.05,
    progress: Callable[[int, int], None] | None = None,
) -> Dataset:
    """Label photos with another model. Train on the result, or write it with `write_dataset`.

    The teacher looks at each photo twice: as it is, and mirrored, or turned a little if its
    landmarks have no mirror map. A label is the mean of the two answers. A doubtful specimen
    becomes a region to ignore, so that a finder does not take it for background. Each sample names
    its `teacher`, and has `terms` that pass to any model that learns from it.

    Args:
        teacher: A `Model`, what `load` takes, `"mediapipe"`, a `Teacher`, a function like
            `Teacher.label`, or the name of one of the last two as `"module:name"`.
        photos: A folder, which is searched with its subfolders, a photo, or a list of either.
        terms: The photos' terms of use, to keep beside the teacher's own.
        min_confidence: A label is doubtful under this confidence, if the teacher gives one.
        tolerance: It is also doubtful if the two answers lie further apart on average than this
            share of the box round them.
        progress: Called after each photo with the number done, and the number in all.

    Raises:
        ValueError: If no label is left, or the teacher's points have a wrong shape or unit.
    """
    if not (0 <= min_confidence <= 1 and tolerance > 0):
        raise ValueError("min_confidence must be from 0 to 1, and tolerance more than 0")
    others = collections.Counter[str]()
    paths, teacher = list(dict.fromkeys(_listed(photos, others))), as_teacher(teacher)
    terms = joined_terms([teacher.terms, terms])
    samples, doubtful, notes, empty = list[Sample](), list[Region](), list[str](), 0
    unplaced = 0
    for path in _counted(paths, progress):
        try:
            photo = to_colour(read_image(path))
        except (ValueError, OSError, ModuleNotFoundError) as error:
            notes.append(f"skipped a photo: {error}")
            continue
        looks = list(_looks(teacher, photo))
        empty += not looks
        for points, confidence, gap in looks:
            if not np.isfinite(points).all():
                unplaced += 1
            elif confidence >= min_confidence and gap <= tolerance:
                samples.append(_sample(teacher, path, points, photo.shape[:2], terms))
            else:
                box = np.concatenate([points[:, :2].min(0), points[:, :2].max(0)])
                doubtful.append(Region(path, box, ignore=True, teacher=teacher.name, terms=terms))
    counts = {
        "left out as doubtful": len(doubtful),
        "left out for points that are not numbers": unplaced,
        "photos in which the teacher found nothing": empty,
        "files that are not photos": others.total(),
    }
    notes += [f"{what}: {count}" for what, count in counts.items() if count]
    if not samples:
        raise ValueError("; ".join([f"no label was made from {len(paths)} photos", *notes[-5:]]))
    return _dataset(teacher, samples, doubtful, notes)


def _listed(photos: Any, others: collections.Counter[str]) -> Iterator[Path]:
    for path in map(Path, [photos] if isinstance(photos, str | os.PathLike) else photos):
        if not path.exists():
            raise FileNotFoundError(f"there is no photo or folder {path}")
        yield from map(Path, photos_in(path, others)) if path.is_dir() else [path]


def _counted(paths: list[Path], progress: Callable[[int, int], None] | None) -> Iterator[Path]:
    for done, path in enumerate(paths, 1):
        yield path
        if progress:
            progress(done, len(paths))


def _looks(teacher: Teacher, photo: Array) -> Iterator[tuple[Array, float, float]]:
    """Each specimen's points and confidence, and how far off the second look put it."""
    first, confidences = teacher(photo.copy())
    second = _second_look(teacher, photo) if len(first) else first
    for points, confidence in zip(first, confidences, strict=True):
        if not np.isfinite(points).all():
            yield points, confidence, np.inf
            continue
        size = max(np.sqrt(np.ptp(points[:, :2], axis=0).prod()), 0.2 * np.ptp(points[:, 0]), 1)
        others = [x for x in second if x.shape == points.shape and np.isfinite(x).all()]
        gaps = [np.linalg.norm((x - points)[:, :2], axis=1).mean() / size for x in others]
        if gaps and min(gaps) < 0.5:
            yield (points + others[int(np.argmin(gaps))]) / 2, confidence, min(gaps)
        else:
            yield points, confidence, np.inf


def _second_look(teacher: Teacher, photo: Array) -> Array:
    """The teacher's points on an altered photo, brought back to the photo itself."""
    height, width = photo.shape[:2]
    if teacher.scheme and teacher.scheme.mirror:
        points = teacher(np.ascontiguousarray(photo[:, ::-1]))[0]
        points[..., 0] = width - 1 - points[..., 0]
        return points[:, list(teacher.scheme.mirror)] if len(points) else points
    cos, sin = np.cos(np.radians(_TURN)) / _SHRINK, np.sin(np.radians(_TURN)) / _SHRINK
    back, middle = np.array([[cos, -sin], [sin, cos]]), np.array([width, height]) / 2
    margin = max(height, width) // 7 + 2  # the edge's pixels fill the corners
    padded = Image.fromarray(np.pad(photo, ((margin,) * 2, (margin,) * 2, (0, 0)), "edge"))
    matrix = np.c_[back, middle + margin - back @ middle].ravel().tolist()
    turned = padded.transform(
        (width, height), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    )
    points = teacher(np.array(turned))[0]
    points[..., :2] = (points[..., :2] + 0.5 - middle) @ back.T + middle - 0.5
    points[..., 2:] /= _SHRINK
    return points


def _sample(teacher: Teacher, path: Path, points: Array, size: Any, terms: str | None) -> Sample:
    depth = points[:, 2] if points.shape[1] == 3 else None
    surface = teacher.surface(points) if teacher.surface and depth is not None else None
    said: dict[str, Any] = {"teacher": teacher.name, "terms": terms, "where": str(path)}
    return Sample(path, points[:, :2], size=size, depth=depth, surface=surface, **said)


def _dataset(
    teacher: Teacher, samples: list[Sample], doubtful: list[Region], notes: list[str]
) -> Dataset:
    counts = sorted({len(x.points) for x in samples} | {len(teacher.scheme or samples[0].points)})
    if len(counts) > 1:
        raise ValueError(
            f"the teacher {teacher.name} gave shapes of {counts} points: use one count"
        )
    scheme = teacher.scheme or schemes.recognise(None, np.array([x.points for x in samples]))
    used = {sample.image_path for sample in samples}
    return Dataset(samples, scheme, notes, regions=[x for x in doubtful if x.image_path in used])
