"""Load the library that suits this processor, and hold models and working memory in it."""

import ctypes
import functools
import struct
import sys
import warnings
import weakref
from pathlib import Path
from typing import Any

from ..runtime.engine import DAMAGED
from ..runtime.records import Array

INTERFACE = 3  # as in csrc/library.c
MODEL, FINDER, STAGES = range(3)  # what a handle holds
_NO_MEMORY, _DAMAGED_MODEL = 1, 5  # as in csrc/nforest.h
_TYPES = {"p": ctypes.c_void_p, "i": ctypes.c_int, "z": ctypes.c_size_t}
_ARGUMENTS = {
    "load": "ipzp",
    "open": "pip",
    "unload": "p",
    "close": "p",
    "fit": "ppppiip",
    "find": "ppppp",
    "search": "pppip",
    "look": "pppiip",
    "scan": "pppiiip",
    "resample": "ppiiip",
    "run": "ppippp",
    "refine": "ppippp",
    "describe": "ppzipipipp",
    "local_features": "piiiipip",
    "solve": "piip",
    "load_forest": "pzp",
    "unload_forest": "p",
    "run_forest": "ppzzpp",
}
_NO_BYTES = ctypes.c_char * 0
_ARRAY = struct.Struct("@P9q").pack


@functools.cache
def loaded() -> Any:
    """The engine's functions. Where there are none, it gives None, and says so once."""
    try:
        return open_build(open_build(0).nf_py_best_build())
    except OSError as error:
        warnings.warn(
            f"nforest's C engine did not load ({error}), so numpy runs in its place, many times "
            "slower. Install nforest again with pip, which builds the engine.",
            RuntimeWarning,
            stacklevel=2,
        )
        return None


def open_build(number: int) -> Any:
    """The library for one instruction set. Every processor runs number 0."""
    path = Path(__file__).with_name(f"engine{number}.{'dll' if sys.platform == 'win32' else 'so'}")
    functions = ctypes.CDLL(str(path))
    if functions.nf_py_interface() != INTERFACE:
        raise OSError(f"{path} was built from another version")
    for name, letters in _ARGUMENTS.items():
        getattr(functions, f"nf_py_{name}").argtypes = [_TYPES[letter] for letter in letters]
    functions.nf_py_message.restype = ctypes.c_char_p
    return functions


def check(status: int) -> None:
    if status:
        text = DAMAGED if status == _DAMAGED_MODEL else loaded().nf_py_message(status).decode()
        raise (MemoryError if status == _NO_MEMORY else ValueError)(text)


def counted(answer: int) -> int:
    """Some functions give a count, or else a status less than 0."""
    check(max(-answer, 0))
    return answer


def view(image: Array) -> bytes:
    """Where an (H, W, C) array's pixels lie, and their type. The caller keeps the array alive."""
    dtype = image.dtype
    kind = ord(dtype.kind), dtype.itemsize, not dtype.isnative
    return _ARRAY(image.ctypes.data, *image.shape, *image.strides, *kind)


def into(out: Array) -> Any:
    """The address of a new array that C is to fill. `out.ctypes` takes several times as long."""
    return ctypes.byref(_NO_BYTES.from_buffer(out.data))


def views(images: Any) -> bytes:
    return b"".join(map(view, images))


class Handle:
    """A model, or a part of one, in the library. Threads may share it.

    Each call borrows a context, which is its working memory. No lock is held, so a fork is safe.
    """

    def __init__(self, part: int, data: bytes) -> None:
        self.functions, self.address = loaded(), ctypes.c_void_p()
        check(self.functions.nf_py_load(part, data, len(data), ctypes.byref(self.address)))
        weakref.finalize(self, self.functions.nf_py_unload, self.address).atexit = False
        self._idle: list[Context] = []

    def borrow(self, capacity: int = 1) -> "Context":
        """Working memory with room for that many shapes. Use it in a `with` statement."""
        try:
            context = self._idle.pop()
        except IndexError:
            return Context(self, capacity)
        return context if context.capacity >= capacity else Context(self, capacity)


class Context:
    def __init__(self, handle: Handle, capacity: int) -> None:
        self.capacity, self.address, self._idle = capacity, ctypes.c_void_p(), handle._idle
        check(handle.functions.nf_py_open(handle.address, capacity, ctypes.byref(self.address)))
        weakref.finalize(self, handle.functions.nf_py_close, self.address).atexit = False

    def __enter__(self) -> ctypes.c_void_p:
        return self.address

    def __exit__(self, *_: object) -> None:
        self._idle.append(self)
