"""Build ONNX graphs with Python's operators."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

FLOAT, INDEX, BYTE = TensorProto.FLOAT, TensorProto.INT64, TensorProto.UINT8
BOOL, INT32 = TensorProto.BOOL, TensorProto.INT32
END = 2**62  # of any axis


def f32(array: Any) -> Any:
    return np.asarray(array, np.float32)


class Graph:
    """`graph.Floor(x)` adds that operator. Numbers become float32 constants, and lists int64."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[tuple[Any, ...], TensorProto] = {}
        self._names = (f"v{number}" for number in itertools.count())

    def __getattr__(self, operator: str) -> Callable[..., "Value"]:
        return lambda *inputs, **attributes: self.add(operator, inputs, 1, **attributes)[0]

    def add(
        self, operator: str, inputs: Sequence[Any], outputs: int, **attributes: Any
    ) -> list["Value"]:
        names = [next(self._names) for _ in range(outputs)]
        self.nodes.append(
            helper.make_node(operator, [self._name(x) for x in inputs], names, **attributes)
        )
        return [Value(self, name) for name in names]

    def _name(self, value: Any) -> str:
        if value is None:
            return ""
        if isinstance(value, Value):
            return value.name
        if not isinstance(value, np.ndarray | np.generic) or value.dtype == np.float64:
            value = np.array(value, np.int64 if isinstance(value, list) else np.float32)
        key = (value.dtype, value.shape, value.tobytes())
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(np.asarray(value), next(self._names))
        return self.constants[key].name

    def floats(self, array: Any) -> "Value":
        """A constant that is stored in its own small type, or any value, as float32."""
        return self.Cast(array, to=FLOAT)

    def vector(self, *parts: Any) -> "Value":
        """Floats of any shape, end to end."""
        flat = (p.reshape(-1) if isinstance(p, Value) else f32(p).ravel() for p in parts)
        return self.Concat(*flat, axis=0)

    def choose(
        self, condition: "Value", *branches: Callable[[], Sequence["Value"]]
    ) -> list["Value"]:
        """Run only the first branch or only the second."""
        graphs = []
        for branch in branches:
            with self._scope():
                graphs.append(self._subgraph([], [self._result(value) for value in branch()]))
        count = len(graphs[0].output)
        return self.add("If", [condition], count, then_branch=graphs[0], else_branch=graphs[1])

    def given(self, optional: "Value", default: Any) -> "Value":
        """An input that may be left out, as floats."""
        return self.choose(
            self.OptionalHasElement(optional),
            lambda: [self.floats(self.OptionalGetElement(optional))],
            lambda: [self.Identity(default)],
        )[0]

    def repeat(self, step: Callable[..., Sequence["Value"]], go: Any, *state: Any) -> list["Value"]:
        """`while go: go, *state = step(*state)`, on a state of floats. Returns the last state."""
        with self._scope():
            inputs, values = self._loop_inputs(len(state))
            again, *changed = step(*values[2:])
            results = [self._result(again.reshape(), BOOL, []), *map(self._result, changed)]
            body = self._subgraph(inputs, results)
        return self.add("Loop", [None, go, *state], len(state), body=body)

    def for_rows(
        self, rows: "Value", function: Callable[["Value"], "Value"], *shape: int
    ) -> "Value":
        """`function(row)`, which is floats of this `shape`, for each of any number of rows."""
        with self._scope():
            inputs, (index, go) = self._loop_inputs(0)
            result = self._result(function(rows.take(index)), FLOAT, shape)
            body = self._subgraph(inputs, [self._result(go, BOOL, []), result])
        return self.Loop(self.Shape(rows).take(0), np.True_, body=body)

    @contextlib.contextmanager
    def _scope(self) -> Iterator[None]:
        """A subgraph holds its own constants, as runtimes optimise only round those."""
        outer, self.nodes, self.constants = (self.nodes, self.constants), [], {}
        yield
        self.nodes, self.constants = outer

    def _loop_inputs(self, count: int) -> tuple[list[ValueInfoProto], list["Value"]]:
        kinds: list[tuple[int, Any]] = [(INDEX, []), (BOOL, []), *[(FLOAT, None)] * count]
        inputs = [helper.make_tensor_value_info(next(self._names), *kind) for kind in kinds]
        return inputs, [Value(self, one.name) for one in inputs]

    def _result(self, value: Any, kind: int = FLOAT, shape: Any = None) -> ValueInfoProto:
        return helper.make_tensor_value_info(self.Identity(value).name, kind, shape)

    def _subgraph(self, inputs: list[ValueInfoProto], results: list[ValueInfoProto]) -> GraphProto:
        constants = list(self.constants.values())
        return helper.make_graph(self.nodes, next(self._names), inputs, results, constants)


def _binary(operator: str) -> Callable[["Value", Any], "Value"]:
    return lambda value, other: value.graph.add(operator, [value, other], 1)[0]


class Value:
    __array_ufunc__ = None

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    __add__, __sub__, __mul__ = _binary("Add"), _binary("Sub"), _binary("Mul")
    __truediv__, __matmul__ = _binary("Div"), _binary("MatMul")
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __and__, __or__ = _binary("And"), _binary("Or")

    def __neg__(self) -> "Value":
        return self.graph.Neg(self)

    def __invert__(self) -> "Value":
        return self.graph.Not(self)

    def __abs__(self) -> "Value":
        return self.graph.Abs(self)

    def reshape(self, *shape: "int | Value") -> "Value":
        """Sides are numbers, or float values."""
        if any(isinstance(side, Value) for side in shape):
            return self.graph.Reshape(self, self.graph.vector(*shape).indices())
        return self.graph.Reshape(self, list(shape))

    def transpose(self, *axes: int) -> "Value":
        return self.graph.Transpose(self, perm=axes)

    def sum(self, *axes: int) -> "Value":
        return self.graph.ReduceSum(self, list(axes), keepdims=0)

    def clip(self, low: Any, high: Any) -> "Value":
        """Between two scalars."""
        return self.graph.Clip(self, low, high)

    def floor(self) -> "Value":
        return self.graph.Floor(self)

    def rounded(self) -> "Value":
        """Halves go up, as in the runtime."""
        return (self + 0.5).floor()

    def indices(self, kind: int = INDEX) -> "Value":
        return self.graph.Cast(self, to=kind)

    def sides(self) -> "Value":
        """The shape, as floats."""
        return self.graph.floats(self.graph.Shape(self))

    def take(self, indices: Any, axis: int = 0) -> "Value":
        return self.graph.Gather(
            self, np.int64(indices) if isinstance(indices, int) else indices, axis=axis
        )

    def part(self, start: int, stop: int, axis: int = 0) -> "Value":
        return self.graph.Slice(self, [start], [stop], [axis])

    def split(self, count: int, axis: int = 0) -> list["Value"]:
        return self.graph.add("Split", [self], count, axis=axis)

    def affine(self, matrix: Any, offset: Any = None, **attributes: Any) -> "Value":
        """`self @ matrix + offset`, in one operator. Both factors have two axes."""
        terms = (t if isinstance(t, Value) else f32(t) for t in (matrix, offset) if t is not None)
        return self.graph.Gemm(self, *terms, **attributes)

    def where(self, mask: "Value") -> "Value":
        """The rows that a mask (N,) keeps."""
        return self.take(self.graph.NonZero(mask).reshape(-1))
