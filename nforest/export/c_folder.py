"""A folder of C99 that finds, fits and follows shapes: the runtime's source, and a model's data."""

import shutil
from pathlib import Path

from ..runtime.model import Model
from .c_data import pack

SOURCES = Path(__file__).with_name("c")


def write_c(model: Model, folder: Path) -> None:
    data = pack(model.blueprint)
    shutil.copytree(SOURCES, folder, copy_function=shutil.copyfile)
    (folder / "model.bin").write_bytes(data)
    if model.info.get("terms"):
        (folder / "TERMS.txt").write_text(f"{model.info['terms']}\n", encoding="utf-8")
