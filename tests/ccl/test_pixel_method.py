"""The parts of CCL's own method, on problems whose answers are known."""

import numpy as np
import pytest
import torch
from helpers import QUICK_PIXELS
from sklearn.linear_model import Ridge

from ccl.runtime.local_features import LocalForests, Pixels
from ccl.training import ridge
from ccl.training.grown import best_split, grow_composer, label_grams, shape_grams
from ccl.training.hough import grow
from ccl.training.pixel_samples import PixelSampler, binary_features
from nforest.training import StageSettings
from nforest.training.config.compose import compose_settings
from nforest.training.config.hardware import Hardware
from nforest.training.run.inputs import Inputs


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


def test_a_forest_grown_on_labels_gives_the_posterior_of_its_leaf():
    random = np.random.default_rng(0)
    features = random.integers(2, size=(4000, 1)).astype("f4")
    chances = np.array([[0.7, 0.3, 0, 0], [0, 0.1, 0.4, 0.5]])
    domains = [random.choice(4, p=chances[int(side)]) for side in features[:, 0]]
    grams = label_grams({"domain": torch.tensor(domains), "allowed": torch.ones(4000, 4)})
    composer = grow_composer(features, grams, 4, 1, (0,))
    assert composer.forest.splits.shape == (4, 1, 1)
    found = composer(np.array([[0.0], [1.0]]), np.ones((2, 4), bool))
    np.testing.assert_allclose(found, chances, atol=0.03)


def test_a_face_that_every_domain_misses_does_not_rule_a_grown_leaf():
    residuals = torch.tensor([[1.0, 2.0]] * 9 + [[200.0, 100.0]])[..., None, None]
    grams = shape_grams({"residuals": residuals, "weights": torch.ones(10, 1)})
    np.testing.assert_allclose(grams[[0, -1]], [[1, 2, 2, 4], [4, 2, 2, 1]], rtol=1e-5)


def pixel_method(stars, *overrides):
    settings = compose_settings([*QUICK_PIXELS, *overrides], "labels", None)
    method = Inputs(settings, stars / "train.json", Hardware(settings.trainer)).method()
    return method, method.empty_cascade()


@pytest.mark.parametrize("posed", [False, True])
def test_only_posed_domains_depend_on_the_start(stars, posed):
    method, cascade = pixel_method(stars, f"model.posed={posed}", "augment.rotation=0.3")
    scenes = method.source.training.draw((0,), 400, 48.0, cascade.reach)
    first, second = method._partition(scenes).reshape(2, -1)  # two starts in each scene
    alike = float((first == second).float().mean())
    assert len(first.unique()) == 4 and (alike < 0.7 if posed else alike > 0.95)


@pytest.mark.parametrize("held_out", [0, 0.2])
def test_one_domain_learns_from_the_same_photos_as_many(stars, held_out):
    one, many = (
        pixel_method(stars, f"model.domains={count}", f"model.held_out={held_out}")[0]
        for count in (1, 4)
    )
    assert one._seen.tolist() == many._seen.tolist()
    assert len(one._seen) == pytest.approx((1 - held_out) * len(one.source.shapes), abs=1)


def test_most_negatives_miss_and_plain_scores_tell_nothing_of_distance(stars):
    method, cascade = pixel_method(stars, "model.visibility=false", "augment.shift=0.1")
    sampler = PixelSampler(method.source, cascade, StageSettings(30), method._partition)
    assert sampler.negatives((0,), 400)["visible"].float().mean() < 0.5
    landmarks = len(cascade.mean)
    sampler.forests = LocalForests(sampler.pixels, np.zeros((landmarks, 1, 1, 3), np.int16))
    still = np.zeros((2 * landmarks, 2 * landmarks), "f4")
    sampler.regressors = [(still, still[0])] * 4
    plain = sampler.for_scorer((0,), 600)["label"].flatten()
    sampler._visibility = True
    near = sampler.for_scorer((0,), 600)["label"].flatten()
    assert near.unique().tolist() == [0, 1] and plain.std() > 0.1
    assert abs(np.corrcoef(plain, near)[0, 1]) < 0.1
