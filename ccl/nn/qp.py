"""CCL's Eq. 7 as a differentiable layer, through qpth."""

import threading
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nforest.extras import require_extra

from ..runtime.simplex import RIDGE, solve

_GAP = 1e-7
_QPTH = threading.Lock()  # it keeps a mask in a global, both forwards and backwards


def require_qpth() -> None:
    require_extra("ccl", "qpth", "cvxpy")


class CompositionQP(nn.Module):
    """For each Gram matrix (B, K, K), the p on the simplex that minimises `p @ gram @ p`.

    `allowed`, (B, K) or (K,), marks the domains that may have weight. Each matrix is divided by
    its mean allowed diagonal and gets a small ridge, as in the runtime, so ties share equally.
    qpth is sometimes wrong without warning. Every row is checked, and one that fails is solved
    again exactly; `repaired` counts those. Threads may share the layer: they take turns in qpth.
    """

    def __init__(self) -> None:
        super().__init__()
        require_qpth()
        self.repaired = 0

    def forward(self, gram: Tensor, allowed: Tensor | None = None) -> Tensor:
        mask = _mask(gram, allowed)
        if len(gram) == 0:
            return gram.sum(2)
        matrix = _conditioned(gram.double(), mask)
        weights = torch.zeros_like(mask)
        rows = (mask.sum(1) > 1).nonzero()[:, 0]  # a lone domain has no interior to search
        if len(rows):
            weights = weights.index_put((rows,), _InTurn.apply(matrix[rows], mask[rows]))
        sound = _optimal(matrix.detach(), weights.detach(), mask)
        if not sound.all():
            self.repaired += int((~sound[rows]).sum())
            weights = weights.index_put((~sound,), _exact(matrix[~sound], mask[~sound]))
        weights = weights.clamp_min(0)
        return (weights / weights.sum(1, keepdim=True)).to(gram.dtype)


def _mask(gram: Tensor, allowed: Tensor | None) -> Tensor:
    if gram.ndim != 3 or gram.shape[1] != gram.shape[2] or not gram.is_floating_point():
        raise ValueError(f"gram must be floats of shape (B, K, K), not {tuple(gram.shape)}")
    if not gram.isfinite().all():
        raise ValueError("gram has NaN or infinite values")
    if allowed is None:
        return gram.new_ones(gram.shape[:2], dtype=torch.float64)
    if allowed.shape not in (gram.shape[:2], gram.shape[1:2]):
        raise ValueError(f"allowed has shape {tuple(allowed.shape)}, not {tuple(gram.shape[:2])}")
    mask = (allowed != 0).to(gram.device, torch.float64).expand(gram.shape[:2])
    if not mask.any(1).all():
        raise ValueError(f"row {int(mask.sum(1).argmin())} allows no domain: allow at least one")
    return mask


def _conditioned(gram: Tensor, mask: Tensor) -> Tensor:
    """Domains that are not allowed get a row of the identity, which keeps qpth stable."""
    scale = (gram.diagonal(dim1=1, dim2=2) * mask).sum(1) / mask.sum(1)
    scale = torch.where(scale > 1e-30, scale, 1)[:, None, None]
    kept = (gram + gram.mT) / (2 * scale) * mask[:, None] * mask[..., None]
    matrix = kept + (RIDGE + 1 - mask).diag_embed()
    if torch.linalg.cholesky_ex(matrix.detach()).info.any():
        raise ValueError("gram is not positive semidefinite: build it as R @ R.mT")
    return matrix


class _InTurn(torch.autograd.Function):
    """`_interior_point`, with one thread at a time in it and in its gradient."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, mask: Tensor) -> Tensor:
        ctx.matrix = matrix.detach().requires_grad_(ctx.needs_input_grad[0])
        with _QPTH, torch.enable_grad():
            ctx.weights = _interior_point(ctx.matrix, mask)
        return ctx.weights.detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        with _QPTH:
            (found,) = torch.autograd.grad(ctx.weights, ctx.matrix, grad, retain_graph=True)
        return found.nan_to_num(0, 0, 0), None  # a failed row's is NaN, though nothing uses the row


def _interior_point(matrix: Tensor, mask: Tensor) -> Tensor:
    from qpth.qp import QPFunction

    bounds = -torch.ones_like(mask).diag_embed()
    problem = (
        matrix,
        torch.zeros_like(mask),
        bounds,
        1 - mask,
        mask[:, None],
        torch.ones_like(mask[:, :1]),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # qpth calls functions that torch has deprecated
        weights: Tensor = QPFunction(verbose=-1, check_Q_spd=False, maxIter=30)(*problem)
    return weights * mask


def _optimal(matrix: Tensor, weights: Tensor, mask: Tensor) -> Tensor:
    """At the optimum, no allowed domain has a lower gradient than the composition's own."""
    gradient = (matrix @ weights[..., None])[..., 0]
    gap = (weights * gradient).sum(1) - gradient.masked_fill(mask == 0, torch.inf).amin(1)
    return (gap < _GAP) & (weights.amin(1) > -_GAP) & ((weights.sum(1) - 1).abs() < _GAP)


def _exact(matrix: Tensor, mask: Tensor) -> Tensor:
    """The runtime's solver finds the domains with weight; a linear solve on them has a gradient."""
    grams = matrix.detach().cpu().numpy() - RIDGE * np.eye(mask.shape[1])
    found = [solve(*problem) > 0 for problem in zip(grams, mask.cpu().numpy(), strict=True)]
    support = torch.from_numpy(np.array(found)).to(mask)
    system = matrix * support[:, None] * support[..., None] + (1 - support).diag_embed()
    weights = torch.linalg.solve(system, support)
    return weights / weights.sum(1, keepdim=True)
