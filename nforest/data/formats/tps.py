"""TPS, as tpsDig writes it and geomorph reads it. y points up."""

import itertools
import math
import re
from pathlib import Path

import numpy as np

from ...runtime.atomic import replacing_text
from ..dataset import Dataset, Sample
from ..file_names import printable
from .source import Source, flip_y
from .target import decimal, one_line, relative_to
from .text import check_count, number, positive_scale

_KEY = re.compile(r"([A-Za-z][A-Za-z0-9]*)\s*=(.*)")
_READ = ("LM", "CURVES", "POINTS", "IMAGE", "ID", "SCALE", "COMMENT")
Lines = list[tuple[int, str]]


def read(source: Source) -> None:
    records: list[Lines] = []
    for line, text in enumerate(source.text.split("\n"), 1):
        if re.match(r"\s*lm3?\s*=", text, re.IGNORECASE):
            records.append([])
        if records and text.strip():
            records[-1].append((line, text.strip()))
        elif text.strip():
            raise ValueError(
                f"line {line} comes before any LM= line, with which a TPS record starts"
            )
    for index, lines in enumerate(records, 1):
        with source.record(f"record {index} (from line {lines[0][0]})"):
            _add(source, *_parse(lines))


def _parse(lines: Lines) -> tuple[dict[str, str], list[list[list[float]]]]:
    """A record's keys, and its blocks of points: the landmarks, and then each curve."""
    keys: dict[str, str] = {}
    blocks: list[tuple[str, float, list[list[float]]]] = []
    for line, text in lines:
        try:
            if match := _KEY.fullmatch(text):
                key, value = match[1].upper(), match[2].strip()
                if key == "LM3":
                    raise ValueError("the landmarks are 3-D, and nforest works on photos")
                if key in ("LM", "POINTS"):
                    blocks.append((f"line {line}: {text}", number(value), []))
                elif key in keys and key in ("IMAGE", "ID", "SCALE"):
                    raise ValueError(f"a second {key}=: is an LM= line missing?")
                keys[key] = f"{keys[key]} {value}" if key == "COMMENT" and key in keys else value
            elif len(fields := text.split()) == 2:
                blocks[-1][2].append([number(f.rstrip(","), decimal_comma=True) for f in fields])
            else:
                raise ValueError(f"expected x and y with a space between, not {text[:40]!r}")
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
    for heading, count, points in blocks:
        if count != len(points):
            raise ValueError(f"{heading}, but {len(points)} points follow")
    return keys, [block[2] for block in blocks]


def _add(source: Source, keys: dict[str, str], blocks: list[list[list[float]]]) -> None:
    pairs = [point for block in blocks for point in block]
    points = np.array(pairs, float).reshape(check_count(len(pairs)), 2)
    points[(points < 0).all(1)] = math.nan
    image = source.image(_photo_name(source, keys))
    source.unread |= {f"{key}=": None for key, value in keys.items() if value and key not in _READ}
    source.add(
        image,
        source.flipped(points, image),
        written=points,
        id=keys.get("ID") or None,
        scale=positive_scale(number(keys.get("SCALE", ""), decimal_comma=True)),
        comment=keys.get("COMMENT") or None,
        curves=tuple(len(block) for block in blocks[1:]) or None,
    )


def _photo_name(source: Source, keys: dict[str, str]) -> str:
    """With no IMAGE=, geomorph and others write the photo's name as the ID."""
    if name := keys.get("IMAGE", "").strip('"'):
        return name
    if not (name := keys.get("ID", "").strip('"')):
        raise ValueError("it has no IMAGE= or ID= line, so its photo is not known")
    if not (source.find(name) or source.options.skip_missing):
        raise ValueError(
            f"it has no IMAGE= line, and no single photo is named after its ID={name}: "
            "add that line, or name the photos' folder with --images"
        )
    return name


def write(dataset: Dataset, path: Path) -> None:
    relative = relative_to(path)
    with replacing_text(path) as file:
        file.writelines(_record(sample, relative(sample.image_path)) for sample in dataset)


def _record(sample: Sample, image: str) -> str:
    points = flip_y(sample.points, sample.image_size()[0])
    points[(points < 0).all(1), 1] = 0  # a negative pair would read as missing
    pairs = (f"{decimal(x)} {decimal(y)}" for x, y in np.nan_to_num(points, nan=-1))
    curves = sample.curves or ()
    count = len(points) - sum(curves)
    lines = [f"LM={count}", *itertools.islice(pairs, count)]
    lines += [f"CURVES={len(curves)}"] * bool(curves)
    for length in curves:
        lines += [f"POINTS={length}", *itertools.islice(pairs, length)]
    lines += [f"IMAGE={image}", f"ID={one_line(sample.id or printable(sample.image_path.stem))}"]
    lines += [] if sample.scale is None else [f"SCALE={sample.scale!r}"]
    lines += [f"COMMENT={' '.join(sample.comment.splitlines())}"] if sample.comment else []
    return "\n".join(lines) + "\n"
