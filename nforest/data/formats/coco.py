"""COCO keypoints."""

import array
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ...runtime import limits
from ...runtime.atomic import replacing_text
from ...runtime.records import Array
from ..dataset import Dataset, Region, Sample
from ..images import image_size
from ..origins import Origin
from .numbers import flagged, number, optional, positive_scale
from .source import Source
from .target import relative_to

_TEXTS = {"id": "specimen", "individual": "individual", "comment": "comment"}
_NUMBERS = {"scale": "units_per_pixel", "yaw": "yaw", "confidence": "score"}
_KNOWN = {"id", "image_id", "category_id", "iscrowd", "bbox", "area", "num_keypoints", "keypoints"}
_KNOWN |= {*_TEXTS.values(), *_NUMBERS.values(), "bbox_from_points", "curves"}
_KNOWN |= {"depth", "surface", "license", "keypoint_scores", "model_labelled_by", "unconfirmed"}


def read(source: Source) -> None:
    document = _document(source)
    images = {str(image["id"]): image for image in document["images"]}
    if len(images) < len(document["images"]):
        raise ValueError("two of its images have the same id")
    rows = [row for row in document["annotations"] if isinstance(row, dict)]
    category, flags = _category(source, document, rows), _used_flags(rows)
    source.names = [str(name).strip() for name in category.get("keypoints") or []] or None
    source.from_one = category.get("from_one") is True
    if category.get("skeleton"):
        source.unread["the skeleton's edges"] = None
    empty, terms = dict(images), _terms(document)
    for index, annotation in enumerate(document["annotations"], 1):
        with source.record(f"annotation {index}"):
            key = str(annotation["image_id"])
            if category and str(annotation.get("category_id", category["id"])) != category["id"]:
                source.skipped["annotations of other categories"] += 1
            elif key not in images:
                raise ValueError(f"its image_id {annotation['image_id']!r} is not among the images")
            else:
                empty.pop(key, None)
                size = (images[key].get("height"), images[key].get("width"))
                photo = source.image(images[key]["file_name"], size=size)
                _add(source, annotation, photo, flags, _origin(source, annotation, terms))
    for image in empty.values():
        if image.get("file_name"):
            source.add_background(source.image(image["file_name"]))


def _document(source: Source) -> dict[str, Any]:
    try:
        document = json.loads(source.text)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not well-formed JSON ({error})") from None
    if not isinstance(document, dict) or not {"images", "annotations"} <= set(document):
        raise ValueError(
            'it is not COCO keypoints, which have "images" and "annotations": '
            "export the labels in that format"
        )
    return document


def _terms(document: dict[str, Any]) -> dict[str, str]:
    """The licences that annotations may refer to, by their ids."""
    listed = document.get("licenses")
    entries = [x for x in listed if isinstance(x, dict)] if isinstance(listed, list) else []
    return {str(x["id"]): str(x["name"]) for x in entries if "id" in x and x.get("name")}


def _origin(source: Source, annotation: dict[str, Any], terms: dict[str, str]) -> Origin:
    """A score that is neither 0 nor 1 is a model's."""
    origin = Origin.from_entry(annotation | {"terms": terms.get(str(annotation.get("license")))})
    scored = 0 < (_number(annotation.get("score")) or 0) < 1
    return origin.merged(Origin(source.maker if scored else None))


def _category(
    source: Source, document: dict[str, Any], rows: list[dict[str, Any]]
) -> dict[str, Any]:
    what = "boxes" if source.options.boxes_only else "keypoints"
    used = {str(row.get("category_id")) for row in rows if what == "boxes" or row.get(what)}
    found = [c | {"id": str(c["id"])} for c in document.get("categories") or []]
    found = [category for category in found if category["id"] in used]
    wanted = [c for c in found if source.options.label in (None, c.get("name"))]
    if found and len(wanted) != 1:
        names = ", ".join(str(category.get("name")) for category in found)
        raise ValueError(f"it has {what} for {names}: choose one with the label option")
    return wanted[0] if wanted else {}


