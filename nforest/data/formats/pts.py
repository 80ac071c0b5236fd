"""iBUG .pts: one shape a file, 1-based, beside the image of the same name."""

import re
from pathlib import Path

import numpy as np

from ...runtime.atomic import write_text
from ..dataset import Dataset
from .source import Source, number
from .target import decimal


def read(source: Source) -> None:
    declared, points, found = None, [], len(source.problems)
    for line, text in enumerate(source.text.split("\n"), 1):
        key, colon, value = text.strip().lower().partition(":")
        with source.record(f"line {line}"):
            if colon and key.strip() == "n_points":
                declared = number(value)
            elif not colon and (fields := re.sub("[{}]", " ", text).split()):
                points.append(_point(fields))
    if len(source.problems) == found:
        with source.record():
            if declared is not None and declared != len(points):
                raise ValueError(f"its header says {declared:g} points, but it has {len(points)}")
            if not points:
                raise ValueError("it has no points")
            source.add(_image(source), np.array(points) - 1)


def _point(fields: list[str]) -> list[float]:
    if len(fields) != 2:
        raise ValueError(f"expected x and y with a space between, not {' '.join(fields)[:40]!r}")
    return [number(field.rstrip(","), decimal_comma=True) for field in fields]


def _image(source: Source) -> Path:
    """Further shapes of photo.jpg are in photo_2.pts and so on."""
    stem = source.path.stem
    for name in (stem, re.sub(r"_\d+$", "", stem) or stem):
        if (image := source.image(f"{name}.jpg", any_suffix=True)).is_file():
            return image
    return source.image(f"{stem}.jpg")


def files(dataset: Dataset, path: Path) -> list[Path]:
    """Where each sample goes. `path` is one file, or a folder that gets a file for each."""
    if path.suffix.lower() == ".pts":
        if len(dataset) != 1:
            raise ValueError(
                f"a .pts file holds one shape, and there are {len(dataset)}: "
                "name a folder instead, with --to pts"
            )
        return [path]
    names = {}
    for image, rows in dataset.by_image().items():
        for count, row in enumerate(rows, 1):
            names[row] = path / f"{image.stem}{f'_{count}' if count > 1 else ''}.pts"
    if len(set(names.values())) < len(names):
        raise ValueError("two photos would share one .pts name: choose another format")
    return [names[row] for row in range(len(dataset))]


def write(dataset: Dataset, path: Path) -> None:
    for sample, file in zip(dataset, files(dataset, path), strict=True):
        lines = [f"{decimal(x)} {decimal(y)}\n" for x, y in sample.points + 1]
        write_text(file, f"version: 1\nn_points: {len(lines)}\n{{\n{''.join(lines)}}}\n")
