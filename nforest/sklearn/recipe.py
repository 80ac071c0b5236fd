"""The settings of a fit, and their checks."""

import numbers
from dataclasses import dataclass

from ..runtime import limits
from ..runtime.records import require


@dataclass(frozen=True)
class Recipe:
    trees: int
    depth: int
    folds: int
    max_steps: int
    batch_size: int
    learning_rate: float
    l1: float
    max_split_features: int

    def __post_init__(self) -> None:
        for name in ("trees", "depth", "folds", "max_steps", "batch_size", "max_split_features"):
            value, least = getattr(self, name), int(name != "max_steps")
            whole = isinstance(value, numbers.Integral)
            require(
                whole and value >= least, f"{name} is {value!r}, not a whole number from {least}"
            )
        require(self.depth <= limits.TREE_DEPTH, f"depth must be at most {limits.TREE_DEPTH}")
        require(self.learning_rate > 0, f"learning_rate is {self.learning_rate}, not positive")
        require(self.l1 >= 0, f"l1 is {self.l1}, not 0 or more")
