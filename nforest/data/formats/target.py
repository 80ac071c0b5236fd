"""What every writer works with."""

import os
from pathlib import Path


def relative(image: Path, label_file: Path) -> str:
    """The path that leads from a label file to an image."""
    folder = Path(os.path.realpath(label_file.parent))
    real = Path(os.path.realpath(image.parent)) / image.name
    return Path(os.path.relpath(real, folder) if real.drive == folder.drive else real).as_posix()


def decimal(value: float) -> str:
    """A coordinate to a ten-thousandth of a pixel, with no needless zeros."""
    return f"{round(float(value), 4) + 0.0:.4f}".rstrip("0").rstrip(".")


def one_line(text: str) -> str:
    if len(text.splitlines()) > 1 or text.endswith(("\n", "\r")):
        raise ValueError(f"{text!r} has a line break, which this format cannot hold: rename it")
    return text
