"""The trainable twin of `runtime.convolutions`: the features learn with the forest."""

import torch
from torch import Tensor, nn

from ...nn.forest import to_numpy
from ...runtime.cascade.convolutions import BYTES_PER_UNIT, FLOOR, Convolutions, Windows
from ...runtime.cascade.descriptor import Descriptor
from .encoder import Features

_CHANNELS = (8, 8)


class ConvolutionFeatures(Features):
    stored: Windows

    def __init__(self, stored: Windows, sample: Tensor) -> None:
        super().__init__(stored, sample)
        self.first = nn.Conv2d(1, _CHANNELS[0], 4, stride=2)
        self.second = nn.Conv2d(*_CHANNELS, 3, stride=2)
        for layer in (self.first, self.second):
            nn.init.kaiming_normal_(layer.weight)
        self.length = stored.cells**2 * _CHANNELS[1]
        self.centre = torch.full((sample.shape[1], self.length), BYTES_PER_UNIT / 2)

    def forward(self, stored: Tensor) -> Tensor:
        maps = stored.float().flatten(0, 1)
        maps -= maps.mean(1, keepdim=True)
        maps /= maps.norm(dim=1, keepdim=True) / self.stored.side + FLOOR
        maps = maps.view(-1, self.stored.side, self.stored.side, 1).permute(0, 3, 1, 2)
        maps = self.second(self.first(maps).relu_()).permute(0, 2, 3, 1)
        described = nn.functional.hardtanh(maps * BYTES_PER_UNIT, 0, 255)
        return described.reshape(*stored.shape[:2], -1) - self.centre

    def freeze(self) -> Descriptor:
        return Convolutions(self.stored.zoom, self.stored.cells, *map(to_numpy, self.parameters()))

    def thaw(self, frozen: Descriptor) -> None:
        super().thaw(frozen)
        assert isinstance(frozen, Convolutions)
        arrays = (frozen.first, frozen.first_bias, frozen.second, frozen.second_bias)
        for parameter, array in zip(self.parameters(), arrays, strict=True):
            parameter.data = torch.tensor(array)
