"""Make specimens of the loose points and boxes drawn in CVAT, labelme or Label Studio."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...runtime.records import Array
from ..naming import are_numbers, name_key
from ..origins import Origin
from .source import Source
from .text import check_count

_RARE = 10  # specimens for each one that has a label


@dataclass(frozen=True, eq=False)
class Mark:
    """A dot at x, y, or a box at x0, y0, x1, y1. A box whose place is NaN only groups dots."""

    label: str
    place: Array
    group: str | None = None
    visible: float = math.nan
    origin: Origin = Origin()

    @property
    def is_box(self) -> bool:
        return len(self.place) == 4

    def holds(self, dot: "Mark") -> bool:
        return bool(((self.place[:2] <= dot.place) & (dot.place <= self.place[2:])).all())


class Drawing(NamedTuple):
    """The marks on one photo, with the place and the file of their record."""

    image: Path
    marks: list[Mark]
    place: str = ""
    file: Path | None = None


Specimen = tuple[Mark | None, list[Mark]]  # its box and its dots


def add_drawings(
    source: Source, drawings: list[Drawing], remedy: str, declared: Sequence[str] = ()
) -> None:
    """`remedy` tells how the program joins a point to a box. `declared` gives the labels' order."""
    spelling: dict[str, str] = {}  # labels are often typed by hand
    drawings = [one._replace(marks=[_spelt(m, spelling) for m in one.marks]) for one in drawings]
    marks, wanted = [mark for one in drawings for mark in one.marks], source.options.label
    wanted = wanted and spelling.get(name_key(wanted), wanted)
    classes = {mark.label for mark in marks if mark.is_box}
    if wanted and wanted not in (labels := {mark.label for mark in marks}):
        raise ValueError(f"it has no label {wanted!r} (its labels: {', '.join(sorted(labels))})")
    found: list[tuple[Drawing, Specimen]] = []
    for one in drawings:
        with source.record(one.place, one.file):
            if not one.marks:
                source.add_background(one.image)
            kept = [m for m in one.marks if m.is_box or wanted in (None, m.label, *classes)]
            for box, dots in _specimens(kept, wanted, remedy):
                if wanted in classes and (box is None or box.label != wanted):
                    source.skipped["specimens with other labels"] += 1
                else:
                    found.append((one, (box, dots)))
    specimens = [specimen for _, specimen in found]
    _check_groups(source, found, remedy)
    _name_landmarks(source, specimens, declared)
    dotted = {box.label for box, dots in specimens if box and dots}
    for one, (box, dots) in found:
        with source.record(one.place, one.file):
            if box and not dots and not (box.label in dotted or source.options.boxes_only):
                source.skipped["boxes of a kind that never has points"] += 1
            else:
                _add(source, one.image, box, dots, remedy)


def _spelt(mark: Mark, spelling: dict[str, str]) -> Mark:
    return replace(mark, label=spelling.setdefault(name_key(mark.label), mark.label))


def _specimens(marks: list[Mark], wanted: str | None, remedy: str) -> list[Specimen]:
    """A group is a specimen. A dot with none belongs to the only box round it."""
    boxes: dict[object, Mark] = {}
    for box in (mark for mark in marks if mark.is_box):
        rival = boxes.setdefault(box.group or box, box)
        if box.label == wanted or (rival.label != wanted and _area(box) > _area(rival)):
            boxes[box.group or box] = box
    groups: dict[object, list[Mark]] = {key: [] for key in boxes}
    dots = [mark for mark in marks if not mark.is_box]
    holders = {dot: _holders(dot, boxes, wanted) for dot in dots if not dot.group}
    if len(boxes) == 1 and 2 * sum(map(bool, holders.values())) >= len(holders):
        holders = {dot: list(boxes) for dot in holders}  # a box is often drawn too tight
    for dot in dots:
        owners = [dot.group] if dot.group else holders[dot]
        if len(owners) > 1 or (not owners and len(boxes) > 1 and any(holders.values())):
            raise ValueError(f"its point {dot.label} is in {len(owners)} boxes: {remedy}")
        groups.setdefault(owners[0] if owners else None, []).append(dot)
    if len(groups.get(None, ())) == 1 < len(dots):
        raise ValueError(f"its point {groups[None][0].label} belongs to no specimen: {remedy}")
    return [(boxes.get(key), own) for key, own in groups.items()]


