"""dlib's imglab XML. A box's width and height count both edge pixels."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from ...runtime.atomic import replacing_text
from ...runtime.records import Array
from .. import origins
from ..dataset import Dataset, Region, Sample
from .markup import attribute, flag, parse, stated_size
from .source import Source
from .target import decimal, relative_to
from .text import check_count, positive_scale

_TEXTS = {"id": "specimen", "individual": "individual", "comment": "comment"}
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def read(source: Source) -> None:
    root = parse(source)
    if root.tag != "dataset":
        raise ValueError(
            f"its root is <{root.tag}>: expected imglab's <dataset> or CVAT's <annotations>"
        )
    _restore_names(root)
    if (comment := root.findtext("comment", "").strip()).startswith('{"origins"'):
        source.stated = origins.lookup(json.JSONDecoder().raw_decode(comment)[0]["origins"])
    source.names = names = _names(root)
    source.from_one = any(flag(listing, "from_one") for listing in root.iterfind("landmarks"))
    for index, image in enumerate(root.iter("image"), 1):
        place = f"image {index} ({image.get('file')})"
        if image.find("box") is None and image.get("file"):
            source.skipped.update(["images without boxes"] * (not source.options.boxes_only))
            source.add_background(source.image(image.attrib["file"]))
        for count, box in enumerate(image.findall("box"), 1):
            with source.record(f"{place}, box {count}"):
                photo = source.image(image.attrib["file"], size=stated_size(image))
                if flag(box, "ignore"):
                    source.add_region(photo, _corners(box), "boxes marked ignore", ignore=True)
                elif box.find("part") is None:
                    source.add_region(photo, _corners(box), "boxes without parts")
                else:
                    _add(source, photo, box, names)


def _name(part: Element) -> str:
    name = part.get("name", "").strip()
    return name.lstrip("0") or "0" if name.isascii() and name.isdigit() else name


def _restore_names(root: Element) -> None:
    """Take off the numbers that `_part_names` put in front."""
    listed = {
        item.get("part"): item.get("name", "") for item in root.iterfind("landmarks/landmark")
    }
    for part in root.iter("part"):
        if (name := part.get("name", "")) in listed:
            part.set("name", listed[name])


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
    scale = positive_scale(attribute(box, "scale")) if "scale" in box.attrib else None
    corners = None if flag(box, "from_points") else _corners(box)
    points = [parts.get(name, [math.nan] * 2) for name in names]
    texts: dict[str, Any] = {field: box.get(key) for field, key in _TEXTS.items()}
    source.add(image, points, corners, scale=scale, **texts)
    if box.findtext("label"):
        source.unread["the boxes' labels"] = None


def _corners(box: Element) -> list[float]:
    left, top, width, height = (attribute(box, key) for key in ("left", "top", "width", "height"))
    return [left, top, left + width - 1, top + height - 1]


def _fraction(part: Element, axis: str) -> float:
    """What rounding took from a coordinate that we wrote. imglab drops it when it saves."""
    return attribute(part, f"d{axis}") if f"d{axis}" in part.attrib else 0.0


def write(dataset: Dataset, path: Path) -> None:
    """dlib reads whole numbers, and skips what it does not know: the rest goes in dx and dy."""
    names = dataset.scheme.names
    if all(name.isascii() and name.isdigit() for name in names):
        names = tuple(name.zfill(max(2, *map(len, names))) for name in names)
    listing = Element("landmarks", {"from_one": "1"} if dataset.scheme.from_one else {})
    parts = _part_names(names)
    for name, part in zip(names, parts, strict=True):
        SubElement(listing, "landmark", {"name": name} | ({"part": part} if part != name else {}))
    with replacing_text(path) as file:
        file.write("<?xml version='1.0' encoding='UTF-8'?>\n<dataset>\n")
        if listed := origins.entries(dataset, path):  # imglab keeps a comment when it saves
            comment = Element("comment")
            comment.text = json.dumps({"origins": listed})
            file.write(_lines(comment, 1))
        file.write(f"{_lines(listing, 1)}  <images>\n")
        file.writelines(_lines(image, 2) for image in _images(dataset, parts, path))
        file.write("  </images>\n</dataset>\n")


def _part_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """dlib sorts parts by name, as text. Names that are in another order get a number in front."""
    if list(names) == sorted(names):
        return names
    width = max(2, len(str(len(names) - 1)))
    return tuple(f"{index:0{width}} {name}" for index, name in enumerate(names))


def _lines(element: Element, level: int) -> str:
    indent(element, level=level)
    text = tostring(element, encoding="unicode")
    if odd := _NOT_XML.search(text):
        raise ValueError(f"a name has the character {odd[0]!r}, which XML cannot hold: rename it")
    return f"{'  ' * level}{text}\n"


def _images(dataset: Dataset, names: tuple[str, ...], path: Path) -> Iterator[Element]:
    relative = relative_to(path)
    others: dict[Path, list[Region]] = {image: [] for image in dataset.backgrounds}
    for region in dataset.regions:
        others.setdefault(region.image_path, []).append(region)

    def element(image: Path, rows: list[int]) -> Element:
        made = Element("image", file=relative(image))
        made.extend([_specimen(dataset[row], names) for row in rows])
        made.extend([_box(r.box, ignore=1 if r.ignore else None) for r in others.pop(image, ())])
        return made

    yield from (element(image, rows) for image, rows in dataset.photos())
    yield from (element(image, []) for image in list(others))


def _box(corners: Array, **more: object) -> Element:
    left, top, right, bottom = np.rint(corners).astype(int).tolist()
    sides = {"width": max(right - left, 1) + 1, "height": max(bottom - top, 1) + 1}
    fields = {"top": top, "left": left, **sides, **more}
    return Element("box", {key: str(value) for key, value in fields.items() if value is not None})


def _specimen(sample: Sample, names: tuple[str, ...]) -> Element:
    texts = {key: getattr(sample, field) for field, key in _TEXTS.items()}
    from_points = 1 if sample.labelled_box is None else None
    box = _box(sample.box, **texts, scale=sample.scale, from_points=from_points)
    for index in np.flatnonzero(sample.labelled):
        point = dict(zip("xy", sample.points[index].tolist(), strict=True))
        rest = {f"d{axis}": decimal(v - round(v)) for axis, v in point.items() if v != round(v)}
        whole = {axis: str(round(value)) for axis, value in point.items()}
        SubElement(box, "part", {"name": names[index], **whole, **rest})
    return box
