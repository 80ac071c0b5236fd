"""List the photos in a folder, and count whatever else is there."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .images import SUFFIXES, looks_like_photo


def photos_in(folder: Path, others: Counter[str], without: str | None = None) -> Iterator[str]:
    """The photos among `files_in`. `others` counts the rest by their suffix."""
    for path in files_in(folder, without):
        name = os.path.basename(path)
        if kind := _other_kind(path, name):
            others[kind] += 1
        elif not name.startswith("."):
            yield path


def files_in(folder: Path, without: str | None = None) -> Iterator[str]:
    """The files in and below a folder, in order.

    The subfolder `without` is left out, and so is any that a link leads to a second time.
    """
    root = os.path.realpath(folder)
    seen = {root, os.path.realpath(without or root)}

    def walk(home: Path) -> Iterator[str]:
        for name in sorted(os.listdir(home)):
            path = os.path.normpath(name) if home == Path() else os.path.join(home, name)
            if os.path.isdir(path):
                real = os.path.realpath(path)
                if real not in seen and not (os.path.islink(path) and _is_in(real, root)):
                    seen.add(real)
                    yield from walk(Path(path))
            else:
                yield path

    return walk(folder)


def _is_in(path: str, folder: str) -> bool:
    return Path(path).is_relative_to(folder) or Path(folder).is_relative_to(path)


def _other_kind(path: str, name: str) -> str | None:
    """What to call a file that is no photo. Hidden files are worth a word only if they may be."""
    suffix = os.path.splitext(name)[1].lower()
    if name.startswith("."):
        shadow = name.startswith("._") or ".partial" in name
        return "hidden" if suffix in SUFFIXES and not shadow else None
    if suffix in SUFFIXES:
        return None
    readable = os.path.isfile(path) and os.access(path, os.R_OK)
    if readable and name != "DICOMDIR" and looks_like_photo(path):
        return None
    return suffix or "no suffix"
