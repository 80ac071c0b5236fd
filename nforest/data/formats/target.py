"""What every writer works with."""

import dataclasses
import functools
import os
from collections.abc import Callable
from pathlib import Path

from ..dataset import Dataset, Sample
from ..file_names import printable

_FIELDS = [field.name for field in dataclasses.fields(Sample) if field.default is None]


def relative_to(label_file: Path) -> Callable[[Path], str]:
    """Gives the path that leads from a label file to an image."""
    home = Path(os.path.realpath(label_file.parent))

    @functools.lru_cache(maxsize=64)
    def leading_to(folder: Path) -> Path:
        real = Path(os.path.realpath(folder))
        return Path(os.path.relpath(real, home) if real.drive == home.drive else real)

    return lambda image: printable((leading_to(image.parent) / image.name).as_posix())


def filled_fields(dataset: Dataset) -> set[str]:
    """The optional fields that some sample has, and "hidden" if some point is."""
    found: set[str] = set()
    for sample in dataset:
        found.update(name for name in _FIELDS if getattr(sample, name) is not None)
        if sample.visible is not None and "hidden" not in found and (sample.visible == 0).any():
            found.add("hidden")
    return found


def decimal(value: float) -> str:
    """A coordinate to a ten-thousandth of a pixel, with no needless zeros."""
    return f"{round(float(value), 4) + 0.0:.4f}".rstrip("0").rstrip(".")


def one_line(text: str) -> str:
    if len(text.splitlines()) > 1 or text.endswith(("\n", "\r")):
        raise ValueError(f"{text!r} has a line break, which this format cannot hold: rename it")
    return text
