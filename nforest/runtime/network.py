"""A frozen forest for any task, with the projection in front of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from . import archive
from .atomic import StrPath
from .encoding import Encoding
from .forest import KIND, GreedyForest
from .projection import Projection
from .records import OPTIONAL, Array, require

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "none": lambda x: x,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
}


@dataclass(frozen=True, eq=False)
class FrozenNetwork:
    """`forest(activation(projection(x)))`, on numpy arrays of shape (..., in_features).

    One that was saved from an estimator's `forest_` has an `encoding` in place of the projection.
    """

    projection: Projection | None
    activation: str
    forest: GreedyForest
    encoding: Encoding | None = field(default=None, metadata=OPTIONAL)

    def __post_init__(self) -> None:
        require(self.activation in ACTIVATIONS, f"unknown activation {self.activation!r}")
        require(not (self.projection and self.encoding), "it has a projection and an encoding")
        first = self.projection or self.encoding
        fits = not first or first.out_features == self.forest.in_features
        require(fits, "the forest does not fit the projection")

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Migrate a pickled `forest_` of format 2, which was a forest with an encoding."""
        if "splits" in state:
            forest = GreedyForest(*(state[part.name] for part in fields(GreedyForest)))
            state = vars(FrozenNetwork(None, "none", forest, state["encoding"]))
        vars(self).update(state)

    @property
    def in_features(self) -> int:
        return (self.projection or self.encoding or self.forest).in_features

    def __call__(self, inputs: Array) -> Array:
        return self.forest(self._units(inputs))

    def apply(self, inputs: Array) -> Array:
        """The leaf that each tree reaches."""
        return self.forest.apply(self._units(inputs))

    def save(self, path: StrPath) -> None:
        archive.write(path, KIND, self)

    def _units(self, inputs: Array) -> Array:
        values = self.encoding(inputs) if self.encoding else np.asarray(inputs, np.float32)
        units: Array = ACTIVATIONS[self.activation](
            self.projection(values) if self.projection else values
        )
        return units


def load_forest(path: StrPath) -> FrozenNetwork:
    """Load what a frozen forest's or network's `save` wrote."""
    network: FrozenNetwork = archive.read_kind(path, KIND, FrozenNetwork, "a forest")
    return network
