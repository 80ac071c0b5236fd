"""iBUG .pts: one shape a file, 1-based, beside the image of the same name."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ...runtime.atomic import write_text
from .. import origins
from ..dataset import Dataset
from .source import Source
from .target import decimal
from .text import number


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
            source.add(_image(source), np.array(points) - 1, written=points)


def _point(fields: list[str]) -> list[float]:
    if len(fields) != 2:
        raise ValueError(f"expected x and y with a space between, not {' '.join(fields)[:40]!r}")
    return [number(field.rstrip(","), decimal_comma=True) for field in fields]


def _image(source: Source) -> Path:
    """Further shapes of photo.jpg are in photo_2.pts and so on."""
    stem = source.path.stem
    name = source.photo_named(stem) or source.photo_named(re.sub(r"_\d+$", "", stem) or stem)
    return source.image(name or f"{stem}.jpg")


def files(dataset: Dataset, path: Path) -> Iterator[Path]:
    return (file for _, file in _placed(dataset, path))


def _placed(dataset: Dataset, path: Path) -> Iterator[tuple[int, Path]]:
    """Where each sample goes. `path` is one file, or a folder that gets a file for each."""
    if path.suffix.lower() == ".pts":
        refuse_several(len(dataset))
        yield 0, path
        return
    stems = distinct_stems(image for image, _ in dataset.photos())
    for image, rows in dataset.photos():
        for row, stem in zip(rows, _stems(image, stems), strict=False):
            yield row, path / f"{stem}.pts"


def refuse_several(count: int) -> None:
    if count != 1:
        raise ValueError(
            f"a .pts file holds one shape, not {count}: name a folder instead, with --to pts"
        )


def distinct_stems(images: Iterable[Path]) -> set[str]:
    stems: set[str] = set()
    for image in images:
        if image.stem in stems:
            raise ValueError(
                f"two photos would share one .pts name, {image.stem}.pts: choose another format"
            )
        stems.add(image.stem)
    return stems


def _stems(image: Path, taken: set[str]) -> Iterator[str]:
    """For a photo's shapes. A number that would name another photo is passed over."""
    yield image.stem
    for count in itertools.count(2):
        stem = f"{image.stem}_{count}"
        if stem not in taken and not image.with_stem(stem).exists():
            yield stem


def write(dataset: Dataset, path: Path) -> None:
    for row, file in _placed(dataset, path):
        lines = [f"{decimal(x)} {decimal(y)}\n" for x, y in dataset[row].points + 1]
        write_text(file, f"version: 1\nn_points: {len(lines)}\n{{\n{''.join(lines)}}}\n")
    if path.suffix.lower() == ".pts":
        origins.keep_beside(path, origins.entries(dataset, path))
    else:
        origins.keep_in_folder(path, ((file, dataset[row]) for row, file in _placed(dataset, path)))
