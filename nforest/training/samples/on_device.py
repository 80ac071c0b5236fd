"""Batched torch twins of the runtime's frozen stages, so that a GPU does not wait for the CPU."""

import functools
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ... import kinds
from ...runtime.cascade.cascade import Cascade
from ...runtime.cascade.descriptor import Descriptor
from ...runtime.cascade.orientations import CONTRAST, FLOOR, Orientations
from ...runtime.cascade.patch import COARSER_AT, GAIN, LEVELS
from ...runtime.cascade.stage import TABLE_REACH, TABLE_STEPS, Stage
from ...runtime.forest import GreedyForest
from ...runtime.records import Array
from ..augment.crops import Scenes
from ..labels.plan import Plan
from .frozen import Estimates, FrozenStages, moved

_PER_SCENE_PIXEL, _PER_WINDOW_PIXEL = 64, 88  # bytes held at once, to render and to describe
# A channel is the lesser of two sums of the gradient's x and y, or zero: (2, xy, channel).
_CHANNELS = [
    [[1, 1, -1, -1, -1, -1, -1, 1], [-1, 0, 1, 0, -1, 0, -1, 0]],
    [[1, 0, 1, 0, -1, 0, 1, 0], [1, 1, 1, 1, 1, -1, -1, -1]],
]


def working_bytes(plan: Plan) -> float:
    """The most memory that augmenting one crop takes in torch, with all its starts."""
    cells = max(spec.cells or plan.model.cells for spec in [*plan.model.stages, plan.model.judge])
    scene = (2.6 * plan.reach * plan.crop_zoom) ** 2
    start = 8 * scene + _PER_WINDOW_PIXEL * len(plan.mean) * (4 * cells + 4) ** 2
    return max(_PER_SCENE_PIXEL * scene, plan.augment.starts * start)


class TorchFrozenStages(FrozenStages):
    """It takes a whole crop as the patch. Descriptors with no torch twin go through the CPU."""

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
        shapes, atlas = scenes.starts, _pyramids(scenes.images, scenes.owners)
        composition = scenes.weights.new_ones(len(shapes), self.cascade.domains)
        for stage in self._stages:
            described, centres, axes, local = self._look(scenes, atlas, shapes, stage.descriptor)
            units = stage.units(described, torch.view_as_real(local - self._mean).flatten(1))
            outputs, composition = stage.outputs(units, composition)
            local = moved(torch.view_as_real(local), outputs @ stage.basis)
            shapes = centres.addcmul(axes, torch.view_as_complex(local))
        return Estimates(shapes, composition)

    def describe(self, scenes: Scenes, shapes: Tensor, descriptor: Descriptor) -> Tensor:
        atlas = _pyramids(scenes.images, scenes.owners)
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
        canvases = _windows(atlas, centres, axes / zoom, corners, 4 * cells + 4)
        return _describe(canvases, start - first, cells), centres, axes, local


def _tensor(array: Array, device: torch.device) -> Tensor:
    return torch.tensor(array, dtype=torch.float32, device=device)


class TorchForest:
    """A `GreedyForest` on a device. It scores every node, which a GPU does faster than it gathers,
    and then follows one path a tree."""

    def __init__(self, forest: GreedyForest, device: torch.device) -> None:
        parts = (forest.splits, forest.thresholds, forest.leaves, forest.scale, forest.bias)
        self._parts, self._depth = [_tensor(part, device) for part in parts], forest.depth
        self._trees = torch.arange(len(forest.splits), device=device)

    def __call__(self, units: Tensor) -> Tensor:
        splits, thresholds, leaves, scale, bias = self._parts
        steps = (torch.einsum("bf,tnf->btn", units, splits) > thresholds) + 1
        node = steps[..., :1]
        for _ in range(self._depth - 1):
            node = steps.gather(2, node).add_(node, alpha=2)
        values = leaves[self._trees, node[..., 0] - splits.shape[1]]
        return bias.addcmul(values.reshape(len(units), -1, len(scale)).sum(1), scale)


