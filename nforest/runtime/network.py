"""A frozen forest for any task, with the projection in front of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from . import archive
from .atomic import StrPath
from .forest import KIND, GreedyForest
from .projection import Projection
from .records import Array, require

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "none": lambda x: x,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
}


@dataclass(frozen=True, eq=False)
class FrozenNetwork:
    """`forest(activation(projection(x)))`, on numpy arrays of shape (..., in_features)."""

    projection: Projection | None
    activation: str
    forest: GreedyForest

    def __post_init__(self) -> None:
        require(self.activation in ACTIVATIONS, f"unknown activation {self.activation!r}")
        fits = not self.projection or self.projection.out_features == self.forest.in_features
        require(fits, "the forest does not fit the projection")

    def __call__(self, inputs: Array) -> Array:
        return self.forest(self._units(inputs))

    def apply(self, inputs: Array) -> Array:
        """The leaf that each tree reaches."""
        return self.forest.apply(self._units(inputs))

    def save(self, path: StrPath) -> None:
        archive.write(path, KIND, self)

    def _units(self, inputs: Array) -> Array:
        values = np.asarray(inputs, np.float32)
        units: Array = ACTIVATIONS[self.activation](
            self.projection(values) if self.projection else values
        )
        return units


def load_forest(path: StrPath) -> FrozenNetwork:
    """Load what a frozen forest's or network's `save` wrote."""

    def record_type(kind: str) -> type:
        require(kind == KIND, f"it holds a {kind} model, not a forest: use nforest.load")
        return FrozenNetwork

    network: FrozenNetwork = archive.read(path, record_type)
    return network
