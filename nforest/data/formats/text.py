"""A label file's bytes as text, and its numbers and flags as people and programs write them."""

import contextlib
import io
import json
import math
import re
from collections.abc import Container
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime import limits
from ...runtime.records import Array

_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w-]+)""")
_NOT_ASCII = re.compile(r"[A-Za-z]{0,12}[^\0-\x7f](?:[A-Za-z]|[^\0-\x7f]){0,20}")
_REMEDY = "save the file as UTF-8 text"
MISSING = ("", "-", "na", "nan", "n/a", "#n/a", "null", "none")
_TYPED = {0x2212: "-"} | {0xFEE0 + ord(sign): sign for sign in "0123456789.,+-"}  # full width
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def decoded(data: bytes) -> tuple[str, str | None]:
    """The text, and a doubt about it if its code page had to be assumed.

    Unicode comes first: imglab declares ISO-8859-1 whatever it writes. Statistics cannot tell code
    pages apart from a few names.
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


def is_set(value: Any) -> bool:
    """A flag, however a program or a person has written it."""
    return str(value).strip().lower() not in ("none", "", "0", "0.0", "false", "no")


def number(text: str, decimal_comma: bool = False) -> float:
    """A coordinate as people type it; NaN for the usual spellings of a missing value."""
    cleaned = text.strip().translate(_TYPED)
    if cleaned.lower() in MISSING:
        return math.nan
    if decimal_comma:
        cleaned = cleaned.replace(",", ".")
    if not _NUMBER.fullmatch(cleaned):
        raise ValueError(f"{text[:40]!r} is not a number")
    return float(cleaned)


def optional(value: float) -> float | None:
    return None if math.isnan(value) else value


def positive_scale(value: float) -> float | None:
    if value <= 0 or math.isinf(value):
        raise ValueError(f"the scale is {value:g}: it must be positive, or empty")
    return optional(value)


def check_count(count: int) -> int:
    if not 0 <= count <= limits.LANDMARKS:
        raise ValueError(f"it has {count:,} points: the limit is {limits.LANDMARKS:,}")
    return count


def flagged(
    points: Array, flags: Array, used: Container[float], unlabelled_hidden: object
) -> tuple[Array, Array | None]:
    """The points and their visibility, from COCO's flags: 0 unlabelled, 1 hidden and 2 visible.

    `used` are the flags that occur anywhere in the file.
    With no 2 among them visibility is unknown. With no 1, a 0 may also mean hidden.
    """
    points = np.where(flags[:, None] == 0, np.nan, points)
    if 2 not in used:
        return points, None
    hidden = 1 not in used and unlabelled_hidden
    return points, np.where(flags == 0, 0.0 if hidden else np.nan, flags - 1)
