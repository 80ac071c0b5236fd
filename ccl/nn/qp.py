"""CCL's Eq. 7 as a differentiable layer, through qpth."""

import threading
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from nforest.extras import require_extra

from ..runtime.simplex import RIDGE, solve

_SURE = 1e-4, 1e-8  # the least weight, and the least loss from giving any, of an undoubted domain
_ROUNDING = 2.0**-6  # of a matrix's norm: a few times what bfloat16 can move an eigenvalue
_QPTH = threading.Lock()  # it keeps a mask in a global


def require_qpth() -> None:
    require_extra("ccl", "qpth", "cvxpy")


class CompositionQP(nn.Module):
    """For each Gram matrix (B, K, K), the p on the simplex that minimises `p @ gram @ p`.

    `allowed`, (B, K) or (K,), marks the domains that may have weight. Each matrix is divided by
    its mean allowed diagonal and gets a small ridge, as in the runtime, so ties share equally.
    qpth finds the domains that have weight, and a linear solve on those gives the weights and their
    gradients. The others get exactly 0. qpth is sometimes wrong without warning, so every row is
    checked, and the runtime's solver settles any in doubt; `repaired` counts those. A matrix that
    rounding has left slightly indefinite, as under autocast, is taken as the nearest that is not.
    Threads may share the layer: they take turns in qpth.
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
        with torch.no_grad():
            support, rows = mask.clone(), mask.sum(1) > 1  # a lone domain has no interior to search
            if rows.any():
                support[rows] = _guessed_support(matrix[rows], mask[rows])
            if (doubtful := ~_surely_optimal(matrix, support, mask)).any():
                self.repaired += int(doubtful.sum())
                support[doubtful] = _exact_support(matrix[doubtful], mask[doubtful])
        weights = _free_optimum(matrix, support).clamp_min(0)
        rough = torch.is_autocast_enabled(gram.device.type) and gram.itemsize < 4
        return weights.to(torch.float32 if rough else gram.dtype)  # as a softmax would be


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
    return _mended(kept) + (RIDGE + 1 - mask).diag_embed()


def _mended(matrix: Tensor) -> Tensor:
    """Without negative eigenvalues, where the ridge is too small to cover them. A matrix may have
    been rounded to bfloat16 whatever its type is now. Gradients pass as if it were unchanged."""
    given = matrix.detach()
    ridged = given + torch.full_like(given[:, 0], 0.9 * RIDGE).diag_embed()
    (rows,) = torch.linalg.cholesky_ex(ridged).info.nonzero(as_tuple=True)
    values, vectors = torch.linalg.eigh(given[rows])
    if (values[:, 0] < -_ROUNDING * values.norm(dim=1)).any():
        raise ValueError("gram is not positive semidefinite: build it as R @ R.mT")
    return matrix.index_add(0, rows, vectors * (-values).clamp_min(0)[:, None] @ vectors.mT)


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
    with _QPTH, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # qpth calls functions that torch has deprecated
        weights: Tensor = QPFunction(verbose=-1, check_Q_spd=False, maxIter=30)(*problem)
    return weights * mask


def _guessed_support(matrix: Tensor, mask: Tensor) -> Tensor:
    """At the optimum, each domain has either a weight or a slack. qpth leaves a trace of both."""
    weights = _interior_point(matrix, mask)
    support = (weights > _slack(matrix, weights)) * mask
    return torch.where(support.any(1, keepdim=True), support, mask)


def _slack(matrix: Tensor, weights: Tensor) -> Tensor:
    """How far each domain's gradient is above the composition's own."""
    gradient = (matrix @ weights[..., None])[..., 0]
    return gradient - (weights * gradient).sum(1, keepdim=True)


def _surely_optimal(matrix: Tensor, support: Tensor, mask: Tensor) -> Tensor:
    """By a margin within which the runtime's solver can't stop at other domains."""
    weights = _free_optimum(matrix, support)
    sure = torch.where(support > 0, weights > _SURE[0], _slack(matrix, weights) > _SURE[1])
    return (sure | (mask == 0)).all(1)


def _exact_support(matrix: Tensor, mask: Tensor) -> Tensor:
    grams = matrix.detach().cpu().numpy() - RIDGE * np.eye(mask.shape[1])
    found = [solve(*problem) > 0 for problem in zip(grams, mask.cpu().numpy(), strict=True)]
    return torch.from_numpy(np.array(found)).to(mask)


def _free_optimum(matrix: Tensor, support: Tensor) -> Tensor:
    """The minimum on the support, with no bounds."""
    system = matrix * support[:, None] * support[..., None] + (1 - support).diag_embed()
    weights: Tensor = torch.linalg.solve(system, support) * support
    return weights / weights.sum(1, keepdim=True)
