"""What a run's trained networks made of some validation photos. Export checks the model by it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..runtime import archive
from ..runtime.records import Array

_FILE = "reference.npz"  # in a run's checkpoints


@dataclass(frozen=True, eq=False)
class Reference:
    """Points are (N, L, 2), in the pixels of each patch."""

    patches: tuple[Array, ...]
    sizes: Array  # (N,) of the boxes
    starts: Array
    truth: Array
    weights: Array  # (N, L)
    trained: tuple[Array, ...]  # after each stage, in torch with hard routing and float weights

    @staticmethod
    def load(folder: Path) -> "Reference | None":
        path = folder / _FILE
        return archive.read(path, lambda kind: Reference) if path.exists() else None

    def save(self, folder: Path) -> None:
        archive.write(folder / _FILE, "reference", self)

    def distance(self, first: Array, second: Array) -> float:
        """The mean distance between two sets of points, in percent of the box."""
        lengths = np.linalg.norm(first - second, axis=2) * self.weights
        return float(100 * (lengths.mean(1) / self.sizes).mean())
