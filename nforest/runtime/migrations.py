"""Bring a file of an older format up to today's as it loads, one version at a time."""

from collections.abc import Callable
from typing import Any

from .records import Array, require

# A step changes a header, `{"kind": ..., "model": {...}}`, and its arrays, in place. Nothing in
# them is checked yet. A run's checkpoints pass through too: a bare cascade, and a "reference".
Step = Callable[[dict[str, Any], dict[str, Array]], None]


def _add_finder(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Format 1 had no finders. Of its records, only a landmark model's has a cascade."""
    if "cascade" in header["model"]:
        header["model"] |= {"finder": None, "framing": None}


STEPS: list[Step] = [_add_finder]  # the first takes format 1 to 2, and so on
FORMAT = len(STEPS) + 1


def migrate(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    require(isinstance(header.get("model"), dict), "model is not a record")
    for step in STEPS[header["format"] - 1 :]:
        step(header, arrays)
