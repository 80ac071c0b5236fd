"""A label file's bytes as text. Statistics cannot tell code pages apart from a few names."""

import contextlib
import io
import json
import re
from pathlib import Path
from typing import Any

from ...runtime import limits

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


def contents(path: Path) -> bytes:
    if path.stat().st_size > limits.LABEL_BYTES:
        raise ValueError(f"{path} is over {limits.LABEL_BYTES:,} bytes: split it")
    return path.read_bytes()


def read_text(path: Path) -> str:
    return io.StringIO(decoded(contents(path))[0], newline=None).read()


def start_of(path: Path, size: int = 1 << 18) -> str:
    """Enough of a file's text to tell its kind. It may be no text at all."""
    with open(path, "rb") as file:
        data = file.read(size)
    return io.StringIO(data.decode(json.detect_encoding(data), "replace"), newline=None).read()


def read_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not well-formed JSON ({error})") from None


def read_yaml(path: Path) -> dict[str, Any]:
    """Every value is left as text, so that a landmark called `no` or `01` keeps its name."""
    import yaml

    try:
        fields = yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise ValueError(f"{path} is not well-formed YAML ({cause[:300]})") from None
    if not isinstance(fields, dict):
        raise ValueError(f"{path} does not hold settings by name")
    return fields


def _doubt(text: str) -> str:
    words = ", ".join(list(dict.fromkeys(_NOT_ASCII.findall(text)))[:4])
    return (
        f"is not UTF-8, and was read as Windows-1252, giving {words}: if that is wrong, {_REMEDY}"
    )
