"""Raw pointers for kernels. Unlike arrays, they cost no reference counts and no index checks."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..runtime.records import Array


@intrinsic
def pointer(typing: Any, address: Any, dtype: Any) -> Any:
    """The memory at an integer address, or under another pointer, as values of `dtype`."""
    result = types.CPointer(dtype.instance_type)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cast = builder.bitcast if isinstance(address, types.CPointer) else builder.inttoptr
        return cast(values[0], context.get_value_type(result))

    return result(address, dtype), emit


@intrinsic
def at(typing: Any, base: Any, index: Any) -> Any:
    """A pointer to `base[index]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]])

    return base(base, types.int64), emit


@intrinsic
def prefetch(typing: Any, place: Any) -> Any:
    """Start to bring a cache line in, for reading. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            builder.bitcast(values[0], cgutils.voidptr_t),
            *map(cgutils.int32_t, (0, 3, 1)),
        ]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, arguments)

    return types.void(place), emit


class Table:
    """Records for a kernel. An array becomes its address, and lives as long as the table."""

    def __init__(self, rows: list[dict[str, Any]], dtype: np.dtype[Any]) -> None:
        self.records = np.zeros(len(rows), dtype)
        self._arrays: list[Array] = []
        for index, row in enumerate(rows):
            for name, value in row.items():
                if isinstance(value, np.ndarray):
                    self._arrays.append(aligned(value))
                    value = self._arrays[-1].ctypes.data
                self.records[name][index] = value


def record_type(integers: str, floats: str = "") -> np.dtype[Any]:
    fields = [(name, "i8") for name in integers.split()]
    return np.dtype(fields + [(name, "f8") for name in floats.split()])


def aligned(array: Array) -> Array:
    """A contiguous copy that starts on a cache line."""
    buffer = np.empty(array.nbytes + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    copy = buffer[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def rounded_up(count: int, multiple: int = 16) -> int:
    return -(-count // multiple) * multiple


def padded(array: Array, dtype: Any = None, multiple: int = 16) -> Array:
    """Zeros bring the last axis to a multiple, so that vector loops have no tail."""
    length = rounded_up(array.shape[-1], multiple)
    result = np.zeros((*array.shape[:-1], length), dtype or array.dtype)
    result[..., : array.shape[-1]] = array
    return result
