"""File names as text that label files, other systems and OpenCV can take."""

import contextlib
import re
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path

_NOT_TEXT = re.compile("[\0-\x1f\x85\u2028\u2029\udc80-\udcff]")


def printable(name: str) -> str:
    """Control characters, and the bytes of a name that is not UTF-8, become %XX as in a URL."""
    return _NOT_TEXT.sub(_escaped, name)


def _escaped(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode("utf-8", "surrogateescape"))


def folded(name: str) -> str:
    """The same for names that Windows or macOS takes for one: any letter case or Unicode form."""
    return unicodedata.normalize("NFC", printable(name)).casefold().replace("\xa0", " ")


@contextlib.contextmanager
def as_utf8(path: Path) -> Iterator[str]:
    """The path, or a link to it if it is not UTF-8, on which OpenCV would crash."""
    name = str(path.absolute())
    if printable(name) == name:
        yield name
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, printable(f"link{path.suffix}"))
        link.symlink_to(name)
        yield str(link)
