"""Grow one landmark's Hough forest (CCL, section 3.2)."""

import numba
import numpy as np

from nforest.runtime.records import Array

_VOTERS = 512  # samples of a node that choose its split
_PER_TREE = 12 * _VOTERS
_STEPS = 4096  # in which offsets are counted, to a box size. Sums of integers fill whole vectors


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _right_side(
    first: Array, second: Array, threshold: int, x: Array, y: Array, voters: int
) -> tuple[float, float, float]:
    """The number of voters that a test sends right, and the sums of their targets."""
    count, sum_x, sum_y = np.int32(0), np.int32(0), np.int32(0)
    for i in range(voters):  # without the casts, numba would widen each value to 64 bits
        mask = np.int32(-np.int32(np.int16(np.int16(first[i]) - np.int16(second[i])) > threshold))
        count = np.int32(count - mask)
        sum_x, sum_y = np.int32(sum_x + (x[i] & mask)), np.int32(sum_y + (y[i] & mask))
    return float(count), float(sum_x), float(sum_y)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _best_split(greys: Array, x: Array, y: Array, voters: int, tries: int, out: Array) -> None:
    """Of `tries` random tests on `greys` (P, voters), the one that best parts the targets.

    A threshold is half of some voter's difference, as those near zero hold in any light.
    """
    total_x, total_y, best = x[:voters].sum(), y[:voters].sum(), -1.0
    for _ in range(tries if voters else 0):
        rest, first = divmod(int(np.random.random() * 2**52), len(greys))
        rest, second = divmod(rest, len(greys))
        difference = np.int64(greys[first, rest % voters]) - np.int64(greys[second, rest % voters])
        threshold = np.int16(difference // 2)
        count, sum_x, sum_y = _right_side(greys[first], greys[second], threshold, x, y, voters)
        if 0.1 * voters <= count <= 0.9 * voters:
            gain = (sum_x**2 + sum_y**2) / count
            gain += ((total_x - sum_x) ** 2 + (total_y - sum_y) ** 2) / (voters - count)
            if gain > best:
                best, out[0], out[1], out[2] = gain, first, second, threshold


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _part(greys: Array, samples: Array, split: Array) -> int:
    """Move the samples that go left to the front, and count them."""
    first, second, left = np.uint32(split[0]), np.uint32(split[1]), 0
    for i, sample in enumerate(samples):
        samples[i], samples[left] = samples[left], sample
        left += np.int64(greys[sample, first]) - np.int64(greys[sample, second]) <= split[2]
    return left


@numba.njit(cache=True, nogil=True, error_model="numpy")
def grow(greys: Array, offsets: Array, visible: Array, tries: int, seed: int, nodes: Array) -> None:
    """Fill `nodes` (T, nodes, 3) from grey levels (N, P), offsets (N, 2) and labels (N,).

    A node splits on offsets, among its visible samples, with probability equal to their share.
    Otherwise it splits the visible from the rest.
    """
    np.random.seed(seed)
    size, pixels = nodes.shape[1], greys.shape[1]
    by_pixel = np.empty((pixels, _VOTERS + 32), np.uint8)  # padded, or its rows clash in the cache
    x, y = np.empty(_VOTERS, np.int32), np.empty(_VOTERS, np.int32)
    order = np.empty(min(len(greys), _PER_TREE), np.uint32)
    edges = np.empty((2 * size + 1, 2), np.int64)
    for tree in range(len(nodes)):
        for i in range(len(order)):
            order[i] = np.random.random() * len(greys)
        edges[0, 0], edges[0, 1] = 0, len(order)
        for node in range(size):
            start, end, voters = edges[node, 0], edges[node, 1], 0
            on_offsets = end > start and visible[order[np.random.randint(start, end)]]
            for sample in order[start:end]:
                if voters < _VOTERS and (visible[sample] or not on_offsets):
                    row, voter = greys[sample], np.uint32(voters)  # spares a test for negatives
                    for pixel in range(pixels):
                        by_pixel[pixel, voter] = row[pixel]
                    x[voter] = offsets[sample, 0] * _STEPS if on_offsets else visible[sample]
                    y[voter] = offsets[sample, 1] * _STEPS if on_offsets else 0
                    voters += 1
            _best_split(by_pixel, x, y, voters, tries, nodes[tree, node])
            middle = start + _part(greys, order[start:end], nodes[tree, node])
            edges[2 * node + 1, 0], edges[2 * node + 1, 1] = start, middle
            edges[2 * node + 2, 0], edges[2 * node + 2, 1] = middle, end
