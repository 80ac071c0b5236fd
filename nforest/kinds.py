"""The registry of model kinds: nforest's only way to reach code that builds on it."""

import pkgutil
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Kind:
    """Each part is named as "module:attribute", and imported only when it is used."""

    cascade: str  # the frozen form, a `Cascade` on numpy alone
    method: str  # trains it: a `training.Method`


KINDS = {
    "gnf": Kind(
        "nforest.runtime.cascade.cascade:GnfCascade",
        "nforest.training:GnfMethod",
    ),
    "heatmaps": Kind(
        "nforest.runtime.heatmaps.heatmaps:HeatMaps",
        "nforest.training.heatmaps.training:HeatMapMethod",
    ),
    "ccl": Kind(
        "ccl.runtime.joined:JoinedCascade",
        "ccl.training.joined:JoinedMethod",
    ),
    "ccl_paper": Kind(
        "ccl.runtime.pixel:PixelCascade",
        "ccl.training.pixel:PixelMethod",
    ),
}


def resolve(kind: str, part: str) -> Any:
    if kind not in KINDS:
        raise ValueError(f"the model kind {kind!r} is not one of {', '.join(KINDS)}")
    return pkgutil.resolve_name(getattr(KINDS[kind], part))
