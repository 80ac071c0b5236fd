"""Write a tree's splits in the names, measures and levels of a table's own columns."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..records import Array
from .columns import Column, Schema
from .network import Encoding


def rank_names(schema: Schema, encoding: Encoding) -> list[str]:
    """What each unit is called in a split on several."""
    names, seen = [], Counter[int]()
    for index, (knots, _) in zip(encoding.columns.tolist(), encoding.curves, strict=True):
        name = schema.columns[index].name
        seen[index] += len(knots) > 1
        order = f"rank{seen[index]}" if seen[index] > 1 else "rank"
        names.append(f"{order if len(knots) > 1 else 'missing'}({name})")
    return names


def tree_text(
    schema: Schema,
    encoding: Encoding,
    units: Array,
    weights: Array,
    leaves: Array,
    classes: Array,
    max_depth: int | None,
) -> str:
    """Nested "if" and "else". A split that sends every row one way is left out."""

    def lines(node: int, level: int) -> Iterator[str]:
        indent = "    " * level
        if node >= len(units):
            yield f"{indent}add {_leaf(leaves[node - len(units)], classes)}"
        elif isinstance(text := condition(schema, encoding, units[node], weights[node]), bool):
            yield from lines(2 * node + 1 + text, level)
        elif level == max_depth:
            yield f"{indent}..."
        else:
            yield f"{indent}if {text}:"
            yield from lines(2 * node + 2, level + 1)
            yield f"{indent}else:"
            yield from lines(2 * node + 1, level + 1)

    return "\n".join(lines(0, 0))


def condition(schema: Schema, encoding: Encoding, units: Array, weights: Array) -> str | bool:
    """What sends a row right at one node, or the way that every row goes."""
    names, used = rank_names(schema, encoding), np.flatnonzero(weights[:-1])
    own, factors, threshold = units[used], weights[used], float(weights[-1])
    if len(used) > 1:
        return _oblique([names[unit] for unit in own], factors, threshold)
    if len(used) == 0:
        return threshold < 0
    column, (knots, values) = schema.columns[encoding.columns[own[0]]], encoding.curves[own[0]]
    had_gaps = column.kind == "category" or f"missing({column.name})" in names
    missing = encoding.missing[own[0]] if had_gaps else None
    return _single(column, knots, values, missing, factors[0], threshold)


def _leaf(values: Array, classes: Array) -> str:
    if len(classes) == 2:
        return f"{values[1] - values[0]:+.5g} to the log-odds of {classes[1]}"
    if len(classes):
        return ", ".join(f"{v:+.5g} to {name}" for v, name in zip(values, classes, strict=True))
    return ", ".join(f"{value:+.5g}" for value in values)


def _oblique(names: list[str], factors: Array, threshold: float) -> str:
    size = np.abs(factors).max()
    terms = [
        f"{'-' if factor < 0 else '+'} {abs(factor) / size:.3f} * {name}"
        for factor, name in zip(factors, names, strict=True)
    ]
    return f"{' '.join(terms).removeprefix('+ ')} > {threshold / size:.4f}"


def _single(
    column: Column,
    knots: Array,
    values: Array,
    missing: float | None,
    factor: float,
    threshold: float,
) -> str | bool:
    """Gaps are mentioned if the column had any, and they go otherwise than the words suggest."""
    passes = factor * values > threshold
    gap_passes = missing is not None and bool(factor * missing > threshold)
    if passes.all() or not passes.any():
        if missing is None or gap_passes == passes[0]:
            return bool(passes[0])
        return f"{column.name} is {'missing' if gap_passes else 'not missing'}"
    if column.kind == "category":
        listed = passes[1:] != passes[0]  # the first knot stands for every other level
        levels = ", ".join(repr(level) for level, x in zip(column.levels, listed, strict=True) if x)
        if passes[0]:
            return f"{column.name} not in {{{levels}}}{'' if gap_passes else ' and not missing'}"
        text = f"{column.name} in {{{levels}}}"
    elif column.kind == "flag":
        text = f"{column.name} is {bool(passes[-1])}"
    else:
        at = int(np.flatnonzero(passes != passes[0])[0])
        step, rise = knots[at] - knots[at - 1], values[at] - values[at - 1]
        cut = knots[at - 1] + step * (threshold / factor - values[at - 1]) / rise
        text = f"{column.name} {'>' if passes[-1] else '<'} {_measure(column, cut, step)}"
    return f"{text} or missing" if gap_passes else text


def _measure(column: Column, value: float, step: float) -> str:
    """To a hundredth of the `step` between the knots on either side."""
    if column.kind == "time":
        return str(np.datetime64(round(value), "s"))
    rounded = round(value, 2 - int(np.floor(np.log10(step))))
    return f"{rounded:.15g}{' seconds' if column.kind == 'duration' else ''}"
