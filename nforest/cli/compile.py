"""`nforest compile`."""

import subprocess
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace

import numpy as np

from ..data.synthetic import PORTRAIT_BOX, portrait
from ..kernels.jit import NOTICE
from ..loading import load, load_either
from ..runtime.model import Model


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "models", nargs="*", metavar="MODEL", help="further models, if they are of a CCL kind"
    )
    parser.add_argument("--unchecked", action="store_true", help=SUPPRESS)


def run(options: Namespace) -> None:
    """Models of one kind share their kernels, and so do all finders."""
    shipped, photo = load(), portrait()
    for model in (shipped, *map(load_either, options.models)):
        if isinstance(model, Model):
            model.predict(photo, PORTRAIT_BOX)
    for image in (photo, photo.astype(np.uint16)):
        shipped.find(image)
    if not options.unchecked:
        _check_kept(options.models)
        print("the kernels are compiled and kept")


def _check_kept(models: list[str]) -> None:
    """Saving a kernel fails in silence, so ask a new process."""
    command = [sys.executable, "-m", "nforest", "compile", "--unchecked", "--", *models]
    again = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if again.returncode:
        raise OSError(f"the compiled kernels did not load: {again.stderr.strip()}")
    if NOTICE in again.stderr:
        raise OSError("the kernels could not be saved: set NUMBA_CACHE_DIR to a writable folder")
