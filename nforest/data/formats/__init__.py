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


_RECORD = "names boxes ids scale individuals comments"
FORMATS = {
    "pts": Format(".pts", writable=True),
    "coco": Format(
        ".json",
        True,
        f"{_RECORD} visibility yaw confidence curves regions backgrounds depth teacher terms",
    ),
    "cvat": Format(".xml", marked=lambda source: module("cvat").marked(source)),
    "imglab": Format(".xml", True, f"{_RECORD} regions backgrounds"),
    "tps": Format(".tps", True, "ids scale comments curves"),
    "deeplabcut": Format(".csv", marked=lambda source: module("deeplabcut").marked(source)),
    "csv": Format(".csv", True, f"{_RECORD} visibility yaw confidence"),
    "sleap": Format(".slp"),
    "wflw": Format(".txt"),
    "mat": Format(".mat"),
}


def module(name: str) -> Any:
    if name not in FORMATS:
        raise ValueError(f"unknown format {name!r}: use one of {', '.join(FORMATS)}")
    return importlib.import_module(f".{name}", __name__)
