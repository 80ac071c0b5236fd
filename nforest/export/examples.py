"""Run the example of a C or web export, to check the export where its tools are installed."""

import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ..runtime.records import Array

Predictor = Callable[[Array, Array], Array]
NEEDS = {"c": "no working C compiler named cc", "web": "no node of version 18 or later"}


@contextlib.contextmanager
def runner(folder: Path, format: str) -> Iterator[Predictor | None]:
    """A function from an image and a box to points, or None for want of the format's `NEEDS`.

    A program is built elsewhere, so that the export holds nothing for one machine.
    """
    with tempfile.TemporaryDirectory() as name:
        scratch, folder = Path(name), folder.absolute()
        if format == "c":
            shutil.copyfile(folder / "model.bin", scratch / "model.bin")
            program, sources = [scratch / "example"], [folder / "nforest.c", folder / "example.c"]
            works = _runs("cc", "-std=c99", "-ffp-contract=off", "-o", *program, *sources, "-lm")
        else:
            program = [Path("node"), folder / "example.mjs"]
            works = _runs("node", "-e", "process.exit(+(parseInt(process.versions.node) < 18))")
        yield partial(_fit, program, scratch / "photo") if works else None


def _runs(program: str, *arguments: str | Path) -> bool:
    found = shutil.which(program)
    return bool(found and not subprocess.run([found, *arguments], capture_output=True).returncode)


def write_photo(path: Path, image: Array) -> None:
    """A binary PGM or PPM file, which the examples read."""
    height, width, channels = np.atleast_3d(image).shape
    header = f"P{5 if channels == 1 else 6}\n{width} {height}\n255\n"
    path.write_bytes(header.encode() + image.tobytes())


def _fit(program: list[Path], photo: Path, image: Array, box: Array) -> Array:
    write_photo(photo, image)
    done = subprocess.run([*program, photo, "1", *map(str, box)], capture_output=True, text=True)
    if done.returncode:
        raise ValueError(f"the export does not run, and was not written: {done.stderr.strip()}")
    return np.array(done.stdout.split(), np.float32).reshape(-1, 2)
