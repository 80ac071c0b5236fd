"""Build a C export's example and run it, to check the export where there is a compiler."""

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


@contextlib.contextmanager
def built(folder: Path) -> Iterator[Predictor | None]:
    """A function from an image and a box to points, or None if `cc` is missing or cannot build.

    The program is built elsewhere, so that the export holds nothing for one machine.
    """
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "example")
        shutil.copyfile(folder / "model.bin", program.with_name("model.bin"))
        sources = [str(folder.absolute() / name) for name in ("nforest.c", "example.c")]
        command = ["cc", "-std=c99", "-ffp-contract=off", "-o", str(program), *sources, "-lm"]
        works = shutil.which("cc") and not subprocess.run(command, capture_output=True).returncode
        yield partial(_fit, program) if works else None


def write_photo(path: Path, image: Array) -> None:
    """A binary PGM or PPM file, which the examples read."""
    height, width, channels = np.atleast_3d(image).shape
    header = f"P{5 if channels == 1 else 6}\n{width} {height}\n255\n"
    path.write_bytes(header.encode() + image.tobytes())


def _fit(program: Path, image: Array, box: Array) -> Array:
    write_photo(photo := program.with_name("photo"), image)
    done = subprocess.run([program, photo, "1", *map(str, box)], capture_output=True, text=True)
    if done.returncode:
        raise ValueError(f"the export does not run, and was not written: {done.stderr.strip()}")
    return np.array(done.stdout.split(), np.float32).reshape(-1, 2)
