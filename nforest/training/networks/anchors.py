"""Choose the landmarks that get a descriptor, where nearby ones can share."""

import numpy as np

from ...runtime.records import Array


def choose_anchors(mean: Array, count: int | None) -> tuple[int, ...] | None:
    """`count` medoids of the complex mean shape, so most where landmarks crowd. None for all."""
    if count is None or count >= len(mean):
        return None
    distances = abs(mean[:, None] - mean).round(9)  # so that mirror images tie on any machine
    nearest, chosen = np.full(len(mean), distances.max()), list[int]()
    for _ in range(count):
        costs = np.minimum(distances, nearest).sum(1).round(6)
        costs[chosen] = np.inf
        chosen.append(int(costs.argmin()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    return tuple(sorted(chosen))
