"""This checkout's times, as ratios to another's.

Usage: python benchmarks/against_release.py FOLDER [MODEL ...]

FOLDER holds the other checkout, whose dependencies must be installed. Each checkout runs in a
process of its own, and the two take turns. Further 68-point or CCL models get a row each.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tabulate import tabulate

import nforest

ROUNDS = 40


def jobs(models: list[str]) -> dict[str, Callable[[], object]]:
    from PIL import Image

    data, model = Path(os.environ["NFOREST_DATA"]), nforest.load("face68")
    faces = nforest.read_dataset(data / "300w/common.json").samples[:100]
    images, boxes = [face.read_image() for face in faces], [face.box.tolist() for face in faces]
    paths = sorted((data / "fddb/tune").iterdir())[:30]
    photos = [np.array(Image.open(path).convert("RGB").resize((640, 480))) for path in paths]
    one = next(photo for photo in photos if len(model.find(photo)) == 1)
    frames = [np.roll(one, shift, axis=1) for shift in range(90)]

    def track() -> object:
        return list(map(nforest.Tracker(model, find=True).update, frames))

    def one_by_one(other: nforest.Model) -> Callable[[], object]:
        return lambda: list(map(other.predict, images, boxes))

    return {
        "Whole photo": lambda: list(map(model.find, photos)),
        "Box": one_by_one(model),
        "Boxes in a batch": lambda: model.predict_batch(images, boxes),
        "Tracking": track,
    } | {f"Box, {name}": one_by_one(nforest.load(name)) for name in models}


def serve(models: list[str]) -> None:
    """Answer each job's name with its time."""
    known = jobs(models)
    print(*known, sep="\t", flush=True)
    for line in sys.stdin:
        began = time.thread_time()
        known[line.strip()]()
        print(time.thread_time() - began, flush=True)


def main(other: str, *models: str) -> None:
    workers = [
        subprocess.Popen(
            [sys.executable, __file__, "--serve", *models],
            env=os.environ | {"PYTHONPATH": str(folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for folder in (Path(__file__).resolve().parents[1], other)
    ]

    def timed(worker: subprocess.Popen, name: str) -> float:
        print(name, file=worker.stdin, flush=True)
        return float(worker.stdout.readline())

    names, rows = [worker.stdout.readline().strip().split("\t") for worker in workers][0], []
    for name in names:
        times = np.array([[timed(worker, name) for worker in workers] for _ in range(ROUNDS)])[1:]
        rows.append([name, *1000 * np.median(times, 0), np.median(times[:, 0] / times[:, 1])])
    print(tabulate(rows, ["Job", "ms here", "ms there", "Ratio"], floatfmt=".2f"))
    for worker in workers:
        worker.communicate()


if __name__ == "__main__":
    serve(sys.argv[2:]) if sys.argv[1] == "--serve" else main(*sys.argv[1:])
