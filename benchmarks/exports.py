"""The speed of ONNX and of the numpy backend: python benchmarks/exports.py"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from tabulate import tabulate
from timing import DLIB_MODEL, dlib_job, one_by_one, race
from whole_job import frames

import nforest
from nforest.export.onnx import write_onnx


def session(model, find):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        write_onnx(model.spec, path := Path(folder, "model.onnx"), find)
        began = time.perf_counter()
        opened = onnxruntime.InferenceSession(path, options)
        seconds, size = time.perf_counter() - began, path.stat().st_size / 1e6
    print(f"ONNX with find={find}: {size:.1f} MB, and loads in {seconds:.2f} s")
    return lambda image, **inputs: opened.run(["points"], {"image": image, **inputs})[0]


def speeds(rounds):
    model, plain = nforest.load("face68"), nforest.load("face68", "numpy")
    found = [(image, model.find(image, most=1).boxes) for image in frames()]
    images, boxes = zip(*((image, own[0]) for image, own in found if len(own)), strict=True)
    one_box, whole_photo = session(model, False), session(model, True)
    jobs = {
        "C": one_by_one(model.predict, images, boxes),
        "ONNX": one_by_one(lambda image, box: one_box(image, box=box), images, boxes),
        "numpy": one_by_one(plain.predict, images, boxes),
        "numpy, in one batch": lambda: plain.predict_batch(images, boxes),
        "dlib": dlib_job(DLIB_MODEL, images, boxes),
    }
    pairs = zip(jobs["ONNX"](), jobs["C"](), boxes, strict=True)
    gaps = [
        np.linalg.norm(a - b.points[0], axis=1).mean() / (box[2] - box[0]) for a, b, box in pairs
    ]
    print(f"ONNX's points are {100 * np.mean(gaps):.3f} % of the box from C's\n")
    times = race(jobs, len(images), rounds)
    rows = [[name, t, t / times["C"], times["dlib"] / t] for name, t in times.items()]
    heading = [f"Landmarks alone, numpy {np.__version__}", "µs", "× C's time", "× dlib's speed"]
    print(tabulate(rows, heading, floatfmt=("", ".0f", ".1f", ".2f")), end="\n\n")
    jobs = {"C": one_by_one(model.find, images), "ONNX": one_by_one(whole_photo, images)}
    times = race(jobs, len(images), max(1, rounds // 3))
    rows = [[name, t / 1000, t / times["C"]] for name, t in times.items()]
    print(
        tabulate(rows, ["A photo to its points", "ms", "× C's time"], floatfmt=".1f"),
        end="\n\n",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    speeds(parser.parse_args().rounds)


if __name__ == "__main__":
    main()
