"""A soft oblique forest whose leaves hold Gram matrices."""

import copy
import dataclasses

import numpy as np
import torch
from torch import Tensor, nn

from nforest.nn import NeuralForest
from nforest.nn.forest import to_numpy
from nforest.nn.tracing import prove_plain
from nforest.runtime.forest import GreedyForest


def sparsemax(scores: Tensor) -> Tensor:
    """The point of the simplex nearest to each row: the QP's answer for `GramForest`'s start."""
    ordered = scores.sort(-1, descending=True).values
    levels = (ordered.cumsum(-1) - 1) / torch.arange(1, scores.shape[-1] + 1, device=scores.device)
    return (scores - levels.amax(-1, keepdim=True)).clamp_min(0)


class GramForest(nn.Module):
    """Maps (B, F) to the mean Gram matrix (B, K, K) of the leaves reached.

    A leaf holds K vectors, one for each domain's residual, so its matrix is always positive
    semidefinite. It starts from a forest of K scores: a leaf of scores z becomes the vectors
    e_k - z, for which the QP gives the `sparsemax` of the forest's output. That lets most of the
    training go without the QP, which is slow.
    """

    def __init__(self, scorer: NeuralForest) -> None:
        super().__init__()
        if scorer.leaf_kind in ("linear", "constant"):
            raise ValueError(f"each leaf must hold K scores, which {scorer.leaf_kind} ones do not")
        self.router = copy.deepcopy(scorer)
        self.router.leaves.requires_grad_(False)
        scores = scorer.leaves.detach() * scorer.gain * scorer.trees
        scores = scores - scores.mean(2, keepdim=True) + 1 / scorer.out_features
        self.residuals = nn.Parameter(
            torch.eye(scorer.out_features).to(scores) - scores[:, :, None]
        )

    def grams(self) -> Tensor:
        """(leaves, trees, K, K)."""
        return self.residuals @ self.residuals.mT / self.router.trees

    def forward(self, inputs: Tensor) -> Tensor:
        reach = self.router.route(inputs).double()
        return torch.tensordot(reach, self.grams().double(), dims=2)

    def freeze(self) -> GreedyForest:
        """A greedy forest whose outputs are the flattened matrix."""
        prove_plain([self], [(self, GramForest)], self.router.in_features)
        leaves = to_numpy(self.grams().flatten(2).transpose(0, 1))
        ones = np.ones(leaves.shape[2], np.float32)
        return dataclasses.replace(self.router.freeze(), leaves=leaves, scale=ones, bias=0 * ones)
