"""Numbers and flags as people and programs write them in label files."""

import math
import re
from collections.abc import Container

import numpy as np

from ...runtime import limits
from ...runtime.records import Array

MISSING = ("", "-", "na", "nan", "n/a", "#n/a", "null", "none")
_TYPED = {0x2212: "-"} | {0xFEE0 + ord(sign): sign for sign in "0123456789.,+-"}  # full width
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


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
