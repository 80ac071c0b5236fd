"""Open a model or a finder on a backend."""

import dataclasses
import functools
from pathlib import Path

from . import kinds, native
from .data.schemes import SCHEMES
from .native.tabular import on_c
from .runtime import archive
from .runtime.atomic import StrPath
from .runtime.finder.finder import Finder
from .runtime.finder.frozen import KIND, FrozenFinder
from .runtime.model import Model
from .runtime.spec import ModelSpec, face_framing
from .runtime.tabular import estimator, network
from .shipped import DEFAULT, FOLDER, model_file

SHIPPED = FOLDER / f"{DEFAULT}.npz"
SHIPPED_FINDER = FOLDER / "face-finder.npz"
BACKENDS = ("c", "numpy")


def load(path: StrPath | None = None, backend: str = "c") -> Model:
    """Load a shipped model by its name, a model file, or a run folder's model.

    Args:
        path: A name from `list_models`, such as "face478-open", or a path. A path that holds a
            model wins over a name. The default is "face68-open", which may be used commercially.
        backend: "c", or "numpy", which defines the results and is slower.
    """
    _check_backend(backend)
    file = SHIPPED if path is None else model_file(path)
    spec = archive.read(file, _spec_type)
    known = SCHEMES.get(spec.scheme.name)
    if known and len(known) == len(spec.scheme) and not spec.scheme.connections:  # an older file
        scheme = dataclasses.replace(spec.scheme, connections=known.connections)
        spec = dataclasses.replace(spec, scheme=scheme)
    return from_spec(spec, backend, file)


def load_finder(path: StrPath | None = None, backend: str = "c") -> Finder:
    """Load a finder, which gives boxes, rolls and scores with no landmarks.

    Args:
        path: A finder's file, or whatever `load` takes. With none, the shipped face finder, which
            may be used commercially.
        backend: "c", or "numpy", which is slower and gives the same results.
    """
    _check_backend(backend)
    file = SHIPPED_FINDER if path is None else model_file(path)
    if path is None or archive.kind_of(file) == KIND:
        frozen = archive.read(file, lambda _: FrozenFinder)
    elif not (frozen := load(file, "numpy").spec.finder):
        raise ValueError(f"{file} has no finder: train it again with finder.train=true")
    return Finder(frozen) if backend == "numpy" else native.finder_for(frozen)


def load_forest(path: StrPath, backend: str = "c") -> network.FrozenNetwork:
    """Load what a frozen forest's or network's `save` wrote. `backend` is "c" or "numpy"."""
    _check_backend(backend)
    frozen = network.load_forest(path)
    return on_c(frozen) if backend == "c" else frozen


def load_estimator(path: StrPath, backend: str = "c") -> estimator.FrozenEstimator:
    """Load what a scikit-learn estimator's `save` wrote. It needs no torch or scikit-learn.

    `backend` is "c", or "numpy", which is slower and gives the same results.
    """
    _check_backend(backend)
    frozen = estimator.load_estimator(path)
    return on_c(frozen) if backend == "c" else frozen


def load_either(path: StrPath | None = None, backend: str = "c") -> Model | Finder:
    """A model, or a finder if that is all that the file holds."""
    alone = path is not None and archive.kind_of(model_file(path)) == KIND
    return load_finder(path, backend) if alone else load(path, backend)


def from_spec(spec: ModelSpec, backend: str = "c", path: Path | None = None) -> Model:
    """A face model that starts from boxes, and has no finder of its own, gets the shipped one."""
    if spec.scheme.face and not (spec.finder or spec.whole_photo):
        framing = face_framing(spec.scheme, spec.cascade.mean, complex(*spec.offset))
        spec = dataclasses.replace(spec, finder=_face_finder(), framing=framing)
    if backend == "numpy":
        return Model(spec, path)
    return Model(spec, path, native.engine_for, native.finder_for)


@functools.cache
def _face_finder() -> FrozenFinder:
    return load_finder(backend="numpy").frozen


def _check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise ValueError(
            f"backend is {backend!r}: leave it out for 'c', the fast one, or use 'numpy'"
        )


def _spec_type(kind: str) -> type:
    if kind == "forest":
        raise ValueError("it holds a forest, not a landmark model: use nforest.load_forest")
    if kind == "table":
        raise ValueError("it holds an estimator, not a landmark model: use nforest.load_estimator")
    if kind == KIND:
        raise ValueError("it holds a finder alone, with no landmarks: use nforest.load_finder")
    kinds.resolve(kind, "cascade")  # importing a kind registers its records
    return ModelSpec
