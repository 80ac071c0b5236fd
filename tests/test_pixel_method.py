"""The parts of CCL's own method, on problems whose answers are known."""

import numpy as np
from sklearn.linear_model import Ridge

from ccl.kernels.hough import grow
from ccl.runtime.local_features import LocalForests, Pixels
from ccl.training import ridge
from ccl.training.grown import best_split
from ccl.training.pixel_samples import binary_features


def test_ridge_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    columns = (random.integers(4, size=(200, 5)) + 4 * np.arange(5)).astype(np.int32)
    targets, dense = random.normal(3, 1, (200, 3)).astype("f4"), np.eye(20)[columns].sum(1)
    weights, bias = ridge.fit(columns, targets, 20, 5.0, rounds=20)
    expected = Ridge(5.0).fit(dense, targets).predict(dense)
    np.testing.assert_allclose(ridge.predict(columns, weights) + bias, expected, atol=1e-3)


def test_an_empty_domain_gets_a_regressor_of_zeros():
    weights, bias = ridge.fit(np.empty((0, 2), np.int32), np.empty((0, 4), "f4"), 8, 1.0)
    assert weights.shape == (8, 4) and not weights.any() and not bias.any()


def test_hough_trees_split_on_offsets_and_on_visibility():
    greys = np.random.default_rng(0).integers(256, size=(2000, 8)).astype(np.uint8)
    offsets = np.stack([greys[:, 0] > greys[:, 1]] * 2, 1).astype(np.float32)
    for visible, expected in (
        (greys[:, 2] > greys[:, 3], {(0, 1), (2, 3)}),
        (greys[:, 0] >= 0, {(0, 1)}),
    ):
        nodes = np.zeros((20, 1, 3), np.int16)
        grow(greys, offsets, visible, 400, 0, nodes)
        assert {tuple(sorted(pair)) for pair in nodes[:, 0, :2].tolist()} == expected


def test_local_features_by_hand():
    nodes = np.array([[[[0, 1, 0], [2, 3, 5], [4, 5, -5]]]], np.int16)
    forests = LocalForests(Pixels(20.0, np.zeros((2, 8), np.int32)), nodes)
    greys = np.zeros((4, 1, 8), np.uint8)
    greys[1, 0, 2], greys[2:, 0, 0], greys[2, 0, 5] = 6, 1, 5
    assert (
        forests(greys).ravel().tolist()
        == binary_features(forests, greys).ravel().tolist()
        == [0, 1, 2, 3]
    )


def test_the_grown_forest_splits_on_the_score_that_tells_the_better_domain():
    random = np.random.default_rng(0)
    features = random.integers(2, size=(200, 3)).astype(float)
    grams = np.where(features[:, 1:2], [1, 0, 0, 0], [0, 0, 0, 1]).astype(np.float32)
    assert best_split(features, grams, random) == (1, 0.0)
