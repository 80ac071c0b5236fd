"""Grow one landmark's Hough forest (CCL, section 3.2)."""

import numba
import numpy as np

from nforest.runtime.records import Array

_VOTERS = 1500  # samples of a node that choose its split
_BINS = 64  # of a pixel difference, each 8 grey levels wide


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _best_split(
    greys: Array, targets: Array, members: Array, tries: int, bins: Array, out: Array
) -> None:
    """Of `tries` random pairs of pixels, the pair and threshold that best part `targets` (n, 2)."""
    count, pixels, best = len(members), greys.shape[1], -1.0
    total_x, total_y = targets[:count, 0].sum(), targets[:count, 1].sum()
    for _ in range(tries):
        first, second = np.uint32(np.random.randint(pixels)), np.uint32(np.random.randint(pixels))
        bins[:] = 0
        for i in range(count):  # unsigned indices spare numba's test for negative ones
            values = greys[np.uint32(members[i])]
            place = np.uint32((np.int64(values[first]) - np.int64(values[second]) + 255) >> 3)
            bins[place, 0] += 1
            bins[place, 1] += targets[i, 0]
            bins[place, 2] += targets[i, 1]
        left, x, y = 0.0, 0.0, 0.0
        for cut in range(_BINS - 1):
            left, x, y = left + bins[cut, 0], x + bins[cut, 1], y + bins[cut, 2]
            if 0.1 * count <= left <= 0.9 * count and 0 < left < count:
                gain = (x * x + y * y) / left + ((total_x - x) ** 2 + (total_y - y) ** 2) / (
                    count - left
                )
                if gain > best:
                    best, out[0], out[1], out[2] = gain, first, second, 8 * cut + 7 - 255


@numba.njit(cache=True, nogil=True, error_model="numpy")
def grow(greys: Array, offsets: Array, visible: Array, tries: int, seed: int, nodes: Array) -> None:
    """Fill `nodes` (T, nodes, 3) from grey levels (N, P), offsets (N, 2) and labels (N,).

    A node splits on offsets, among its visible samples, with probability equal to their share.
    Otherwise it splits the visible from the rest.
    """
    np.random.seed(seed)
    count, size = min(len(greys), 20 * _VOTERS), nodes.shape[1]
    members, targets, bins = (
        np.empty(_VOTERS, np.int64),
        np.empty((_VOTERS, 2)),
        np.empty((_BINS, 3)),
    )
    order, edges = np.empty(count, np.int64), np.empty((2 * size + 1, 2), np.int64)
    for tree in range(len(nodes)):
        for i in range(count):
            order[i] = np.random.randint(len(greys))
        edges[0, 0], edges[0, 1] = 0, count
        for node in range(size):
            start, end, split = edges[node, 0], edges[node, 1], nodes[tree, node]
            on_offsets = end > start and visible[order[np.random.randint(start, end)]]
            chosen = 0
            for sample in order[start:end]:
                if chosen < _VOTERS and (visible[sample] or not on_offsets):
                    members[chosen] = sample
                    targets[chosen, 0] = offsets[sample, 0] if on_offsets else visible[sample]
                    targets[chosen, 1] = offsets[sample, 1] if on_offsets else 0
                    chosen += 1
            _best_split(greys, targets, members[:chosen], tries, bins, split)
            middle = start
            for i in range(start, end):
                values = greys[order[i]]
                if np.int64(values[split[0]]) - np.int64(values[split[1]]) <= split[2]:
                    order[i], order[middle] = order[middle], order[i]
                    middle += 1
            edges[2 * node + 1, 0], edges[2 * node + 1, 1] = start, middle
            edges[2 * node + 2, 0], edges[2 * node + 2, 1] = middle, end