def _used_flags(rows: list[dict[str, Any]]) -> set[float]:
    lists = (row["keypoints"] for row in rows if isinstance(row.get("keypoints"), list))
    written = {str(flag).strip() for values in lists for flag in values[2::3]}
    return {flag for flag in (0, 1, 2) if {f"{flag}", f"{flag}.0"} & written}


def _numbers(values: Any) -> Array:
    """Some tools put numbers in quotes."""
    if isinstance(values, list) and str in set(map(type, values)):
        values = [number(value) if isinstance(value, str) else value for value in values]
    return np.array(values, float)


def _is_set(value: Any) -> bool:
    return str(value).strip().lower() not in ("none", "", "0", "0.0", "false")


def _add(
    source: Source, annotation: dict[str, Any], image: Path, used: set[float], origin: Origin
) -> None:
    box = _numbers(annotation["bbox"]) if annotation.get("bbox") else None
    if box is not None and box.shape == (4,):
        box[2:] += box[:2]
    values = _numbers(annotation.get("keypoints") or [])
    if values.ndim != 1 or len(values) % 3:
        raise ValueError(f"its keypoints are {values.size} numbers, not triples of x, y, v")
    points, flags = values.reshape(-1, 3)[:, :2], values[2::3]
    crowd = _is_set(annotation.get("iscrowd"))
    if crowd or not flags.any():
        kind = "crowds" if crowd else "records with no labelled point"
        ignore = crowd or _is_set(annotation.get("ignore"))
        source.add_region(image, box, kind, ignore, _number(annotation.get("roll")), origin)
        return
    if not np.isin(flags, (0, 1, 2)).all() or not np.isfinite(points[flags > 0]).all():
        raise ValueError(
            "a keypoint has a v other than 0, 1 or 2, or a coordinate that is no number"
        )
    points, visible = flagged(points, flags, used, source.options.unlabelled_hidden)
    box = None if _is_set(annotation.get("bbox_from_points")) else box
    fields = _fields(annotation, len(points)) | _depth(annotation, len(points))
    source.add(image, points, box, visible=visible, **origin._asdict(), **fields)
    source.unread |= {
        f"the field {k}": None for k, v in annotation.items() if v and k not in _KNOWN
    }


def _number(value: Any) -> float | None:
    return optional(number(str(value)))


def _fields(annotation: dict[str, Any], count: int) -> dict[str, Any]:
    fields: dict[str, Any] = {field: _number(annotation.get(k)) for field, k in _NUMBERS.items()}
    for field, key in _TEXTS.items():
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


def _depth(annotation: dict[str, Any], count: int) -> dict[str, Array]:
    """Other tools use these names for other things, which are left unread."""
    found = {}
    for name, fits in (("depth", lambda n: n == count), ("surface", lambda n: n and n % 3 == 0)):
        values = annotation.get(name)
        if isinstance(values, list) and fits(len(values)):
            found[name] = _numbers(values)
            if found[name].ndim != 1 or not np.abs(found[name]).max() < limits.COORDINATE:
                raise ValueError(f"its {name} is not a list of finite numbers")
    return {k: values.reshape(-1, 3) if k == "surface" else values for k, values in found.items()}


