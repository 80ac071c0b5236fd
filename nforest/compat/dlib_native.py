"""The real dlib, where it is installed: our types extend its own, so that it accepts them."""

import abc
import copyreg
import functools
import importlib
from collections import UserList
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, ClassVar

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


class _Kind(abc.ABCMeta, type(base("points"))):  # type: ignore[misc]
    """The class of classes that extend both `UserList` and one of dlib's."""


def _mirroring(change: Callable[..., Any]) -> Any:
    @functools.wraps(change)
    def changed(self: "Items", *arguments: Any, **options: Any) -> Any:
        result = change(self, *arguments, **options)
        self._mirror(self.data, afresh=True)
        return result

    return changed


class Items(Mirrored, UserList[Any], metaclass=_Kind):
    """One of dlib's lists, which also does all that Python's do.

    A subclass names dlib's list as its last base, and says how to make a blank item.
    """

    _native: ClassVar[Any]
    _blank: ClassVar[Callable[[], Any]]

    def __init__(self, items: Iterable[Any] | int = ()) -> None:
        self._native.__init__(self)
        self.data = list(items) if isinstance(items, Iterable) else []
        self.resize(len(self.data) if isinstance(items, Iterable) else items)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Items.__init__(self, state["data"])

    def __copy__(self) -> Any:
        return type(self)(self.data)

    def __bool__(self) -> bool:
        return bool(self.data)

    def __iter__(self) -> Any:
        return iter(self.data)

    def __repr__(self) -> str:
        return f"{type(self).__name__}[{', '.join(map(str, self.data))}]"

    def _mirror(self, items: list[Any], afresh: bool) -> None:
        """dlib's copy holds the items that it can take, which are all in a script of its own."""
        if NATIVE:
            if afresh:
                self._native.clear(self)
            kind = getattr(NATIVE, self._native.__name__[:-1])
            self._native.extend(self, [item for item in items if isinstance(item, kind)])

    def append(self, item: Any) -> None:
        self.data.append(item)
        self._mirror([item], afresh=False)

    @_mirroring
    def resize(self, size: int) -> None:
        if size < 0:
            raise ValueError(f"a list cannot hold {size} items")
        self.data[size:] = [type(self)._blank() for _ in range(size - len(self.data))]

    __setitem__, __delitem__ = _mirroring(UserList.__setitem__), _mirroring(UserList.__delitem__)
    __iadd__, __imul__ = _mirroring(UserList.__iadd__), _mirroring(UserList.__imul__)
    insert, extend = _mirroring(UserList.insert), _mirroring(UserList.extend)
    pop, remove = _mirroring(UserList.pop), _mirroring(UserList.remove)
    sort, reverse = _mirroring(UserList.sort), _mirroring(UserList.reverse)
    clear = _mirroring(UserList.clear)
