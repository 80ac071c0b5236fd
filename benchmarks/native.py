"""The C and WebAssembly exports beside Python: python benchmarks/native.py"""

import argparse
import ctypes
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from tabulate import tabulate
from timing import STEADY_ROUNDS, race
from whole_job import frames

import nforest
from nforest.export.c_folder import write_c

PEER = Path(__file__).with_name("wasm_peer.mjs")
SERVED = ("nforest.wasm", "nforest.mjs", "binding.mjs", "inputs.mjs")


class Image(ctypes.Structure):
    _fields_ = [
        ("pixels", ctypes.c_void_p),
        *((name, ctypes.c_int) for name in ("width", "height", "channels")),
        ("stride", ctypes.c_ssize_t),
    ]


class Shape(ctypes.Structure):
    _fields_ = [
        ("arrays", ctypes.POINTER(ctypes.c_float) * 5),
        ("scores_and_id", ctypes.c_int * 3),
        ("depth_and_transform", ctypes.c_void_p * 2),
        ("pose", ctypes.c_float * 3),
    ]


class Result(ctypes.Structure):
    _fields_ = [("shapes", ctypes.POINTER(Shape)), ("count", ctypes.c_int)]


def c_finder(folder, landmarks):
    """A function from an image to its shapes' points, through the Makefile's own object file."""
    subprocess.run(
        ["cc", "-shared", "-o", "nforest.so", "nforest.o", "-lm"], cwd=folder, check=True
    )
    library, data = ctypes.CDLL(str(folder / "nforest.so")), (folder / "model.bin").read_bytes()
    model, context, result = ctypes.c_void_p(), ctypes.c_void_p(), Result()
    library.nf_model_create(data, ctypes.c_size_t(len(data)), ctypes.byref(model))
    library.nf_context_create(model, 100, ctypes.byref(context))

    def find(pixels):
        height, width, channels = pixels.shape
        image = Image(pixels.ctypes.data, width, height, channels, pixels.strides[0])
        if status := library.nf_find(context, ctypes.byref(image), None, ctypes.byref(result)):
            raise SystemExit(f"the C export failed with status {status}")
        return [shape.arrays[0][: 2 * landmarks] for shape in result.shapes[: result.count]]

    return find


def start_node(folder, images):
    np.array(images).tofile(folder / "frames")
    command = ["node", PEER, folder, *map(str, images[0].shape)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(peer, question):
    print(question, file=peer.stdin, flush=True)
    return json.loads(peer.stdout.readline())


def worst_gap(found, expected):
    """The largest of the shapes' mean distances, in percent of each one's box."""
    if list(map(len, found)) != list(map(len, expected)):
        raise SystemExit("an export did not find the shapes that Python found")
    wanted = nforest.Landmarks.join(expected)
    points = np.reshape([shape for shapes in found for shape in shapes], wanted.points.shape)
    sizes = np.sqrt((wanted.boxes[:, 2:] - wanted.boxes[:, :2]).prod(1))
    return 100 * (np.linalg.norm(points - wanted.points, axis=2).mean(1) / sizes).max()


def compare(model, folder, images, rounds):
    find = c_finder(folder, len(model.scheme))
    with start_node(folder, images) as peer:
        jobs = {
            "Python": lambda: list(map(model.find, images)),
            "C": lambda: list(map(find, images)),
            "WebAssembly in node": lambda: ask(peer, "count"),
        }
        expected = jobs["Python"]()
        gaps = [None, worst_gap(jobs["C"](), expected), worst_gap(ask(peer, "points"), expected)]
        times = race(jobs, len(images), rounds)
    rows = [
        [n, t / 1000, t / times["Python"], g] for (n, t), g in zip(times.items(), gaps, strict=True)
    ]
    heading = [
        "A 640 by 480 photo to its points",
        "ms",
        "× Python's time",
        "worst gap, % of the box",
    ]
    print(tabulate(rows, heading, floatfmt=("", ".2f", ".2f", ".3f")))


def readiness(folder, images):
    starts = []
    for _ in range(5):
        with start_node(folder, images[:1]) as peer:
            starts.append(ask(peer, "start"))
    loaded, first = np.median(starts, 0)
    print(
        f"WebAssembly is loaded after {loaded:.0f} ms, and has its first shape after {first:.0f} ms"
    )
    size = sum((folder / name).stat().st_size for name in SERVED) / 1000
    print(f"with its JavaScript it is {size:.0f} KB,", end=" ")
    print(f"beside a model of {(folder / 'model.bin').stat().st_size / 1000:.0f} KB\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=STEADY_ROUNDS)
    options, model, images = parser.parse_args(), nforest.load(), frames()
    with tempfile.TemporaryDirectory() as scratch:
        write_c(model, folder := Path(scratch, "export"))
        subprocess.run(["make", "--silent", "nforest.o", "wasm"], cwd=folder, check=True)
        compare(model, folder, images, options.rounds)
        readiness(folder, images)


if __name__ == "__main__":
    main()
