"""File names as text that label files and other systems can take."""

import re
import unicodedata

_NOT_TEXT = re.compile("[\0-\x1f\x85\u2028\u2029\udc80-\udcff]")


def printable(name: str) -> str:
    """Control characters, and the bytes of a name that is not UTF-8, become %XX as in a URL."""
    return _NOT_TEXT.sub(_escaped, name)


def _escaped(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode("utf-8", "surrogateescape"))


def folded(name: str) -> str:
    """The same for names that Windows or macOS takes for one: any letter case or Unicode form."""
    return unicodedata.normalize("NFC", printable(name)).casefold().replace("\xa0", " ")
