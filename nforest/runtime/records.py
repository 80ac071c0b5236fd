"""Frozen parts are dataclasses of arrays. This checks them, flattens them and rebuilds them."""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
_LARGEST = 1e12  # far above any trained value, and sums of its products stay finite in float32
_VALUES = 1 << 21  # that `in_chunks` holds at a time
_VARIANTS: dict[str, type] = {}


def variant(name: str) -> Any:
    """Register a dataclass that may stand in a field declared as one of its base classes."""

    def register(cls: type) -> type:
        _VARIANTS[name] = cls
        cls.variant = name  # type: ignore[attr-defined]
        return cls

    return register


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def expect(name: str, array: Array, dtypes: str, *shape: int | None) -> None:
    """Require one of the space-separated `dtypes`, `shape` (None: any length) and sane values."""
    require(array.dtype in dtypes.split(), f"{name} holds {array.dtype}, not {dtypes}")
    fits = array.ndim == len(shape) and all(
        wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    )
    require(fits, f"{name} has shape {array.shape}, not {shape}".replace("None", "any"))
    if array.dtype.kind == "f" and array.size:
        require(float(np.abs(array).max()) < _LARGEST, f"{name} holds non-finite or huge values")


def expect_indices(name: str, array: Array, count: int) -> None:
    inside = array.size == 0 or (array.min() >= 0 and array.max() < count)
    require(inside, f"{name} holds an index outside 0 to {count - 1}")


def flatten(value: Any, arrays: dict[str, Array], path: str) -> Any:
    """Return `value` as JSON data. Its arrays move into `arrays`, and their keys stand in."""
    if isinstance(value, np.ndarray):
        arrays[path] = np.ascontiguousarray(value)
        return path
    if isinstance(value, tuple):
        return [flatten(item, arrays, f"{path}.{index}") for index, item in enumerate(value)]
    if not dataclasses.is_dataclass(value):
        return value
    tree = {
        field.name: flatten(getattr(value, field.name), arrays, f"{path}.{field.name}")
        for field in dataclasses.fields(value)
    }
    return {"variant": value.variant, **tree} if hasattr(value, "variant") else tree


def rebuild(kind: Any, tree: Any, arrays: dict[str, Array], path: str) -> Any:
    """The inverse of `flatten`. Takes each array out of `arrays`, and trusts nothing in `tree`."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        if tree is None and types.NoneType in arguments:
            return None
        return rebuild(_chosen(arguments, tree), tree, arrays, path)
    if origin is np.ndarray:
        require(tree == path and path in arrays, f"the array {path} is missing")
        return np.ascontiguousarray(arrays.pop(path))
    if origin is tuple:
        require(isinstance(tree, list), f"{path} is not a list")
        return tuple(rebuild(arguments[0], x, arrays, f"{path}.{i}") for i, x in enumerate(tree))
    if dataclasses.is_dataclass(kind):
        return _rebuild_record(kind, tree, arrays, path)
    allowed = (int, float) if kind is float else (origin or kind,)
    require(type(tree) in allowed, f"{path} is not of type {allowed[-1].__name__}")
    if kind in (int, float):
        require(abs(tree) < _LARGEST, f"{path} is non-finite or huge")
    return tree


def _chosen(kinds: tuple[Any, ...], tree: Any) -> Any:
    """Of several kinds of record, the one with these fields, or else the first."""
    for kind in filter(dataclasses.is_dataclass, kinds if isinstance(tree, dict) else ()):
        if {field.name for field in dataclasses.fields(kind)} == set(tree):
            return kind
    return kinds[0]


_hints = functools.cache(typing.get_type_hints)


def _rebuild_record(kind: Any, tree: Any, arrays: dict[str, Array], path: str) -> Any:
    require(isinstance(tree, dict), f"{path} is not a record")
    given = dict(tree)
    if "variant" in given:
        name = str(given.pop("variant"))
        known = name in _VARIANTS and issubclass(_VARIANTS[name], kind)
        require(known, f"{path} is a {name!r}, which this release does not know")
        kind = _VARIANTS[name]
    else:
        has_variants = any(issubclass(known, kind) for known in _VARIANTS.values())
        require(not has_variants, f"{path} does not name its variant")
    names = {field.name for field in dataclasses.fields(kind)}
    odd = sorted(names ^ set(given))
    require(not odd, f"{path} has missing or unknown fields: {', '.join(odd)}")
    values = {n: rebuild(_hints(kind)[n], given[n], arrays, f"{path}.{n}") for n in given}
    try:
        return kind(**values)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def in_chunks(function: Callable[[Array], Array], rows: Array, cost: int) -> Array:
    """`function(rows)` in bounded memory, for a function that holds `cost` values for each row."""
    size = max(1, _VALUES // cost)
    if len(rows) <= size:
        return function(rows)
    return np.concatenate([function(rows[at : at + size]) for at in range(0, len(rows), size)])
