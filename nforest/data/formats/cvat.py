"""CVAT for images 1.1: skeletons, or else points. Boxes, where only those are wanted.

A points shape is a whole specimen, unless most have one point: then each is a landmark.
"""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ..origins import Origin
from .dots import Drawing, Mark, add_drawings
from .markup import attribute, flag, parse, stated_size
from .source import Source
from .text import check_count, number

_REMEDY = "group the shapes of each specimen in CVAT"


def marked(source: Source) -> bool:
    return parse(source).tag == "annotations"


def read(source: Source) -> None:
    root, wanted = parse(source), source.options.label
    if root.find("track") is not None:
        raise ValueError('it has video tracks: export it as "CVAT for images"')
    if root.find(".//image//attribute") is not None:
        source.unread["the shapes' attributes"] = None
    if _has_dots(root, wanted) and not (source.options.boxes_only and _labels(root, "box")):
        _read_dots(source, root)
        return
    tag, labels = _choose(root, wanted, source.options.boxes_only)
    source.note_classes(labels)
    if tag == "skeleton":
        source.names = _names(root, labels[0])
    chosen = [shape for shape in root.iterfind(f"image/{tag}") if shape.get("label", "") in labels]
    made = Origin(source.maker, unconfirmed=all(map(_is_predicted, chosen)))
    add = {"skeleton": _add_skeleton, "points": _add_points, "box": _add_box}[tag]
    for index, image in enumerate(root.findall("image"), 1):
        shapes = [shape for shape in image.findall(tag) if shape.get("label", "") in labels]
        if others := len(image) - len(shapes):
            source.skipped[f"shapes other than the {tag} {', '.join(map(repr, labels))}"] += others
        if (name := image.get("name", "")) and not shapes:
            source.add_background(_photo(source, image, sized=False))
        for count, shape in enumerate(shapes, 1):
            with source.record(f"image {index} ({name}), {tag} {count}"):
                origin = made if _is_predicted(shape) else Origin()
                add(source, _photo(source, image), shape, origin)


def _photo(source: Source, image: Element, sized: bool = True) -> Path:
    subset = image.get("subset", "")
    photo = source.image(image.get("name", ""), subset, stated_size(image) if sized else ())
    source.put_in_split(photo, subset)
    return photo


def _labels(root: Element, tag: str) -> list[str]:
    return sorted({shape.get("label", "") for shape in root.iterfind(f"image/{tag}")})


def _has_dots(root: Element, wanted: str | None) -> bool:
    if any(wanted in (None, label) for label in _labels(root, "skeleton")):
        return False
    shapes = root.findall("image/points")
    shapes = [shape for shape in shapes if shape.get("label") == wanted] or shapes
    return 2 * sum(map(_is_dot, shapes)) > len(shapes)


def _is_dot(shape: Element) -> bool:
    return ";" not in shape.get("points", "").strip("; ")


def _read_dots(source: Source, root: Element) -> None:
    """A label none of whose shapes is a dot marks something else, such as an outline."""
    points = root.findall("image/points")
    dotted = {shape.get("label") for shape in points if _is_dot(shape)}
    made = Origin(source.maker, unconfirmed=all(map(_is_predicted, points)))
    drawings = []
    for index, image in enumerate(root.findall("image"), 1):
        with source.record(place := f"image {index} ({image.get('name', '')})"):
            dots = [shape for shape in image.findall("points") if shape.get("label") in dotted]
            shapes = [*image.findall("box"), *dots]
            if others := len(image) - len(shapes):
                source.skipped["shapes other than single points and boxes"] += others
            marks = [mark for shape in shapes for mark in _marks(shape, made)]
            drawings.append(Drawing(_photo(source, image, sized=bool(marks)), marks, place))
    declared = [label.findtext("name", "") for label in root.iter("label")]
    add_drawings(source, drawings, _REMEDY, declared)


def _marks(shape: Element, made: Origin) -> list[Mark]:
    """Group 0 is no group."""
    label, group = shape.get("label", ""), shape.get("group_id", "").strip().lstrip("0") or None
    origin = made if _is_predicted(shape) else Origin()
    if shape.tag == "box":
        return [Mark(label, np.array(_corners(shape)), group, origin=origin)]
    points = np.array(_coordinates(shape)) * (math.nan if flag(shape, "outside") else 1)
    visible = math.nan if flag(shape, "outside") else float(not flag(shape, "occluded"))
    return [Mark(label, point, group, visible, origin) for point in points]


def _is_predicted(shape: Element) -> bool:
    """CVAT changes a shape's source when a person moves it."""
    sources = {shape.get("source"), *(point.get("source", "auto") for point in shape)}
    return sources == {"auto"}


def _choose(root: Element, wanted: str | None, boxes: bool) -> tuple[str, list[str]]:
    """The kind of shape to read, and its labels. Skeletons with the same points are one set."""
    present = []
    for tag in ("box",) * boxes + ("skeleton", "points"):
        present += (labels := _labels(root, tag))
        chosen = [label for label in labels if wanted in (None, label)]
        if len({frozenset(_names(root, x)) if tag == "skeleton" else x for x in chosen}) == 1:
            return tag, chosen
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
    fields = {"visible": table[:, 2], "category": skeleton.get("label"), **origin._asdict()}
    source.add(image, table[:, :2], **fields)


def _add_points(source: Source, image: Path, shape: Element, origin: Origin) -> None:
    points = np.array(_coordinates(shape)) * (math.nan if flag(shape, "outside") else 1)
    visible = np.full(len(points), float(not flag(shape, "occluded")))
    source.add(image, points, visible=visible, **origin._asdict())


def _corners(box: Element) -> list[float]:
    return [attribute(box, key) for key in ("xtl", "ytl", "xbr", "ybr")]


def _add_box(source: Source, image: Path, box: Element, origin: Origin) -> None:
    roll = attribute(box, "rotation") if "rotation" in box.attrib else None
    source.add_region(image, _corners(box), "boxes without points", roll=roll, origin=origin)
