"""COCO keypoints."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.atomic import write_text
from ..dataset import Dataset, Sample
from ..images import image_size
from .source import Source, positive_scale
from .target import relative


def read(source: Source) -> None:
    try:
        document = json.loads(source.text)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not well-formed JSON ({error})") from None
    if not isinstance(document, dict) or not {"images", "annotations"} <= set(document):
        raise ValueError('it is not COCO keypoints: it needs "images" and "annotations"')
    files = {image["id"]: image["file_name"] for image in document["images"]}
    if len(files) < len(document["images"]):
        raise ValueError("two of its images have the same id")
    category = _category(source, document)
    source.names = [str(name) for name in category.get("keypoints") or []] or None
    flags = set()
    for annotation in document["annotations"]:
        values = annotation.get("keypoints") if isinstance(annotation, dict) else None
        flags.update(values[2::3] if isinstance(values, list) else [])
    for index, annotation in enumerate(document["annotations"], 1):
        with source.record(f"annotation {index}"):
            if annotation.get("iscrowd") not in (None, 0, "0"):
                source.skipped["crowds"] += 1
            elif category and annotation.get("category_id", category["id"]) != category["id"]:
                source.skipped["annotations of other categories"] += 1
            elif annotation["image_id"] not in files:
                raise ValueError(f"its image_id {annotation['image_id']!r} is not among the images")
            else:
                _add(source, annotation, source.image(files[annotation["image_id"]]), flags)


def _category(source: Source, document: dict[str, Any]) -> dict[str, Any]:
    rows = [row for row in document["annotations"] if isinstance(row, dict)]
    used = {row.get("category_id") for row in rows if row.get("keypoints")}
    found = [c for c in document.get("categories") or [] if c["id"] in used]
    wanted = [c for c in found if source.options.label in (None, c.get("name"))]
    if found and len(wanted) != 1:
        names = ", ".join(str(category.get("name")) for category in found)
        raise ValueError(f"it has keypoints for {names}: choose one with the label option")
    return wanted[0] if wanted else {}


def _add(source: Source, annotation: dict[str, Any], image: Path, flags: set[Any]) -> None:
    values = np.array(annotation["keypoints"], float)
    if values.ndim != 1 or len(values) % 3:
        raise ValueError(f"its keypoints are {values.size} numbers, not triples of x, y, v")
    points, flag = values.reshape(-1, 3)[:, :2], values[2::3]
    if not np.isin(flag, (0, 1, 2)).all() or not np.isfinite(points[flag > 0]).all():
        raise ValueError(
            "a keypoint has a v other than 0, 1 or 2, or a coordinate that is no number"
        )
    points[flag == 0] = np.nan
    hidden = 1 not in flags and source.options.unlabelled_hidden
    visible = np.where(flag == 0, 0.0 if hidden else np.nan, flag - 1) if 2 in flags else None
    box = None
    if annotation.get("bbox") and not annotation.get("bbox_from_points"):
        box = np.array(annotation["bbox"], float)
        box = np.concatenate([box[:2], box[:2] + box[2:]]) if box.shape == (4,) else box
    yaw, scale, name = (annotation.get(key) for key in ("yaw", "units_per_pixel", "specimen"))
    source.add(
        image,
        points,
        box,
        visible=visible,
        id=None if name is None else str(name),
        yaw=None if yaw is None else float(yaw),
        scale=None if scale is None else positive_scale(float(scale)),
    )


def write(dataset: Dataset, path: Path) -> None:
    images, annotations = [], []
    for number, (image, rows) in enumerate(dataset.by_image().items(), 1):
        height, width = image_size(image)
        name = relative(image, path)
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        annotations += [{"id": r + 1, "image_id": number, **_annotation(dataset[r])} for r in rows]
    annotations.sort(key=lambda annotation: annotation["id"])
    name = "face" if dataset.scheme.face else "specimen"
    category = {"id": 1, "name": name, "keypoints": dataset.scheme.names, "skeleton": []}
    document = {"images": images, "annotations": annotations, "categories": [category]}
    write_text(path, json.dumps(document, allow_nan=False) + "\n")


def _annotation(sample: Sample) -> dict[str, Any]:
    """Where visibility is unknown every v is 1, as mmpose writes it."""
    flags = sample.labelled * (1 if sample.visible is None else 1 + (sample.visible != 0))
    points = np.nan_to_num(sample.points).astype(float).round(4).tolist()
    x0, y0, x1, y1 = map(float, sample.box)
    extras = {
        "bbox_from_points": True if sample.labelled_box is None else None,
        "specimen": sample.id,
        "units_per_pixel": sample.scale,
        "yaw": sample.yaw,
        "score": sample.confidence,
    }
    return {
        "category_id": 1,
        "iscrowd": 0,
        "bbox": [round(value, 4) for value in (x0, y0, x1 - x0, y1 - y0)],
        "area": round((x1 - x0) * (y1 - y0), 2),
        "num_keypoints": int(sample.labelled.sum()),
        "keypoints": [v for point, f in zip(points, flags, strict=True) for v in (*point, int(f))],
    } | {key: value for key, value in extras.items() if value is not None}
