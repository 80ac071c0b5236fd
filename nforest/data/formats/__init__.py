"""The registry of label formats. Each module has `read(source)`, and some `write(dataset, path)`."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .source import Source


@dataclass(frozen=True)
class Format:
    suffix: str
    writable: bool = False
    marked: Callable[[Source], bool] | None = None  # tells it from the next with this suffix


FORMATS = {
    "pts": Format(".pts", writable=True),
    "coco": Format(".json", writable=True),
    "cvat": Format(".xml", marked=lambda source: module("cvat").marked(source)),
    "imglab": Format(".xml", writable=True),
    "tps": Format(".tps", writable=True),
    "deeplabcut": Format(".csv", marked=lambda source: module("deeplabcut").marked(source)),
    "csv": Format(".csv", writable=True),
    "wflw": Format(".txt"),
    "mat": Format(".mat"),
}


def module(name: str) -> Any:
    if name not in FORMATS:
        raise ValueError(f"unknown format {name!r}: use one of {', '.join(FORMATS)}")
    return importlib.import_module(f".{name}", __name__)
