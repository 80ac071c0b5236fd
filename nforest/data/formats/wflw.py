"""WFLW's lists: on each line 196 coordinates, a box, 6 attributes and a path."""

from .source import Source
from .text import number

_COORDINATES, _NUMBERS = 196, 206


def read(source: Source) -> None:
    source.unread["WFLW's six attributes"] = None
    for line, text in enumerate(source.text.split("\n"), 1):
        if fields := text.split(maxsplit=_NUMBERS):
            with source.record(f"line {line}"):
                if len(fields) != _NUMBERS + 1:
                    raise ValueError(
                        f"it has {len(fields)} fields, but a WFLW line has {_NUMBERS + 1}"
                    )
                values = [number(field, decimal_comma=True) for field in fields[:_NUMBERS]]
                box = values[_COORDINATES : _COORDINATES + 4]
                source.add(source.image(fields[-1]), values[:_COORDINATES], box)
