"""dlib's imglab XML. A box's width and height count both edge pixels."""

import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from ...runtime.atomic import write_text
from ..dataset import Dataset, Sample
from .markup import attribute, flag, parse
from .source import Source, check_count, positive_scale
from .target import decimal, relative

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def read(source: Source) -> None:
    root = parse(source)
    if root.tag != "dataset":
        raise ValueError(
            f"its root is <{root.tag}>: expected imglab's <dataset> or CVAT's <annotations>"
        )
    source.names = names = _names(root)
    for index, image in enumerate(root.iter("image"), 1):
        if image.find("box") is None:
            source.skipped["images without boxes"] += 1
        for count, box in enumerate(image.findall("box"), 1):
            with source.record(f"image {index} ({image.get('file')}), box {count}"):
                if flag(box, "ignore"):
                    source.skipped["boxes marked ignore"] += 1
                elif box.find("part") is None:
                    source.skipped["boxes without parts"] += 1
                else:
                    _add(source, source.image(image.attrib["file"]), box, names)


def _name(part: Element) -> str:
    name = part.get("name", "").strip()
    return name.lstrip("0") or "0" if name.isascii() and name.isdigit() else name


def _names(root: Element) -> list[str]:
    """Parts go by number, in the order that we wrote, or else by name, as in dlib."""
    names = {
        _name(part)
        for box in root.iter("box")
        if not flag(box, "ignore")
        for part in box.iter("part")
    }
    listed = [_name(item) for item in root.iterfind("landmarks/landmark")]
    check_count(len(names))
    if listed and names <= set(listed):
        return listed
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(12), name))


def _add(source: Source, image: Path, box: Element, names: list[str]) -> None:
    parts = {}
    for part in box.findall("part"):
        if not _name(part) or _name(part) in parts:
            raise ValueError(f"the part name {part.get('name')!r} is missing or used twice")
        parts[_name(part)] = [attribute(part, axis) + _fraction(part, axis) for axis in "xy"]
    left, top, width, height = (attribute(box, key) for key in ("left", "top", "width", "height"))
    scale = positive_scale(attribute(box, "scale")) if "scale" in box.attrib else None
    corners = None if flag(box, "from_points") else [left, top, left + width - 1, top + height - 1]
    points = [parts.get(name, [math.nan] * 2) for name in names]
    source.add(image, points, corners, id=box.get("specimen"), scale=scale)


def _fraction(part: Element, axis: str) -> float:
    """What rounding took from a coordinate that we wrote. imglab drops it when it saves."""
    return attribute(part, f"d{axis}") if f"d{axis}" in part.attrib else 0.0


def write(dataset: Dataset, path: Path) -> None:
    """dlib reads whole numbers, and skips what it does not know: the rest goes in dx and dy."""
    names, root = dataset.scheme.names, Element("dataset")
    if all(name.isdigit() for name in names):  # dlib sorts names as text
        names = tuple(name.zfill(max(2, *map(len, names))) for name in names)
    listing, images = SubElement(root, "landmarks"), SubElement(root, "images")
    for name in names:
        SubElement(listing, "landmark", name=name)
    for image, rows in dataset.by_image().items():
        element = SubElement(images, "image", file=relative(image, path))
        element.extend(_box(dataset[row], names) for row in rows)
    indent(root)
    text = tostring(root, encoding="unicode")
    if odd := _NOT_XML.search(text):
        raise ValueError(f"a name has the character {odd[0]!r}, which XML cannot hold: rename it")
    write_text(path, f"<?xml version='1.0' encoding='UTF-8'?>\n{text}\n")


def _box(sample: Sample, names: tuple[str, ...]) -> Element:
    left, top, right, bottom = np.rint(sample.box).astype(int).tolist()
    fields = {
        "top": top,
        "left": left,
        "width": max(right - left, 1) + 1,
        "height": max(bottom - top, 1) + 1,
    }
    fields |= {"specimen": sample.id, "scale": sample.scale}
    fields |= {"from_points": 1 if sample.labelled_box is None else None}
    box = Element("box", {key: str(value) for key, value in fields.items() if value is not None})
    for index in np.flatnonzero(sample.labelled):
        point = dict(zip("xy", sample.points[index].tolist(), strict=True))
        rest = {f"d{axis}": decimal(v - round(v)) for axis, v in point.items() if v != round(v)}
        whole = {axis: str(round(value)) for axis, value in point.items()}
        SubElement(box, "part", {"name": names[index], **whole, **rest})
    return box
