"""Run the frozen stages on augmented crops, and see the shapes as the next stage will."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...native import stages_for
from ...runtime.cascade.cascade import Cascade
from ...runtime.cascade.descriptor import Descriptor
from ...runtime.frames import fit_frame
from ...runtime.records import Array
from ..augment.crops import Scenes
from .buffer import Batch


class Estimates(NamedTuple):
    """Where the frozen stages leave the starts in some crops."""

    shapes: Tensor  # (N, L) complex
    composition: Tensor  # (N, domains)


class FrozenStages:
    """Runs them on the engine that users run, so that training and use cannot drift apart."""

    def __init__(self, cascade: Cascade) -> None:
        self.cascade = cascade
        self.engine = stages_for(cascade)

    def run(self, scenes: Scenes) -> Estimates:
        if not self.cascade.stages:
            return Estimates(
                scenes.starts, scenes.weights.new_ones(len(scenes.starts), self.cascade.domains)
            )
        fit = self.engine.run(_images_of(scenes), _to_array(scenes.starts))
        shapes = torch.from_numpy(fit.shapes).to(scenes.starts)
        return Estimates(shapes, torch.from_numpy(fit.composition).to(shapes.device))

    def scores(self, scenes: Scenes) -> Tensor:
        """What a finished cascade says of its own fits."""
        fit = self.engine.run(_images_of(scenes), _to_array(scenes.starts))
        return torch.from_numpy(fit.scores).to(scenes.starts.device)

    def describe(self, scenes: Scenes, shapes: Tensor, descriptor: Descriptor) -> Tensor:
        starts, places = _to_array(scenes.starts), _to_array(shapes)
        described = self.engine.describe(_images_of(scenes), starts, places, descriptor)
        return torch.from_numpy(described).to(shapes.device)


def _images_of(scenes: Scenes) -> list[Array]:
    images = list(scenes.images.cpu().numpy()[..., None])
    return [images[owner] for owner in scenes.owners.tolist()]


def _to_array(shapes: Tensor) -> Array:
    return shapes.resolve_conj().cpu().numpy().astype(complex)


def in_frame(mean: Tensor, shapes: Tensor, scenes: Scenes) -> Batch:
    """Samples as a stage meets them, in the frames of their current `shapes`.

    `local` and `target` (B, L, 2) are the current and the true shape, `departure` (B, 2L) is the
    current one less the mean, and `weights` (B, L) turn distances into box sizes.
    """
    centres, axes = fit_frame(mean, shapes)
    local, target = (shapes - centres) / axes, (scenes.truth - centres) / axes
    return {
        "departure": torch.view_as_real(local - mean).flatten(1),
        "local": torch.view_as_real(local),
        "target": torch.view_as_real(target),
        "weights": scenes.weights * axes.abs() / scenes.zoom,
    }


def moved(local: Tensor, moves: Tensor) -> Tensor:
    """Shapes (..., L, 2) after moves (..., 4 + 2L), as `runtime.stage.moved` applies them."""
    steps = torch.view_as_complex(moves.float().unflatten(-1, (-1, 2)))
    turn, shift, offsets = steps[..., :1], steps[..., 1:2], steps[..., 2:]
    return torch.view_as_real((1 + turn) * (torch.view_as_complex(local) + offsets) + shift)
