"""Frozen forests, networks and estimators on the C engine, behind their numpy interfaces."""

import ctypes
import dataclasses
import functools
import weakref
from typing import Any, TypeVar

import numpy as np

from ..runtime.forest import NOT_FINITE, GreedyForest, checked_rows
from ..runtime.records import Array, require
from ..runtime.tabular.estimator import FrozenEstimator
from ..runtime.tabular.network import FrozenNetwork
from .library import check, into, loaded
from .packing import forest_bin

Frozen = TypeVar("Frozen", bound=GreedyForest | FrozenNetwork | FrozenEstimator)
_NOT_FINITE = 1  # as in csrc/library.c


def on_c(frozen: Frozen) -> Frozen:
    """The same arrays, run by C. Where no library loads, numpy still runs them."""
    for plain, native in _NATIVE.items():
        if type(frozen) is plain and loaded():
            return _recast(frozen, native)
    return frozen


class _Loaded:
    """A network in the library. Threads may share it, and a call releases the GIL."""

    def __init__(self, frozen: FrozenNetwork | FrozenEstimator) -> None:
        functions, data, self._address = loaded(), forest_bin(frozen), ctypes.c_void_p()
        check(functions.nf_py_load_forest(data, len(data), ctypes.byref(self._address)))
        weakref.finalize(self, functions.nf_py_unload_forest, self._address).atexit = False
        self._run = functions.nf_py_run_forest

    def outputs(self, rows: Array, count: int) -> Array:
        """`rows` (N, inputs) are float64 for an encoding, and otherwise float32."""
        out = np.empty((len(rows), count), np.float32)
        self._call(rows, into(out), None)
        return out

    def leaves(self, rows: Array, trees: int) -> Array:
        out = np.empty((len(rows), trees), np.int32)
        self._call(rows, None, into(out))
        return out.astype(np.intp)

    def _call(self, rows: Array, outputs: Any, leaves: Any) -> None:
        if not rows.flags.carray:  # which also asks that it be aligned
            rows = rows.copy()
        answer = self._run(self._address, into(rows), rows.itemsize, len(rows), outputs, leaves)
        require(answer != _NOT_FINITE, NOT_FINITE)
        check(-answer)


class _OnC:
    backend = "c"

    def __reduce__(self) -> tuple[Any, ...]:
        plain = next(kind for kind in _NATIVE if isinstance(self, kind))
        return on_c, (_recast(self, plain),)


class NativeNetwork(_OnC, FrozenNetwork):
    @functools.cached_property
    def _loaded(self) -> _Loaded:
        return _Loaded(self)

    def _outputs(self, rows: Array) -> Array:
        return self._loaded.outputs(rows, self.out_features)

    def _leaves(self, rows: Array) -> Array:
        return self._loaded.leaves(rows, len(self.forest.splits))


class NativeForest(_OnC, GreedyForest):
    @functools.cached_property
    def _network(self) -> NativeNetwork:
        return NativeNetwork((_recast(self, GreedyForest),))

    def __call__(self, inputs: Array) -> Array:
        return self._network(inputs)

    def apply(self, inputs: Array) -> Array:
        return self._network.apply(inputs)


class NativeEstimator(_OnC, FrozenEstimator):
    @functools.cached_property
    def _loaded(self) -> _Loaded:
        return _Loaded(self)

    def sums(self, numbers: Array) -> Array:
        return self._loaded.outputs(self._rows(numbers), len(self.scale))

    def leaves(self, numbers: Array) -> Array:
        return self._loaded.leaves(self._rows(numbers), len(self.forest.units))

    def _rows(self, numbers: Array) -> Array:
        return checked_rows(numbers, self.encoding.in_features, np.float64)[0]


def _recast(frozen: Any, kind: type) -> Any:
    """As another class of the same fields, which have been checked already."""
    made: Any = object.__new__(kind)
    vars(made).update({x.name: getattr(frozen, x.name) for x in dataclasses.fields(frozen)})
    return made


_NATIVE: dict[type, type] = {
    GreedyForest: NativeForest,
    FrozenNetwork: NativeNetwork,
    FrozenEstimator: NativeEstimator,
}
