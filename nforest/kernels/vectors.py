"""Short vectors for kernels, as LLVM's generic vector types.

No instruction set is named, so LLVM emits AVX2, NEON or SSE, and each computes the same values.
Vectors take +, -, *, &, |, ^, << and >>, with another vector of their type or with a scalar on the
right. A vector wider than the processor's becomes several, which then work side by side.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_INDEX = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.real = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    lanes = list(order)
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(lanes))(lanes))


def _spread(context: Any, builder: Any, value: Any, source: Any, vector: Vector) -> Any:
    if isinstance(source, Vector):
        return value
    scalar = context.cast(builder, value, source, vector.dtype)
    one = builder.insert_element(context.get_value_type(vector)(ir.Undefined), scalar, _INDEX(0))
    return _shuffle(builder, one, one, [0] * vector.lanes)


@intrinsic(prefer_literal=True)
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """A scalar in every lane."""
    result = Vector(value, lanes.literal_value)
    return result(value, lanes), lambda c, b, _, values: _spread(c, b, values[0], value, result)


@intrinsic(prefer_literal=True)
def ramp(typing: Any, lanes: Any) -> Any:
    """0, 1, 2 and so on, as int32."""
    result = Vector(types.int32, lanes.literal_value)
    return result(lanes), lambda c, *_: c.get_value_type(result)(list(range(result.lanes)))


@intrinsic(prefer_literal=True)
def load(typing: Any, base: Any, index: Any, lanes: Any) -> Any:
    result = Vector(base.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target = context.get_value_type(result).as_pointer()
        return builder.load(builder.bitcast(builder.gep(values[0], [values[1]]), target), align=1)

    return result(base, types.int64, lanes), emit


@intrinsic
def store(typing: Any, base: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target = builder.bitcast(builder.gep(values[0], [values[1]]), values[2].type.as_pointer())
        builder.store(values[2], target, align=1)

    return (types.void(base, types.int64, vector), emit) if base.dtype == vector.dtype else None


@intrinsic
def gather(typing: Any, base: Any, indices: Any, dtype: Any) -> Any:
    """The value of `dtype` that starts at each `base[index]`, which need not be aligned.

    Indices that have just been loaded are read one by one, which is quicker than from lanes.
    """
    result = Vector(dtype.instance_type, indices.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = context.get_value_type(result)(ir.Undefined)
        for lane in map(_INDEX, range(result.lanes)):
            index = builder.zext(builder.extract_element(values[1], lane), ir.IntType(64))
            place = builder.bitcast(
                builder.gep(values[0], [index]), found.type.element.as_pointer()
            )
            found = builder.insert_element(found, builder.load(place, align=1), lane)
        return found

    return result(base, indices, dtype), emit


@intrinsic
def settled(typing: Any, vector: Any) -> Any:
    """The same vector, at no cost. LLVM cannot merge the shuffles before it with those after."""
    words = vector.lanes * vector.dtype.bitwidth // 32

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = builder.bitcast(values[0], ir.VectorType(ir.FloatType(), words))
        kind, name = (
            ir.FunctionType(floats.type, [floats.type]),
            f"llvm.arithmetic.fence.v{words}f32",
        )
        fence = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.bitcast(builder.call(fence, [floats]), values[0].type)

    return vector(vector), emit


@intrinsic(prefer_literal=True)
def pick(typing: Any, vector: Any, first: Any, step: Any, lanes: Any) -> Any:
    """`lanes` lanes, `step` apart."""
    order = [first.literal_value + step.literal_value * n for n in range(lanes.literal_value)]
    signature = Vector(vector.dtype, len(order))(vector, first, step, lanes)
    return signature, lambda _, builder, __, values: _shuffle(builder, values[0], values[0], order)


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """Between integer widths, or between signed integers and floats (towards zero)."""
    source, result = vector.dtype, Vector(dtype.instance_type, vector.lanes)
    if vector.real or result.real:
        name = "fptosi" if vector.real else "sitofp"
    elif result.dtype.bitwidth < source.bitwidth:
        name = "trunc"
    else:
        name = "sext" if source.signed else "zext"

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, name)(values[0], context.get_value_type(result))

    return result(vector, dtype), emit


@intrinsic
def from_halves(typing: Any, bits: Any) -> Any:
    """Finite float16 values, held as int16, as float32.

    On an x86 without F16C, LLVM would call a library that numba lacks. There the bits are moved
    into place, and a product mends the exponent. Both ways are exact.
    """
    result = Vector(types.float32, bits.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, words = context.get_value_type(result), ir.VectorType(_INDEX, bits.lanes)
        triple, _, features = context.codegen().magic_tuple()
        if "+f16c" in features or triple.startswith(("aarch64", "arm64")):
            halves = builder.bitcast(values[0], ir.VectorType(ir.HalfType(), bits.lanes))
            return builder.fpext(halves, floats)
        moved = builder.shl(builder.sext(values[0], words), words(13))
        kept = builder.and_(moved, words(~0x70000000))
        return builder.fmul(builder.bitcast(kept, floats), floats(2.0**112))

    return result(bits), emit


@intrinsic
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, as lanes of another type."""
    lane = dtype.instance_type
    result = Vector(lane, vector.lanes * vector.dtype.bitwidth // lane.bitwidth)
    return result(vector, dtype), lambda c, b, _, v: b.bitcast(v[0], c.get_value_type(result))


@intrinsic
def pair_sums(typing: Any, vector: Any) -> Any:
    """Add neighbouring integer lanes. After a widening product, this is x86's pmaddwd."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        halves = (range(start, vector.lanes, 2) for start in (0, 1))
        return builder.add(*(_shuffle(builder, values[0], values[0], half) for half in halves))

    return Vector(vector.dtype, vector.lanes // 2)(vector), emit


@intrinsic(prefer_literal=True)
def interleave(typing: Any, first: Any, second: Any, run: Any) -> Any:
    """Take `run` lanes from each vector in turn."""
    lanes, size = first.lanes, run.literal_value
    starts = (start + side for start in range(0, lanes, size) for side in (0, lanes))
    order = [start + lane for start in starts for lane in range(size)]
    signature = Vector(first.dtype, 2 * lanes)(first, second, run)
    return signature, lambda _, builder, __, values: _shuffle(builder, *values[:2], order)  # type: ignore[call-arg]


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, added by halves."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, lanes = values[0], vector.lanes
        while lanes > 1:
            lanes //= 2
            halves = (_shuffle(builder, value, value, range(s, s + lanes)) for s in (0, lanes))
            value = (builder.fadd if vector.real else builder.add)(*halves)
        return builder.extract_element(value, _INDEX(0))

    return vector.dtype(vector), emit


@intrinsic
def root(typing: Any, vector: Any) -> Any:
    """The square root of float32 lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        name = f"llvm.sqrt.v{vector.lanes}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return vector(vector), emit


def _choose(comparison: str) -> Any:
    @intrinsic
    def choose(typing: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pair = values[0], _spread(context, builder, values[1], second, first)
            compare = builder.fcmp_ordered if first.real else builder.icmp_signed
            return builder.select(compare(comparison, *pair), *pair)

        return first(first, second), emit

    return choose


def _define(symbol: Any, signed: str, real: str = "", unsigned: str = "") -> None:
    """With `overload`, numba would compile a function for each pair of types."""

    @type_callable(symbol)
    def _(context: Any) -> Any:
        return lambda first, second: first if isinstance(first, Vector) else None

    @lower_builtin(symbol, Vector, types.Any)
    def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, other = signature.args
        name = real if vector.real else signed if vector.dtype.signed else unsigned or signed
        return getattr(builder, name)(
            values[0], _spread(context, builder, values[1], other, vector)
        )


lesser, greater = _choose("<"), _choose(">")  # a NaN in the first argument gives the second
_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "ashr", unsigned="lshr")
