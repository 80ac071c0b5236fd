"""The training side of descriptors."""

import pkgutil

from torch import Tensor, nn

from ...runtime.descriptor import Descriptor
from ...runtime.descriptors import DESCRIPTORS


class Features(nn.Module):
    """The training side of a descriptor that learns nothing. One that learns overrides `forward`,
    `freeze` and `thaw`, and its descriptor names it in `features`."""

    centre: Tensor

    def __init__(self, stored: Descriptor, sample: Tensor) -> None:
        """`sample` (N, L, stored.length) holds what `stored` gave for some scenes."""
        super().__init__()
        self.stored, self.length = stored, stored.length
        self.register_buffer("centre", sample.float().mean(0))

    def forward(self, stored: Tensor) -> Tensor:
        """(B, L, length) floats: the frozen descriptor's bytes, less `centre`."""
        return stored.float().sub_(self.centre)

    def freeze(self) -> Descriptor:
        """The descriptor that the runtime will compute."""
        return self.stored

    def thaw(self, frozen: Descriptor) -> None:
        """Take over a frozen descriptor's weights. An override calls this first."""
        if type(frozen) is not type(self.freeze()):
            raise ValueError(
                "init has another descriptor: pass the model= that it was trained with"
            )


def features_type(descriptor: str) -> type[Features]:
    found: type[Features] = pkgutil.resolve_name(DESCRIPTORS[descriptor].features)
    return found
