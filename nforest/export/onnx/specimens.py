"""The ONNX twin of the runtime's specimens: a table with a row for each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...runtime.finder.finder import FARTHEST
from ...runtime.finder.frozen import SHIFT
from ...runtime.finder.specimens import ALIKE, LESSER, NEAR
from .frames import length, times
from .graph import Value, f32


class Specimens(NamedTuple):
    """The table's columns. Those of one number a row are (N, 1)."""

    centres: Value
    axes: Value
    aspects: Value
    logits: Value

    @staticmethod
    def of(table: Value) -> "Specimens":
        return Specimens(*table.graph.add("Split", [table, [2, 2, 1, 1]], 4, axis=1))

    def table(self) -> Value:
        return self.centres.graph.Concat(*self, axis=1)

    def sides(self) -> Value:
        """(N, 2) width and height."""
        longer = length(self.axes).reshape(-1, 1) / self.axes.graph.Max(self.aspects, 1)
        return longer * self.aspects.affine([[1, 0]], [0, 1])

    def corrected(self, outputs: Value) -> "Specimens":
        """Moved as either network's outputs say."""
        graph, moves = outputs.graph, outputs.part(SHIFT, SHIFT + 4, 1).clip(-FARTHEST, FARTHEST)
        growth, turn = moves.part(2, 3, 1), moves.part(3, 4, 1)
        change = graph.Exp(growth) * graph.Concat(graph.Cos(turn), graph.Sin(turn), axis=1)
        centres = self.centres + times(self.axes, moves.part(0, 2, 1))
        return self._replace(centres=centres, axes=times(self.axes, change))


NONE = np.zeros((0, 6), np.float32)


def if_any(table: Value, function: Callable[[], Value], otherwise: np.ndarray = NONE) -> Value:
    """Runtimes differ in what their operators make of no rows, so none is given any."""
    graph = table.graph
    some = table.sides().take(0) > 0
    return graph.choose(some, lambda: [function()], lambda: [graph.Identity(otherwise)])[0]


def best_first(merit: Value) -> Value:
    """The order of (N, 1) merits."""
    flat = merit.reshape(-1)
    return flat.graph.add("TopK", [flat, flat.graph.Shape(flat)], 2)[1]


def peaks(table: Value) -> Value:
    """Those that have no better one of much the same place, size and heading."""
    found = Specimens.of(table)
    reach = length(found.axes).reshape(-1, 1)
    near = (length(_gaps(found.centres)) < reach * NEAR) & (
        length(_gaps(found.axes)) < reach * ALIKE
    )
    large = reach.reshape(-1) > reach * LESSER
    beaten = table.graph.floats(near & large & (found.logits.reshape(-1) > found.logits))
    return table.where(beaten.sum(1) < 1)


def _gaps(points: Value) -> Value:
    """(N, N, 2) from each point to each."""
    return points - points.reshape(-1, 1, 2)


def distinct(table: Value, merit: Value, share: float) -> Value:
    """Row numbers from the best down, without those that lie in a better one or round it."""
    graph, order = table.graph, best_first(merit)
    ranked, count = Specimens.of(table.take(order)), table.sides().take(0)
    sizes, rows = length(ranked.axes).reshape(-1, 1), graph.Range(0, count, 1)
    local = times(_gaps(ranked.centres), (ranked.axes * f32([1, -1]) / sizes).reshape(-1, 1, 2))
    holds = graph.floats(abs(local) < (ranked.sides() * share).reshape(-1, 1, 2)).sum(2) > 1
    same = holds | (holds.transpose(1, 0) & (sizes.reshape(-1) < sizes * 2))
    ousts = graph.floats(same & (rows > rows.reshape(-1, 1)))

    def thin(row: Value, free: Value) -> list[Value]:
        ousted = ousts.take(row.indices()) * free.take(row.indices())
        return [row + 1 < count, row + 1, graph.Relu(free - ousted)]

    return order.where(graph.repeat(thin, np.True_, 0, rows * 0 + 1)[1] > 0)
