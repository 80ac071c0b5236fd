"""Train several forests, each checked on rows that it does not learn from, and join them."""

import dataclasses
import functools
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
from threadpoolctl import ThreadpoolController

from ..runtime.records import Array
from ..runtime.tabular.sparse_forest import SparseForest
from .copies import FEWEST_TO_HOLD_OUT
from .growing import NEVER, Bins, Booster
from .objective import LogLoss, Objective, Recipe, Rows, calibrate
from .routing import hard_outputs
from .tuning import tune

_PARTS, _MOST_HELD_OUT = 8, 10_000
_ENOUGH_HELD_OUT = 500
_ROWS_A_LEAF, _ALWAYS_ALLOWED_DEPTH = 50, 3  # small tables do better with shallow trees
_PATIENCE = 24  # trees
_TOTAL_SHRINKAGE, _MOST_SHRINKAGE = 20, 0.6  # of the first try: over all trees, and of one


def fit_committee(
    rows: Rows,
    groups: Array,
    validation: Rows | None,
    objective: Objective,
    recipe: Recipe,
    rng: np.random.Generator,
) -> tuple[SparseForest, float, Array]:
    """One forest, and the gain and bias (O,) that turn its sums into outputs."""
    start = objective.link(np.average(rows.targets, 1, rows.weights, keepdims=True))
    depth, supported = recipe.depth, int(np.log2(1 + rows.weights.sum() / _ROWS_A_LEAF))
    recipe = dataclasses.replace(recipe, depth=min(depth, max(supported, _ALWAYS_ALLOWED_DEPTH)))
    if validation or len(rows) < FEWEST_TO_HOLD_OUT:
        parts = [(rows, validation or rows)] * recipe.folds
    else:
        parts = _folds(rows, groups, recipe.folds, rng)
    bins, rngs = Bins(rows.units), rng.spawn(len(parts))
    with ThreadPoolExecutor(min(len(parts), _threads())) as pool:
        boosters = list(pool.map(lambda p: Booster(p[0], p[1], bins, objective, start), parts))
        grown = _grown(boosters, recipe, rngs, pool)
        tuned = functools.partial(tune, objective=objective, start=start, recipe=recipe)
        forests = list(pool.map(tuned, grown, *zip(*parts, strict=True), rngs))
    joined = SparseForest(
        *(np.concatenate([getattr(f, n) for f in forests]) for n in ("units", "weights", "leaves"))
    )
    gain, bias = 1.0, start
    if isinstance(objective, LogLoss) and validation:
        sums = hard_outputs(joined, validation.units).T / recipe.folds
        gain, bias = calibrate(sums, start, validation)
    elif isinstance(objective, LogLoss) and len(rows) >= FEWEST_TO_HOLD_OUT:
        held = [part for _, part in parts[: recipe.folds]]
        outputs = [hard_outputs(f, part.units) for f, part in zip(forests, held, strict=True)]
        gain, bias = calibrate(np.concatenate(outputs).T, start, Rows.joined(held))
    return _deepened(joined, depth), gain / recipe.folds, bias[:, 0].astype(float)


def _deepened(forest: SparseForest, depth: int) -> SparseForest:
    """The same outputs from trees of `depth`, whose last levels send every row left."""
    nodes = forest.units.shape[1]
    added = ((0, 0), (0, 2**depth - 1 - nodes), (0, 0))
    weights = np.pad(forest.weights, added)
    weights[:, nodes:, -1] = NEVER
    leaves = forest.leaves.repeat(2 ** (depth - forest.depth), 1)
    return SparseForest(np.pad(forest.units, added), weights, leaves)


def _folds(
    rows: Rows, groups: Array, folds: int, rng: np.random.Generator
) -> list[tuple[Rows, Rows]]:
    """The rows that each forest learns from and is checked on, by whole groups. Every class, or
    range of the first target, is spread evenly. A small table gives further folds, to choose the
    steps' length by."""
    targets = rows.targets[:, np.unique(groups, return_index=True)[1]]
    total = targets.shape[1]
    count = min(max(folds, _PARTS, len(rows) // _MOST_HELD_OUT), total)
    strata = targets.argmax(0) if np.isin(targets, (0, 1)).all() else targets[0]
    order = np.lexsort((rng.random(total), targets[0], strata))
    part = ((order.argsort() + rng.integers(count)) % count)[groups]
    wanted = np.clip(_ENOUGH_HELD_OUT * count // len(rows), folds, max(folds, count))
    chosen = (part == fold % count for fold in range(wanted))
    return [(rows.take(np.flatnonzero(~x)), rows.take(np.flatnonzero(x))) for x in chosen]


def _grown(
    boosters: list[Booster], recipe: Recipe, rngs: list[np.random.Generator], pool: Executor
) -> list[SparseForest]:
    """Grow once more if the held rows' loss was lowest long before the last tree, or was still
    falling fast: with shorter or longer steps, so that every tree is of use."""
    trees, folds = recipe.trees, recipe.folds

    def grow(count: int, shrinkage: float, patience: int) -> tuple[list[SparseForest], Array]:
        found = pool.map(
            lambda b, r: b.grow(recipe, shrinkage, patience, r), boosters[:count], rngs
        )
        forests, curves = zip(*found, strict=True)
        return list(forests[:folds]), np.array(curves)

    shrinkage = min(_TOTAL_SHRINKAGE / trees, _MOST_SHRINKAGE)
    forests, curves = grow(len(boosters), shrinkage, _PATIENCE)
    losses = curves.sum(0)
    if (share := (losses.argmin() + 1) / trees) < 0.7:
        return grow(folds, shrinkage * max(share, 0.1), trees)[0]
    if losses[-1] < 0.97 * losses[3 * (trees - 1) // 4] and shrinkage < _MOST_SHRINKAGE:
        bolder, bolder_curves = grow(folds, min(2 * shrinkage, _MOST_SHRINKAGE), trees)
        if bolder_curves[:, -1].sum() < curves[:folds, -1].sum():
            return bolder
    return forests


@functools.cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _threads() -> int:
    """As many as scikit-learn's own OpenMP code may use, so that the same limits hold."""
    return min((pool["num_threads"] for pool in _openmp().info()), default=1)
