"""Build the C runtime in several ways, and call each build through a driver in tests/csrc."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import ROOT

import nforest
from nforest.export.onnx import write_onnx
from nforest.native.packing import model_bin

NATIVE = ROOT / "tests" / "csrc"
STRICT = "-Wall -Wextra -Wshadow -pedantic -Werror -ffp-contract=off"
SANITISERS = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
COMPILERS = {
    "sanitised": ["cc", "-std=c99", "-O1", "-march=native", *SANITISERS.split()],
    "c++": ["c++", "-x", "c++", "-std=c++11", "-O1"],
    "plain": ["cc", "-std=c99", "-O1", "-DNF_PLAIN"],
    "arm": [sys.executable, "-mziglang", "cc", "--target=aarch64-linux-musl", "-std=c99", "-O2"],
}
FIELDS = ("points", "confidence", "error", "visibility", "likelihood", "composition", "score", "id")
FIELDS += ("depth", "pose", "transform")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(name, export):
    """The command that starts a driver."""
    if name == "wasm":
        need("node", "make")
        call("make", "-C", export, "wasm", f"PYTHON={sys.executable}")
        return ["node", NATIVE / "driver.mjs", export]
    emulator, program = ["qemu-aarch64"] * (name == "arm"), export.with_name(name)
    need(COMPILERS[name][0], *emulator)
    sources = f"-I{export}", NATIVE / "driver.c"
    call(*COMPILERS[name], *STRICT.split(), *sources, "-pthread", "-lm", "-o", program)
    return [*emulator, program]


class Refusal(Exception):
    pass


class Driver:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder
        self.allocations = None  # by the last command

    def send(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line.endswith("\n"), self.process.stderr.read()
        answer = json.loads(line)
        self.allocations = answer.get("allocations")
        if answer["problem"]:
            raise Refusal(answer["problem"])
        return columns_of(answer["shapes"])

    def load(self, model, capacity=20):
        data = model if isinstance(model, bytes) else model_bin(model.spec)
        (self.folder / "model.bin").write_bytes(data)
        self.send("model", "model.bin", capacity)

    def show(self, image, gap=0, upwards=False):
        """The rows are `gap` bytes apart, and no byte follows the last."""
        height, width, channels = np.atleast_3d(image).shape
        rows = image[::-1] if upwards else image
        (self.folder / "image.bin").write_bytes((b"\xff" * gap).join(r.tobytes() for r in rows))
        stride = (width * channels + gap) * (-1 if upwards else 1)
        self.send("image", "image.bin", width, height, channels, stride)

    def find(self, image=None, **search):
        return self._run(image, "find", _search(**search))

    def fit(self, image, boxes):
        return self._run(image, "fit", _rows(boxes))

    def refit(self, image, shapes):
        return self._run(image, "refit", _rows(shapes))

    def tracker(
        self, min_confidence=-1, smooth=True, find=False, detect_every=10, count=0, **search
    ):
        options = min_confidence, +smooth, +find, detect_every, count
        self.send("tracker", *_search(**search), *options)

    def track(self, image, boxes=None):
        return self._run(image, "track", _rows([] if boxes is None else boxes))

    def _run(self, image, command, words):
        if image is not None:
            self.show(image)
        return self.send(command, *words)


def _search(smallest=0, min_score=-1, most=0, rotated=False):
    return smallest, min_score, most, +rotated


def _rows(rows):
    values = np.ravel(rows).tolist()
    return len(rows), len(values) // max(len(rows), 1), *values


def columns_of(shapes):
    columns = {name: [shape.get(name) for shape in shapes] for name in FIELDS}
    arrays = {
        name: None if None in rows else np.array(rows, float) for name, rows in columns.items()
    }
    return SimpleNamespace(**arrays, count=len(shapes))


def assert_same(found, expected, tolerance=0.002):
    """Every field agrees, and points within `tolerance` of each shape's size, on average."""
    assert found.count == len(expected)
    if not len(expected):
        return
    sizes = np.ptp(expected.points, axis=1).max(1)
    gaps = np.linalg.norm(found.points.reshape(expected.points.shape) - expected.points, axis=2)
    lost = np.isnan(sizes)
    assert np.isnan(found.points[lost]).all()
    assert (gaps.mean(1) <= tolerance * sizes)[~lost].all(), gaps.mean(1) / sizes
    np.testing.assert_allclose(found.error, expected.error, rtol=25 * tolerance)
    np.testing.assert_array_equal(found.id, getattr(expected, "ids", None))
    for name in ("confidence", "visibility", "likelihood", "composition", "score"):
        given, wanted = getattr(found, name), getattr(expected, name)
        assert (given is None) == (wanted is None), name
        if wanted is not None:
            np.testing.assert_allclose(given.reshape(wanted.shape), wanted, atol=10 * tolerance)
    points = found.points.reshape(expected.points.shape)
    assert_same_solid(found, replace(expected, points=points, confidence=found.confidence), 0.001)


def assert_same_solid(found, expected, degrees):
    """Depth, pose and transform agree, as nearly as a turn by `degrees` would leave them."""
    radians, transform = np.radians(degrees), expected.transform
    assert (found.depth is None) == (expected.depth is None)
    assert (found.pose is None) == (found.transform is None) == (transform is None)
    if expected.depth is not None:
        sizes = np.ptp(expected.points, axis=1).max(1, keepdims=True)
        np.testing.assert_allclose(found.depth / sizes, expected.depth / sizes, atol=radians)
    if transform is not None:
        np.testing.assert_allclose(found.pose, nforest.head_pose(expected), atol=degrees)
        units = np.ones_like(transform)
        units[:, :3, 3] = transform[:, 2:3, 3]
        given = found.transform.reshape(transform.shape)
        np.testing.assert_allclose(given / units, transform / units, atol=radians)


def graph_of(model, folder, find=False):
    write_onnx(model.spec, folder / "out.onnx", find)
    return opened(folder / "out.onnx")


def opened(path):
    """A function from an image and further inputs to the outputs, by name."""
    onnx.checker.check_model(graph := onnx.load(path), full_check=True)
    assert [entry.domain for entry in graph.opset_import] == [""]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]

    def run(image, **inputs):
        feeds = {k: np.array(v, bool if k == "rotated" else np.float32) for k, v in inputs.items()}
        return dict(zip(names, session.run(None, {"image": image, **feeds}), strict=True))

    return run
