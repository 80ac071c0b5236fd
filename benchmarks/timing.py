"""Time rivals in turns, on the same faces, so that their ratios hold on a noisy machine."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import nforest
from nforest.data.dataset import Dataset
from nforest.data.reading import joined
from nforest.drawing import to_colour

DLIB_MODEL = os.environ.get("DLIB_MODEL", "/usr/share/dlib/shape_predictor_68_face_landmarks.dat")
STEADY_ROUNDS = 25  # for headline ratios, which other load on the host sways over few rounds


def data_folder() -> Path:
    if "NFOREST_DATA" not in os.environ:
        raise SystemExit("set NFOREST_DATA to the folder of data sets: see docs/contributing.md")
    return Path(os.environ["NFOREST_DATA"])


def full_300w() -> Dataset:
    names = ("common", "challenging")
    return joined([nforest.read_dataset(data_folder() / "300w" / f"{n}.json") for n in names])


def faces(dataset: Dataset, count: int = 192) -> tuple[list[Any], list[Any]]:
    """Images and boxes, spread through the set."""
    samples = [dataset[row] for row in np.linspace(0, len(dataset) - 1, count).astype(int)]
    return [nforest.read_image(s.image_path) for s in samples], [s.box for s in samples]


def one_by_one(predict: Callable[..., Any], *columns: Sequence[Any]) -> Callable[[], Any]:
    return lambda: [predict(*row) for row in zip(*columns, strict=True)]


def dlib_job(path: str, images: list[Any], boxes: list[Any]) -> Callable[[], Any]:
    import dlib

    if not Path(path).exists():
        raise SystemExit(f"{path} is missing: install libdlib-data, or set DLIB_MODEL")
    rectangles = [dlib.rectangle(*np.rint(box).astype(int).tolist()) for box in boxes]
    return one_by_one(dlib.shape_predictor(path), images, rectangles)


def mediapipe_job(
    python: str, task: str, images: list[Any], stack: contextlib.ExitStack, boxes: Any = ()
) -> Callable[[], int]:
    """A round of a task of `mediapipe_peer.py`. It returns the number of images with a face."""
    file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "images.npz"
    np.savez(file, *map(to_colour, images), boxes=boxes)
    command = [python, str(Path(__file__).with_name("mediapipe_peer.py")), task, str(file)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    peer = stack.enter_context(subprocess.Popen(command, text=True, **pipes))

    def job() -> int:
        print(file=peer.stdin, flush=True)
        if (found := int(peer.stdout.readline() or 0)) < len(images) / 2:
            raise SystemExit(f"MediaPipe did not find the faces: try {' '.join(command)}")
        return found

    return job


def race(jobs: dict[str, Callable[[], Any]], count: int, rounds: int = 5) -> dict[str, float]:
    """Each job's median microseconds for one of its `count` items, after a round to warm up."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            began = time.perf_counter()
            job()
            times[name].append((time.perf_counter() - began) / count * 1e6)
    return {name: float(np.median(values[1:])) for name, values in times.items()}
