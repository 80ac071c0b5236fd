"""Check photos and labels that are in memory, and make samples of them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime import limits
from ..runtime.inputs import as_boxes, as_image
from ..runtime.records import Array
from ..runtime.scheme import Scheme
from . import schemes
from .samples import Problems, Region, Sample, as_region


def from_arrays(images: Any, points: Any, boxes: Any, scheme: Any, visible: Any) -> dict[str, Any]:
    """The fields of `Dataset.from_arrays`."""
    if not hasattr(images, "__len__") or isinstance(images, str):
        raise TypeError("images must be a list of arrays or PIL images, even if there is only one")
    given = {"points": points, "boxes": boxes, "visible": visible}
    columns = [_for_each(name, values, len(images)) for name, values in given.items()]
    photos, folder = list(images), Path(f"memory-{os.urandom(6).hex()}")
    paths: dict[int, Path] = {}  # one array that is listed twice is one photo
    marked, problems, empty = [], [], 0
    for index, (image, *labels) in enumerate(zip(photos, *columns, strict=True)):
        path = paths.setdefault(id(image), folder / f"image{index}")
        try:
            marked += (found := _samples(path, f"image {index}", image, *labels))
            empty += not found
        except (TypeError, ValueError) as error:
            problems.append(f"image {index}: {error}")
    if problems := problems + _miscounted(marked):
        raise Problems(problems)
    samples = [sample for sample in marked if sample.labelled.any()]
    if not samples:
        raise ValueError("there are no labelled points")
    skipped = {"images with no specimen": empty}
    skipped["specimens with no labelled point"] = len(marked) - len(samples)
    notes = [f"skipped {reason}: {count}" for reason, count in skipped.items() if count]
    scheme = _scheme(scheme, samples)
    return {"samples": samples, "scheme": scheme, "notes": notes, "regions": _regions(marked)}


def _for_each(name: str, values: Any, count: int) -> Any:
    if values is None and name != "points":
        return [None] * count
    if not hasattr(values, "__len__") or len(values) != count:
        size = len(values) if hasattr(values, "__len__") else "no"
        raise ValueError(f"there are {count} images, but {name} has {size} entries: give one each")
    return values


def _samples(
    path: Path, where: str, image: Any, points: Any, boxes: Any, visible: Any
) -> list[Sample]:
    pixels, shapes = as_image(image), _shapes(points)
    rows = [None] * len(shapes) if boxes is None else as_boxes(boxes, "xyxy", pixels)
    if len(rows) != len(shapes):
        raise ValueError(f"it has {len(shapes)} shapes but {len(rows)} boxes: give one each")
    flags = [None] * len(shapes) if visible is None else _flags(visible, shapes)
    return [
        Sample(
            path,
            shape,
            None if box is None else np.array(box),
            flag,
            where=where if len(shapes) == 1 else f"{where}, specimen {number}",
            pixels=pixels[..., 0] if pixels.shape[2] == 1 else pixels,
        )
        for number, (shape, box, flag) in enumerate(zip(shapes, rows, flags, strict=True))
    ]


def _numbers(values: Any, name: str) -> Array:
    try:
        return np.ma.filled(np.ma.array(values, float, copy=True), np.nan)
    except (TypeError, ValueError):
        raise ValueError(f"its {name} are not an array of numbers") from None


def _shapes(points: Any) -> Array:
    array = _numbers(points, "points")
    if array.size == 0:
        return np.empty((0, 0, 2))
    if array.ndim not in (2, 3) or array.shape[-1] != 2:
        raise ValueError(f"its points have shape {array.shape}: pass (L, 2), or (n, L, 2)")
    if array.shape[-2] > limits.LANDMARKS:
        raise ValueError(f"it has {array.shape[-2]:,} points: the limit is {limits.LANDMARKS:,}")
    if (np.abs(array) > limits.COORDINATE).any():
        raise ValueError(f"a coordinate is beyond {limits.COORDINATE:,}")
    if (np.isnan(array[..., 0]) != np.isnan(array[..., 1])).any():
        raise ValueError("a point has only one of x and y: give both, or make both NaN")
    if array.shape[-2] > 1 and np.isfinite(array).any() and np.nanmax(np.abs(array)) <= 1:
        raise ValueError("its points all lie within one pixel: if they are fractions, scale them")
    return array.reshape(-1, *array.shape[-2:])


def _flags(visible: Any, shapes: Array) -> Any:
    flags = _numbers(visible, "visible flags")
    if flags.size == 0 and len(shapes) == 0:
        return []
    if np.atleast_2d(flags).shape != shapes.shape[:2]:
        raise ValueError(f"visible has shape {flags.shape}: pass one value for each point")
    if not np.isin(flags[~np.isnan(flags)], (0, 1)).all():
        raise ValueError("visible holds values other than 1, 0 and NaN: for COCO's v, pass v == 2")
    return np.atleast_2d(flags)


def _miscounted(samples: list[Sample]) -> list[str]:
    return [
        f"{s.where}: it has {len(s.points)} points, but {samples[0].where} has "
        f"{len(samples[0].points)}: give every landmark a row, with NaN if it is unlabelled"
        for s in samples
        if len(s.points) != len(samples[0].points)
    ]


def _regions(marked: list[Sample]) -> list[Region]:
    return [as_region(s) for s in marked if s.labelled_box is not None and not s.labelled.any()]


def _scheme(given: str | Scheme | Sequence[str] | None, samples: list[Sample]) -> Scheme:
    points = np.array([sample.points for sample in samples])
    if given is None or isinstance(given, str):
        found = schemes.recognise(None, points)
        return found if given is None else schemes.choose(given, found)
    if len(given) != points.shape[1]:
        raise ValueError(f"the scheme has {len(given)} landmarks, but the points {points.shape[1]}")
    if isinstance(given, Scheme):
        return given
    if len(set(given)) < len(given) or not all(isinstance(name, str) and name for name in given):
        raise ValueError("scheme must give each landmark a name of its own, as text")
    return schemes.recognise([str(name) for name in given], points)
