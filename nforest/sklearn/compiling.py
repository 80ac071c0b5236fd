"""How the estimators' kernels are compiled by numba, and how they compute in vectors.

Left to itself, numba runs their short loops on one float at a time, or at best at half the speed.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

LANES = 32
_INDEX = ir.IntType(32)


def kernel(function: Callable[..., Any]) -> Any:
    """It releases the GIL, and its machine code is kept on disk if there is a place to write."""
    try:
        return numba.njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:
        return numba.njit(function, nogil=True, error_model="numpy")


class Vector:
    """Floats side by side, while a kernel is compiled. Its arithmetic writes LLVM's instructions,
    which name no instruction set, so every processor computes the same values."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _with(self, instruction: str, other: "Vector | float") -> "Vector":
        second = other.value if isinstance(other, Vector) else self.value.type(float(other))
        return Vector(self.builder, getattr(self.builder, instruction)(self.value, second))

    __add__ = functools.partialmethod(_with, "fadd")
    __sub__ = functools.partialmethod(_with, "fsub")
    __mul__ = functools.partialmethod(_with, "fmul")

    def clipped(self) -> "Vector":
        """From 0 to 1. NaN becomes 0."""
        value = self.value
        for within, bound in ((">", value.type(0.0)), ("<", value.type(1.0))):
            value = self.builder.select(
                self.builder.fcmp_ordered(within, value, bound), value, bound
            )
        return Vector(self.builder, value)

    def total(self) -> "Vector":
        """One lane, with the sum of all, added by halves."""
        value = self.value
        while half := value.type.count // 2:
            places = (ir.VectorType(_INDEX, half)([*range(at, at + half)]) for at in (0, half))
            value = self.builder.fadd(
                *(self.builder.shuffle_vector(value, value, x) for x in places)
            )
        return Vector(self.builder, value)


def vectorised(lanes: int) -> Callable[[Callable[..., Any]], Any]:
    """Make a function of `Vector`s into one that kernels call with a tuple. Each item is the
    address of `lanes` floats, a `register`, or a float32 for every lane. The vectors that the
    function returns are stored in the first items. Nothing checks an address."""
    kind = ir.VectorType(ir.FloatType(), lanes)

    def pointer(builder: Any, given: Any, target: Any) -> Any:
        cast = builder.inttoptr if isinstance(given.type, ir.IntType) else builder.bitcast
        return cast(given, target.as_pointer())

    def vector(builder: Any, given: Any) -> Vector:
        if given.type != kind.element:
            return Vector(builder, builder.load(pointer(builder, given, kind), align=4))
        one = builder.insert_element(kind(ir.Undefined), given, _INDEX(0))
        return Vector(builder, builder.shuffle_vector(one, one, ir.VectorType(_INDEX, lanes)(0)))

    def decorate(function: Callable[..., Any]) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            given = [builder.extract_value(values[0], i) for i in range(len(signature.args[0]))]
            results = function(*(vector(builder, each) for each in given))
            for result, place in zip(results, given, strict=False):
                builder.store(result.value, pointer(builder, place, result.value.type), align=4)

        return intrinsic(lambda typing, arguments: (numba.void(arguments), emit))

    return decorate


@intrinsic
def register(typing: Any) -> Any:
    """A place for a vector of LANES zeros, which LLVM keeps out of memory."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zeros = ir.VectorType(ir.FloatType(), LANES)(0.0)
        with builder.goto_entry_block():
            place = builder.alloca(zeros.type)
        builder.store(zeros, place)
        return builder.bitcast(place, ir.IntType(8).as_pointer())

    return numba.types.voidptr(), emit
