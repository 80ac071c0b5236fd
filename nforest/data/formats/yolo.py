"""YOLO pose: a data.yaml, and for each photo a text file of a class, a box and points on each line.

Coordinates are fractions of the photo's width and height.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.records import Array
from ..file_names import files_in
from ..images import READABLE
from ..naming import name_key
from ..origins import Origin
from ..splits import NAMES
from .source import Source, split_named
from .text import check_count, flagged, number, read_text, read_yaml, start_of

YAML = (".yaml", ".yml")
Line = tuple[Path, int, Array]  # a file, a line's number and its values
_LINE = re.compile(
    r"\s*\d+(\.0*)?(\s+-?([012]([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?){4,}(\s+\d+)?\s*", re.IGNORECASE
)
_NO_SUBSETS = ("path", "names", "download")
_DEEPEST = 4  # folders between a label file and its data.yaml


def looks_like(path: Path) -> bool:
    """Its list of folders, or a file of a class and fractions of the photo on each line."""
    text = start_of(path)
    if path.suffix.lower() in YAML:
        return bool(re.search(r"""^["']?(kpt_shape|train)["']? *:""", text, re.M | re.I))
    return bool(_LINE.fullmatch(text.strip().partition("\n")[0]))


def config_in(folder: Path) -> Path | None:
    found = [f for f in sorted(folder.glob("*.y*ml")) if f.suffix in YAML and looks_like(f)]
    if len(found) > 1 and folder / "data.yaml" not in found:
        raise ValueError(f"{folder} holds {', '.join(file.name for file in found)}: name one")
    return folder / "data.yaml" if len(found) > 1 else next(iter(found), None)


def text_files(folder: Path) -> list[Path]:
    """The labels of the photos in a folder, or the labels in it."""
    homes = [home for home in (_swapped(folder, "images", "labels"), folder) if home.is_dir()]
    files = [Path(f) for f in files_in(homes[0]) if f.endswith(".txt")] if homes else []
    aside = re.compile(r"\..*|classes\.txt|readme.*", re.IGNORECASE)
    return [file for file in files if not (aside.fullmatch(file.name) or _is_list(file))]


def _is_list(file: Path) -> bool:
    """Whether it lists a split's photos. A photo may be called test1 too."""
    return bool(split_named(file.stem)) and file.stat().st_size > 0 and not looks_like(file)


def _swapped(folder: Path, old: str, new: str) -> Path:
    """With the last folder of one name in the path named otherwise."""
    parts = list((folder if old in folder.parts else Path(os.path.abspath(folder))).parts)
    if old not in parts:
        return folder
    parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return Path(*parts)


def read(source: Source) -> None:
    path, whole = source.path, source.path.suffix.lower() in YAML and source.path.is_file()
    config = read_yaml(path) if whole else _config_above(source)
    splits = _of_config(source, config) if whole else _of_folders(path)
    files = list(dict.fromkeys(file for part in splits.values() for file in part))
    source.files += files
    lines = [line for file in files for line in _lines(source, file)]
    classes = _classes(source, config, lines)
    count, sides = _layout(source, config, [line for line in lines if line[2][0] in classes])
    _describe(source, config, _names(config, next(iter(classes), 0)), count)
    used = {flag for *_, values in lines for flag in values[7::3].tolist()}
    waiting = all(_is_predicted(values, count, sides) for *_, values in lines)
    made = Origin(source.maker, unconfirmed=waiting)
    images = {file: _image(source, file) for file in files}
    for split, part in splits.items():
        for file in part:
            source.put_in_split(images[file], split)
    for file, place, values in lines:
        with source.record(f"line {place}", file):
            if (kind := int(values[0])) not in classes:
                source.skipped["specimens of other classes"] += 1
            else:
                fields = {"category": classes[kind], "named": _names(config, kind)}
                fields |= made._asdict() if _is_predicted(values, count, sides) else {}
                _add(source, images[file], values, count, sides, used, fields)
    for file in sorted(set(files) - {line[0] for line in lines}):
        source.add_background(images[file])
    if files != [path]:
        _count_unlabelled(source, set(images.values()))


def _config_above(source: Source) -> dict[str, Any]:
    folders = list((Path(os.path.abspath(source.path)) / "_").parents)[:_DEEPEST]
    config = next(filter(None, map(config_in, folders)), None)
    source.files += [config] if config else []
    return read_yaml(config) if config else {}


def _of_folders(path: Path) -> dict[str, list[Path]]:
    """With no data.yaml to say so, folders called train, val and test are splits all the same."""
    splits: dict[str, list[Path]] = {}
    for file in text_files(path) if path.is_dir() else [path]:
        below = Path(os.path.abspath(file)).parts[len(Path(os.path.abspath(path)).parts) : -1]
        splits.setdefault(next(filter(split_named, below), ""), []).append(file)
    return splits


def _of_config(source: Source, config: dict[str, Any]) -> dict[str, list[Path]]:
    splits: dict[str, list[Path]] = {}
    for split in _subsets(source.path.parent, config):
        entries = config[split] or []
        for entry in [entries] if isinstance(entries, str) else entries:
            if place := _place(source.path.parent, config.get("path") or "", entry):
                splits.setdefault(split, []).extend(_listed(place))
                source.files += [place] * place.is_file()
            elif split_named(split) == "train" and entry not in ("null", "~"):
                raise ValueError(f"its train folder {entry} is not beside it: correct its path")
            elif entry not in ("null", "~"):
                source.notes.append(f"{source.path} names {entry} for {split}, which is not there")
    read = {os.path.realpath(file) for part in splits.values() for file in part}
    homes = [*source.path.parent.glob("labels"), *source.path.parent.glob("*/labels")]
    files = (file for home in homes if home.is_dir() for file in text_files(home))
    if left := [file for file in files if os.path.realpath(file) not in read]:
        source.skipped[f"label files that are in no split, such as {left[0]}"] += len(left)
    return splits


def _subsets(home: Path, config: dict[str, Any]) -> list[str]:
    """The keys that name photos, with training's first. CVAT's subsets may have any name."""
    named = [key for name in NAMES for key in config if split_named(key) == name]
    texts = [k for k, v in config.items() if isinstance(v, str) and k not in (*named, *_NO_SUBSETS)]
    texts = [key for key in texts if re.search(r"\.txt$|\bimages\b", config[key])]
    return named + [key for key in texts if _place(home, "", config[key])]


def _place(home: Path, root: str, entry: str) -> Path | None:
    """The data set may have been moved, and Roboflow starts its paths with a needless `../`."""
    root, entry = (text.replace("\\", "/") for text in (root, entry))
    parts = [part for part in entry.split("/") if part not in ("", "..")]
    tails = [home.joinpath(*parts[first:]) for first in range(1, len(parts) - 1)]
    places = [home / root / entry, home / entry, home.joinpath(*parts), *tails]
    return next((p for p in places if p.exists() or _swapped(p, "images", "labels").is_dir()), None)


def _listed(place: Path) -> list[Path]:
    """A split is a folder of photos, or a file that lists them."""
    if not place.is_file():
        return text_files(place)
    files = []
    for line in filter(None, map(str.strip, read_text(place).splitlines())):
        photo = Path(line.replace("\\", "/"))
        inner = photo.parent.as_posix()  # CVAT starts it with a needless `data`
        homes = (inner, re.sub("^data(/|$)", "", inner))
        folder = next(filter(None, (_place(place.parent, "", x) for x in homes)), photo.parent)
        files.append(_swapped(folder, "images", "labels") / f"{photo.stem}.txt")
    return [file for file in files if file.is_file()]


def _lines(source: Source, file: Path) -> Iterator[Line]:
    text = ""
    with source.record("", file):
        text = read_text(file)
    for place, line in enumerate(text.splitlines(), 1):
        with source.record(f"line {place}", file):
            if values := [number(word, decimal_comma=True) for word in line.split()]:
                if not values[0].is_integer() or values[0] < 0 or len(values) < 5:
                    raise ValueError("it does not start with a class's number and a box")
                yield file, place, np.array(values)


def _classes(source: Source, config: dict[str, Any], lines: list[Line]) -> dict[int, str]:
    """Those to read. They all have one count of points, but the points' names may differ."""
    given = config.get("names") or {}
    names = {str(k): v for k, v in (given.items() if isinstance(given, dict) else enumerate(given))}
    used = {n: str(names.get(str(n), n)) for n in sorted({int(line[2][0]) for line in lines})}
    wanted = {n: name for n, name in used.items() if source.options.label in (None, name, str(n))}
    if not source.options.label:
        pointed = {int(values[0]) for *_, values in lines if values[5:].any()}
        wanted = {n: name for n, name in wanted.items() if n in pointed} or wanted
    unlike = len(wanted) > 1 and not any(values[5:].any() for *_, values in lines)
    kinds = {frozenset(map(name_key, _names(config, n))) for n in wanted}
    if used and (unlike or len(kinds) != 1):
        listed = ", ".join(used.values())
        raise ValueError(f"it has the classes {listed}: choose one with the label option")
    source.note_classes(list(wanted.values()))
    return wanted


def _names(config: dict[str, Any], kind: int) -> list[str]:
    """Ultralytics has the points' names for each class, and sleap-io one list."""
    names = config.get("kpt_names") or config.get("node_names")
    names = names.get(str(kind)) if isinstance(names, dict) else names
    return [name.strip() for name in names or ()]


def _layout(source: Source, config: dict[str, Any], lines: list[Line]) -> tuple[int, int]:
    """How many points a line has, and how many numbers each."""
    if shape := config.get("kpt_shape"):
        if not isinstance(shape, list) or len(shape) != 2 or shape[1] not in ("2", "3"):
            raise ValueError(f"kpt_shape is {shape}: it needs a count of points, and 2 or 3")
        return check_count(int(shape[0])), int(shape[1])
    rest = max((values[5:] for *_, values in lines), key=len, default=np.empty(0))
    has_flags = not len(rest) % 3 and np.isin(rest[2::3], (0, 1, 2)).all()
    if not (has_flags or _fits(lines, 3) and not _fits(lines, 2)):
        raise ValueError(
            "its lines may be outlines or points: for points, put a data.yaml with their "
            "kpt_shape in the data set's folder"
        )
    return check_count(len(rest) // 3), 3


def _fits(lines: list[Line], sides: int) -> bool:
    """Whether, with so many numbers to a point, the points that are sure lie in their boxes.

    Predictions come with no data.yaml. Their scores would lie outside, if taken for coordinates.
    """
    lengths = {len(values) - 5 for *_, values in lines}
    if len(lengths) > 1 or (count := max(lengths)) % sides > 1:
        return False
    table = np.array([values for *_, values in lines])
    points = table[:, 5 : 5 + count - count % sides].reshape(len(table), -1, sides)
    inside = (abs(points[..., :2] - table[:, None, 1:3]) <= 0.6 * table[:, None, 3:5]).all(2)
    sure = inside[(points[..., 2:] > 0.5).all(2)]
    return bool(sure.size and sure.mean() > 0.9)


def _describe(source: Source, config: dict[str, Any], names: list[str], count: int) -> None:
    if names and len(names) != count:
        raise ValueError(f"its data.yaml names {len(names)} points, and its kpt_shape {count}")
    source.names = names or None
    mirror, unpaired = [int(point) for point in config.get("flip_idx") or ()], list(range(count))
    if mirror and (sorted(mirror) != unpaired or [mirror[p] for p in mirror] != unpaired):
        raise ValueError(f"its flip_idx does not pair the points 0 to {count - 1}: correct it")
    source.mirror = tuple(mirror) if mirror and mirror != unpaired else None  # a placeholder


def _image(source: Source, file: Path) -> Path:
    places = (_swapped(file.parent, "labels", "images"), file.parent)
    names = [str(place / file.stem) for place in places]
    with contextlib.suppress(ValueError):  # on another drive, they stay whole
        names = [os.path.relpath(name, source.path.parent) for name in names]
    return source.image(next((name for name in names if source.find(name)), names[0]))


def _is_predicted(values: Array, count: int, sides: int) -> bool:
    """A model writes scores in place of the flags, and may end a line with its box's score."""
    scores = values[7 : 5 + 3 * count : 3] if sides == 3 else values[:0]
    boxed = len(values) == 6 + count * sides and 0 < values[-1] <= 1
    return bool(boxed or ((scores > 0) & (scores < 1)).any())


def _add(
    source: Source,
    image: Path,
    values: Array,
    count: int,
    sides: int,
    used: set[float],
    fields: dict[str, Any],
) -> None:
    predicted = "teacher" in fields
    if predicted and len(values) == 6 + count * sides:
        values, fields["confidence"] = values[:-1], float(values[-1])
    if len(values) not in (5, 5 + count * sides):
        raise ValueError(
            f"it has {len(values)} numbers, but a class, a box and {count} points "
            f"need {5 + count * sides}"
        )
    table, visible = values[5:].reshape(-1, sides), None
    if sides == 2:
        absent = (table < 0).any(1) | (table == 0).all(1)
        points = np.where(absent[:, None], np.nan, table)
    elif predicted and ((table[:, 2] >= 0) & (table[:, 2] <= 1)).all():
        points = np.where((table[:, :2] == 0).all(1)[:, None], np.nan, table[:, :2])
        fields["likelihood"] = table[:, 2]
    elif np.isin(table[:, 2], (0, 1, 2)).all():
        points, visible = flagged(table[:, :2], table[:, 2], used, source.options.unlabelled_hidden)
    else:
        raise ValueError("a point has a flag other than 0, 1 or 2")
    if (np.abs(np.r_[values[1:5], points.ravel()] - 0.5) > 1.5).any():
        raise ValueError("its coordinates are not fractions of the photo's width and height")
    size = source.size(image)[::-1]
    box = np.r_[(values[1:3] - values[3:5] / 2) * size, (values[1:3] + values[3:5] / 2) * size]
    source.add(image, points * size, box, visible=visible, **fields)


def _count_unlabelled(source: Source, labelled: set[Path]) -> None:
    """YOLO takes these to be empty. They may as well be waiting for their labels."""
    folders = {photo.parent for photo in labelled if photo.is_file()}
    photos = {f for folder in folders for f in folder.iterdir() if f.suffix.lower() in READABLE}
    if left := [photo for photo in photos - labelled if not photo.name.startswith(".")]:
        source.skipped["photos with no label file (an empty file marks a background)"] += len(left)
