"""Grow one tree greedily from histograms, on numba, with each split on one binned unit.

A row's statistics are its count, its O gradients and its O curvatures, padded to a multiple of 4.
"""

from typing import Any

import numba
import numpy as np

from ..runtime.records import Array
from .compiling import kernel, vectorised

BINS = 256


@vectorised(4)
def _add_four(target: Any, source: Any) -> list[Any]:
    return [target + source]


@numba.njit(error_model="numpy", inline="always")
def _best_cut(
    histogram: Array, whole: Array, left: Array, outputs: int, ridge: float, fewest: int
) -> tuple[float, int]:
    """The most that a cut lowers the loss's quadratic model (twice over), and the last bin on its
    left. It lies halfway across any empty bins. This also empties the histogram."""
    best, cut, last, uncut = 0.0, 0, 0, 0.0
    for output in range(1, outputs + 1):
        uncut += whole[output] * whole[output] / (whole[outputs + output] + ridge)
    for index in range(len(left)):
        left[index] = 0
    for place in range(BINS):
        if histogram[place, 0] == 0:
            continue
        if left[0] >= fewest and whole[0] - left[0] >= fewest:
            gain = -uncut
            for output in range(1, outputs + 1):
                slope, bend = left[output], left[outputs + output]
                rest, rest_bend = whole[output] - slope, abs(whole[outputs + output] - bend)
                gain += slope * slope / (bend + ridge) + rest * rest / (rest_bend + ridge)
            if gain > best:
                best, cut = gain, (last + place - 1) >> 1
        for index in range(2 * outputs + 1):
            left[index] += histogram[place, index]
            histogram[place, index] = 0
        last = place
        if left[0] == whole[0]:
            break
    return best, cut


@kernel
def grow_tree(
    bins: Array,
    statistics: Array,
    outputs: int,
    rows: Array,
    offered: Array,
    ridge: float,
    fewest: int,
) -> tuple[Array, Array, Array]:
    """Split `rows` of `bins` (N, U), which it reorders, leaving `fewest` on each side. Each node
    chooses among its row of `offered` (nodes, M).

    It returns the statistics of every node and leaf, each offered unit's best gain (nodes, M), and
    each node's unit and last bin that goes left (nodes, 2): all of them, if no cut gains.
    """
    (nodes, choices), pitch = offered.shape, statistics.shape[1]
    histograms, left = np.zeros((choices, BINS, pitch), np.float32), np.zeros(pitch, np.float32)
    sums, ends = np.zeros((2 * nodes + 1, pitch), np.float32), np.zeros((2 * nodes + 1, 2), np.intp)
    gains, splits = np.zeros((nodes, choices)), np.zeros((nodes, 2), np.intp)
    values, counts = np.intp(statistics.ctypes.data), np.intp(histograms.ctypes.data)
    totals, size = np.intp(sums.ctypes.data), 4 * pitch
    ends[0, 1] = len(rows)
    for node in range(2 * nodes + 1):
        start, end = ends[node, 0], ends[node, 1]
        own = rows[start:end]
        for offset in range(0, size, 16):
            for row in own:
                _add_four((totals + node * size + offset, values + row * size + offset))
        if node >= nodes:
            continue
        best, unit, cut = 0.0, offered[node, 0], BINS - 1
        if len(own) >= 2 * fewest:
            for offset in range(0, size, 16):
                for row in own:
                    for choice in range(choices):
                        place = choice * BINS + bins[np.uintp(row), np.uintp(offered[node, choice])]
                        _add_four((counts + place * size + offset, values + row * size + offset))
            for choice in range(choices):
                gain, at = _best_cut(histograms[choice], sums[node], left, outputs, ridge, fewest)
                gains[node, choice] = gain
                if gain > best:
                    best, unit, cut = gain, offered[node, choice], at
        splits[node, 0], splits[node, 1], count = unit, cut, 0
        for index in range(len(own)):  # with no branch to guess
            moved = own[index]
            own[index], own[np.uintp(count)] = own[np.uintp(count)], moved
            count += bins[np.uintp(moved), unit] <= cut
        ends[2 * node + 1, 0], ends[2 * node + 1, 1] = start, start + count
        ends[2 * node + 2, 0], ends[2 * node + 2, 1] = start + count, end
    return sums, gains, splits


@kernel
def add_tree(bins: Array, splits: Array, leaves: Array, outputs: Array) -> None:
    """Add the leaf (nodes + 1, O) that each row of `bins` reaches to `outputs` (O, N)."""
    nodes = len(splits)
    for row in range(len(bins)):
        node = 0
        while node < nodes:
            node = 2 * node + 1 + (bins[row, splits[node, 0]] > splits[node, 1])
        for output in range(len(outputs)):
            outputs[output, row] += leaves[node - nodes, output]
