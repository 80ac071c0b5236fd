"""CVAT for images 1.1: skeletons, or else points."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from .markup import flag, parse
from .source import Source, check_count, number


def marked(source: Source) -> bool:
    return parse(source).tag == "annotations"


def read(source: Source) -> None:
    root = parse(source)
    if root.find("track") is not None:
        raise ValueError('it has video tracks: export it as "CVAT for images"')
    tag, label = _choose(root, source.options.label)
    if tag == "skeleton":
        source.names = _names(root, label)
    for index, image in enumerate(root.findall("image"), 1):
        shapes = [shape for shape in image if (shape.tag, shape.get("label")) == (tag, label)]
        if len(image) > len(shapes):
            source.skipped[f"shapes other than the {tag} {label!r}"] += len(image) - len(shapes)
        for count, shape in enumerate(shapes, 1):
            with source.record(f"image {index} ({image.get('name')}), {tag} {count}"):
                add = _add_skeleton if tag == "skeleton" else _add_points
                add(source, source.image(image.attrib["name"]), shape)


def _choose(root: Element, wanted: str | None) -> tuple[str, str]:
    present = []
    for tag in ("skeleton", "points"):
        labels = sorted({shape.get("label", "") for shape in root.iterfind(f"image/{tag}")})
        present += labels
        chosen = [label for label in labels if wanted in (None, label)]
        if len(chosen) == 1:
            return tag, chosen[0]
        if chosen:
            break
    if not present:
        raise ValueError("it has no skeleton or points shapes")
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


def _add_skeleton(source: Source, image: Path, skeleton: Element) -> None:
    rows = {name: [math.nan] * 3 for name in source.names or ()}
    labels = [point.attrib["label"] for point in skeleton.findall("points")]
    if len(set(labels)) < len(labels):
        raise ValueError("two of its points have one label")
    for point in skeleton.findall("points"):
        if not flag(point, "outside"):
            rows[point.attrib["label"]] = [*_coordinates(point)[0], not flag(point, "occluded")]
    table = np.array(list(rows.values()), float).reshape(-1, 3)
    source.add(image, table[:, :2], visible=table[:, 2])


def _add_points(source: Source, image: Path, shape: Element) -> None:
    points = np.array(_coordinates(shape)) * (math.nan if flag(shape, "outside") else 1)
    source.add(image, points, visible=np.full(len(points), float(not flag(shape, "occluded"))))
