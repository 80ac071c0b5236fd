"""What a stage's outputs mean: the basis of moves that they are weights of."""

import numpy as np
import torch
from torch import Tensor

from ...nn import ShapeModel
from ...runtime.cascade.stage import POSE
from ...runtime.frames import as_points, fit_frame
from ..config.settings import StageSettings
from ..samples.buffer import Batch
from ..samples.source import SampleSource
from .encoder import principal_axes


class Outputs:
    """A basis of moves, scaled so that each output's target has about unit deviation.

    Parametric outputs are the pose and the modes of a shape model (GNF, section 2.1.1). Explicit
    ones are the principal components of what is left to correct, or with no `outputs`, each
    coordinate (section 2.1.2).
    """

    def __init__(self, sample: Batch, spec: StageSettings, source: SampleSource) -> None:
        count = spec.outputs
        self.model = model = _shape_model(source, (count or 20) - POSE) if spec.parametric else None
        residuals = (sample["target"] - sample["local"]).flatten(1)
        size = residuals.shape[1]
        if model is not None:
            pose = torch.eye(POSE, device=residuals.device)
            self._directions = torch.block_diag(pose, model.modes.flatten(1))
        else:
            lengths = residuals.norm(dim=1, keepdim=True)
            shares = (2 * lengths.median() / lengths).clamp_max(1)  # lost fits say little
            axes = (
                principal_axes(residuals * shares, count)[0]
                if count
                else torch.eye(size).to(shares)
            )
            self._directions = torch.nn.functional.pad(axes, (POSE, 0))
        raw = self._raw(sample)
        self._deviations = 1.25 * raw.abs().mean(0) + 1e-5
        targets = raw / self._deviations
        self.moments = targets.mean(0), targets.std(0)
        self.basis = self._directions * self._deviations[:, None]

    def with_targets(self, batch: Batch) -> Batch:
        """Add the `outputs` that would move each shape as near the truth as the basis allows."""
        return batch | {"outputs": self._raw(batch) / self._deviations}

    def _raw(self, batch: Batch) -> Tensor:
        if self.model is None:
            return (batch["target"] - batch["local"]).flatten(1) @ self._directions[:, POSE:].T
        wanted = self.model.fit(batch["target"], iterations=10, tolerance=1e-3)
        now = (batch["local"] - self.model.mean).flatten(1) @ self.model.modes.flatten(1).T
        scale, angle = wanted[:, :1], wanted[:, 1:2]
        pose = [scale * angle.cos() - 1, scale * angle.sin(), wanted[:, 2:POSE]]
        return torch.cat([*pose, wanted[:, POSE:] - now], dim=1)


def _shape_model(source: SampleSource, modes: int) -> ShapeModel:
    """The modes of the training shapes, mirrored and turned ones too, about the cascade's mean."""
    shapes, mean = source.shapes.with_mirror_images(), torch.from_numpy(source.plan.mean)
    if source.training.turns:
        drawn = source.training.draw(source.key("shapes"), 4096, 16.0, 1.0).truth
        shapes = np.concatenate([shapes, source.hardware.broadcast(drawn.cpu().numpy()) / 16.0])
    fitted = ShapeModel.from_shapes(torch.from_numpy(as_points(shapes)), modes)
    axis = fit_frame(torch.view_as_complex(fitted.mean), mean)[1]
    turned = torch.view_as_real(torch.view_as_complex(fitted.modes.contiguous()) * axis.sgn())
    model = ShapeModel(torch.view_as_real(mean).float(), turned.float(), fitted.deviations.float())
    return model.to(source.device)
