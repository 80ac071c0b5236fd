"""A folder of C99 that finds, fits and follows shapes: the runtime's source, and a model's data."""

import shlex
import shutil
import sys
from pathlib import Path

from ..runtime.model import Model
from .web_folder import write_site

SOURCES = Path(__file__).with_name("c")
ENGINE = Path(__file__).parents[1] / "csrc"


def write_c(model: Model, folder: Path) -> None:
    write_site(model, folder)
    shutil.copytree(SOURCES, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    ignore = shutil.ignore_patterns("library.c", "tabular")
    shutil.copytree(ENGINE, folder / "src", ignore=ignore, copy_function=shutil.copyfile)
    (folder / "src/nforest.h").rename(folder / "nforest.h")
    (folder / "src/nforest.h").write_text('#include "../nforest.h"\n')
    (folder / "exporter.mk").write_text(_exporter(), encoding="utf-8", errors="surrogateescape")


def _exporter() -> str:
    """Lets `make wasm` find a ziglang beside nforest, in an environment that is not activated."""
    python = shlex.quote(sys.executable).replace("$", "$$").replace("#", "\\#")
    return f"# The Python that made this export. The file may go.\nEXPORTER_PYTHON := {python}\n"
