"""Run the frozen stages on scenes, and see what the next stage will see."""

from typing import NamedTuple

import torch
from torch import Tensor

from ... import kinds
from ...runtime.cascade import Cascade
from ...runtime.descriptor import Descriptor
from ...runtime.records import Array
from .scenes import Scenes


class Estimates(NamedTuple):
    """Where the frozen stages leave the starts of some scenes."""

    shapes: Tensor  # (N, L) complex
    composition: Tensor  # (N, domains)


class FrozenStages:
    """Runs them on the engine that users run, so that training and use cannot drift apart."""

    def __init__(self, cascade: Cascade) -> None:
        self.cascade = cascade
        self.engine = kinds.resolve(cascade.variant, "engine")(cascade)

    def run(self, scenes: Scenes) -> Estimates:
        if not self.cascade.stages:
            return Estimates(
                scenes.starts, scenes.weights.new_ones(len(scenes.starts), self.cascade.domains)
            )
        fit = self.engine.run(_images_of(scenes), _to_array(scenes.starts))
        shapes = torch.from_numpy(fit.shapes).to(scenes.starts)
        return Estimates(shapes, torch.from_numpy(fit.composition).to(shapes.device))

    def describe(self, scenes: Scenes, shapes: Tensor, descriptor: Descriptor) -> Tensor:
        starts, places = _to_array(scenes.starts), _to_array(shapes)
        described = self.engine.describe(_images_of(scenes), starts, places, descriptor)
        return torch.from_numpy(described).to(shapes.device)


def _images_of(scenes: Scenes) -> list[Array]:
    images = list(scenes.images.cpu().numpy()[..., None])
    return [images[owner] for owner in scenes.owners.tolist()]


def _to_array(shapes: Tensor) -> Array:
    return shapes.resolve_conj().cpu().numpy().astype(complex)
