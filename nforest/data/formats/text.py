"""A label file's bytes as text. Statistics cannot tell code pages apart from a few names."""

import contextlib
import json
import re

_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w-]+)""")
_NOT_ASCII = re.compile(r"[A-Za-z]{0,12}[^\0-\x7f](?:[A-Za-z]|[^\0-\x7f]){0,20}")
_REMEDY = "save the file as UTF-8 text"


def decoded(data: bytes) -> tuple[str, str | None]:
    """The text, and a doubt about it if its code page had to be assumed.

    Unicode comes first: imglab declares ISO-8859-1 whatever it writes.
    """
    declared = [match[1].decode()] if (match := _DECLARED.match(data)) else []
    for encoding in (json.detect_encoding(data), *declared, None):
        with contextlib.suppress(UnicodeError, LookupError):
            if "\0" not in (text := data.decode(encoding or "cp1252")):
                return text, None if encoding else _doubt(text)
    raise ValueError(f"it is binary, or in a rare encoding: {_REMEDY}")


def _doubt(text: str) -> str:
    words = ", ".join(list(dict.fromkeys(_NOT_ASCII.findall(text)))[:4])
    return (
        f"is not UTF-8, and was read as Windows-1252, giving {words}: if that is wrong, {_REMEDY}"
    )
