"""The training side of descriptors, and the registry that `model.descriptor` chooses from."""

import importlib

from torch import Tensor, nn

from ..runtime.descriptor import Descriptor
from ..runtime.orientations import Orientations

DESCRIPTORS = {
    "orientations": "nforest.training.features:Features",
    "convolutions": "nforest.training.convolutions:ConvolutionFeatures",
}


class Features(nn.Module):
    """A descriptor that learns nothing. One that learns overrides `forward`, `freeze`, `thaw`."""

    centre: Tensor

    def __init__(self, stored: Descriptor, sample: Tensor) -> None:
        """`sample` (N, L, stored.length) holds what `stored` gave for some scenes."""
        super().__init__()
        self.stored, self.length = stored, stored.length
        self.register_buffer("centre", sample.float().mean(0))

    @staticmethod
    def source(zoom: float, cells: int) -> Descriptor:
        """What training stores for each sample."""
        return Orientations(zoom, cells)

    def forward(self, stored: Tensor) -> Tensor:
        """(B, L, length) floats: the frozen descriptor's bytes, less `centre`."""
        return stored.float().sub_(self.centre)

    def freeze(self) -> Descriptor:
        return self.stored

    def thaw(self, frozen: Descriptor) -> None:
        if type(frozen) is not type(self.stored):
            raise ValueError(
                "init has another descriptor: pass the model= that it was trained with"
            )


def features_type(name: str) -> type[Features]:
    if name not in DESCRIPTORS:
        raise ValueError(f"model.descriptor is {name!r}: use one of {', '.join(DESCRIPTORS)}")
    module, attribute = DESCRIPTORS[name].split(":")
    found: type[Features] = getattr(importlib.import_module(module), attribute)
    return found
