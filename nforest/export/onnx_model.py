"""A GNF model as one ONNX graph: an image and a box in; points, confidence and error out."""

import json
import math
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from ..runtime.blueprint import Blueprint
from ..runtime.orientations import Orientations
from ..runtime.search import FAR, MARGIN, TURNS, retry_logit
from ..runtime.stage import POSE
from .graph import BYTE, FLOAT, Graph, Value
from .onnx_stage import f32, frame, length, pyramid, run_stage, turned

_OPSET = 17


class _Builder:
    """The twin of `runtime.search`."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.graph, self.blueprint = Graph(), blueprint
        self.image, self.mean = Value(self.graph, "image"), blueprint.cascade.mean_points

    def run(self, start: Value, flipped: bool = False) -> list[Value]:
        """The shape and the verdict."""
        cascade, shape = self.blueprint.cascade, start
        source = pyramid(self.graph, cascade, self.image, start, flipped)
        for stage in cascade.stages:
            centre, axis, local = frame(self.mean, shape)
            move = run_stage(stage, source, self.mean, shape)
            local = local + move.part(POSE, POSE + self.mean.size).reshape(-1, 2)
            shape = centre + turned(
                turned(local, move.part(0, 2) + f32([1, 0])) + move.part(2, POSE), axis
            )
        assert cascade.judge
        return [shape, run_stage(cascade.judge, source, self.mean, shape)]

    def posed_like(self, shape: Value) -> Value:
        centre, axis, _ = frame(self.mean, shape)
        return centre + turned(self.graph.Identity(f32(self.mean)), axis)

    def settled(self, start: Value, fit: list[Value]) -> list[Value]:
        began, ended = (frame(self.mean, shape)[1] for shape in (start, fit[0]))
        far = self.graph.Greater(length(ended - began), length(ended) * FAR)
        return self.graph.choose(far, lambda: self.run(self.posed_like(fit[0])), lambda: fit)

    def retried(self, start: Value, fit: list[Value]) -> list[Value]:
        graph, middle = self.graph, start.sum(0) / len(self.mean)
        turns = (graph.Identity(f32([math.cos(turn), math.sin(turn)])) for turn in TURNS)
        penalty = f32(np.eye(1, 1 + self.mean.size)[0] * MARGIN / self.blueprint.calibration.slope)
        for other in (
            self.posed_like(fit[0]),
            *(middle + turned(start - middle, t) for t in turns),
        ):
            shape, verdict = self.run(other)
            better = graph.Greater((verdict - penalty).take(0), fit[1].take(0))
            fit = [
                graph.Where(better, shape, fit[0]),
                graph.Where(better, verdict - penalty, fit[1]),
            ]
        return fit

    def averaged(self, shape: Value, verdict: Value) -> Value:
        order, errors = list(self.blueprint.scheme.mirror or ()), (1, 1 + len(self.mean))
        edge = (self.graph.Cast(self.graph.Shape(self.image), to=FLOAT).take(1) - 1) * f32([1, 0])
        other, doubt = self.run(
            self.posed_like(shape.take(order) * f32([-1, 1]) + edge), flipped=True
        )
        gap = doubt.part(*errors).take(order) - verdict.part(*errors)
        share = (self.graph.Tanh(gap) * -0.5 + 0.5).reshape(-1, 1)
        return shape + share * (other.take(order) * f32([-1, 1]) + edge - shape)

    def outputs(self, box: Value) -> dict[str, tuple[Value, list[int]]]:
        graph, blueprint, count = self.graph, self.blueprint, len(self.mean)
        sides, calibration = box.part(2, 4) - box.part(0, 2), blueprint.calibration
        size = graph.Sqrt(sides.take(0) * sides.take(1))
        start = size * f32(self.mean + blueprint.offset) + box.part(0, 2) + sides / 2
        shape, verdict = fit = self.run(start)
        if blueprint.retry_below:
            fit = self.settled(start, fit)
            unsure = graph.Less(fit[1].take(0), retry_logit(blueprint))
            shape, verdict = graph.choose(unsure, lambda: self.retried(start, fit), lambda: fit)
        shape = self.averaged(shape, verdict) if blueprint.mirrored else shape
        error = graph.Exp(verdict.part(1, 1 + count)) * calibration.error_gain
        outputs = {
            "points": (shape, [count, 2]),
            "confidence": (
                graph.Sigmoid(verdict.take(0) * calibration.slope + calibration.intercept),
                [],
            ),
            "error": (error * length(frame(self.mean, shape)[1]), [count]),
        }
        if calibration.visibility:
            outputs["visibility"] = (graph.Sigmoid(verdict.part(1 + count, 1 + 2 * count)), [count])
        return outputs


def write_onnx(blueprint: Blueprint, path: Path) -> None:
    cascade = blueprint.cascade
    if cascade.variant != "gnf":
        raise ValueError(f"a {cascade.variant} model cannot be exported to ONNX: use format=module")
    if any(type(stage.encoder.descriptor) is not Orientations for stage in cascade.stages):
        raise ValueError(
            "a model with learned features cannot be exported to ONNX: use format=module"
        )
    builder, describe = _Builder(blueprint), helper.make_tensor_value_info
    graph, outputs = builder.graph, builder.outputs(Value(builder.graph, "box"))
    graph.nodes += [
        helper.make_node("Identity", [v.name], [name]) for name, (v, _) in outputs.items()
    ]
    inputs = [describe("image", BYTE, ["height", "width", "channels"]), describe("box", FLOAT, [4])]
    results = [describe(name, FLOAT, shape) for name, (_, shape) in outputs.items()]
    body = helper.make_graph(
        graph.nodes, "nforest", inputs, results, list(graph.constants.values())
    )
    model = helper.make_model(body, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=8)
    terms = str(blueprint.info.get("terms", ""))
    helper.set_model_props(model, {"landmarks": json.dumps(blueprint.scheme.names), "terms": terms})
    onnx.checker.check_model(model)
    onnx.save(model, path, format="protobuf")
