"""Build ONNX graphs with Python's operators."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

FLOAT, INDEX, BYTE = TensorProto.FLOAT, TensorProto.INT64, TensorProto.UINT8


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
        if isinstance(value, Value):
            return value.name
        if not isinstance(value, np.ndarray | np.generic):
            value = np.array(value, np.int64 if isinstance(value, list) else np.float32)
        key = (value.dtype, value.shape, value.tobytes())
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(np.asarray(value), next(self._names))
        return self.constants[key].name

    def floats(self, array: Any) -> "Value":
        """A constant that is stored in its own small type."""
        return self.Cast(array, to=FLOAT)

    def choose(
        self, condition: "Value", *branches: Callable[[], Sequence["Value"]]
    ) -> list["Value"]:
        """Run only the first branch or only the second."""
        outer, graphs = self.nodes, []
        for branch in branches:
            self.nodes = []
            results = [
                helper.make_tensor_value_info(self.Identity(v).name, FLOAT, None) for v in branch()
            ]
            graphs.append(helper.make_graph(self.nodes, next(self._names), [], results))
        self.nodes = outer
        return self.add(
            "If", [condition], len(results), then_branch=graphs[0], else_branch=graphs[1]
        )


class Value:
    __array_ufunc__ = None

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def __add__(self, other: Any) -> "Value":
        return self.graph.Add(self, other)

    def __sub__(self, other: Any) -> "Value":
        return self.graph.Sub(self, other)

    def __mul__(self, other: Any) -> "Value":
        return self.graph.Mul(self, other)

    def __truediv__(self, other: Any) -> "Value":
        return self.graph.Div(self, other)

    def __matmul__(self, other: Any) -> "Value":
        return self.graph.MatMul(self, other)

    def __neg__(self) -> "Value":
        return self.graph.Neg(self)

    def reshape(self, *shape: int) -> "Value":
        return self.graph.Reshape(self, list(shape))

    def sum(self, *axes: int) -> "Value":
        return self.graph.ReduceSum(self, list(axes), keepdims=0)

    def clip(self, low: Any, high: Any) -> "Value":
        return self.graph.Min(self.graph.Max(self, low), high)

    def floor(self) -> "Value":
        return self.graph.Floor(self)

    def indices(self) -> "Value":
        return self.graph.Cast(self, to=INDEX)

    def take(self, indices: Any, axis: int = 0) -> "Value":
        return self.graph.Gather(
            self, np.int64(indices) if isinstance(indices, int) else indices, axis=axis
        )

    def part(self, start: int, stop: int, axis: int = 0) -> "Value":
        return self.graph.Slice(self, [start], [stop], [axis])
