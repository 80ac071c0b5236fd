"""The registry of descriptors: what `model.descriptor` chooses from, and a model file may hold."""

from .convolutions import Convolutions
from .descriptor import Descriptor
from .orientations import Orientations

DESCRIPTORS: dict[str, type[Descriptor]] = {
    "orientations": Orientations,
    "convolutions": Convolutions,
}
