"""What every reader works with: the file's text, its numbers, its images, and its bad records."""

import contextlib
import functools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ...runtime import limits
from ...runtime.records import Array
from .. import images
from ..dataset import Sample

MISSING = ("", "na", "nan", "n/a", "#n/a", "null", "none")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


@dataclass(frozen=True)
class Options:
    """What a label file cannot say about itself."""

    images: str | Path | None = None  # the folder of the photos, if it is not the file's own
    y_up: bool = False  # CSV: y counts from the bottom of the photo
    label: str | None = None  # CVAT, COCO, DeepLabCut: the label, category or individual to read
    unlabelled_hidden: bool = True  # COCO: in a file with v=2 and no v=1, v=0 also means hidden


class Source:
    """A label file that is being read. Readers `add` samples inside `record` blocks."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options
        self.samples: list[Sample] = []
        self.names: Sequence[str] | None = None
        self.scheme: str | None = None  # where the format itself settles it
        self.problems: list[str] = []
        self.skipped: Counter[str] = Counter()
        self.notes: list[str] = []
        self._where = str(path)
        if path.stat().st_size > limits.LABEL_BYTES:
            raise ValueError(f"{path} is over {limits.LABEL_BYTES:,} bytes: split it")

    @functools.cached_property
    def text(self) -> str:
        try:
            text = self.path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise ValueError(f"line {line} is not UTF-8 text: save the file as UTF-8") from None
        if "\0" in text:
            raise ValueError("it is binary or UTF-16, not UTF-8 text: save the file as UTF-8")
        return text

    @contextlib.contextmanager
    def record(self, place: str = "") -> Iterator[None]:
        """Note what goes wrong in one record, and go on to the next."""
        self._where = f"{self.path}, {place}" if place else str(self.path)
        where = self._where
        try:
            yield
        except KeyError as error:
            self.problems.append(f"{where}: it has no {error}")
        except (ValueError, OSError) as error:
            self.problems.append(f"{where}: {error}")
        except RecursionError:
            self.problems.append(f"{where}: it nests too deeply to be a label file")
        except (TypeError, IndexError, AttributeError, OverflowError) as error:
            self.problems.append(f"{where}: it is not laid out as this format requires ({error})")

    def add(self, image: Path, points: Any, box: Any = None, **fields: Any) -> None:
        array = np.array(points, float).reshape(-1, 2)
        check_count(len(array))
        missing = np.isnan(array)
        if (missing[:, 0] != missing[:, 1]).any():
            point = int((missing[:, 0] != missing[:, 1]).argmax()) + 1
            raise ValueError(f"point {point} has only one of x and y: fill both or empty both")
        if (np.abs(array) > limits.COORDINATE).any():
            raise ValueError(f"a coordinate is beyond {limits.COORDINATE:,}")
        if missing.all():
            self.skipped["records with no labelled point"] += 1
            return
        checked = None if box is None else _checked_box(np.array(box, float))
        self.samples.append(Sample(image, array, checked, where=self._where, **fields))

    def image(self, name: str, any_suffix: bool = False) -> Path:
        """Resolve a path as written. One from another computer is found by its last parts."""
        written = PurePosixPath(name.strip().replace("\\", "/"))
        if not written.name:
            raise ValueError("it names no image")
        home = Path(self.options.images or self.path.parent)
        parts = [part for part in written.parts[-limits.NESTING :] if part != "/"]
        tails = [Path(*parts[first:]) for first in range(len(parts))]
        places = [home / written, *(home / tail for tail in tails)]
        places += [home / "images" / written, home.parent / "images" / written]
        for place in places:
            if place.is_file():
                return place
        return self._by_name(home, written.stem if any_suffix else written.name) or places[0]

    def _by_name(self, home: Path, name: str) -> Path | None:
        """A name in another letter case, as Windows allows, or without its suffix."""
        matches = self._listing(home).get(name.casefold(), [])
        return matches[0] if len(matches) == 1 else None

    def _listing(self, home: Path) -> dict[str, list[Path]]:
        return _listing(home, home.stat().st_mtime_ns) if home.is_dir() else {}

    def flipped(self, points: Array, image: Path) -> Array:
        """Points whose y counts up from the photo's bottom row."""
        return flip_y(points, images.image_size(image)[0])


@functools.lru_cache(maxsize=4)
def _listing(folder: Path, modified: int) -> dict[str, list[Path]]:
    names: dict[str, list[Path]] = {}
    for path in folder.iterdir():
        if path.suffix.lower() in images.SUFFIXES:
            for key in (path.name, path.stem):
                names.setdefault(key.casefold(), []).append(path)
    return names


def flip_y(points: Array, height: int) -> Array:
    return points * (1, -1) + (0, height - 1)


def number(text: str, decimal_comma: bool = False) -> float:
    """A coordinate as people type it; NaN for the usual spellings of a missing value."""
    cleaned = text.strip().replace("\u2212", "-")
    if cleaned.lower() in MISSING:
        return math.nan
    if decimal_comma:
        cleaned = cleaned.replace(",", ".")
    if not _NUMBER.fullmatch(cleaned):
        raise ValueError(f"{text[:40]!r} is not a number")
    return float(cleaned)


def positive_scale(value: float) -> float | None:
    if value <= 0 or math.isinf(value):
        raise ValueError(f"the scale is {value:g}: it must be positive, or empty")
    return None if math.isnan(value) else value


def check_count(count: int) -> int:
    if not 0 <= count <= limits.LANDMARKS:
        raise ValueError(f"it has {count:,} points: the limit is {limits.LANDMARKS:,}")
    return count


def _checked_box(box: Array) -> Array:
    if box.shape != (4,) or not np.abs(box).max() < limits.COORDINATE:
        raise ValueError("its box is not four finite numbers")
    if (box[2:] <= box[:2]).any():
        raise ValueError(f"its box ({', '.join(f'{v:g}' for v in box)}) is empty or inverted")
    return box
