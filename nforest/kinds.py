"""The registry of model kinds: nforest's only way to reach code that builds on it."""

import importlib
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Kind:
    """Each part is named as "module:attribute", and imported only when it is used."""

    cascade: str  # the frozen form, a `Cascade` on numpy alone
    engine: str  # makes the numba engine of a cascade
    method: str  # trains it: a `training.method.Method`


KINDS = {
    "gnf": Kind(
        "nforest.runtime.cascade:GnfCascade",
        "nforest.kernels.engine:gnf_engine",
        "nforest.training.gnf:GnfMethod",
    ),
    "ccl": Kind(
        "ccl.runtime.joined:JoinedCascade",
        "ccl.kernels.joined:JoinedEngine",
        "ccl.training.joined:JoinedMethod",
    ),
    "ccl_paper": Kind(
        "ccl.runtime.pixel:PixelCascade",
        "ccl.kernels.pixel:PixelEngine",
        "ccl.training.pixel:PixelMethod",
    ),
}


def resolve(kind: str, part: str) -> Any:
    if kind not in KINDS:
        raise ValueError(f"the model kind {kind!r} is not one of {', '.join(KINDS)}")
    module, attribute = getattr(KINDS[kind], part).split(":")
    return getattr(importlib.import_module(module), attribute)
