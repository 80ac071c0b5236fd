"""Time and memory at ten times the job, as ratios. Each job is a process of its own.

Name rows to run only those: `python benchmarks/growth.py photos frames`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from timing import data_folder

import nforest
from nforest.data.images import write_image
from nforest.data.synthetic import PORTRAIT_BOX, portrait
from nforest.data.video import VideoWriter

_PREDICT = """import nforest, numpy
nforest.load().predict(numpy.zeros(({0}, {0}), "u1"), [[9, 9, 99, 99]] * {1})"""
_SHORT = ["model=gnf_tiny", "model.steps=100", "data.memory_gb=0.05", "trainer.progress=false"]
_BOX = ["--box", *map(str, PORTRAIT_BOX / 4)]
# A child's peak memory starts at its parent's, so a small process starts each job.
_MEASURED = """import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_maxrss)
sys.exit(status != 0)"""


def measure(*arguments: str) -> tuple[float, float]:
    """Seconds, and peak gigabytes."""
    began = time.perf_counter()
    command = [sys.executable, "-c", _MEASURED, sys.executable, *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - began, int(done.stdout) / 1e6


def _labels(count: int, folder: Path) -> Path:
    faces = nforest.read_dataset(data_folder() / "aflw/train.json")
    nforest.write_dataset(faces.take(np.arange(count)), folder / "labels.json")
    return folder / "labels.json"


def training(count: int, folder: Path) -> list[str]:
    settings = [f"data.train={_labels(count, folder)}", f"output={folder}/run", *_SHORT]
    return ["-m", "nforest", "train", *settings]


def records(count: int, folder: Path) -> list[str]:
    return ["-m", "nforest", "convert", str(_labels(count, folder)), f"{folder}/labels.csv"]


def photos(count: int, folder: Path) -> list[str]:
    write_image(first := folder / "photos/0.jpg", portrait()[::4, ::4])
    for number in range(1, count):
        os.link(first, first.with_stem(str(number)))
    return ["-m", "nforest", "predict", str(first.parent), *_BOX, "--output", f"{folder}/out.json"]


def frames(count: int, folder: Path) -> list[str]:
    face, writer = portrait()[::4, ::4], VideoWriter(folder / "film.mp4", 25)
    for number in range(count):
        writer.write(np.roll(face, round(8 * np.sin(number / 20)), axis=1))
    writer.close()
    return ["-m", "nforest", "track", f"{folder}/film.mp4", *_BOX, "--output", f"{folder}/out.csv"]


# For each row: what grows, its usual size, and what prepares the job and gives its arguments.
ROWS: dict[str, tuple[str, int, Callable[[int, Path], list[str]]]] = {
    "training": ("training photos", 1400, training),
    "records": ("label records", 1400, records),
    "boxes": ("boxes", 500, lambda count, _: ["-c", _PREDICT.format(200, count)]),
    "pixels": ("pixels", 25_000_000, lambda count, _: ["-c", _PREDICT.format(int(count**0.5), 1)]),
    "photos": ("photos for predict", 2000, photos),
    "frames": ("frames for track", 2000, frames),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the usual sizes")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row is called {', '.join(unknown)}")
    for title, size, prepare in map(ROWS.__getitem__, options.rows or ROWS):
        count, results = round(size * options.scale), []
        for gain in (1, 10):
            with tempfile.TemporaryDirectory() as scratch:
                results.append(measure(*prepare(count * gain, Path(scratch))))
        (usual_time, usual_memory), (seconds, memory) = results
        ratios = f"{seconds / usual_time:.1f}× the time, {memory / usual_memory:.2f}× the memory"
        print(f"ten times the {title} ({count:,}): {ratios} ({seconds:.0f} s, {memory:.2f} GB)")


if __name__ == "__main__":
    main()
