"""COCO keypoints. Categories that have the same landmarks are one set."""

from pathlib import Path
from typing import Any

import numpy as np

from ...runtime import limits
from ...runtime.records import Array
from ..dataset import Dataset
from ..naming import name_key
from ..origins import Origin
from . import coco_writer
from .coco_writer import NUMBERS, TEXTS, VISIBILITY, Json
from .source import Source
from .text import flagged, is_set, number, optional, positive_scale, read_json

_KNOWN = {"id", "image_id", "category_id", "iscrowd", "bbox", "area", "num_keypoints", "keypoints"}
_KNOWN |= {*TEXTS.values(), *NUMBERS.values(), VISIBILITY, "bbox_from_points", "curves"}
_KNOWN |= {"depth", "surface", "license", "keypoint_scores", "model_labelled_by", "unconfirmed"}


def read(source: Source) -> None:
    document = read_json(source.text)
    if not isinstance(document, dict) or not {"images", "annotations"} <= set(document):
        raise ValueError(
            'it is not COCO keypoints, which have "images" and "annotations": '
            "export the labels in that format"
        )
    images = {str(image["id"]): image for image in document["images"]}
    if len(images) < len(document["images"]):
        raise ValueError("two of its images have the same id")
    rows = [row for row in document["annotations"] if isinstance(row, dict)]
    categories, flags = _categories(source, document, rows), _used_flags(rows)
    first = next(iter(categories), "")
    _describe(source, categories.get(first, {}))
    empty, terms = dict(images), _terms(document)
    for index, annotation in enumerate(document["annotations"], 1):
        with source.record(f"annotation {index}"):
            key, kind = str(annotation["image_id"]), str(annotation.get("category_id", first))
            if categories and kind not in categories:
                source.skipped["annotations of other categories"] += 1
            elif key not in images:
                raise ValueError(f"its image_id {annotation['image_id']!r} is not among the images")
            else:
                empty.pop(key, None)
                size = (images[key].get("height"), images[key].get("width"))
                photo, origin = (
                    _photo(source, images[key], size),
                    _origin(source, annotation, terms),
                )
                _add(source, annotation, photo, flags, origin, categories.get(kind, {}))
    for image in empty.values():
        if image.get("file_name"):
            source.add_background(_photo(source, image))


def write(dataset: Dataset, path: Path) -> None:
    coco_writer.write(dataset, path)


def _photo(source: Source, image: Json, size: tuple[Any, ...] = ()) -> Path:
    photo = source.image(image["file_name"], size=size)
    if isinstance(image["id"], int | str):
        source.image_ids.setdefault(photo, image["id"])
    source.put_in_split(photo, str(image.get("split")))
    return photo


def _terms(document: Json) -> dict[str, str]:
    """The licences that annotations may refer to, by their ids."""
    listed = document.get("licenses")
    entries = [x for x in listed if isinstance(x, dict)] if isinstance(listed, list) else []
    return {str(x["id"]): str(x["name"]) for x in entries if "id" in x and x.get("name")}


def _origin(source: Source, annotation: Json, terms: dict[str, str]) -> Origin:
    """A score that is neither 0 nor 1 is a model's."""
    origin = Origin.from_entry(annotation | {"terms": terms.get(str(annotation.get("license")))})
    scored = 0 < (_number(annotation.get("score")) or 0) < 1
    return origin.merged(Origin(source.maker if scored else None))


def _names(category: Json) -> list[str]:
    return [str(name).strip() for name in category.get("keypoints") or []]


def _categories(source: Source, document: Json, rows: list[Json]) -> dict[str, Json]:
    """Those to read, by their ids."""
    what = "boxes" if source.options.boxes_only else "keypoints"
    counts = {str(row.get("category_id")): 0 for row in rows if what == "boxes"}
    counts |= {str(r.get("category_id")): len(r["keypoints"]) for r in rows if r.get("keypoints")}
    found = {str(c["id"]): c for c in document.get("categories") or [] if str(c["id"]) in counts}
    wanted = {k: c for k, c in found.items() if source.options.label in (None, c.get("name"), k)}
    kinds = {frozenset(map(name_key, _names(c))) or counts[key] or key for key, c in wanted.items()}
    if found and len(kinds) != 1:
        names = ", ".join(str(category.get("name")) for category in found.values())
        raise ValueError(f"it has {what} for {names}: choose one with the label option")
    for key, category in wanted.items():
        name = str(category.get("name") or key)
        category["name"] = f"{name} {key}" if name in source.category_ids else name
        source.category_ids[category["name"]] = category["id"]
    source.note_classes(list(source.category_ids))
    return wanted


