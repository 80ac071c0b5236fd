"""How kernels are compiled and cached."""

import contextlib
import pickle
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

# No fastmath: reordered or fused arithmetic would differ from one processor to the next.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SEALED = b"CRC:"


def helper(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls. It releases the GIL, and is cached on disk if possible."""
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # nowhere to write: compile in each process
        dispatcher._cache = _Cache(function)
    compile_for = dispatcher.compile

    def announced(signature: Any) -> Any:
        with numba.core.event.install_listener("numba:compile", _Notice()):
            return compile_for(signature)

    dispatcher.compile = announced
    return dispatcher


class _CheckedFiles(IndexDataCacheFile):
    """A damaged file counts as absent, and is written again.

    Machine code carries a checksum, after the end of its pickle: LLVM would crash on a bad copy.
    """

    def _load_index(self) -> Any:
        try:
            return dict(super()._load_index())
        except Exception:  # a damaged pickle can raise anything
            return {}

    def _save_data(self, name: str, data: Any) -> None:
        content = self._dump(data)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(content + _seal(content))

    def _load_data(self, name: str) -> Any:
        content = Path(self._data_path(name)).read_bytes()
        if content[-8:-4] == _SEALED and content[-8:] != _seal(content[:-8]):
            return None
        return pickle.loads(content)


def _seal(content: bytes) -> bytes:
    return _SEALED + zlib.crc32(content).to_bytes(4)


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CheckedFiles

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Cached code needs only numba's allocator. Its own method loads the whole compiler and
        scipy.linalg first, which is a third of the time to the first face."""
        rtsys.initialize(target_context)
        with contextlib.suppress(Exception):  # whatever is wrong with it, compiling mends
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        """A full disk costs the next start some time; it does not fail this prediction."""
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


class _Notice(numba.core.event.Listener):
    given = False

    def on_start(self, event: Any) -> None:
        if not _Notice.given:
            _Notice.given = True
            print("nforest: compiling kernels for this processor (once)...", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass
