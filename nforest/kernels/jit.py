"""How kernels are compiled and cached."""

import contextlib
import gc
import pickle
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from .linking import HelperCompiler, KernelCompiler, RolledCompiler

# No fastmath: reordered or fused arithmetic would differ from one processor to the next.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SEALED = b"CRC:"
NOTICE = "nforest: compiling kernels for this processor (once)..."


def helper(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, pipeline_class=HelperCompiler, **_OPTIONS)(function)


def rolled(function: Callable[..., Any]) -> Any:
    """A helper whose loops stay as they are written, and which takes no arrays.

    Where a loop is short, or in vectors already, LLVM's unrolling slows both it and the compiler.
    """
    return numba.njit(no_cpython_wrapper=True, pipeline_class=RolledCompiler, **_OPTIONS)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls. It releases the GIL, and is cached on disk if possible."""
    dispatcher: Any = numba.njit(pipeline_class=KernelCompiler, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # nowhere to write: compile in each process
        dispatcher._cache = _ReadOnlyCache(function)
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _Cache(function, dispatcher._cache)
    compile_for = dispatcher.compile

    def announced(signature: Any) -> Any:
        with numba.core.event.install_listener("numba:compile", _Notice()), _no_collection():
            return compile_for(signature)

    dispatcher.compile = announced
    return dispatcher


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """The compiler makes millions of objects, and looking among them for garbage slows it."""
    with contextlib.ExitStack() as stack:
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        yield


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
    def __init__(self, function: Callable[..., Any], behind: Any = None) -> None:
        super().__init__(function)
        self._behind = behind
        self._cache_file.__class__ = _CheckedFiles

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Cached code needs only numba's allocator. Its own method loads the whole compiler and
        scipy.linalg first, which is a third of the time to the first face."""
        rtsys.initialize(target_context)
        with contextlib.suppress(Exception):  # whatever is wrong with it, compiling mends
            if found := self._load_overload(sig, target_context):
                return found
        return self._behind and self._behind.load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        """A full disk costs the next start some time; it does not fail this prediction."""
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


class _ReadOnlyPlaces(CompileResultCacheImpl):
    _locator_classes = [
        type(locator.__name__, (locator,), {"ensure_cache_path": lambda self: None})
        for locator in CompileResultCacheImpl._locator_classes[:2]
    ]


class _ReadOnlyCache(_Cache):
    """NUMBA_CACHE_DIR, or else the package's own folder. numba passes over one that it cannot
    write to, which is where a container image keeps its kernels."""

    _impl_class = _ReadOnlyPlaces


class _Notice(numba.core.event.Listener):
    given = False

    def on_start(self, event: Any) -> None:
        if not _Notice.given:
            _Notice.given = True
            print(NOTICE, file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass
