"""Send rows down oblique trees: along every path, along the greedy one, or along a few."""

import contextlib
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .lookups import dots, is_symbolic, weighted_sums

_SATURATED = 16.0  # larger logits only make denormal numbers, which are slow
_TOP = 63  # nodes of a tree. One matrix product scores them all sooner than a few are gathered
_VALUES = 1 << 21  # that a descent holds at a time


class Reach(NamedTuple):
    """The share of each row that ends in each of K leaves of each tree."""

    shares: Tensor  # (..., K, trees)
    leaves: Tensor | None = None  # (..., K, trees), or None for all of them in order

    def pick(self, table: Tensor) -> Tensor:
        """(leaves, trees, C) to what lines up with the shares: (..., K, trees, C)."""
        if self.leaves is None:
            return table
        return functional.embedding(_flat(self.leaves, table.shape[1]), table.flatten(0, 1))

    def each_tree(self, table: Tensor) -> Tensor:
        """(leaves, trees, C) to its weighted sum over leaves: (..., trees, C)."""
        if self.leaves is None:
            return torch.einsum("...lt,ltc->...tc", self.shares, table)
        return (self.shares[..., None] * self.pick(table)).sum(-3)

    def total(self, table: Tensor) -> Tensor:
        """(leaves, trees, C) to its weighted sum over leaves and trees: (..., C)."""
        if self.leaves is None:
            return self.shares.flatten(-2) @ table.flatten(0, 1)
        count = self.leaves.shape[-2] * table.shape[1]
        places = _flat(self.leaves, table.shape[1]).reshape(-1, count)
        sums = weighted_sums(self.shares.reshape(-1, count), table.flatten(0, 1), places)
        return sums.reshape(*self.leaves.shape[:-2], table.shape[2])


