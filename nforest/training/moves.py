"""What a stage's outputs mean, and how far they leave a shape from the truth."""

import torch
from torch import Tensor

from ..nn import ShapeModel
from ..runtime.frames import fit_frame
from ..runtime.stage import POSE
from .encoder import principal_axes
from .pool import Batch

_WING = 0.01  # box sizes. Under this, errors weigh most in the wing loss


def in_frame(mean: Tensor, shapes: Tensor, truth: Tensor, weights: Tensor, zoom: float) -> Batch:
    """A sample as a stage meets it: both shapes in the current one's frame, as (B, L, 2)."""
    centres, axes = fit_frame(mean, shapes)
    local, target = (shapes - centres) / axes, (truth - centres) / axes
    return {
        "departure": torch.view_as_real(local - mean).flatten(1),
        "local": torch.view_as_real(local),
        "target": torch.view_as_real(target),
        "weights": weights * axes.abs() / zoom,  # so that a weighted distance is in box sizes
    }


def moved(local: Tensor, moves: Tensor) -> Tensor:
    """The twin of `runtime.stage.moved`, within the frame: (..., L, 2) and (..., POSE + 2L)."""
    steps = torch.view_as_complex(moves.unflatten(-1, (-1, 2)))
    shapes = (1 + steps[..., :1]) * (torch.view_as_complex(local) + steps[..., 2:]) + steps[
        ..., 1:2
    ]
    return torch.view_as_real(shapes)


def shape_loss(shapes: Tensor, batch: Batch, kind: str = "distance") -> Tensor:
    x, y = (shapes - batch["target"]).unbind(-1)
    squares = x * x + y * y + 1e-8
    if kind == "squared":
        return (squares * batch["weights"]).mean().sqrt()
    distances = squares.sqrt()
    if kind == "wing":
        distances = 0.5 * distances + _WING * torch.log1p(distances / _WING)
    return (distances * batch["weights"]).mean()


class Outputs:
    """A basis of moves, scaled so that each output's target has about unit deviation.

    Parametric outputs are the pose and the modes of a shape model (GNF, section 2.1.1). Explicit
    ones are the principal components of what is left to correct, or with no `count`, each
    coordinate (section 2.1.2).
    """

    def __init__(self, sample: Batch, count: int | None, model: ShapeModel | None) -> None:
        self.model = model
        residuals = (sample["target"] - sample["local"]).flatten(1)
        size = residuals.shape[1]
        if model is not None:
            pose = torch.eye(POSE, device=residuals.device)
            self._directions = torch.block_diag(pose, model.modes.flatten(1))
        else:
            lengths = residuals.norm(dim=1, keepdim=True)
            tamed = residuals * (2 * lengths.median() / lengths).clamp_max(
                1
            )  # lost fits say little
            axes = principal_axes(tamed, count)[0] if count else torch.eye(size).to(residuals)
            self._directions = torch.nn.functional.pad(axes, (POSE, 0))
        self._deviations = 1.25 * self._raw(sample).abs().mean(0) + 1e-5
        self.basis = self._directions * self._deviations[:, None]

    def targets(self, batch: Batch) -> Tensor:
        """The outputs that would move each shape as near the truth as the basis allows."""
        return self._raw(batch) / self._deviations

    def _raw(self, batch: Batch) -> Tensor:
        if self.model is None:
            return (batch["target"] - batch["local"]).flatten(1) @ self._directions[:, POSE:].T
        wanted = self.model.fit(batch["target"], iterations=10, tolerance=1e-3)
        now = (batch["local"] - self.model.mean).flatten(1) @ self.model.modes.flatten(1).T
        scale, angle = wanted[:, :1], wanted[:, 1:2]
        pose = [scale * angle.cos() - 1, scale * angle.sin(), wanted[:, 2:POSE]]
        return torch.cat([*pose, wanted[:, POSE:] - now], dim=1)
