"""Frozen stages that stay on the training device, so that a GPU does not wait for the CPU."""

import torch
from torch import Tensor

from .... import kinds
from ....runtime.cascade import Cascade
from ....runtime.descriptor import Descriptor
from ....runtime.orientations import Orientations
from ...labels.plan import Plan
from ..frozen import Estimates, FrozenStages
from ..local import moved
from ..scenes import Scenes
from . import orientations

_PER_SCENE_PIXEL, _PER_WINDOW_PIXEL = 64, 88  # bytes held at once, to render and to describe


def working_bytes(plan: Plan) -> float:
    """The most memory that drawing one scene takes in torch, with all its starts."""
    cells = max(spec.cells or plan.model.cells for spec in [*plan.model.stages, plan.model.judge])
    scene = (2.6 * plan.reach * plan.tile_zoom) ** 2
    start = 8 * scene + _PER_WINDOW_PIXEL * len(plan.mean) * (4 * cells + 4) ** 2
    return max(_PER_SCENE_PIXEL * scene, plan.augment.starts * start)


class TorchFrozenStages(FrozenStages):
    """It takes a whole scene as the patch. Descriptors with no torch twin go through the CPU."""

    def __init__(self, cascade: Cascade, device: torch.device) -> None:
        super().__init__(cascade)
        method = kinds.resolve(cascade.variant, "method")
        self._stages = [method.on_device(cascade, stage, device) for stage in cascade.stages]
        self._mean = mean = torch.as_tensor(cascade.mean, dtype=torch.complex64, device=device)
        to_centre, to_axis = torch.full_like(mean, 1 / len(mean)), mean.conj() / mean.norm() ** 2
        self._to_frame = torch.stack([to_centre, to_axis], 1)

    def run(self, scenes: Scenes) -> Estimates:
        if not self._stages:
            return super().run(scenes)
        shapes, atlas = scenes.starts, orientations.pyramids(scenes.images, scenes.owners)
        composition = scenes.weights.new_ones(len(shapes), self.cascade.domains)
        for stage in self._stages:
            described, centres, axes, local = self._look(scenes, atlas, shapes, stage.descriptor)
            units = stage.units(described, torch.view_as_real(local - self._mean).flatten(1))
            outputs, composition = stage.outputs(units, composition)
            local = moved(torch.view_as_real(local), outputs @ stage.basis)
            shapes = centres.addcmul(axes, torch.view_as_complex(local))
        return Estimates(shapes, composition)

    def describe(self, scenes: Scenes, shapes: Tensor, descriptor: Descriptor) -> Tensor:
        atlas = orientations.pyramids(scenes.images, scenes.owners)
        return self._look(scenes, atlas, shapes, descriptor)[0]

    def _look(
        self, scenes: Scenes, atlas: Tensor, shapes: Tensor, descriptor: Descriptor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The descriptors, and each shape's centre, axis and points in that frame."""
        centres, axes = (shapes @ self._to_frame).split(1, dim=1)
        local = (shapes - centres) / axes
        if type(descriptor) is not Orientations:
            return super().describe(scenes, shapes, descriptor), centres, axes, local
        zoom, cells = descriptor.zoom, descriptor.cells
        watched = local if descriptor.anchors is None else local[:, list(descriptor.anchors)]
        start = torch.view_as_real(watched) * (zoom / 2) + (0.25 - cells)
        first = start.floor()
        corners = torch.view_as_complex(2 * first - 1)
        canvases = orientations.windows(atlas, centres, axes / zoom, corners, 4 * cells + 4)
        return orientations.describe(canvases, start - first, cells), centres, axes, local
