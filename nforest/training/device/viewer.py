"""A `Viewer` that stays on the training device, so that a GPU does not wait for the CPU."""

import torch
from torch import Tensor

from ... import kinds
from ...runtime.cascade import Cascade
from ...runtime.descriptor import Descriptor
from ...runtime.frames import fit_frame
from ...runtime.orientations import Orientations
from ..augment.scenes import Scenes
from ..moves import moved
from ..viewer import Reached, Viewer
from . import orientations


class TorchViewer(Viewer):
    """It takes a whole scene as the patch. Descriptors with no torch twin go through the CPU."""

    def __init__(self, cascade: Cascade, device: torch.device) -> None:
        super().__init__(cascade)
        method = kinds.resolve(cascade.variant, "method")
        self._stages = [method.on_device(cascade, stage, device) for stage in cascade.stages]
        self._mean = torch.as_tensor(cascade.mean, dtype=torch.complex64, device=device)

    def run(self, scenes: Scenes) -> Reached:
        shapes, levels = scenes.starts, orientations.pyramid(scenes.images)
        composition = scenes.weights.new_ones(len(shapes), self.cascade.domains)
        for stage in self._stages:
            centres, axes = fit_frame(self._mean, shapes)
            local = (shapes - centres) / axes
            described = self._describe(scenes, levels, shapes, stage.descriptor)
            units = stage.units(described, torch.view_as_real(local - self._mean).flatten(1))
            outputs, composition = stage.outputs(units, composition)
            local = moved(torch.view_as_real(local), outputs @ stage.basis)
            shapes = centres + axes * torch.view_as_complex(local)
        return Reached(shapes, composition)

    def describe(self, scenes: Scenes, shapes: Tensor, descriptor: Descriptor) -> Tensor:
        return self._describe(scenes, orientations.pyramid(scenes.images), shapes, descriptor)

    def _describe(
        self, scenes: Scenes, levels: Tensor, shapes: Tensor, descriptor: Descriptor
    ) -> Tensor:
        if type(descriptor) is not Orientations:
            return super().describe(scenes, shapes, descriptor)
        centres, axes = fit_frame(self._mean, shapes)
        zoom, cells = descriptor.zoom, descriptor.cells
        start = torch.view_as_real((shapes - centres) / axes) * (zoom / 2) + (0.25 - cells)
        corners = torch.view_as_complex(2 * start.floor() - 1)
        place = (scenes.images.shape[1], scenes.owners, centres, axes / zoom, corners)
        canvases = orientations.windows(levels, *place, 4 * cells + 4)
        return orientations.describe(canvases, start - start.floor(), cells)
