"""A GNF model as one ONNX graph, for one box or for a whole photo: its inputs and outputs."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import ValueInfoProto, helper

from ...runtime.cascade.doubt import WORST
from ...runtime.cascade.orientations import Orientations
from ...runtime.engine import LEAST, NEAR
from ...runtime.finder.finder import MIN_SCORE
from ...runtime.spec import ModelSpec
from .finding import find_or_predict, start_in_box
from .frames import axes_of, length
from .graph import BOOL, BYTE, FLOAT, Graph, Value
from .search import Search

_Outputs = dict[str, tuple[Value, list[Any]]]  # each with its shape
_OPSET = 17
_IMAGE = helper.make_tensor_value_info("image", BYTE, ["height", "width", "channels"])
_COUNT = "shapes"  # the first axis of a whole photo's outputs
# The inputs that a whole photo's graph can do without: each one's type, shape and default.
_OPTIONAL: dict[str, tuple[int, list[Any], Any]] = {
    "boxes": (FLOAT, ["boxes", 4], np.full((1, 4), np.nan)),
    "smallest": (FLOAT, [], 0),
    "min_score": (FLOAT, [], MIN_SCORE),
    "rotated": (BOOL, [], 0),
}


def write_onnx(spec: ModelSpec, path: Path, find: bool = False) -> None:
    """The graph takes an image and one box or, with `find`, an image and any boxes or none."""
    _check(spec)
    graph = Graph()
    inputs, outputs = (_whole_photo if find else _one_box)(spec, graph)
    _save(spec, path, graph, inputs, outputs)


def _one_box(spec: ModelSpec, graph: Graph) -> tuple[list[ValueInfoProto], _Outputs]:
    image = Value(graph, "image")
    start = start_in_box(spec, image, Value(graph, "box"))
    shape, outcome = Search(spec, image)(start, graph.Identity(np.True_))
    outputs = _reported(spec, shape.reshape(1, -1, 2), outcome.reshape(1, -1))
    inputs = [_IMAGE, helper.make_tensor_value_info("box", FLOAT, [4])]
    return inputs, {name: (value.take(0), sides[1:]) for name, (value, sides) in outputs.items()}


def _whole_photo(spec: ModelSpec, graph: Graph) -> tuple[list[ValueInfoProto], _Outputs]:
    if not spec.finder:
        raise ValueError("find=true needs a model with a finder: train one with finder.train=true")
    inputs, values = [_IMAGE], []
    for name, (kind, shape, default) in _OPTIONAL.items():
        tensor = helper.make_tensor_type_proto(kind, shape)
        inputs.append(helper.make_value_info(name, helper.make_optional_type_proto(tensor)))
        values.append(graph.given(Value(graph, name), default))
    boxes, smallest, min_score, rotated = values
    shapes, scores, score = find_or_predict(
        spec, Value(graph, "image"), boxes, smallest, min_score, rotated > 0
    )
    return inputs, _reported(spec, shapes, scores) | {"score": (score, [_COUNT])}


def _check(spec: ModelSpec) -> None:
    cascade = spec.cascade
    if cascade.variant != "gnf":
        raise ValueError(f"a {cascade.variant} model cannot be exported to ONNX: use format=module")
    if any(type(stage.encoder.descriptor) is not Orientations for stage in cascade.stages):
        raise ValueError(
            "a model with learned features cannot be exported to ONNX: use format=module"
        )


def _reported(spec: ModelSpec, shapes: Value, scores: Value) -> _Outputs:
    graph, calibration, mean = shapes.graph, spec.calibration, spec.cascade.mean_points
    count, sizes = len(mean), length(axes_of(mean, shapes)).reshape(-1, 1)
    logits = scores.take(0, 1) * calibration.slope + calibration.intercept
    error = graph.Exp(graph.Min(scores.part(1, 1 + count, 1), WORST)) * calibration.error_gain
    outputs: _Outputs = {
        "points": (shapes, [_COUNT, count, 2]),
        "confidence": (graph.Sigmoid(logits), [_COUNT]),
        "error": (error * sizes, [_COUNT, count]),
    }
    visibility = graph.Sigmoid(scores.part(1 + count, 1 + 2 * count, 1))
    if calibration.visibility:
        outputs["visibility"] = (visibility, [_COUNT, count])
    if spec.refiner:
        likelihood = graph.Sigmoid(scores.part(1 + 2 * count, 1 + 3 * count, 1))
    else:
        ratio = graph.Div(2 * NEAR, error + 1e-9)
        near = -(ratio + 1) * graph.Exp(-ratio) + 1
        likelihood = near * (near + (-near + 1) * outputs["confidence"][0].reshape(-1, 1))
        likelihood = likelihood * visibility if calibration.visibility else likelihood
    half = Value(graph, "image").sides().take([1, 0]) / 2
    inside = graph.floats(abs(shapes + 0.5 - half) <= half).sum(2) > 1
    likelihood = graph.Where(inside, graph.Max(likelihood, LEAST), 0)
    return outputs | {"likelihood": (likelihood, [_COUNT, count])}


def _save(
    spec: ModelSpec,
    path: Path,
    graph: Graph,
    inputs: list[ValueInfoProto],
    outputs: _Outputs,
) -> None:
    results = []
    for name, (value, shape) in outputs.items():
        graph.nodes.append(helper.make_node("Identity", [value.name], [name]))
        results.append(helper.make_tensor_value_info(name, FLOAT, shape))
    constants = list(graph.constants.values())
    body = helper.make_graph(graph.nodes, "nforest", inputs, results, constants)
    model = helper.make_model(body, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=8)
    terms = spec.terms
    helper.set_model_props(model, {"landmarks": json.dumps(spec.scheme.names), "terms": terms})
    onnx.checker.check_model(model)
    onnx.save(model, path, format="protobuf")
