"""The point distribution model (GNF, section 2.1.1)."""

import torch
from torch import Tensor, nn

from ..runtime.frames import fit_frame

RIGID = 4  # scale, angle, and translation in x and y


def procrustes(shapes: Tensor, rounds: int = 10) -> tuple[Tensor, Tensor]:
    """Align shapes (N, L, 2) to their mean. Returns that mean, (L, 2), and the aligned shapes.

    The mean is centred, of the shapes' average size, and turned as they are on average.
    """
    points = torch.view_as_complex(shapes.contiguous())
    centred = points - points.mean(1, keepdim=True)
    mean = centred[centred.abs().sum(1).argmax()]
    for _ in range(rounds):
        axes = fit_frame(mean, centred)[1]
        mean = (centred * axes.conj() / axes.abs() ** 2).mean(0)
    axes = fit_frame(mean, centred)[1]
    mean = mean * axes.abs().mean() * torch.exp(1j * axes.sgn().mean().angle())
    return torch.view_as_real(mean), torch.view_as_real(centred / fit_frame(mean, centred)[1])


class ShapeModel(nn.Module):
    """Eq. 2: `shape = scale * rotation(angle) * (mean + modes @ g) + translation`.

    Parameters are ordered scale, angle, translation x and y, then g.
    """

    mean: Tensor  # (L, 2)
    modes: Tensor  # (M, L, 2), orthonormal
    deviations: Tensor  # (M,)

    def __init__(self, mean: Tensor, modes: Tensor, deviations: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("modes", modes)
        self.register_buffer("deviations", deviations)

    @classmethod
    def from_shapes(cls, shapes: Tensor, modes: int = 16) -> "ShapeModel":
        """Procrustes analysis, then PCA. Keeps fewer modes if the shapes span fewer."""
        mean, aligned = procrustes(shapes)
        _, values, vectors = torch.linalg.svd((aligned - mean).flatten(1), full_matrices=False)
        deviations = values / len(shapes) ** 0.5
        count = min(modes, int((deviations > 1e-5 * mean.norm()).sum()))
        return cls(mean, vectors[:count].reshape(count, *mean.shape), deviations[:count])

    def forward(self, parameters: Tensor) -> Tensor:
        """(..., 4 + M) to shapes (..., L, 2)."""
        scale, angle, x, y = parameters[..., :RIGID, None].unbind(-2)
        shape = scale * torch.exp(1j * angle) * self._deformed(parameters) + torch.complex(x, y)
        return torch.view_as_real(shape)

    def _deformed(self, parameters: Tensor) -> Tensor:
        shape = self.mean + torch.tensordot(parameters[..., RIGID:], self.modes, dims=1)
        return torch.view_as_complex(shape)

    def jacobian(self, parameters: Tensor) -> Tensor:
        """The derivatives of the shape: (..., 4 + M, 2L)."""
        scale, turn = parameters[..., :1], torch.exp(1j * parameters[..., 1:2])
        turned = turn * self._deformed(parameters)
        one = torch.ones_like(turned)
        rigid = torch.stack([turned, 1j * scale * turned, one, 1j * one], dim=-2)
        modes = (scale * turn)[..., None] * torch.view_as_complex(self.modes.contiguous())
        return torch.view_as_real(torch.cat([rigid, modes], dim=-2)).flatten(-2)

    @torch.no_grad()
    def fit(self, shapes: Tensor, iterations: int = 100, tolerance: float = 1e-6) -> Tensor:
        """Gauss-Newton parameters (..., 4 + M) of shapes (..., L, 2). NaN points are left out."""
        known = shapes.isfinite().all(-1, keepdim=True).expand_as(shapes)
        centre = torch.where(known, shapes, torch.nan).nanmean(-2, keepdim=True)
        filled = torch.view_as_complex(torch.where(known, shapes, centre).contiguous())
        middle, axis = fit_frame(torch.view_as_complex(self.mean.contiguous()), filled)
        rest = shapes.new_zeros(*shapes.shape[:-2], len(self.modes))
        parameters = torch.cat([axis.abs(), axis.angle(), middle.real, middle.imag, rest], dim=-1)
        for _ in range(iterations):
            residual = torch.where(known, shapes - self(parameters), 0).flatten(-2)
            jacobian = self.jacobian(parameters) * known.flatten(-2)[..., None, :]
            normal = jacobian @ jacobian.mT
            damping = 1e-6 * normal.diagonal(dim1=-2, dim2=-1) + 1e-12
            step = torch.linalg.solve(normal + damping.diag_embed(), jacobian @ residual[..., None])
            parameters = parameters + step[..., 0]
            if step.abs().max() < tolerance:
                break
        return parameters
