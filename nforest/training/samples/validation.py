"""The validation photos as they are, cut as the runtime would cut them."""

import numpy as np
import torch

from ...runtime.cascade import Cascade
from ...runtime.frames import fit_frame
from ...runtime.inputs import as_image
from ...runtime.patch import crop
from ...runtime.records import Array
from ..labels.plan import Plan
from ..labels.shapes import LabelledShapes
from .scenes import Scenes

_MOST = 1000  # more would add time and memory, and little precision


class ValidationScenes:
    def __init__(self, examples: LabelledShapes, plan: Plan, device: torch.device) -> None:
        self.examples = examples.take(np.arange(0, len(examples), -(-len(examples) // _MOST)))
        placed = plan.mean + plan.offset
        if plan.roams:
            centres, axes = fit_frame(plan.mean, self.examples.shapes)
            placed = centres + axes * plan.mean
        self._starts = self.examples.centres + self.examples.sizes * placed
        self._scenes: list[Scenes] = []
        self._device = device

    def scenes(self, cascade: Cascade) -> list[Scenes]:
        """A scene for each example. Its weights average to 1, and are 0 for unlabelled points."""
        if not self._scenes:
            for rows in self.examples.dataset.by_image().values():
                image = as_image(self.examples.dataset[rows[0]].read_image())
                self._scenes += [self._scene(cascade, image, row) for row in rows]
        return self._scenes

    def _scene(self, cascade: Cascade, image: Array, row: int) -> Scenes:
        examples, window = self.examples, cascade.window(self._starts[row])
        truth = examples.centres[row] + examples.sizes[row] * examples.shapes[row]
        shapes = [
            ((x - window.origin) / window.step).astype("c8") for x in (self._starts[row], truth)
        ]
        labelled = examples.weights[row] == 1
        labels = [x.astype("f4") for x in (labelled / labelled.mean(), examples.visible[row])]
        arrays = (crop(image, window), 0, *shapes, *labels, row)
        tensors = [torch.as_tensor(array, device=self._device)[None] for array in arrays]
        return Scenes(*tensors, zoom=float(examples.sizes[row, 0]) / window.step)  # type: ignore[arg-type,misc]
