"""What a CSV file's headings mean: landmarks, their visibility, and a box."""

import re
from dataclasses import dataclass

import numpy as np

from ...runtime.records import Array
from ..file_names import folded
from ..naming import are_numbers
from ..spreadsheet import from_text
from .text import check_count

_UNIT = r"(?:\s*[(\[](?:px|pixels?)[)\]]|_px)?"
_FLAGS = "v|vis|visible|visibility|occluded|hidden|likelihood"
_NUMBERED = re.compile(rf"(?P<part>[xy]|{_FLAGS})[_. -]?(?P<name>\d{{1,6}}){_UNIT}", re.I | re.A)
_NAMED = re.compile(rf"(?P<name>.+)[_. -](?P<part>[xy]|{_FLAGS}){_UNIT}", re.I | re.DOTALL)
_NO_LANDMARK = re.compile(r"(image|img|pixel|photo)?(size|resolution|spacing|dpi)")
_BOX_NAME = re.compile(r"|.*box|.*bb|.*rect|.*roi|face|crop|bounds")
# The ends of a box's four headings, and whether they give corners, a corner and sides, or a centre.
_BOXES = {
    "left top right bottom": "corners",
    "xmin ymin xmax ymax": "corners",
    "minx miny maxx maxy": "corners",
    "xtl ytl xbr ybr": "corners",
    "x0 y0 x1 y1": "corners",
    "x1 y1 x2 y2": "corners",
    **{
        f"{place} {sides}": kind
        for place, kind in {
            **dict.fromkeys(["x y", "left top", "xmin ymin", "x0 y0", "x1 y1", "bx by"], "sides"),
            **dict.fromkeys(["cx cy", "xc yc", "xcenter ycenter", "xcentre ycentre"], "centre"),
            **dict.fromkeys(["centerx centery", "centrex centrey"], "centre"),
        }.items()
        for sides in ("w h", "width height")
    },
}


@dataclass(frozen=True)
class BoxColumns:
    columns: list[int]
    kind: str

    def corners(self, values: list[float]) -> Array:
        """(2, 2)."""
        place, other = np.reshape(values, (2, 2))
        if self.kind == "corners":
            return np.array([place, other])
        low = place - other / 2 if self.kind == "centre" else place
        return np.array([low, low + other])


class Columns:
    def __init__(self, header: list[str], boxes_only: bool) -> None:
        self.keys = [key_of(cell) for cell in header]
        self.box = _box(header, boxes_only)
        taken = set(self.box.columns if self.box else ())
        places = _places(header, taken)
        self.names = _names(places)
        self.points = [places[name, axis] for name in self.names for axis in "xy"]
        self.flags = [places.get((name, "v"), places.get((name, "hidden"))) for name in self.names]
        self.inverted = [(n, "hidden") in places and (n, "v") not in places for n in self.names]
        self.likelihoods = [places.get((name, "likelihood")) for name in self.names]
        taken |= {*self.points, *(c for c in (*self.flags, *self.likelihoods) if c is not None)}
        self.others = [column for column in range(len(header)) if column not in taken]


def is_header(cells: list[str]) -> bool:
    axes = [heading for cell in cells if (heading := _heading(cell)) and heading[1] in "xy"]
    return len(axes) > 1 or _box(cells, boxes_only=True) is not None


def key_of(cell: str) -> str:
    return re.sub(r"[\W_]", "", re.sub(f"{_UNIT}$", "", cell, flags=re.I)).lower()


def _heading(cell: str) -> tuple[str, str] | None:
    """The landmark that a heading names, and which of x, y, v, hidden and likelihood it holds."""
    match = _NUMBERED.fullmatch(cell) or _NAMED.fullmatch(from_text(cell))
    if not match or _NO_LANDMARK.fullmatch(key_of(match["name"])):
        return None
    name = str(int(match["name"])) if match.re is _NUMBERED else match["name"]
    part = match["part"].lower()
    return name, part if part in ("x", "y", "likelihood") else "v" if part[0] == "v" else "hidden"


def _places(header: list[str], taken: set[int]) -> dict[tuple[str, str], int]:
    headings = {i: h for i, cell in enumerate(header) if i not in taken and (h := _heading(cell))}
    exact = {name for name, part in headings.values() if part == "x"}
    spelling = {folded(name): name for name in exact}  # Head_x goes with head_y
    places: dict[tuple[str, str], int] = {}
    for index, (name, part) in headings.items():
        name = name if name in exact else spelling.get(folded(name), name)
        if places.setdefault((name, part), index) != index and part in "xy":
            raise ValueError(f"its header has {header[index]} twice")
    return places


def _names(places: dict[tuple[str, str], int]) -> list[str]:
    names = list(dict.fromkeys(name for name, part in places if part in "xy"))
    check_count(len(names))
    if lone := [name for name in names if (name, "x") not in places or (name, "y") not in places]:
        raise ValueError(f"its header has only one of x and y for landmark {', '.join(lone)}")
    return sorted(names, key=int) if are_numbers(names) else names


def _box(header: list[str], boxes_only: bool) -> BoxColumns | None:
    keys = {key_of(cell): index for index, cell in reversed(list(enumerate(header)))}
    for layout, kind in _BOXES.items():
        ends = layout.split()
        for prefix in (key.removesuffix(ends[3]) for key in keys if key.endswith(ends[3])):
            if _BOX_NAME.fullmatch(prefix) and all(prefix + end in keys for end in ends):
                columns = [keys[prefix + end] for end in ends]
                if prefix or not ends[0][-1].isdigit() or _no_points(header, columns, boxes_only):
                    return BoxColumns(columns, kind)
    return None


def _no_points(header: list[str], columns: list[int], boxes_only: bool) -> bool:
    """x1, y1, x2, y2 are a box only beside named landmarks, or alone where boxes are wanted."""
    others = [_heading(cell) for index, cell in enumerate(header) if index not in columns]
    names = [heading[0] for heading in others if heading and heading[1] == "x"]
    return not any(name.isdigit() for name in names) and (bool(names) or boxes_only)