def write(dataset: Dataset, path: Path) -> None:
    """Written piece by piece, so that memory does not grow with the number of samples."""
    numbers = array.array("q", [0]) * len(dataset)  # of each sample's image
    others = dict.fromkeys([*(r.image_path for r in dataset.regions), *dataset.backgrounds], 0)
    category: dict[str, Any] = {"id": 1, "name": "face" if dataset.scheme.face else "specimen"}
    category |= {"keypoints": dataset.scheme.names, "skeleton": []}
    category |= {"from_one": True} if dataset.scheme.from_one else {}
    licences: dict[str, int] = {}
    teachers: dict[str, None] = {}

    def origin_of(marked: Sample | Region) -> dict[str, Any]:
        fields = Origin.of(marked).entry()
        if terms := fields.pop("terms", None):
            fields["license"] = licences.setdefault(terms, len(licences) + 1)
        if marked.teacher:
            teachers[marked.teacher] = None
        return fields

    def annotations() -> Iterator[dict[str, Any]]:
        for row, sample in enumerate(dataset):
            fields = {"id": row + 1, "image_id": numbers[row], **_annotation(sample)}
            yield fields | origin_of(sample)
        for row, region in enumerate(dataset.regions, len(dataset)):
            fields = {"id": row + 1, "image_id": others[region.image_path], **_region(region)}
            yield fields | origin_of(region)

    with replacing_text(path) as file:
        _write_list(file, '{"images": ', _images(dataset, path, numbers, others))
        _write_list(file, ', "annotations": ', annotations())
        _write_list(file, ', "categories": ', [category])
        if licences:
            _write_list(file, ', "licenses": ', [{"id": n, "name": t} for t, n in licences.items()])
        if teachers:
            said = {"description": f"Model-labelled, by {' and by '.join(teachers)}."}
            file.write(f', "info": {json.dumps(said)}')
        file.write("}\n")


def _write_list(file: TextIO, before: str, items: Iterable[dict[str, Any]]) -> None:
    file.write(f"{before}[")
    for index, item in enumerate(items):
        file.write(", " * (index > 0) + json.dumps(item, allow_nan=False))
    file.write("]")


def _images(
    dataset: Dataset, path: Path, numbers: "array.array[int]", others: dict[Path, int]
) -> Iterator[dict[str, Any]]:
    """Fills in the image's number for each sample, and for each photo in `others`."""
    relative, count = relative_to(path), 0
    for count, (image, rows) in enumerate(dataset.photos(), 1):
        for row in rows:
            numbers[row] = count
        if image in others:
            others[image] = count
        height, width = dataset[rows[0]].image_size()
        yield {"id": count, "file_name": relative(image), "width": width, "height": height}
    for image in [image for image in others if not others[image]]:
        others[image] = count = count + 1
        height, width = image_size(image)
        yield {"id": count, "file_name": relative(image), "width": width, "height": height}


def _boxed(box: Array, crowd: bool = False) -> dict[str, Any]:
    x0, y0, x1, y1 = map(float, box)
    return {
        "category_id": 1,
        "iscrowd": int(crowd),
        "bbox": [round(value, 4) for value in (x0, y0, x1 - x0, y1 - y0)],
        "area": round((x1 - x0) * (y1 - y0), 2),
    }


def _region(region: Region) -> dict[str, Any]:
    roll = {} if region.roll is None else {"roll": region.roll}
    return _boxed(region.box, region.ignore) | {"num_keypoints": 0} | roll


def _flat(values: Array | None) -> list[float] | None:
    return None if values is None else values.astype(float).round(2).ravel().tolist()


def _annotation(sample: Sample) -> dict[str, Any]:
    """Where visibility is unknown every v is 1, as mmpose writes it."""
    flags = sample.labelled * (1 if sample.visible is None else 1 + (sample.visible != 0))
    points = np.nan_to_num(sample.points).astype(float).round(4).tolist()
    trust = sample.likelihood
    scores = None if trust is None else np.nan_to_num(trust).astype(float).round(4).tolist()
    extras = {
        "bbox_from_points": True if sample.labelled_box is None else None,
        "specimen": sample.id,
        **{key: getattr(sample, field) for field, key in (_NUMBERS | _TEXTS).items()},
        "curves": sample.curves,
        "keypoint_scores": scores,
        "depth": _flat(sample.depth),
        "surface": _flat(sample.surface),
    }
    return {
        **_boxed(sample.box),
        "num_keypoints": int(sample.labelled.sum()),
        "keypoints": [v for point, f in zip(points, flags, strict=True) for v in (*point, int(f))],
    } | {key: value for key, value in extras.items() if value is not None}
