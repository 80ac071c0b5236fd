"""The files and photos in a folder, and their names as text that other systems can take."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .images import SUFFIXES, looks_like_photo

_NOT_TEXT = re.compile("[\0-\x1f\x85\u2028\u2029\udc80-\udcff]")
_LONGEST = 255  # bytes of a name, on any disk


def printable(name: str) -> str:
    """Control characters, and the bytes of a name that is not UTF-8, become %XX as in a URL."""
    return _NOT_TEXT.sub(_escaped, name)


def _escaped(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode("utf-8", "surrogateescape"))


def folded(name: str) -> str:
    """The same for names that Windows or macOS takes for one: any letter case or Unicode form."""
    return unicodedata.normalize("NFC", printable(name)).casefold().replace("\xa0", " ")


def with_ending(file: Path, ending: str) -> Path:
    """A file that goes with another. A name that leaves no room for the ending is hashed."""
    name = os.fsencode(file.name)
    stem = file.name if len(name) + len(ending) <= _LONGEST else hashlib.sha256(name).hexdigest()
    return file.parent / f"{stem}{ending}"


def is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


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
