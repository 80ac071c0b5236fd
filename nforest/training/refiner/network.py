"""The refiner's network in torch, its loss, and how it freezes."""

import itertools

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...runtime.cascade.refiner import (
    CELLS,
    MIDDLES,
    OUTPUTS,
    SHIFT,
    SPREAD,
    WEIGHT,
    FrozenRefiner,
    Pass,
)
from ...runtime.convnet import Convolution
from ...runtime.records import Array
from ..networks.convnet import Layer, Trunk, frozen_layer, trunk_layers
from ..samples.buffer import Batch

_VOTING = 1.25  # cells: those this near to a point learn the way to it


class PatchNetwork(Trunk):
    """One trunk, and a head for each point in each pass. `width` channels reach the heads."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__([*trunk_layers(width), Layer(width)])
        self.shared = nn.Parameter(torch.zeros(OUTPUTS, 3, 3, width))  # what all points have alike
        self.own = nn.Parameter(torch.zeros(heads, OUTPUTS, 3, 3, width))
        self.bias = nn.Parameter(torch.tensor([-1.0, 0, 0, -1]).repeat(heads, 1))
        self.gain = 0.15  # of the heads' weights, which sets how fast they learn

    def forward(self, greys: Tensor, heads: Tensor) -> Tensor:
        """(N, SIDE, SIDE) bytes, and the head for each, to (N, cells, OUTPUTS)."""
        values = self.features(greys).permute(0, 2, 3, 1).flatten(1, 2)  # as they lie in memory
        weights = self.gain * (self.shared + self.own.index_select(0, heads))
        parts = (values @ weights.flip(2, 3).flatten(1, 3).mT).mT
        cells = functional.fold(parts, (CELLS, CELLS), 3, padding=1)
        return cells.flatten(2).transpose(1, 2) + self.bias[heads, None]

    @torch.no_grad()
    def start_from(self, frozen: FrozenRefiner, greys: Tensor) -> None:
        """Take a frozen refiner's weights. `greys` are typical inputs."""
        unit = self.thaw(frozen.trunk, greys)
        weights, bias, scale = (
            torch.from_numpy(np.concatenate([getattr(one, name) for one in frozen.passes[:2]]))
            for name in ("weights", "bias", "scale")
        )
        self.own.copy_(weights * scale[..., None, None, None] / (unit * self.gain))
        self.bias.copy_(bias * scale)

    @torch.no_grad()
    def freeze(
        self, greys: Tensor, steps: Array
    ) -> tuple[tuple[Convolution, ...], tuple[Pass, ...]]:
        """The trunk and the passes. `greys` are typical inputs, and `steps` is (passes, L)."""
        trunk, units = self.frozen_layers(greys)
        weights = (self.gain * (self.shared + self.own)).flatten(0, 1).cpu()
        arrays = frozen_layer(weights, self.bias.flatten().cpu(), units, torch.ones(1))
        parts = (array.reshape(*steps.shape, OUTPUTS, *array.shape[1:]) for array in arrays)
        return trunk, tuple(map(Pass, steps, *parts, itertools.repeat(1.0)))


def patch_loss(network: PatchNetwork, batch: Batch) -> Tensor:
    """The cells round a point share its weight, and each should give the way to it."""
    cells = network(batch["greys"], batch["heads"]).float()
    middles = cells.new_tensor(np.stack([MIDDLES.real, MIDDLES.imag], 1))
    ways = batch["places"][:, None] - middles
    shares = (1 - ways.abs()).clamp_min(0).prod(2) * batch["shown"][:, None]
    shares = torch.cat([shares, 1 - shares.sum(1, True)], 1)
    surprise = functional.cross_entropy(functional.pad(cells[..., WEIGHT], (0, 1)), shares)
    voting = (1 - ways.abs() / _VOTING).clamp_min(0).prod(2) * batch["shown"][:, None]
    errors = ((cells[..., SHIFT : SHIFT + 2] - ways).square().sum(2) + 1e-3).sqrt()
    spread = cells[..., SPREAD].clamp(-4, 2)
    doubt = errors.detach() * torch.exp(-spread) + spread
    return surprise + (voting * (2 * errors + 0.15 * doubt)).sum(1).mean()