class TorchStage:
    """A frozen `Stage` on a device. A kind with more to its stages overrides `outputs`."""

    def __init__(self, stage: Stage, device: torch.device) -> None:
        encoder, projection = stage.encoder, stage.encoder.projection
        self.device, self.descriptor = device, encoder.descriptor
        weights, units = self.tensor(projection.weights), self.tensor(projection.units).long()
        dense = weights.new_zeros(len(weights), projection.out_features, weights.shape[2])
        dense.scatter_add_(1, units[..., None].expand_as(weights), weights)
        self._projection = dense.transpose(1, 2).flatten(0, 1) * self.tensor(projection.scale)
        self._offset, self._table = self.tensor(projection.bias), self.tensor(encoder.activation)
        self._context = self.tensor(encoder.modes) @ self.tensor(encoder.context)
        self._forest, self.basis = TorchForest(stage.forest, device), self.tensor(stage.basis)
        self._linear = self.tensor(stage.linear.T * stage.linear_scale)

    def tensor(self, array: Array) -> Tensor:
        """A float32 copy on the stage's device."""
        return _tensor(array, self.device)

    def units(self, described: Tensor, departure: Tensor) -> Tensor:
        sums = self._offset.addmm(described.flatten(1).float(), self._projection)
        index = sums.addmm_(departure, self._context).mul_(TABLE_STEPS).add_(TABLE_REACH + 0.5)
        return self._table[index.long().clamp_(0, 2 * TABLE_REACH)]

    def outputs(self, units: Tensor, composition: Tensor) -> tuple[Tensor, Any]:
        """The outputs, and the composition to pass on."""
        return self._forest(units).addmm_(units, self._linear), composition


def _pyramids(images: Tensor, owners: Tensor) -> Tensor:
    """(N, 1, S, 2S): the levels of each start's image, side by side. S is a multiple of 8."""
    level, side = images[:, None].float(), images.shape[1]
    atlas = functional.pad(level, (0, side))
    for _ in range(LEVELS - 1):
        level = functional.avg_pool2d(level, 2).add_(0.5).floor_()
        width = level.shape[2]
        atlas[..., :width, 2 * (side - width) : 2 * side - width] = level
    return atlas[owners]


def _windows(atlas: Tensor, centres: Tensor, pixels: Tensor, corners: Tensor, size: int) -> Tensor:
    """(N, L, size, size) canvases. Pixel (u, v) lies at `centre + pixel * (corner + u + iv)`."""
    bounds, levels, mesh = _levels(atlas.shape[2], size, atlas.device)
    level = levels[torch.bucketize(pixels.abs(), bounds, right=True)]  # (N, 1, 4)
    scale, shift, low, high = level[..., None].unbind(2)
    steps = pixels[..., None] * scale
    firsts = (centres[..., None] * scale + shift).addcmul(corners[..., None], steps)
    x, y = torch.view_as_real(firsts.addcmul(mesh, steps)).unbind(-1)
    grid = torch.stack([x.clamp(low.real, high.real), 2 * y.clamp(low.imag, high.imag) + 1], -1)
    greys = functional.grid_sample(atlas, grid, align_corners=False)
    return greys.mul_(GAIN).add_(1e-2).floor_().view(*corners.shape, size, size)


@functools.lru_cache(32)
def _levels(side: int, size: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The spacings at which each level begins. For each level, the map from the image to the atlas
    and its first and last pixel there, where the atlas is 2 wide. And a window's pixels."""
    rows, half = [], 0.5 + 0.5j
    for shrink in (2**level for level in range(LEVELS)):
        corner = (2 * side - 2 * side / shrink) / side - (1 + 1j)
        last = corner + (side / shrink * (1 + 1j) - half) / side
        rows.append([1 / shrink / side, corner + half / shrink / side, corner + half / side, last])
    line = torch.arange(size, device=device)
    bounds = torch.tensor([COARSER_AT * 2**level for level in range(LEVELS - 1)], device=device)
    return bounds, torch.tensor(rows, device=device), (line + 1j * line[:, None]).flatten()


def _describe(canvases: Tensor, fractions: Tensor, cells: int) -> Tensor:
    """(N, L, length) uint8, from canvases of 4 cells + 4 pixels and offsets (N, L, 2) into them."""
    x = canvases[..., 1:-1, 2:] - canvases[..., 1:-1, :-2]
    y = canvases[..., 2:, 1:-1] - canvases[..., :-2, 1:-1]
    gradients, (channels, gaps) = torch.stack([x, y], -1), _pooling(cells, x.device)
    planes = (gradients @ channels[0]).clamp_max_(gradients @ channels[1]).relu_()
    across, down = (1.5 - (gaps - fractions[..., None, None]).abs_()).clamp_(0, 1).unbind(2)
    rows = (down @ planes.flatten(3)).unflatten(3, planes.shape[3:])
    sums = (across[:, :, None] @ rows).flatten(2)
    sums *= CONTRAST / sums.mean(2, keepdim=True).add_(FLOOR)
    return sums.sqrt_().add_(0.5).clamp_max_(255).byte()


@functools.lru_cache(32)
def _pooling(cells: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The channels' sums, and how far each pixel's block is from each cell's middle."""
    blocks = torch.arange(4 * cells + 2, device=device) // 2
    gaps = blocks - 2 * torch.arange(cells, device=device)[:, None] - 0.5
    return torch.tensor(_CHANNELS, dtype=torch.float32, device=device), gaps
