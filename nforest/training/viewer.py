"""Run the frozen stages on scenes, and see what the next stage will see."""

from typing import NamedTuple

import torch
from torch import Tensor

from .. import kinds
from ..runtime.cascade import Cascade
from ..runtime.descriptor import Descriptor
from ..runtime.records import Array
from .augment.scenes import Scenes


class Reached(NamedTuple):
    shapes: Tensor  # (N, L) complex
    composition: Tensor  # (N, domains)


class Viewer:
    """Uses the engine that users run, so that training and use cannot drift apart."""

    def __init__(self, cascade: Cascade) -> None:
        self.cascade = cascade
        self.engine = kinds.resolve(cascade.variant, "engine")(cascade)

    def run(self, scenes: Scenes) -> Reached:
        if not self.cascade.stages:
            return Reached(
                scenes.starts, scenes.weights.new_ones(len(scenes.starts), self.cascade.domains)
            )
        fit = self.engine.run(images_of(scenes), to_array(scenes.starts))
        shapes = torch.from_numpy(fit.shapes).to(scenes.starts)
        return Reached(shapes, torch.from_numpy(fit.composition).to(shapes.device))

    def describe(self, scenes: Scenes, shapes: Tensor, descriptor: Descriptor) -> Tensor:
        starts, places = to_array(scenes.starts), to_array(shapes)
        described = self.engine.describe(images_of(scenes), starts, places, descriptor)
        return torch.from_numpy(described).to(shapes.device)


def images_of(scenes: Scenes) -> list[Array]:
    images = list(scenes.images.cpu().numpy()[..., None])
    return [images[owner] for owner in scenes.owners.tolist()]


def to_array(shapes: Tensor) -> Array:
    return shapes.resolve_conj().cpu().numpy().astype(complex)
