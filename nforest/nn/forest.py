"""A differentiable forest of oblique trees (GNF, section 2.2.1)."""

import math
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..native.tabular import on_c
from ..runtime import limits
from ..runtime.forest import GreedyForest
from .lookups import is_symbolic
from .routing import Reach, Splits
from .starting import can_start, first_thresholds, halving_thresholds
from .tracing import prove_plain

LEAVES = ("learned", "linear", "constant", "distribution")
_BY_GRADIENT = ("learned", "linear")
_STILL_SOFT = (
    "this forest still routes softly, so frozen it will give other outputs: "
    "train it with anneal() up to a progress of 1, or freeze a later checkpoint"
)


class NeuralForest(nn.Module):
    """Maps (..., in_features) to (..., out_features).

    `leaves` is one of:

    - "learned": vectors, trained by gradient. For regression, or as class logits.
    - "linear": affine maps of the input, trained by gradient.
    - "constant": GNF's. One value a leaf, drawn once from a Gaussian; `trees` for each output.
      Train on `expected_error`.
    - "distribution": Kontschieder et al.'s. Class probabilities, set by `update_leaves`.

    Splits are sigmoids of `score / temperature`. With `hard` set, every split is a step, and
    gradients pass as if it were still that sigmoid. `anneal` moves from one to the other.

    Args:
        tree_dropout: The chance that a sample leaves a tree out, in training.
        paths: Follow only this many paths in each tree, from 2 to `depth + 1`: the greedy one, and
            those that leave it where it is least sure. None follows all `2**depth`.
        oblivious: Give each level of a tree one split, which all its nodes share.
        start_from_data: Have the first training step call `start_thresholds` on its batch, unless
            the thresholds were set, trained or loaded before.
    """

    temperature: Tensor
    hard: Tensor
    started: Tensor
    leaves: Tensor
    slopes: Tensor | None

    def __init__(
        self,
        in_features: int,
        out_features: int,
        trees: int = 64,
        depth: int = 4,
        leaves: str = "learned",
        tree_dropout: float = 0.0,
        *,
        paths: int | None = None,
        oblivious: bool = False,
        start_from_data: bool = True,
    ) -> None:
        super().__init__()
        if leaves not in LEAVES:
            raise ValueError(f"leaves is {leaves!r}: use one of {', '.join(LEAVES)}")
        if min(in_features, out_features, trees, depth) < 1 or depth > limits.TREE_DEPTH:
            raise ValueError(f"sizes must be at least 1, and depth at most {limits.TREE_DEPTH}")
        if not 0 <= tree_dropout < 1:
            raise ValueError(f"tree_dropout is {tree_dropout}, not from 0 to under 1")
        if paths is not None and paths not in range(2, depth + 2):
            raise ValueError(
                f"paths is {paths!r}: use 2 to {depth + 1}, which is depth + 1, or None for all. "
                "Splits learn from the difference between paths"
            )
        self.in_features, self.out_features, self.depth = in_features, out_features, depth
        self.leaf_kind, self.tree_dropout = leaves, tree_dropout
        self.paths, self.oblivious = paths and int(paths), bool(oblivious)
        self.trees = trees * out_features if leaves == "constant" else trees
        self.gain = trees**-0.5 if leaves in _BY_GRADIENT else 1 / trees
        # Nodes come first, in heap order, so that each level of all the trees is one slice.
        splits = depth if oblivious else 2**depth - 1
        self.weight = nn.Parameter(torch.empty(splits, self.trees, in_features))
        self.threshold = nn.Parameter(torch.empty(splits, self.trees))
        shape = (2**depth, self.trees, 1 if leaves == "constant" else out_features)
        if leaves in _BY_GRADIENT:
            self.leaves = nn.Parameter(torch.empty(shape))
        else:
            self.register_buffer("leaves", torch.empty(shape))
        self.slopes = nn.Parameter(torch.empty(*shape, in_features)) if leaves == "linear" else None
        for name in ("temperature", "hard", "started"):
            self.register_buffer(name, torch.empty(()))
        self.start_from_data = start_from_data
        NeuralForest.reset_parameters(self)  # a subclass's may need what it has yet to make

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Make it a new forest: random, soft, and with its thresholds yet to start."""
        self.weight.normal_().div_(math.sqrt(self.in_features))
        self.threshold.zero_()
        if self.leaf_kind == "distribution":
            self.leaves.fill_(1 / self.out_features)
        else:
            self.leaves.normal_().mul_(0.05 if self.leaf_kind in _BY_GRADIENT else 1)
        if self.slopes is not None:
            self.slopes.normal_().mul_(0.05).div_(math.sqrt(self.in_features))
        self.temperature.fill_(1)
        self.hard.zero_()
        self.started.fill_(not self.start_from_data)
        self._may_start = self.start_from_data

    def extra_repr(self) -> str:
        sizes = f"{self.in_features}, {self.out_features}, trees={self.trees}, depth={self.depth}"
        paths = f", paths={self.paths}" if self.paths else ""
        return f"{sizes}, leaves={self.leaf_kind!r}{paths}{', oblivious=True' * self.oblivious}"

    def forward(self, inputs: Tensor, per_tree: bool = False) -> Tensor:
        """With `per_tree`, each tree's own output (..., trees, out_features). Their mean is the
        forest's."""
        if self.paths or per_tree or self.slopes is not None:
            return self._mix(self._dropped(self._reach(inputs)), inputs, per_tree)
        return self.mix(self.route(inputs))

    def route(self, inputs: Tensor) -> Tensor:
        """The chance of reaching each leaf (Eqs. 6 and 7): (..., F) to (..., leaves, trees)."""
        shares, leaves = self._reach(inputs)
        if leaves is None:
            return shares
        every = shares.new_zeros(*shares.shape[:-2], 2**self.depth, self.trees)
        return every.scatter(-2, leaves, shares)

    def mix(self, reach: Tensor, inputs: Tensor | None = None) -> Tensor:
        """The output, given what `route` returned. Linear leaves need the `inputs` too."""
        return self._mix(self._dropped(Reach(reach)), inputs)

    @torch.no_grad()
    def start_thresholds(self, inputs: Tensor) -> None:
        """Set each threshold so that its split halves those of `inputs` that reach it.

        Call it before training to use more rows than one batch has.
        """
        self._check(inputs)
        found = halving_thresholds(self.weight, inputs, self.depth)
        if not found.any():
            raise ValueError("the thresholds need at least two finite rows that differ")
        self.threshold.copy_(found)
        self.started.fill_(1)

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
        finite = inputs.isfinite().all(-1, keepdim=True)
        if not is_symbolic() and not finite.all():
            raise ValueError("the forest's input has NaN or infinite values: fill them in first")
        return torch.where(finite, self._splits.greedy_leaves(inputs), -1)

    def greedy(self, inputs: Tensor, per_tree: bool = False) -> Tensor:
        """The output with one path a tree, which is what `freeze()` computes.

        It can be compiled and exported. A row with NaN or infinity then gives NaN, not an error.
        """
        leaves = self.apply(inputs)[..., None, :]
        shares = torch.where(leaves < 0, torch.nan, 1.0).to(self.leaves.dtype)
        return self._mix(Reach(shares, leaves.clamp(min=0)), inputs, per_tree)

    def freeze(self) -> GreedyForest:
        """A copy that routes greedily on the C engine, and takes and gives numpy arrays.

        It warns if annealing has not reached hard routing, as the copy would then be worse.
        """
        prove_plain([self], [(self, NeuralForest)], self.in_features)
        if not self.hard and (self.leaf_kind in _BY_GRADIENT or self.temperature < 1):
            warnings.warn(_STILL_SOFT, stacklevel=2)
        return self.arrays()

    def arrays(self) -> GreedyForest:  # `freeze` with no checks
        leaves = self.leaves.float()
        if self.slopes is not None:
            leaves = torch.cat([self.slopes.float(), leaves[..., None]], -1)
        parts = (self.weight, self.threshold, leaves)
        splits, thresholds, values = (to_numpy(part.transpose(0, 1)) for part in parts)
        scale = np.full(self.out_features, self.gain, np.float32)
        return on_c(GreedyForest(splits, thresholds, values, scale, np.zeros_like(scale)))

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
        reach = self._reach(inputs)
        values = self._by_output(reach.pick(self.leaves)[..., 0])
        distance = (values - targets[..., None, None, :]).abs()
        errors = (self._by_output(reach.shares) * distance).sum(-3)
        return (errors if rates is None else errors * rates).mean()

    @torch.no_grad()
    def update_leaves(self, batches: Iterable[tuple[Tensor, Tensor]], rounds: int = 20) -> None:
        """Refit distribution leaves to (inputs, class indices), with the splits held still.

        Each round is an EM step of every tree's likelihood. Alternate it with epochs of gradient
        descent on the splits, as in Kontschieder et al.'s deep neural decision forests.
        """
        self._need("distribution", "update_leaves")
        data = [(x.reshape(-1, self.in_features), y.reshape(-1)) for x, y in batches]
        if self._may_start and self.training and data:
            self._start_once(data[0][0])
        self.started.fill_(1)  # a later start would move the splits from under these leaves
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
        outputs, and shares it among features by the variance that they add to its score. In a
        linear leaf, a feature also earns the variance that it adds to the outputs."""
        rows = inputs.reshape(-1, self.in_features).to(self.weight.dtype)
        mass, values, gains = self.leaf_usage(rows).T[..., None], self.leaves, []
        variances = rows.var(0, correction=0)
        earned = torch.zeros_like(variances)
        if self.slopes is not None:
            values = values + self.slopes @ rows.mean(0)
            earned = (mass * self.slopes.square().sum(2)).sum((0, 1)) * variances
        for _ in range(self.depth):
            left, right = mass[::2], mass[1::2]
            mass = (left + right).clamp_min(1e-12)
            gains.append((left * right / mass * (values[::2] - values[1::2]) ** 2).sum(-1))
            values = (left * values[::2] + right * values[1::2]) / mass
        gains = [gain.sum(0, keepdim=True) for gain in gains] if self.oblivious else gains
        shares = nn.functional.normalize(self.weight**2 * variances, p=1, dim=-1)
        earned = earned + (torch.cat(gains[::-1])[..., None] * shares).sum((0, 1))
        return nn.functional.normalize(earned, p=1, dim=0)

    @torch.no_grad()
    def routing_gap(self, inputs: Tensor) -> Tensor:
        """The root mean square difference between the soft and the greedy output."""
        soft = self._mix(self._reach(inputs, soft=True), inputs)
        return (soft - self.greedy(inputs)).square().mean().sqrt()

    @property
    def _splits(self) -> Splits:
        return Splits(self.weight, self.threshold, self.depth)

    def _reach(self, inputs: Tensor, soft: bool = False) -> Reach:
        self._check(inputs)
        if self._may_start and self.training and torch.is_grad_enabled():
            self._start_once(inputs)
        hard = 0.0 if soft else self.hard
        if self.paths:
            return self._splits.few_paths(inputs, self.paths, self.temperature, hard)
        return self._splits.all_paths(inputs, self.temperature, hard)

    def _dropped(self, reach: Reach) -> Reach:
        if not (self.training and self.tree_dropout):
            return reach
        kept = nn.functional.dropout(torch.ones_like(reach.shares[..., :1, :]), self.tree_dropout)
        if self.leaf_kind == "distribution":  # the mean of the trees that are left, or of all
            kept = kept + (kept.sum(-1, keepdim=True) == 0)
            kept = kept / kept.mean(-1, keepdim=True)
        return Reach(reach.shares * kept, reach.leaves)

    def _mix(self, reach: Reach, inputs: Tensor | None, per_tree: bool = False) -> Tensor:
        if self.leaf_kind == "constant":
            own = self._by_output((reach.shares * reach.pick(self.leaves)[..., 0]).sum(-2))
            return own if per_tree else own.sum(-2) * self.gain
        mixed = reach.each_tree if per_tree else reach.total
        outputs = mixed(self.leaves)
        if self.slopes is not None:
            if inputs is None:
                raise ValueError("linear leaves read the inputs too: call mix(reach, inputs)")
            slopes = mixed(self.slopes.flatten(2)).reshape(*outputs.shape, self.in_features)
            rows = inputs[..., None, None, :] if per_tree else inputs[..., None, :]
            outputs = outputs + (slopes * rows).sum(-1)
        return outputs * (self.gain * self.trees if per_tree else self.gain)

    @torch.no_grad()
    def _start_once(self, inputs: Tensor) -> None:
        """Thresholds that are no longer all 0 are someone's work, and stay."""
        if not can_start(self.threshold, inputs):
            return
        if torch.compiler.is_compiling():  # it can't branch on values, so it has one try
            found = first_thresholds(self.weight, inputs, self.depth)
            kept = self.started.bool() | self.threshold.any()
            self.threshold.copy_(torch.where(kept, self.threshold, found))
        elif not (self.started or self.threshold.any()):
            if not (found := first_thresholds(self.weight, inputs, self.depth)).any():
                return
            self.threshold.copy_(found)
        self.started.fill_(1)
        self._may_start = False

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        """A state that does not say whether it had started, as the releases' don't, had."""
        if any(prefix + name in state for name in ("weight", "threshold", "leaves", "slopes")):
            started = state.setdefault(f"{prefix}started", torch.tensor(1.0))
            self._may_start = self.start_from_data and not (started.is_meta or started)
        super()._load_from_state_dict(state, prefix, *rest)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A release's pickle has none of the later options."""
        if "paths" not in state:
            state |= {"paths": None, "slopes": None}
            state |= dict.fromkeys(("oblivious", "start_from_data", "_may_start"), False)
            state["_buffers"]["started"] = torch.ones_like(state["_buffers"]["hard"])
        super().__setstate__(state)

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
