"""What one cell of a user's table stands for: a gap, a level, a number or a time."""

import contextlib
import datetime
import decimal
import re
from collections import Counter
from typing import Any

import numpy as np

from ..records import require

SECOND, EPOCH = np.timedelta64(1, "s"), np.datetime64(0, "s")
TIMES, DURATIONS = datetime.date | np.datetime64, datetime.timedelta | np.timedelta64
_FLAGS = {"false": 0, "true": 1}
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?")


def distinct(cells: list[Any]) -> Counter[Any]:
    """How often each cell is there."""
    try:
        return Counter(cells)
    except TypeError as error:
        raise TypeError(f"each argument must be a string, a number or a time ({error})") from None


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def level_of(cell: Any) -> str:
    """A category's name. 3, 3.0 and "3" are one level, as gaps turn whole numbers into floats."""
    if isinstance(cell, float | np.floating):
        return str(int(cell)) if cell.is_integer() else f"{cell:.7g}"
    return (cell.decode() if isinstance(cell, bytes) else str(cell)).strip()


def value_of(level: str) -> decimal.Decimal | int | datetime.datetime | None:
    """What the spellings of a level share, such as "007" and "7.0", or None for a word."""
    if _PLAIN_NUMBER.fullmatch(level):
        return decimal.Decimal(level)
    with contextlib.suppress(ValueError):
        return datetime.datetime.fromisoformat(level)
    return _FLAGS.get(level.lower())


def read_number(cell: Any) -> float:
    code = isinstance(cell, str) and "_" in cell  # Python would read "1_2" as 12
    if not code and not isinstance(cell, TIMES | DURATIONS):
        with contextlib.suppress(TypeError, ValueError):
            return float(cell)
    raise ValueError(f"it holds {cell!r}, and was fitted on numbers")


def read_flag(cell: Any) -> float:
    return read_number(_FLAGS.get(str(cell).strip().lower(), cell))


def read_time(cell: Any) -> float:
    """In seconds since 1970. A time without a zone is in UTC."""
    if isinstance(cell, str):
        with contextlib.suppress(ValueError):
            cell = datetime.datetime.fromisoformat(cell.strip())
    require(
        isinstance(cell, TIMES), f"it holds {cell!r}, and was fitted on times, such as 2024-12-31"
    )
    if getattr(cell, "tzinfo", None):
        return float(cell.timestamp())
    return float((np.datetime64(cell) - EPOCH) / SECOND)


def read_duration(cell: Any) -> float:
    """In seconds."""
    require(isinstance(cell, DURATIONS), f"it holds {cell!r}, and was fitted on durations")
    return float(np.timedelta64(cell) / SECOND)
