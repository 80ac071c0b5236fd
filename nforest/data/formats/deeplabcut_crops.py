"""The parts of a video that DeepLabCut cuts out, both to analyse it and to save its frames."""

import os
import pickletools
import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from ...runtime.records import Array
from ..frame_names import FrameName
from ..images import READABLE, image_size
from .source import Source
from .text import is_set, read_yaml

_AFTER_NETWORK = re.compile(r"(_(el|bx|sk))?(_tr)?(_?filtered)?$")  # in the name of a table
_METADATA = ("_meta.pickle", "includingmetadata.pickle")
_ABOVE = 4  # folders between a table or its video, and the project's config.yaml


class Crop(NamedTuple):
    """In DeepLabCut's order. The ends are not included."""

    left: int
    right: int
    top: int
    bottom: int

    @property
    def corner(self) -> tuple[int, int]:
        return self.left, self.top

    def of(self, pixels: Array) -> Array:
        return pixels[self.top : self.bottom, self.left : self.right]


def _crop(values: Iterable[Any], file: Path) -> Crop:
    texts = [str(value).strip() for value in values]
    crop = Crop(*map(int, texts)) if len(texts) == 4 and all(map(str.isdecimal, texts)) else None
    if not (crop and crop.left < crop.right and crop.top < crop.bottom):
        raise ValueError(
            f"{file} has the crop {', '.join(texts)[:80]}: it needs whole numbers, x1, x2, y1, y2"
        )
    return crop


def corner_of_results(source: Source, video: Path | None) -> tuple[int, int]:
    """Where a table of results counts from.

    The metadata beside it tell how its video was analysed, or else the project's settings do.
    """
    stem = _AFTER_NETWORK.sub("", source.path.stem, count=1)
    files = [file for end in _METADATA if (file := source.path.with_name(stem + end)).is_file()]
    crop = _recorded(files[0]) if files else None
    if not crop and video and (files := _configs(source.path) or _configs(video)):
        fields = read_yaml(files[0])
        if is_set(fields.get("cropping")):
            crop = _crop(map(fields.get, ("x1", "x2", "y1", "y2")), files[0])
    if not (crop and any(crop.corner)):
        return 0, 0
    source.files.append(files[0])
    source.notes.append(
        f"{files[0]} says that DeepLabCut analysed a crop whose corner is at {crop.corner}: "
        "the points were moved from there onto the whole frames"
    )
    return crop.corner


def _configs(file: Path) -> list[Path]:
    configs = (folder / "config.yaml" for folder in Path(os.path.abspath(file)).parents[:_ABOVE])
    return [c for c in configs if os.access(c, os.R_OK) and b"\ncropping" in b"\n" + c.read_bytes()]


def _recorded(file: Path) -> Crop | None:
    """Loading a pickle runs code, so its instructions are only read. No crop is a whole frame."""
    plain = {pickletools.pyunicode, pickletools.pyint, pickletools.pyinteger_or_bool}
    try:
        steps = pickletools.genops(file.read_bytes())
        values = [value for step, value, _ in steps if plain & set(step.stack_after)]
    except ValueError as error:
        raise ValueError(f"{file} is damaged ({error}): restore it, or move it away") from None
    if "cropping_parameters" not in values:
        return None
    start = values.index("cropping_parameters") + 1
    return _crop(values[start : start + 4], file)


def crop_in_project(video: str) -> Crop | None:
    """The same as `crop_of_frames`, for the project that holds a video, if one does."""
    return next((crop_of_frames(config.parent, video) for config in _configs(Path(video))), None)


def crop_of_frames(root: Path, video: str) -> Crop | None:
    """The part of a video that a project's frames show, unless they are whole.

    DeepLabCut applies a video's crop only on request, so frames that are there already decide.
    """
    if not (config := root / "config.yaml").is_file():
        return None
    fields, stem = read_yaml(config), Path(video).stem
    sets = (fields.get(key) for key in ("video_sets", "video_sets_original"))
    listed = [pair for one in sets if isinstance(one, dict) for pair in one.items()]
    own = [e for name, e in listed if PureWindowsPath(name).stem == stem and isinstance(e, dict)]
    if not (written := next((entry["crop"] for entry in own if entry.get("crop")), None)):
        return None
    crop = _crop(written.split(",") if isinstance(written, str) else written, config)
    height, width = image_size(str(FrameName(video, 0)))
    crop = crop._replace(right=min(crop.right, width), bottom=min(crop.bottom, height))
    tall, wide = crop.bottom - crop.top, crop.right - crop.left
    if min(tall, wide) < 1:
        raise ValueError(f"the crop that {config} gives {video} lies outside it: correct the crop")
    photos = sorted((root / "labeled-data" / stem).glob("img*"))
    saved = next((photo for photo in photos if photo.suffix.lower() in READABLE), None)
    size = image_size(saved) if saved else (tall, wide)
    if (height, width) in (size, (tall, wide)):
        return None
    if max(abs(size[0] - tall), abs(size[1] - wide)) > 1:  # DeepLabCut rounds its crops down
        raise ValueError(
            f"{saved} is {size[1]} x {size[0]}, but {video} is {width} x {height} and its crop in "
            f"{config} is {wide} x {tall}: give it the crop that its frames were saved with"
        )
    return crop
