"""Write COCO keypoints piece by piece, so that memory does not grow with the number of samples."""

import array
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ...runtime.atomic import replacing_text
from ...runtime.records import Array
from ..dataset import Dataset, Region, Sample
from ..images import image_size
from ..origins import Origin
from .target import relative_to

Json = dict[str, Any]
# The fields of a `Sample`, and the keys that an annotation has for them.
TEXTS = {"id": "specimen", "individual": "individual", "comment": "comment"}
NUMBERS = {"scale": "units_per_pixel", "yaw": "yaw", "confidence": "score"}
VISIBILITY = "point_visibility"  # where the flags cannot tell it: null, or 1, 0 or null for each


def write(dataset: Dataset, path: Path) -> None:
    photos, categories = _Photos(dataset), dict(dataset.category_ids)
    category = category_ids(dataset, categories)
    licences: dict[str, int] = {}
    teachers: dict[str, None] = {}

    def annotations() -> Iterator[Json]:
        for row, marked in enumerate(dataset.marks()):
            fields = Origin.of(marked).entry()
            if terms := fields.pop("terms", None):
                fields["license"] = licences.setdefault(terms, len(licences) + 1)
            if marked.teacher:
                teachers[marked.teacher] = None
            ids = {"id": row + 1, "image_id": photos.id_of(row, marked)}
            own = _sample(marked) if isinstance(marked, Sample) else _region(marked, dataset)
            yield ids | {"category_id": category(marked)} | own | fields

    with replacing_text(path) as file:
        write_list(file, '{"images": ', photos.listed(relative_to(path)))
        write_list(file, ', "annotations": ', annotations())
        write_list(file, ', "categories": ', _categories(dataset, categories))
        if licences:
            write_list(file, ', "licenses": ', [{"id": n, "name": t} for t, n in licences.items()])
        said = {"description": f"Model-labelled, by {' and by '.join(teachers)}."}
        file.write(f', "info": {json.dumps(said if teachers else {})}}}\n')


def write_list(file: TextIO, before: str, items: Iterable[Json]) -> None:
    file.write(f"{before}[")
    for index, item in enumerate(items):
        file.write(", " * (index > 0) + json.dumps(item, allow_nan=False))
    file.write("]")


def _after(ids: Iterable[Any]) -> int:
    return 1 + max((int(one) for one in ids if str(one).isdecimal()), default=0)


def category_ids(dataset: Dataset, ids: Json | None = None) -> Callable[[Sample | Region], Any]:
    """Gives a specimen's category, and adds any new one to `ids`. One with none gets the first."""
    known = dict(dataset.category_ids) if ids is None else ids
    usual = next(iter(known), _usual_category(dataset))
    return lambda marked: known.setdefault(marked.category or usual, _after(known.values()))


def _usual_category(dataset: Dataset) -> str:
    return "face" if dataset.scheme.face else "specimen"


def _categories(dataset: Dataset, ids: Json) -> Iterator[Json]:
    names = dataset.scheme.names
    edges = [
        [names.index(n) + 1 for n in edge] for edge in dataset.edges if set(edge) <= set(names)
    ]
    for name, number in (ids or {_usual_category(dataset): 1}).items():
        own = {"id": number, "name": name, "keypoints": names, "skeleton": edges}
        yield own | ({"from_one": True} if dataset.scheme.from_one else {})


class _Photos:
    """A photo keeps the id that a COCO file gave it, and others get the next free numbers."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._given = dataset, dataset.image_ids
        self._free = itertools.count(_after(self._given.values()))
        self._of_rows = array.array("q", [0]) * len(dataset)
        others = [*(region.image_path for region in dataset.regions), *dataset.backgrounds]
        self._of_others = dict.fromkeys(others, 0)

    def listed(self, relative: Callable[[Path], str]) -> Iterator[Json]:
        """Go through this before any call of `id_of`."""
        bare = ((photo, list[int]()) for photo, number in self._of_others.items() if not number)
        for photo, rows in itertools.chain(self._dataset.photos(), bare):
            number = -1 if photo in self._given else next(self._free)
            for row in rows:
                self._of_rows[row] = number
            if photo in self._of_others:
                self._of_others[photo] = number
            height, width = self._dataset[rows[0]].image_size() if rows else image_size(photo)
            entry = {"id": self._given.get(photo, number), "file_name": relative(photo)}
            split = self._dataset.split_of(photo)
            yield entry | {"width": width, "height": height} | ({"split": split} if split else {})

    def id_of(self, row: int, marked: Sample | Region) -> Any:
        photo, is_sample = marked.image_path, isinstance(marked, Sample)
        return self._given.get(photo, self._of_rows[row] if is_sample else self._of_others[photo])


def _boxed(box: Array, crowd: bool = False) -> Json:
    x0, y0, x1, y1 = map(float, box)
    return {
        "iscrowd": int(crowd),
        "bbox": [round(value, 4) for value in (x0, y0, x1 - x0, y1 - y0)],
        "area": round((x1 - x0) * (y1 - y0), 2),
    }


def _region(region: Region, dataset: Dataset) -> Json:
    """pycocotools needs keypoints even where there are none."""
    empty = {"num_keypoints": 0, "keypoints": [0] * (3 * len(dataset.scheme))}
    roll = {} if region.roll is None else {"roll": region.roll}
    return _boxed(region.box, region.ignore) | empty | roll


def _flat(values: Array | None, digits: int) -> list[float] | None:
    if values is None:
        return None
    return list(np.nan_to_num(values).astype(float).round(digits).ravel().tolist())


def _sample(sample: Sample) -> Json:
    """A point is written as visible unless it is known to be hidden."""
    visible = sample.visible
    flags = sample.labelled * (2 if visible is None else 1 + (visible != 0))
    points = np.nan_to_num(sample.points).astype(float).round(4).tolist()
    extras = {
        "bbox_from_points": True if sample.labelled_box is None else None,
        **{key: getattr(sample, field) for field, key in (NUMBERS | TEXTS).items()},
        "curves": sample.curves,
        "keypoint_scores": _flat(sample.likelihood, 4),
        "depth": _flat(sample.depth, 2),
        "surface": _flat(sample.surface, 2),
    }
    fields = {
        **_boxed(sample.box),
        "num_keypoints": int(sample.labelled.sum()),
        "keypoints": [v for point, f in zip(points, flags, strict=True) for v in (*point, int(f))],
    } | {key: value for key, value in extras.items() if value is not None}
    if visible is None:
        fields[VISIBILITY] = None
    elif not np.array_equal(visible, flags - 1):
        fields[VISIBILITY] = [None if np.isnan(value) else int(value) for value in visible]
    return fields
