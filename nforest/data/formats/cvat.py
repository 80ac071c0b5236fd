"""CVAT for images 1.1: skeletons, or else points. Boxes, where only those are wanted."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ..origins import Origin
from .markup import attribute, flag, parse, stated_size
from .numbers import check_count, number
from .source import Source


def marked(source: Source) -> bool:
    return parse(source).tag == "annotations"


def read(source: Source) -> None:
    root = parse(source)
    if root.find("track") is not None:
        raise ValueError('it has video tracks: export it as "CVAT for images"')
    tag, label = _choose(root, source.options.label, source.options.boxes_only)
    if tag == "skeleton":
        source.names = _names(root, label)
    chosen = [shape for shape in root.iterfind(f"image/{tag}") if shape.get("label") == label]
    untouched = all(map(_is_predicted, chosen))
    for index, image in enumerate(root.findall("image"), 1):
        shapes = [shape for shape in image if (shape.tag, shape.get("label")) == (tag, label)]
        if len(image) > len(shapes):
            source.skipped[f"shapes other than the {tag} {label!r}"] += len(image) - len(shapes)
        name, subset = image.get("name", ""), image.get("subset", "")
        if name and not shapes:
            source.add_background(photo := source.image(name, subset))
            source.put_in_split(photo, subset)
        for count, shape in enumerate(shapes, 1):
            with source.record(f"image {index} ({name}), {tag} {count}"):
                add = {"skeleton": _add_skeleton, "points": _add_points, "box": _add_box}[tag]
                photo = source.image(name, subset, stated_size(image))
                source.put_in_split(photo, subset)
                made = Origin(source.maker, unconfirmed=untouched)
                add(source, photo, shape, made if _is_predicted(shape) else Origin())
                if shape.find(".//attribute") is not None:
                    source.unread["the shapes' attributes"] = None


def _is_predicted(shape: Element) -> bool:
    """CVAT changes a shape's source when a person moves it."""
    sources = {shape.get("source"), *(point.get("source", "auto") for point in shape)}
    return sources == {"auto"}


def _choose(root: Element, wanted: str | None, boxes: bool) -> tuple[str, str]:
    present = []
    for tag in ("box",) * boxes + ("skeleton", "points"):
        labels = sorted({shape.get("label", "") for shape in root.iterfind(f"image/{tag}")})
        present += labels
        chosen = [label for label in labels if wanted in (None, label)]
        if len(chosen) == 1:
            return tag, chosen[0]
        if chosen:
            break
    if not present:
        raise ValueError(f"it has no {'box, ' * boxes}skeleton or points shapes")
    raise ValueError(f"it has the labels {', '.join(present)}: choose one with the label option")


def _names(root: Element, label: str) -> list[str]:
    declared = [e.findtext("name", "") for e in root.iter("label") if e.findtext("parent") == label]
    skeletons = (s for s in root.iterfind("image/skeleton") if s.get("label") == label)
    used = (
        point.get("label", "") for skeleton in skeletons for point in skeleton.findall("points")
    )
    names = list(dict.fromkeys([*declared, *used]))
    check_count(len(names))
    return names


def _coordinates(shape: Element) -> list[list[float]]:
    pairs = [pair.split(",") for pair in shape.attrib["points"].split(";") if pair.strip()]
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"points={shape.attrib['points'][:40]!r} is not of the form x,y;x,y")
    return [[number(value) for value in pair] for pair in pairs]


def _add_skeleton(source: Source, image: Path, skeleton: Element, origin: Origin) -> None:
    rows = {name: [math.nan] * 3 for name in source.names or ()}
    labels = [point.attrib["label"] for point in skeleton.findall("points")]
    if len(set(labels)) < len(labels):
        raise ValueError("two of its points have one label")
    for point in skeleton.findall("points"):
        if not flag(point, "outside"):
            rows[point.attrib["label"]] = [*_coordinates(point)[0], not flag(point, "occluded")]
    table = np.array(list(rows.values()), float).reshape(-1, 3)
    source.add(image, table[:, :2], visible=table[:, 2], **origin._asdict())


def _add_points(source: Source, image: Path, shape: Element, origin: Origin) -> None:
    points = np.array(_coordinates(shape)) * (math.nan if flag(shape, "outside") else 1)
    visible = np.full(len(points), float(not flag(shape, "occluded")))
    source.add(image, points, visible=visible, **origin._asdict())


def _add_box(source: Source, image: Path, box: Element, origin: Origin) -> None:
    corners = [attribute(box, key) for key in ("xtl", "ytl", "xbr", "ybr")]
    roll = attribute(box, "rotation") if "rotation" in box.attrib else None
    source.add_region(image, corners, "boxes without points", roll=roll, origin=origin)
