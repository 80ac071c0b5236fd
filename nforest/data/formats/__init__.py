"""The registry of label formats. Each has `read(source)`, and some `write(dataset, path)`."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .source import Source


@dataclass(frozen=True)
class Format:
    suffix: str
    writable: bool = False
    holds: str = ""  # what its writer keeps beside the points
    marked: Callable[[Source], bool] | None = None  # tells it from the next with this suffix
    needs: tuple[str, ...] = ()  # modules of the [lab] extra
    origins_beside: bool = False  # it has no room for who made its labels, or for their terms


_RECORD = "names boxes ids scale individuals comments"
_TRUST = "visibility confidence likelihood"
_POSES = "names individuals likelihood gaps"  # a gap is a hidden point
FORMATS = {
    "pts": Format(".pts", writable=True),
    "labelstudio": Format(".json", marked=lambda source: module("labelstudio").marked(source)),
    "labelme": Format(".json", marked=lambda source: module("labelme").marked(source)),
    "coco-results": Format(
        ".json",
        True,
        "confidence likelihood classes",
        lambda source: module("coco-results").marked(source),
        origins_beside=True,
    ),
    "coco": Format(
        ".json",
        True,
        f"{_RECORD} {_TRUST} yaw curves regions backgrounds depth classes edges splits",
    ),
    "cvat": Format(".xml", marked=lambda source: module("cvat").marked(source)),
    "imglab": Format(".xml", True, f"{_RECORD} regions backgrounds"),
    "tps": Format(".tps", True, "ids scale comments curves", origins_beside=True),
    "deeplabcut": Format(
        ".csv",
        True,
        _POSES,
        lambda source: module("deeplabcut").marked(source),
        origins_beside=True,
    ),
    "deeplabcut-h5": Format(".h5", True, _POSES, needs=("pandas", "tables"), origins_beside=True),
    "csv": Format(".csv", True, f"{_RECORD} {_TRUST} yaw splits", origins_beside=True),
    "sleap": Format(".slp", True, f"{_POSES} {_TRUST} backgrounds edges", needs=("sleap_io",)),
    "wflw": Format(".txt"),
    "yolo": Format(".txt"),
    "mat": Format(".mat"),
}


def module(name: str) -> Any:
    if name not in FORMATS:
        raise ValueError(f"unknown format {name!r}: use one of {', '.join(FORMATS)}")
    return importlib.import_module(f".{name.replace('-', '_')}", __name__)
