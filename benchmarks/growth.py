"""Time and memory at ten times the job, as ratios. Each job is a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import data_folder

import nforest

_PREDICT = """import nforest, numpy
nforest.load().predict(numpy.zeros(({0}, {0}), "u1"), [[9, 9, 99, 99]] * {1})"""
_SHORT = ["model=gnf_tiny", "model.steps=100", "data.memory_gb=0.05", "trainer.progress=false"]


def measure(*arguments: str) -> tuple[float, float]:
    """Seconds, and peak gigabytes."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    return time.perf_counter() - began, usage.ru_maxrss / 1e6


def main() -> None:
    faces = nforest.read_dataset(data_folder() / "aflw/train.json")
    results: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for gain in (1, 10):
            labels = Path(scratch) / f"{gain}.json"
            nforest.write_dataset(faces.take(np.arange(1400 * gain)), labels)
            jobs = {
                "training photos (1,400)": [
                    "-m",
                    "nforest",
                    "train",
                    f"data.train={labels}",
                    f"output={scratch}/{gain}",
                    *_SHORT,
                ],
                "label records (1,400)": ["-m", "nforest", "convert", str(labels), f"{labels}.csv"],
                "boxes (500)": ["-c", _PREDICT.format(200, 500 * gain)],
                "pixels (25 million)": ["-c", _PREDICT.format(int(5000 * gain**0.5), 1)],
            }
            for name, job in jobs.items():
                results.setdefault(name, []).append(measure(*job))
    for name, (usual, tenfold) in results.items():
        ratios = f"{tenfold[0] / usual[0]:.1f}× the time, {tenfold[1] / usual[1]:.1f}× the memory"
        print(f"ten times the {name}: {ratios} ({tenfold[1]:.2f} GB)")


if __name__ == "__main__":
    main()
