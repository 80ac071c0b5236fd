"""labelme's and X-AnyLabeling's JSON: a file of shapes for each photo. A folder is a set."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ..file_names import files_in, is_hidden
from ..origins import Origin
from .dots import Drawing, Mark, add_drawings
from .source import Source
from .text import is_set, number, read_json, start_of

Json = dict[str, Any]
_KEY = re.compile(r'"(shapes|imagePath|imageData|annotations)"\s*:')
_HIDDEN = ("difficult", "occluded", "hidden")
_REMEDY = "give the shapes of each specimen one group id"


def looks_like(path: Path) -> bool:
    """By its first keys, so that a damaged file is reported and not passed over."""
    text = start_of(path, 1 << 12) if path.suffix.lower() == ".json" else ""
    keys = set(_KEY.findall(text))
    return text.lstrip().startswith("{") and bool(keys) and "annotations" not in keys


def marked(source: Source) -> bool:
    return looks_like(source.path)


def files(folder: Path) -> Iterator[Path]:
    listed = (Path(file) for file in files_in(folder))
    return (f for f in listed if not is_hidden(f.relative_to(folder)) and looks_like(f))


def read(source: Source) -> None:
    is_folder = source.path.is_dir()
    folder = source.path if is_folder else source.path.parent
    source.home = Path(source.options.images or folder)
    documents = {}
    for file in files(folder) if is_folder else [source.path]:
        with source.record("", file):
            source.files.append(file)
            document = read_json(source.text_of(file))
            document["shapes"] = [dict(shape) for shape in document["shapes"]]
            documents[file] = document | {"imageData": bool(document.get("imageData"))}
    made = Origin(source.maker, unconfirmed=all(map(_is_untouched, documents.values())))
    drawings = []
    for file, document in documents.items():
        with source.record("", file):
            image = _image(source, file.relative_to(folder), document)
            source.put_in_split(image, *file.relative_to(folder).parent.parts)
            origin = Origin() if is_set(document.get("checked")) else made
            marks = [m for shape in document["shapes"] for m in _marks(source, shape, origin)]
            if marks or not document["shapes"]:
                drawings.append(Drawing(image, marks, file=file))
    add_drawings(source, drawings, _REMEDY)


def _is_untouched(document: Json) -> bool:
    """X-AnyLabeling's models give each shape a score, and a person marks a file as checked."""
    scored = all(shape.get("score") is not None for shape in document["shapes"])
    return scored and not is_set(document.get("checked"))


def _image(source: Source, file: Path, document: Json) -> Path:
    """The path in a file goes stale when it is renamed or moved together with its photo."""
    written = PureWindowsPath(document.get("imagePath") or file.stem)
    tails = (written.as_posix(), written.name, file.stem + written.suffix, file.stem)
    names = [(file.parent / tail).as_posix() for tail in tails]
    size = document.get("imageHeight"), document.get("imageWidth")
    exact = (name for name in names if os.path.isfile(source.home / name))
    name = next(exact, None) or next(filter(source.find, names), None)
    if not name and document["imageData"]:
        source.counted["photos that were not found, and are read from their label files"] += 1
        return source.path / file if source.path.is_dir() else source.path
    return source.image(name or names[0], size=size)


def _marks(source: Source, shape: Json, made: Origin) -> list[Mark]:
    kind, label = (
        str(shape.get("shape_type")).strip().lower(),
        str("" if shape["label"] is None else shape["label"]).strip(),
    )
    if kind not in ("points", "rectangle") and len(shape["points"]) != 1:
        source.skipped[f"shapes of the type {kind}"] += 1
        return []
    points = np.array([[number(str(value)) for value in pair] for pair in shape["points"]])
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(f"the points of its shape {label} are not pairs of x and y")
    group = None if shape.get("group_id") in (None, "") else str(shape["group_id"])
    origin = Origin() if shape.get("score") is None else made
    if kind == "rectangle":
        return [Mark(label, np.r_[points.min(0), points.max(0)], group, origin=origin)]
    facts = shape | (shape.get("flags") or {}) | (shape.get("attributes") or {})
    told = [is_set(facts[key]) for key in _HIDDEN if key in facts]
    visible = float(not any(told)) if told else np.nan
    return [Mark(label, point, group, visible, origin) for point in points]
