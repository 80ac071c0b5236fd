"""Draw one tree of a forest: its splits, how many rows each leaf gets, and one row's path."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .runtime.forest import GreedyForest
from .runtime.records import Array, require
from .runtime.tabular.estimator import FrozenEstimator
from .runtime.tabular.network import FrozenNetwork
from .runtime.tabular.rules import condition

_WRITTEN, _DRAWN = 4, 10  # levels whose splits, and whose branches, are all shown
_TERMS = 3  # the largest of a split, which are written out
_USED, _UNUSED, _PATH = "#4878a8", "#cccccc", "#d9541e"


class _Tree(NamedTuple):
    depth: int
    split: Callable[[int], str]  # of a node, in heap order
    leaf: Callable[[int], str]
    reached: Callable[[Any], Array]  # the leaves of some rows


def draw_tree(
    forest: Any,
    inputs: Any,
    tree: int = 0,
    sample: Any = None,
    names: Sequence[str] | None = None,
) -> Figure:
    """A matplotlib figure of one tree. Save it with `savefig`, or show it in a notebook.

    A row goes right where a split is true. Branches are as thick as their share of the rows, and
    bars give each leaf's. Below the first four levels, only the sample's splits are written.

    Args:
        forest: A `NeuralForest`, a fitted estimator, or a frozen form of either. Of a frozen
            network, it draws the last forest.
        inputs: Rows that `forest` takes.
        tree: Which tree to draw.
        sample: A row, or its place among the inputs. Its path is marked.
        names: Of the features that the splits weigh. An estimator has its own.
    """
    frozen = forest.arrays() if hasattr(forest, "arrays") else getattr(forest, "frozen_", forest)
    if not isinstance(frozen, GreedyForest | FrozenNetwork | FrozenEstimator):
        raise TypeError(
            f"cannot draw a {type(forest).__name__}: give a NeuralForest, a fitted estimator, or "
            "what freeze(network) returns"
        )
    count = len((frozen if isinstance(frozen, GreedyForest) else frozen.forest).leaves)
    require(0 <= tree < count, f"tree is {tree}, not from 0 to {count - 1}")
    own = (
        _of_estimator(frozen, tree)
        if isinstance(frozen, FrozenEstimator)
        else _of_network(frozen, tree, names)
    )
    reached, leaf = own.reached(inputs), None
    require(len(reached), "there are no rows to count: give at least one")
    if isinstance(sample, int | np.integer):
        require(-len(reached) <= sample < len(reached), f"the inputs have no row {sample}")
        leaf = int(reached[int(sample)])
    elif sample is not None:
        require(len(found := own.reached(sample)) == 1, f"sample has {len(found)} rows, not one")
        leaf = int(found[0])
    shares = np.bincount(reached, minlength=2**own.depth) / len(reached)
    figure = Figure(figsize=(np.clip(2**own.depth, 6, 13), 2.2 + 0.95 * own.depth), layout="tight")
    above, below = figure.subplots(2, sharex=True, height_ratios=[own.depth, 1.3])
    _draw_branches(above, own, shares, leaf)
    _draw_leaves(below, own, shares, leaf)
    used = f"{len(reached):,} rows reach {np.count_nonzero(shares):,} of its {len(shares):,} leaves"
    above.set_title(f"Tree {tree}: {used}. True goes right", fontsize=10)
    return figure


def _of_network(frozen: GreedyForest | FrozenNetwork, tree: int, names: Any) -> _Tree:
    forest = frozen if isinstance(frozen, GreedyForest) else frozen.forest
    names = [f"x{index}" for index in range(forest.in_features)] if names is None else list(names)
    require(len(names) == forest.in_features, f"the splits need {forest.in_features} names")

    def split(node: int) -> str:
        index = (node + 1).bit_length() - 1 if forest.oblivious else node
        weights = forest.splits[tree, index].astype(float)
        order = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)]
        terms = [f"{weights[at]:+.3g} {names[at]}" for at in order[:_TERMS]]
        terms += [f"+ {len(order) - _TERMS} more"] * (len(order) > _TERMS)
        return "\n".join([*(terms or "0"), f"> {forest.thresholds[tree, index]:.3g}"])

    def leaf(index: int) -> str:
        values = forest.leaves[tree, index]
        if forest.linear:
            return "linear"
        if len(values) < forest.out_features:
            return f"{values[0] * forest.scale[tree % forest.out_features]:+.3g}"
        return _leaf_text(values * forest.scale, [f"out {at}" for at in range(len(values))])

    def reached(rows: Any) -> Array:
        plain = rows.detach().cpu().double().numpy() if hasattr(rows, "detach") else rows
        return frozen.apply(plain)[..., tree].ravel()

    return _Tree(forest.depth, split, leaf, reached)


def _of_estimator(frozen: FrozenEstimator, tree: int) -> _Tree:
    forest = frozen.forest
    outputs = frozen.classes.tolist() or [f"out {at}" for at in range(len(frozen.scale))]

    def split(node: int) -> str:
        parts = forest.units[tree, node], forest.weights[tree, node]
        text = condition(frozen.schema, frozen.encoding, *parts)
        return "no split" if isinstance(text, bool) else textwrap.fill(text, 24, max_lines=6)

    def reached(rows: Any) -> Array:
        alone = not hasattr(rows, "keys") and np.ndim(rows) == 1 and not hasattr(rows[0], "keys")
        return frozen.apply([list(rows)] if alone else rows)[:, tree]

    return _Tree(
        forest.depth,
        split,
        lambda index: _leaf_text(forest.leaves[tree, index] * frozen.scale, outputs),
        reached,
    )


def _leaf_text(values: Array, outputs: list[Any]) -> str:
    """What a leaf adds to its one output, or to the one that it favours."""
    name = f"\n{outputs[values.argmax()]}"[:13] if len(values) > 1 else ""
    return f"{values.max():+.3g}{name}"


def _draw_branches(axes: Any, tree: _Tree, shares: Array, leaf: int | None) -> None:
    """Leaf n lies at x = n, and level l at y = -l."""

    def point(level: int, place: int) -> tuple[float, int]:
        return (place + 0.5) * 2 ** (tree.depth - level) - 0.5, -level

    for level in range(1, min(tree.depth, _DRAWN) + 1):
        mass = shares.reshape(2**level, -1).sum(1)
        lines = [[point(level - 1, place // 2), point(level, place)] for place in range(2**level)]
        colours = np.where(mass > 0, _USED, _UNUSED).tolist()
        axes.add_collection(LineCollection(lines, linewidths=0.5 + 10 * mass, colors=colours))
    path = [] if leaf is None else [(n, leaf >> (tree.depth - n)) for n in range(tree.depth + 1)]
    if path:
        axes.plot(*zip(*(point(*node) for node in path), strict=True), color=_PATH, gid="path")
    written = [(n, place) for n in range(min(tree.depth, _WRITTEN)) for place in range(2**n)]
    for level, place in dict.fromkeys(written + path[:-1]):
        edge = _PATH if (level, place) in path else _USED
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": edge}
        style = {"ha": "center", "va": "center", "fontsize": 7, "parse_math": False}
        axes.text(*point(level, place), tree.split(2**level - 1 + place), bbox=box, **style)
    axes.set(xlim=(-0.5, len(shares) - 0.5), ylim=(-tree.depth, 0.5))
    axes.set_axis_off()


def _draw_leaves(axes: Any, tree: _Tree, shares: Array, leaf: int | None) -> None:
    axes.stairs(shares, np.arange(len(shares) + 1) - 0.5, fill=True, color=_USED, gid="use")
    axes.set(xlabel="Leaf", ylabel="Rows")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if tree.depth <= _WRITTEN:
        texts = [f"{index}\n{tree.leaf(index)}" for index in range(len(shares))]
        axes.set_xticks(range(len(shares)), texts, fontsize=7, parse_math=False)
    if leaf is not None:
        axes.bar(leaf, shares[leaf], 1, color=_PATH, edgecolor=_PATH)
        reaches = f"The sample reaches leaf {leaf}: {' for '.join(tree.leaf(leaf).splitlines())}"
        axes.set_xlabel(f"Leaf. {reaches}", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