class Splits(NamedTuple):
    """In heap order, or one for each level if the trees are oblivious."""

    weight: Tensor  # (splits, trees, F)
    threshold: Tensor  # (splits, trees)
    depth: int

    @property
    def oblivious(self) -> bool:
        return self.weight.shape[0] == self.depth

    def all_paths(self, inputs: Tensor, temperature: Tensor, hard: Tensor | float) -> Reach:
        """GNF's Eqs. 6 and 7."""
        inputs, bias = inputs / temperature, -self.threshold / temperature
        scores = functional.linear(inputs, self.weight.flatten(0, 1), bias.flatten())
        scores = scores.reshape(*scores.shape[:-1], *bias.shape)  # unflatten traces to one size
        right = _sigmoid(scores)
        with torch.no_grad():
            jump = (scores.sign().relu_() - right).mul_(hard)
        sizes = [1 if self.oblivious else 2**level for level in range(self.depth)]
        levels = (right + jump).split(sizes, dim=-2)
        reach = torch.ones_like(levels[0])
        for level in levels:
            onward = reach * level
            reach = torch.stack([reach - onward, onward], dim=-2).flatten(-3, -2)
        return Reach(reach)

    def few_paths(
        self, inputs: Tensor, paths: int, temperature: Tensor, hard: Tensor | float
    ) -> Reach:
        """The greedy path, and those that leave it at its least sure nodes and go on greedily.
        Only those nodes are soft, so only they get a gradient."""
        rows = self._rows(inputs)
        with _full_precision(rows):
            leaves, nodes, away = self._descend(rows, paths)
            scores = self.scores(rows, nodes)
        turning = _sigmoid(scores * away / temperature)
        turning = turning - turning.detach() * hard
        staying, shares = torch.ones_like(turning[:, 0]), []
        for turn in turning.unbind(1):
            shares.append(staying * turn)
            staying = staying - shares[-1]
        shape = (*inputs.shape[:-1], paths, self.weight.shape[1])
        return Reach(torch.stack([staying, *shares], 1).reshape(shape), leaves.reshape(shape))

    def greedy_leaves(self, inputs: Tensor) -> Tensor:
        """(..., F) to (..., trees)."""
        rows = self._rows(inputs)
        with _full_precision(rows):
            leaves = self._descend(rows, 1)[0]
        return leaves.reshape(*inputs.shape[:-1], self.weight.shape[1])

    def scores(self, rows: Tensor, nodes: Tensor) -> Tensor:
        """Of rows (N, F) at their own nodes (N, K, trees). Over 0, a row goes right."""
        places = _flat(nodes, self.weight.shape[1]).flatten(1)
        products = dots(rows, self.weight.flatten(0, 1), places)
        thresholds = self.threshold.flatten().index_select(0, places.flatten())
        return (products.flatten() - thresholds).reshape(nodes.shape)

    def node_at(self, level: int, place: Tensor) -> Tensor:
        """The split of a path that is at `place`, counted from the left of its level."""
        return torch.full_like(place, level) if self.oblivious else place + (2**level - 1)

    @property
    def rows_at_once(self) -> int:
        return max(1, _VALUES // (self.weight.shape[1] * max(self.weight.shape[2], _TOP)))

    def _rows(self, inputs: Tensor) -> Tensor:
        return inputs.reshape(-1, self.weight.shape[2]).to(self.weight.dtype)

    def _descend(self, rows: Tensor, paths: int) -> tuple[Tensor, ...]:
        """The paths' leaves (N, paths, trees). With several, also the nodes at which all but the
        first turn away, from the root down, and the sign of a score that would turn that way."""
        still = Splits(self.weight.detach(), self.threshold.detach(), self.depth)
        if is_symbolic() or len(rows) <= self.rows_at_once:
            return still._descend_at_once(rows.detach(), paths)
        parts = [still._descend_at_once(x, paths) for x in rows.detach().split(self.rows_at_once)]
        return tuple(map(torch.cat, zip(*parts, strict=True)))

    def _descend_at_once(self, rows: Tensor, paths: int) -> tuple[Tensor, ...]:
        count = self.depth if self.oblivious else _TOP
        weight, threshold = self.weight[:count], self.threshold[:count]
        top = functional.linear(rows, weight.flatten(0, 1)) - threshold.flatten()
        top = top.reshape(-1, *threshold.shape)
        leaf, nodes, scores = self._follow(rows, top, None)
        if paths == 1:
            return (leaf,)
        sureness = torch.stack(scores, -1)[:, 0].abs()
        levels = sureness.topk(paths - 1, largest=False).indices.sort().values.transpose(1, 2)
        went_right = torch.cat(scores, 1).gather(1, levels) > 0
        leaves = torch.cat([leaf, self._follow(rows, top, levels)[0]], 1)
        return leaves, torch.cat(nodes, 1).gather(1, levels), 1 - 2 * went_right.to(rows.dtype)

    def _follow(
        self, rows: Tensor, top: Tensor, turns: Tensor | None
    ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """The leaves, and each level's nodes and scores, of paths that are greedy but at the levels
        `turns` (N, K, trees). `top` has the scores of the first nodes."""
        place = torch.zeros_like(top[:, :1] if turns is None else turns, dtype=torch.long)
        nodes, scores = [], []
        for level in range(self.depth):
            node = self.node_at(level, place)
            if self.oblivious or 2**level <= _TOP:
                score = top.gather(1, node)
            else:
                score = self.scores(rows, node)
            right = score > 0 if turns is None else (score > 0) ^ (turns == level)
            place = 2 * place + right.long()
            nodes.append(node)
            scores.append(score)
        return place, nodes, scores


def _flat(places: Tensor, trees: int) -> Tensor:
    return places * trees + torch.arange(trees, device=places.device)


def _sigmoid(scores: Tensor) -> Tensor:
    return functional.hardtanh(scores, -_SATURATED, _SATURATED).sigmoid()


def _full_precision(rows: Tensor) -> contextlib.AbstractContextManager[object]:
    """Under autocast, some rows would take other paths than in the frozen forest."""
    if rows.is_meta or not torch.is_autocast_enabled(rows.device.type):
        return contextlib.nullcontext()
    return torch.autocast(rows.device.type, enabled=False)
