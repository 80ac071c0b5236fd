"""The pairing of found and labelled shapes, against scipy's."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from nforest.evaluation.pairing import best_pairs


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (4, 9), (9, 4), (25, 25)])
@pytest.mark.parametrize("forbidden", [0, 0.8, 1])
def test_there_are_as_many_pairs_as_can_be_with_the_least_sum(shape, forbidden):
    random = np.random.default_rng(0)
    for _ in range(10):
        table = np.where(random.random(shape) < forbidden, np.inf, random.random(shape).round(1))
        best = table[linear_sum_assignment(np.minimum(table, 1e6))]
        best, pairs = best[np.isfinite(best)], best_pairs(table)
        assert len({row for row, _ in pairs}) == len({column for _, column in pairs}) == len(best)
        assert sum(table[pair] for pair in pairs) == pytest.approx(best.sum())
