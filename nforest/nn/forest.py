"""A differentiable forest of oblique trees (GNF, section 2.2.1)."""

import math
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..runtime import limits
from ..runtime.forest import GreedyForest
from .tracing import prove_plain

LEAVES = ("learned", "constant", "distribution")
_SATURATED = 16.0  # larger logits only make denormal numbers, which are slow
_STILL_SOFT = (
    "this forest still routes softly, so frozen it will give other outputs: "
    "train it with anneal() up to a progress of 1, or freeze a later checkpoint"
)


class NeuralForest(nn.Module):
    """Maps (..., in_features) to (..., out_features).

    `leaves` is one of:

    - "learned": vectors, trained by gradient. For regression, or as class logits.
    - "constant": GNF's. One value a leaf, drawn once from a Gaussian; `trees` for each output.
      Train on `expected_error`.
    - "distribution": Kontschieder et al.'s. Class probabilities, set by `update_leaves`.

    Splits are sigmoids of `score / temperature`. With `hard` set, every split is a step, and
    gradients pass as if it were still that sigmoid. `anneal` moves from one to the other.
    """

    temperature: Tensor
    hard: Tensor
    leaves: Tensor

    def __init__(
        self,
        in_features: int,
        out_features: int,
        trees: int = 64,
        depth: int = 4,
        leaves: str = "learned",
        tree_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if leaves not in LEAVES:
            raise ValueError(f"leaves is {leaves!r}: use one of {', '.join(LEAVES)}")
        if min(in_features, out_features, trees, depth) < 1 or depth > limits.TREE_DEPTH:
            raise ValueError(f"sizes must be at least 1, and depth at most {limits.TREE_DEPTH}")
        if not 0 <= tree_dropout < 1:
            raise ValueError(f"tree_dropout is {tree_dropout}, not from 0 to under 1")
        self.in_features, self.out_features, self.depth = in_features, out_features, depth
        self.leaf_kind, self.tree_dropout = leaves, tree_dropout
        self.trees = trees * out_features if leaves == "constant" else trees
        self.gain = trees**-0.5 if leaves == "learned" else 1 / trees
        # Nodes come first, in heap order, so that each level of all the trees is one slice.
        self.weight = nn.Parameter(torch.randn(2**depth - 1, self.trees, in_features))
        self.weight.data /= math.sqrt(in_features)
        self.threshold = nn.Parameter(torch.zeros(2**depth - 1, self.trees))
        shape = (2**depth, self.trees, out_features)
        if leaves == "learned":
            self.leaves = nn.Parameter(0.05 * torch.randn(shape))
        elif leaves == "constant":
            self.register_buffer("leaves", torch.randn(*shape[:2], 1))
        else:
            self.register_buffer("leaves", torch.full(shape, 1 / out_features))
        self.register_buffer("temperature", torch.tensor(1.0))
        self.register_buffer("hard", torch.tensor(0.0))

    def extra_repr(self) -> str:
        sizes = f"{self.in_features}, {self.out_features}, trees={self.trees}, depth={self.depth}"
        return f"{sizes}, leaves={self.leaf_kind!r}"

    def forward(self, inputs: Tensor) -> Tensor:
        return self.mix(self.route(inputs))

    def route(self, inputs: Tensor) -> Tensor:
        """The chance of reaching each leaf (Eqs. 6 and 7): (..., F) to (..., leaves, trees)."""
        return self._route(inputs, self.hard)

    def _route(self, inputs: Tensor, hard: Tensor | float) -> Tensor:
        self._check(inputs)
        inputs, bias = inputs / self.temperature, -self.threshold / self.temperature
        scores = nn.functional.linear(inputs, self.weight.flatten(0, 1), bias.flatten())
        scores = scores.reshape(*scores.shape[:-1], *bias.shape)  # unflatten traces to one size
        right = nn.functional.hardtanh(scores, -_SATURATED, _SATURATED).sigmoid()
        with torch.no_grad():
            jump = (scores.sign().relu_() - right).mul_(hard)
        levels = (right + jump).split([2**level for level in range(self.depth)], dim=-2)
        reach = torch.ones_like(levels[0])
        for level in levels:
            onward = reach * level
            reach = torch.stack([reach - onward, onward], dim=-2).flatten(-3, -2)
        return reach

    def mix(self, reach: Tensor) -> Tensor:
        """The output, given what `route` returned."""
        if self.training and self.tree_dropout:
            kept = nn.functional.dropout(torch.ones_like(reach[..., :1, :]), self.tree_dropout)
            if self.leaf_kind == "distribution":  # the mean of the trees that are left, or of all
                kept = kept + (kept.sum(-1, keepdim=True) == 0)
                kept = kept / kept.mean(-1, keepdim=True)
            reach = reach * kept
        if self.leaf_kind == "constant":
            return self._by_output((reach * self.leaves[..., 0]).sum(-2)).sum(-2) * self.gain
        return reach.flatten(-2) @ self.leaves.flatten(0, 1) * self.gain

    def anneal(self, progress: float, coldest: float = 0.15, hard_from: float = 0.7) -> None:
        """Call at each step, with `progress` from 0 to 1, to close the gap to greedy routing."""
        self.temperature.fill_(coldest ** (progress / hard_from if progress < hard_from else 1))
        self.hard.fill_(float(progress >= hard_from))

    def apply(self, inputs: Any) -> Any:
        """The leaf that each tree's greedy path reaches: (..., F) to (..., trees).

        Given a function, this is `torch.nn.Module.apply`.
        """
        if callable(inputs):
            return super().apply(inputs)
        self._check(inputs)
        if not inputs.isfinite().all():
            raise ValueError("the forest's input has NaN or infinite values: fill them in first")
        trees = torch.arange(self.trees, device=inputs.device)
        node = trees.new_zeros(*inputs.shape[:-1], self.trees)
        with torch.no_grad():
            for _ in range(self.depth):
                scores = (self.weight[node, trees] @ inputs[..., None])[..., 0]
                node = 2 * node + 1 + (scores > self.threshold[node, trees])
        return node - len(self.weight)

    def greedy(self, inputs: Tensor) -> Tensor:
        """The output with one path a tree, which is what `freeze()` computes."""
        values = self.leaves[self.apply(inputs), torch.arange(self.trees, device=inputs.device)]
        if self.leaf_kind == "constant":
            values = self._by_output(values[..., 0])
        return values.sum(-2) * self.gain

    def freeze(self) -> GreedyForest:
        """A copy that routes greedily, on numpy arrays.

        It warns if annealing has not reached hard routing, as the copy would then be worse.
        """
        prove_plain([self], [(self, NeuralForest)], self.in_features)
        if not self.hard and (self.leaf_kind == "learned" or self.temperature < 1):
            warnings.warn(_STILL_SOFT, stacklevel=2)
        parts = (self.weight, self.threshold, self.leaves)
        splits, thresholds, leaves = (to_numpy(part.transpose(0, 1)) for part in parts)
        scale = np.full(self.out_features, self.gain, np.float32)
        return GreedyForest(splits, thresholds, leaves, scale, np.zeros_like(scale))

    @torch.no_grad()
    def draw_leaves(self, mean: Tensor, deviation: Tensor) -> None:
        """Draw constant leaves from each output's Gaussian."""
        self._need("constant", "draw_leaves")
        drawn = self._by_output(torch.randn_like(self.leaves[..., 0])) * deviation + mean
        self.leaves.copy_(drawn.flatten(1)[..., None])

    def expected_error(
        self, inputs: Tensor, targets: Tensor, rates: Tensor | None = None
    ) -> Tensor:
        """Eq. 8, averaged over samples and trees.

        `rates` (out_features,) weighs each output's trees. Under SGD that is the paper's
        learning rate for each output; the reciprocal of its deviation evens them out.
        """
        self._need("constant", "expected_error")
        distance = (self._by_output(self.leaves[..., 0]) - targets[..., None, None, :]).abs()
        errors = (self._by_output(self.route(inputs)) * distance).sum(-3)
        return (errors if rates is None else errors * rates).mean()

    @torch.no_grad()
    def update_leaves(self, batches: Iterable[tuple[Tensor, Tensor]], rounds: int = 20) -> None:
        """Refit distribution leaves to (inputs, class indices), with the splits held still.

        Each round is an EM step of every tree's likelihood. Alternate it with epochs of gradient
        descent on the splits, as in Kontschieder et al.'s deep neural decision forests.
        """
        self._need("distribution", "update_leaves")
        data = [(x.reshape(-1, self.in_features), y.reshape(-1)) for x, y in batches]
        for _ in range(rounds):
            counts = torch.full_like(self.leaves, 1e-6).permute(2, 0, 1).contiguous()
            for inputs, labels in data:
                joint = self.route(inputs) * self.leaves.permute(2, 0, 1)[labels]
                counts.index_add_(0, labels, joint / joint.sum(1, keepdim=True).clamp_min(1e-30))
            self.leaves.copy_((counts / counts.sum(0)).permute(1, 2, 0))

    def leaf_usage(self, inputs: Tensor) -> Tensor:
        """The share of samples whose greedy path ends in each leaf: (trees, leaves)."""
        reached = self.apply(inputs).reshape(-1, self.trees).T
        usage = torch.zeros(self.trees, len(self.leaves), device=inputs.device)
        return usage.scatter_add_(1, reached, torch.ones_like(reached).float()) / reached.shape[1]

    @torch.no_grad()
    def feature_importances(self, inputs: Tensor) -> Tensor:
        """(in_features,), summing to 1. Each split earns the variance between its two sides'
        outputs, and shares it among features by the variance that they add to its score."""
        rows = inputs.reshape(-1, self.in_features)
        mass, values, gains = self.leaf_usage(rows).T[..., None], self.leaves, []
        for _ in range(self.depth):
            left, right = mass[::2], mass[1::2]
            mass = (left + right).clamp_min(1e-12)
            gains.append((left * right / mass * (values[::2] - values[1::2]) ** 2).sum(-1))
            values = (left * values[::2] + right * values[1::2]) / mass
        shares = nn.functional.normalize(self.weight**2 * rows.var(0, correction=0), p=1, dim=-1)
        earned = (torch.cat(gains[::-1])[..., None] * shares).sum((0, 1))
        return nn.functional.normalize(earned, p=1, dim=0)

    @torch.no_grad()
    def routing_gap(self, inputs: Tensor) -> Tensor:
        """The root mean square difference between the soft and the greedy output."""
        was_training, self.training = self.training, False
        soft = self.mix(self._route(inputs, 0.0))
        self.training = was_training
        return (soft - self.greedy(inputs)).square().mean().sqrt()

    def _by_output(self, per_tree: Tensor) -> Tensor:
        return per_tree.reshape(
            *per_tree.shape[:-1], self.trees // self.out_features, self.out_features
        )

    def _check(self, inputs: Tensor) -> None:
        if inputs.shape[-1:] != (self.in_features,):
            raise ValueError(
                f"the forest takes (..., {self.in_features}), not {tuple(inputs.shape)}"
            )

    def _need(self, kind: str, method: str) -> None:
        if self.leaf_kind != kind:
            raise ValueError(f"{method} needs leaves={kind!r}, not {self.leaf_kind!r}")


def depth_bound(deviation: float, tolerance: float, span: float = 2.0, risk: float = 0.01) -> int:
    """A depth at which Gaussian leaves cover their range. It stands in for GNF's Eq. 15.

    With probability 1 - `risk`, every value within `span` deviations of the mean then lies within
    `tolerance` of some leaf. Cut that range into bins no wider than `tolerance`. A leaf falls in
    a given bin with probability at least q, so all 2^D miss it with at most exp(-q 2^D).
    """
    if min(deviation, tolerance, span) <= 0 or not 0 < risk < 1:
        raise ValueError("deviation, tolerance and span must be positive, and risk between 0 and 1")
    bins = math.ceil(2 * span * deviation / tolerance)
    chance = 2 * span / bins * math.exp(-span * span / 2) / math.sqrt(2 * math.pi)
    return max(1, math.ceil(math.log2(math.log(bins / risk) / chance)))


def to_numpy(tensor: Tensor) -> Any:
    """A float32 copy that later training does not change."""
    return np.array(tensor.detach().float().cpu().numpy(), order="C")
