"""The real dlib, where it is installed: our types extend its own, so that it accepts them."""

import copyreg
import importlib
from types import ModuleType
from typing import Any

try:
    NATIVE: ModuleType | None = importlib.import_module("dlib")
except ImportError:
    NATIVE = None


class _Absent:
    def __init__(self, *arguments: Any) -> None:
        pass


def base(name: str) -> Any:
    """dlib's class, or else one that takes the same arguments and keeps nothing."""
    return getattr(NATIVE, name, _Absent)


class Mirrored:
    """Keeps its state in Python, and gives dlib a copy. Its pickles load with or without dlib."""

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), vars(self)  # type: ignore[attr-defined]

    def __ne__(self, other: object) -> bool:
        return not self == other
