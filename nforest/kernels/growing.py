"""Grow one tree greedily from histograms, with each split on one binned unit.

A row's statistics are its count, its O gradients and its O curvatures, padded to a multiple of 4.
"""

from typing import Any

import numpy as np

from .jit import helper, kernel
from .pointers import at, pointer
from .vectors import load, store

BINS = 256


@helper
def _accumulate(sums: Any, values: Any, pitch: int) -> None:
    for index in range(0, pitch, 4):
        store(sums, index, load(sums, index, 4) + load(values, index, 4))


@helper
def _best_cut(
    histogram: Any, whole: Any, left: Any, pitch: int, outputs: int, ridge: float, fewest: int
) -> tuple[float, int]:
    """The most that a cut lowers the loss's quadratic model (twice over), and the last bin on its
    left. It lies halfway across any empty bins. This also empties the histogram."""
    best, cut, last, uncut = 0.0, 0, 0, 0.0
    for output in range(1, outputs + 1):
        uncut += whole[output] * whole[output] / (whole[outputs + output] + ridge)
    for index in range(pitch):
        left[index] = 0
    for place in range(BINS):
        own = at(histogram, place * pitch)
        if own[0] == 0:
            continue
        if left[0] >= fewest and whole[0] - left[0] >= fewest:
            gain = -uncut
            for output in range(1, outputs + 1):
                slope, bend = left[output], left[outputs + output]
                rest, rest_bend = whole[output] - slope, abs(whole[outputs + output] - bend)
                gain += slope * slope / (bend + ridge) + rest * rest / (rest_bend + ridge)
            if gain > best:
                best, cut = gain, (last + place - 1) >> 1
        _accumulate(left, own, pitch)
        zeros = load(own, 0, 4) * np.float32(0)
        for index in range(0, pitch, 4):
            store(own, index, zeros)
        last = place
        if left[0] == whole[0]:
            break
    return best, cut


@kernel
def grow_tree(
    bins: Any,
    statistics: Any,
    outputs: int,
    rows: Any,
    offered: Any,
    ridge: float,
    fewest: int,
    histograms: Any,
    ends: Any,
    sums: Any,
    gains: Any,
    splits: Any,
) -> None:
    """Split `rows` of `bins` (N, U), which it reorders, leaving `fewest` on each side.

    Each node chooses among its row of `offered` (nodes, M). The rest start at zero: `histograms`
    (M + 1, BINS, pitch) and `ends` (2 nodes + 1, 2) are scratch. `sums` (2 nodes + 1, pitch) gets
    the statistics of every node and leaf, `gains` (nodes, M) each offered unit's best, and `splits`
    (nodes, 2) the unit and the last bin that goes left: all of them, if no cut gains.
    """
    (nodes, choices), features, pitch = offered.shape, bins.shape[1], statistics.shape[1]
    table, values = pointer(bins.ctypes.data, np.uint8), pointer(statistics.ctypes.data, np.float32)
    counts, totals = (
        pointer(histograms.ctypes.data, np.float32),
        pointer(sums.ctypes.data, np.float32),
    )
    order, left = pointer(rows.ctypes.data, np.int64), at(counts, choices * BINS * pitch)
    ends[0, 1] = len(rows)
    for node in range(2 * nodes + 1):
        start, end, whole = ends[node, 0], ends[node, 1], at(totals, node * pitch)
        for index in range(start, end):
            _accumulate(whole, at(values, order[index] * pitch), pitch)
        if node >= nodes:
            continue
        own = at(pointer(offered.ctypes.data, np.int64), node * choices)
        best, unit, cut = 0.0, own[0], BINS - 1
        if end - start >= 2 * fewest:
            for index in range(start, end):
                row, own_values = (
                    at(table, order[index] * features),
                    at(values, order[index] * pitch),
                )
                for lane in range(0, pitch, 4):
                    added = load(own_values, lane, 4)
                    for choice in range(choices):
                        place = (choice * BINS + row[own[choice]]) * pitch + lane
                        store(counts, place, load(counts, place, 4) + added)
            for choice in range(choices):
                histogram = at(counts, choice * BINS * pitch)
                gain, found = _best_cut(histogram, whole, left, pitch, outputs, ridge, fewest)
                gains[node, choice] = gain
                if gain > best:
                    best, unit, cut = gain, own[choice], found
        splits[node, 0], splits[node, 1], middle = unit, cut, start
        for index in range(start, end):  # with no branch to guess
            moved = order[index]
            order[index], order[middle] = order[middle], moved
            middle += table[moved * features + unit] <= cut
        ends[2 * node + 1, 0], ends[2 * node + 1, 1] = start, middle
        ends[2 * node + 2, 0], ends[2 * node + 2, 1] = middle, end


@kernel
def add_tree(bins: Any, splits: Any, leaves: Any, outputs: Any) -> None:
    """Add the leaf (nodes + 1, O) that each row of `bins` reaches to `outputs` (O, N)."""
    nodes = len(splits)
    for row in range(len(bins)):
        node = 0
        while node < nodes:
            node = 2 * node + 1 + (bins[row, splits[node, 0]] > splits[node, 1])
        for output in range(len(outputs)):
            outputs[output, row] += leaves[node - nodes, output]