def _area(box: Mark) -> float:
    return float(np.prod(box.place[2:] - box.place[:2]))


def _holders(dot: Mark, boxes: dict[object, Mark], wanted: str | None) -> list[object]:
    keys = [key for key, box in boxes.items() if box.holds(dot)]
    return [key for key in keys if boxes[key].label == wanted] or keys


def _check_groups(source: Source, found: list[tuple[Drawing, Specimen]], remedy: str) -> None:
    """Some labellers keep a point's number or its visibility in its group id."""
    photos: dict[Path, list[list[Mark]]] = {}
    for one, (box, dots) in found:
        if dots and not box:
            photos.setdefault(one.image, []).append(dots)
    parted = {photo: groups for photo, groups in photos.items() if len(groups) > 1}
    lone = sum(len(dots) == 1 for groups in parted.values() for dots in groups)
    if 2 * lone > sum(bool(dots) for _, (_, dots) in found):
        raise ValueError(f"most of its points have a group to themselves: {remedy}")
    labels = {p: [dot.label for dots in groups for dot in dots] for p, groups in parted.items()}
    if split := [photo for photo, used in labels.items() if len(set(used)) == len(used)]:
        source.notes.append(
            f"photos whose groups share no landmark: {len(split)}, such as {split[0]}. Each group "
            f"was read as a specimen: if they are parts of one, {remedy}"
        )


def _name_landmarks(source: Source, specimens: list[Specimen], declared: Sequence[str]) -> None:
    """Where all the dots of each specimen have one label, that names its kind and not them."""
    longer = [dots for _, dots in specimens if len(dots) > 1]
    if longer and all(len({dot.label for dot in dots}) == 1 for dots in longer):
        source.notes.append("its points have one label, so they are numbered as they were drawn")
        return
    used = Counter(dot.label for _, dots in specimens for dot in dots)
    names = list(dict.fromkeys([*(name for name in declared if name in used), *used]))
    check_count(len(names))
    source.name_landmarks(sorted(names, key=int) if are_numbers(names) else names)
    if rare := [name for name in names if _RARE * used[name] <= len(specimens)]:
        source.notes.append(f"few specimens have {', '.join(map(repr, rare))}: check the spelling")
    kinds: dict[str, set[str]] = {}
    for box, dots in specimens:
        if box and dots:
            kinds.setdefault(box.label, set()).update(dot.label for dot in dots)
    if len(kinds) > 1 and not set.intersection(*kinds.values()):
        raise ValueError(
            f"its boxes {', '.join(kinds)} have different landmarks: "
            "choose one with the label option"
        )


def _add(source: Source, image: Path, box: Mark | None, dots: list[Mark], remedy: str) -> None:
    names = list(source.names or ())
    table = np.full((len(names or dots), 3), np.nan)  # x, y and whether it shows
    rows = [names.index(dot.label) for dot in dots] if names else range(len(dots))
    for row, dot in zip(rows, dots, strict=True):
        if rows.count(row) > 1:
            raise ValueError(f"it has {dot.label} twice in one specimen: {remedy}")
        table[row] = *dot.place, dot.visible
    corners = None if box is None or np.isnan(box.place).any() else box.place
    origins = {dot.origin for dot in dots} or {box.origin if box else Origin()}
    origin = origins.pop() if len(origins) == 1 else Origin()  # a person has been at work
    visible = table[:, 2] if np.isfinite(table[:, 2]).any() else None
    category = box.label or None if box else None
    source.add(image, table[:, :2], corners, visible=visible, category=category, **origin._asdict())
