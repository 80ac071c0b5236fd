"""Open a model file on a backend."""

from pathlib import Path

from . import kinds
from .runtime import archive
from .runtime.atomic import StrPath
from .runtime.blueprint import Blueprint
from .runtime.model import Model

SHIPPED = Path(__file__).parent / "models" / "face68.npz"
BACKENDS = ("numba", "numpy")


def load(path: StrPath | None = None, backend: str = "numba") -> Model:
    """Load a model file or a run folder's model.

    With no path, load the shipped 68-point face model. It is for research use only, like the
    300-W photos that it learned from.
    """
    if backend not in BACKENDS:
        raise ValueError(f"backend is {backend!r}: use 'numba' or 'numpy'")
    file = SHIPPED if path is None else Path(path)
    if file.is_dir():
        file /= "model.npz"
    return from_blueprint(archive.read(file, _blueprint_type), backend, file)


def from_blueprint(blueprint: Blueprint, backend: str = "numba", path: Path | None = None) -> Model:
    kind = blueprint.cascade.variant
    return Model(blueprint, path, kinds.resolve(kind, "engine") if backend == "numba" else None)


def _blueprint_type(kind: str) -> type:
    if kind == "forest":
        raise ValueError("it holds a forest, not a landmark model: use nforest.load_forest")
    kinds.resolve(kind, "cascade")  # importing a kind registers its records
    return Blueprint
