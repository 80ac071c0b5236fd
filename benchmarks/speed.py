"""From a box, beside dlib and MediaPipe: python benchmarks/speed.py [MORE MODELS...]"""

import argparse
import contextlib
import subprocess
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from expressions import read_frames
from matplotlib.figure import Figure
from profile_steps import profile
from tabulate import tabulate
from timing import (
    DLIB_MODEL,
    STEADY_ROUNDS,
    data_folder,
    dlib_job,
    faces,
    full_300w,
    mediapipe_job,
    one_by_one,
    race,
)

import nforest
from nforest.drawing import to_colour
from nforest.evaluation.scoring import score

_DLIB_ERROR = 5.30  # retrained on the same photos; its stock model trained on the test photos
_FIRST_FACE = """
import os, numpy, nforest
nforest.load().predict(numpy.zeros((99, 99), "u1"), [9, 9, 90, 90])
os._exit(0)
"""


def scaling(model: nforest.Model, images: list[Any], boxes: list[Any]) -> None:
    many = (images * 4, boxes * 4)
    jobs = {str(n): lambda n=n: model.predict_batch(*many, threads=n) for n in (1, 2)}
    threads = race(jobs, 1, STEADY_ROUNDS)
    print(f"two threads: {threads['1'] / threads['2']:.2f} times one")
    small, box, large = to_colour(images[0]), boxes[0], np.full((6000, 8400, 3), 99, np.uint8)
    large[3000 : 3000 + small.shape[0], 3000 : 3000 + small.shape[1]] = small
    cases = {"small": (small, box), "the same face in 50 megapixels": (large, box + 3000)}
    for gain in (2, 5, 21):
        cases[f"a face {gain * (box[2] - box[0]):.0f} px wide"] = (
            cv2.resize(small, None, fx=gain, fy=gain),
            box * gain,
        )
    times = race({name: lambda c=case: model.predict(*c) for name, case in cases.items()}, 1, 50)
    for name in list(cases)[1:]:
        print(f"{name}: {times[name] / times['small']:.2f} times the time of a small photo")
    start = race(
        {"start": lambda: subprocess.run([sys.executable, "-c", _FIRST_FACE], check=True)}, 1, 3
    )
    print(f"from process start to the first face: {start['start'] / 1e6:.2f} s")


def mesh(name: str, python: str, rounds: int) -> None:
    """Ours fits each frame from the box round the last one's points, while MediaPipe tracks."""
    model, frames = nforest.load(name), list(read_frames(data_folder() / "videos/talk1.mp4")[:120])
    tracker = nforest.Tracker(model, count=1)
    boxes = [tracker.update(frame).boxes[0] for frame in frames]
    with contextlib.ExitStack() as stack:
        jobs = {
            "ours": one_by_one(model.predict, frames, [boxes[0], *boxes[:-1]]),
            "theirs": mediapipe_job(python, "video", frames, stack),
        }
        ours, theirs = race(jobs, len(frames), rounds).values()
    print(
        f"{Path(name).stem}, from a box: {ours:.0f} µs, and MediaPipe's 478 points while it tracks "
        f"{theirs:.0f} µs: {theirs / ours:.1f} times its speed\n"
    )


def plot(times: dict[str, float], errors: dict[str, float], path: str) -> None:
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, error in errors.items():
        axes.plot(times[name], error, "o", color="grey" if "dlib" in name else "#2a6fb0")
        axes.annotate(name, (times[name], error), (6, 3), textcoords="offset points")
    if "MediaPipe" in times:
        axes.axvline(
            times["MediaPipe"], color="grey", linestyle=":", label="MediaPipe (other points)"
        )
        axes.legend(loc="upper left")
    axes.set(xscale="log", xlabel="µs a face, one thread", ylabel="300-W full, % inter-ocular")
    axes.margins(0.2, 0.15)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="68-point models: names, files or run folders")
    parser.add_argument("--mediapipe", metavar="PYTHON", help="an interpreter that has mediapipe")
    parser.add_argument("--mesh", default="face478-open", help="the model to race its tracker")
    parser.add_argument("--rounds", type=int, default=STEADY_ROUNDS)
    parser.add_argument("--plot", default="error_against_time.png")
    options, dataset = parser.parse_args(), full_300w()
    images, boxes = faces(dataset)
    models = {Path(name).stem: nforest.load(name) for name in ("face68", *options.models)}
    plain = nforest.load(backend="numpy")
    batches = [[x[first : first + 64] for first in range(0, len(x), 64)] for x in (images, boxes)]
    jobs = {"dlib": dlib_job(DLIB_MODEL, images, boxes)}
    jobs |= {name: one_by_one(model.predict, images, boxes) for name, model in models.items()}
    jobs["face68, numpy"] = one_by_one(plain.predict, images, boxes)
    jobs["face68, numpy, batches of 64"] = one_by_one(plain.predict_batch, *batches)
    with contextlib.ExitStack() as stack:
        if options.mediapipe:
            jobs["MediaPipe"] = mediapipe_job(options.mediapipe, "boxes", images, stack, boxes)
        times = race(jobs, len(images), options.rounds)
    errors = {n: score(m, dataset).summary()["error"]["inter-ocular"] for n, m in models.items()}
    sizes = {name: model.path.stat().st_size / 1e6 for name, model in models.items() if model.path}
    rows = [[n, t, times["dlib"] / t, errors.get(n), sizes.get(n)] for n, t in times.items()]
    print(
        tabulate(
            rows, ["", "µs", "× dlib", "error, %", "MB"], floatfmt=("", ".0f", ".2f", ".3f", ".2f")
        )
    )
    print("MediaPipe finds 468 other points, so it has no error here.\n" * bool(options.mediapipe))
    if options.mediapipe:
        mesh(options.mesh, options.mediapipe, options.rounds)
    plot(times, errors | {"dlib": _DLIB_ERROR}, options.plot)
    profile(models["face68"], images, boxes)
    scaling(models["face68"], images, boxes)


if __name__ == "__main__":
    main()
