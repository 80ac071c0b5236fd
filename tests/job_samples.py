"""Small jobs, and what goes wrong while they run."""

import contextlib
import resource
import sys
from pathlib import Path

from helpers import RELEASED, contents

STARS = ["--model", RELEASED / "gnf.npz"]
OTHER = ["--model", RELEASED / "gnf_paper.npz"]
BOX = ["--box", 13, 13, 51, 51]
PREDICT = ["predict", "--labels", RELEASED / "labels.json", *STARS]


def shown(folder="."):
    """Without the hidden files, in which a stopped job keeps its work."""
    return {n: data for n, data in contents(folder).items() if not Path(n).name.startswith(".")}


@contextlib.contextmanager
def full_disk(size):
    """Writing a file past `size` bytes fails. Python would keep bytecode that is cut short."""
    bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        sys.dont_write_bytecode = bytecode
