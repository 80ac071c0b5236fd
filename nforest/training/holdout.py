"""The validation photos as they are, cut as the runtime would cut them."""

from collections.abc import Iterator

import numpy as np
import torch

from ..data.images import read_image
from ..runtime.cascade import Cascade
from ..runtime.inputs import as_image
from ..runtime.patch import crop
from ..runtime.records import Array
from .augment.scenes import Scenes
from .examples import Examples

_MOST = 1000  # more would add time and memory, and little precision


class HeldOut:
    def __init__(self, examples: Examples, placed: Array) -> None:
        self.examples = examples.take(np.arange(0, len(examples), -(-len(examples) // _MOST)))
        self._starts = self.examples.centres + self.examples.sizes * placed
        self._scenes: list[Scenes] = []

    def scenes(self, cascade: Cascade, device: torch.device) -> Iterator[Scenes]:
        """A scene for each example. Its weights average to 1, and are 0 for unlabelled points."""
        if not self._scenes:
            for path, rows in self.examples.dataset.by_image().items():
                image = as_image(read_image(path))
                self._scenes += [self._scene(cascade, image, row, device) for row in rows]
        return iter(self._scenes)

    def _scene(self, cascade: Cascade, image: Array, row: int, device: torch.device) -> Scenes:
        examples, window = self.examples, cascade.window(self._starts[row])
        truth = examples.centres[row] + examples.sizes[row] * examples.shapes[row]
        shapes = [
            ((x - window.origin) / window.step).astype("c8") for x in (self._starts[row], truth)
        ]
        labelled = examples.weights[row] == 1
        labels = [x.astype("f4") for x in (labelled / labelled.mean(), examples.visible[row])]
        arrays = (crop(image, window), 0, *shapes, *labels, row)
        tensors = [torch.as_tensor(array, device=device)[None] for array in arrays]
        return Scenes(*tensors, zoom=float(examples.sizes[row, 0]) / window.step)  # type: ignore[arg-type,misc]