def _describe(source: Source, category: Json) -> None:
    """A skeleton counts from 1, but some programs count from 0."""
    source.names = (names := _names(category)) or None
    source.from_one = category.get("from_one") is True
    edges = [edge for edge in category.get("skeleton") or () if isinstance(edge, list)]
    named = {str(n): name for n, name in enumerate(names, not any(0 in edge for edge in edges))}
    pairs = ([named.get(str(end), "") for end in edge] for edge in edges if len(edge) == 2)
    source.edges = [(start, end) for start, end in pairs if start and end]
    if len(source.edges) < len(edges):
        source.unread["the skeleton's edges"] = None


def _used_flags(rows: list[Json]) -> set[float]:
    lists = (row["keypoints"] for row in rows if isinstance(row.get("keypoints"), list))
    written = {str(flag).strip() for values in lists for flag in values[2::3]}
    return {flag for flag in (0, 1, 2) if {f"{flag}", f"{flag}.0"} & written}


def _numbers(values: Any) -> Array:
    """Some tools put numbers in quotes."""
    if isinstance(values, list) and str in set(map(type, values)):
        values = [number(value) if isinstance(value, str) else value for value in values]
    return np.array(values, float)


def _add(
    source: Source, annotation: Json, image: Path, used: set[float], origin: Origin, category: Json
) -> None:
    box = _numbers(annotation["bbox"]) if annotation.get("bbox") else None
    if box is not None and box.shape == (4,):
        box[2:] += box[:2]
    values = _numbers(annotation.get("keypoints") or [])
    if values.ndim != 1 or len(values) % 3:
        raise ValueError(f"its keypoints are {values.size} numbers, not triples of x, y, v")
    points, flags = values.reshape(-1, 3)[:, :2], values[2::3]
    crowd = is_set(annotation.get("iscrowd"))
    if crowd or not flags.any():
        kind = "crowds" if crowd else "records with no labelled point"
        ignore = crowd or is_set(annotation.get("ignore"))
        roll = _number(annotation.get("roll"))
        source.add_region(image, box, kind, ignore, roll, origin, category.get("name"))
        return
    if not np.isin(flags, (0, 1, 2)).all() or not np.isfinite(points[flags > 0]).all():
        raise ValueError(
            "a keypoint has a v other than 0, 1 or 2, or a coordinate that is no number"
        )
    points, visible = flagged(points, flags, used, source.options.unlabelled_hidden)
    if VISIBILITY in annotation:
        visible = _stated_visibility(annotation[VISIBILITY], flags, source)
    box = None if is_set(annotation.get("bbox_from_points")) else box
    fields = _fields(annotation, len(points)) | _depth(annotation, len(points))
    fields |= {"visible": visible, "category": category.get("name"), **origin._asdict()}
    source.add(image, points, box, **fields, named=_names(category))
    source.unread |= {
        f"the field {k}": None for k, v in annotation.items() if v and k not in _KNOWN
    }


def _stated_visibility(stated: Any, flags: Array, source: Source) -> Array | None:
    """What nforest wrote beside the flags. A point that was since marked as hidden is so."""
    told = np.full(len(flags), np.nan) if stated is None else _numbers(stated).reshape(len(flags))
    told[(flags == 0) & (not source.options.unlabelled_hidden)] = np.nan
    visible = np.where(flags == 1, 0, told)
    return None if np.isnan(visible).all() else visible


def _number(value: Any) -> float | None:
    return optional(number(str(value)))


def _fields(annotation: Json, count: int) -> Json:
    fields: Json = {field: _number(annotation.get(k)) for field, k in NUMBERS.items()}
    for field, key in TEXTS.items():
        fields[field] = None if annotation.get(key) is None else str(annotation[key])
    if fields["scale"] is not None:
        positive_scale(fields["scale"])
    curves = tuple(int(length) for length in annotation.get("curves") or ())
    if sum(curves) > count or min(curves, default=0) < 0:
        raise ValueError("its curves have more points than it has")
    scores = annotation.get("keypoint_scores")
    if isinstance(scores, list) and len(scores) == count:
        fields["likelihood"] = _numbers(scores).reshape(count)
    return fields | {"curves": curves or None}


def _depth(annotation: Json, count: int) -> dict[str, Array]:
    """Other tools use these names for other things, which are left unread."""
    found = {}
    for name, fits in (("depth", lambda n: n == count), ("surface", lambda n: n and n % 3 == 0)):
        values = annotation.get(name)
        if isinstance(values, list) and fits(len(values)):
            found[name] = _numbers(values)
            if found[name].ndim != 1 or not np.abs(found[name]).max() < limits.COORDINATE:
                raise ValueError(f"its {name} is not a list of finite numbers")
    return {k: values.reshape(-1, 3) if k == "surface" else values for k, values in found.items()}
