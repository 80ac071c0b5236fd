"""The parts of CCL's own method, on problems whose answers are known."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import QUICK_PIXELS, RELEASED
from sklearn.linear_model import Ridge

import nforest
from ccl.runtime.local_features import LocalForests, Pixels
from ccl.training import ridge
from ccl.training.grown import best_split, grow_composer, label_grams, shape_grams
from ccl.training.hough import grow
from ccl.training.pixel_samples import Descent, PixelSampler, binary_features
from nforest.runtime.frames import as_complex, fit_frame
from nforest.training import Scenes, StageSettings
from nforest.training.config.compose import compose_settings
from nforest.training.config.hardware import Hardware
from nforest.training.run.inputs import Inputs

OWN_FORESTS = RELEASED.parent / "format3/ccl_paper.npz"


def test_ridge_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    columns = (random.integers(4, size=(200, 5)) + 4 * np.arange(5)).astype(np.int32)
    targets, dense = random.normal(3, 1, (200, 3)).astype("f4"), np.eye(20)[columns].sum(1)
    weights, bias = ridge.fit(columns, targets, 20, 5.0, rounds=20)
    expected = Ridge(5.0).fit(dense, targets).predict(dense)
    np.testing.assert_allclose(ridge.predict(columns, weights) + bias, expected, atol=1e-3)


def test_a_fit_goes_on_from_a_start():
    random = np.random.default_rng(0)
    columns = (random.integers(4, size=(200, 5)) + 4 * np.arange(5)).astype(np.int32)
    targets, start = (random.normal(size=(rows, 3)).astype("f4") for rows in (200, 20))
    more, _ = ridge.fit(columns, targets - ridge.predict(columns, start), 20, 5.0, 20, start)
    expected = Ridge(5.0).fit(np.eye(20)[columns].sum(1), targets).coef_.T
    np.testing.assert_allclose(start + more, expected, atol=1e-3)


def test_lost_faces_hardly_move_a_robust_fit():
    offsets = np.float32([0.1] * 90 + [9.0] * 10)[:, None, None] * np.float32([1, 0])
    weights, bias = ridge.fit_robustly(np.zeros((100, 1), np.int32), offsets, 1, 1.0, 0.2)
    np.testing.assert_allclose(weights[0] + bias, [0.1 + 0.05 / 9, 0], atol=0.006)  # Huber's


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
    method, cascade = pixel_method(
        stars, f"model.posed={posed}", "augment.rotation=0.3", "augment.starts=2"
    )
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


def test_most_negatives_miss(stars):
    method, cascade = pixel_method(stars, "augment.shift=0.1", "model.own_forests=false")
    sampler = PixelSampler(method.source, cascade, StageSettings(30), method._partition)
    assert sampler.negatives((0,), 400)["visible"].float().mean() < 0.5


@pytest.mark.parametrize("roll", [False, True])
def test_a_quarter_of_the_domains_start_rolled_each_way(stars, roll):
    settings = "model.domains=8", "augment.rolled=0.5", f"model.roll={roll}"
    cascade = pixel_method(stars, *settings)[1]
    rolls = np.angle(fit_frame(cascade.mean, as_complex(cascade.domain_means))[1][:, 0])
    assert np.rint(rolls / 0.6).tolist() == [0, 0, 0, 0, -roll, -roll, roll, roll]


def test_a_sample_teaches_its_neighbours_or_the_domains_that_it_was_given(stars):
    method, cascade = pixel_method(stars, "model.overlap=3", "model.followed=0.5")
    sampler = PixelSampler(method.source, cascade, StageSettings(30), method._partition)
    scenes, given = sampler.scenes((0,), 300), torch.tensor([0, 0.3, 0, 0.7]).expand(300, 4)
    first = sampler._taught((0,), scenes, given)
    assert first[:, 0].equal(method._partition(scenes))
    assert all(len(set(row)) == 3 for row in first.tolist())
    sampler.cascade = SimpleNamespace(stages=["finished"])
    later = sampler._taught((0,), scenes, given)
    followed = (later == torch.tensor([3, 1, -1])).all(1)
    assert 0.4 < followed.float().mean() < 0.6 and later[~followed].equal(first[~followed])


@pytest.mark.parametrize("visibility", [False, True])
def test_a_domain_learns_from_its_own_samples_alone(stars, visibility):
    """The last domain has no sample."""
    method, cascade = pixel_method(stars, f"model.visibility={visibility}")
    sampler = PixelSampler(method.source, cascade, StageSettings(30), method._partition)
    sample = method._patches(sampler.for_regressors, "first", 100)
    sample["domains"] %= 3
    moved = sample["offsets"] * np.where(sample["domains"] == 1, -1, 1).astype("f4")[..., None]
    fits = []
    for offsets in (sample["offsets"], moved):
        method._patches = lambda *_, offsets=offsets: sample | {"offsets": offsets}
        fits.append([descent.weights for descent in method._descents(sampler, 100, 2, "first")])
    assert [np.array_equal(*pair) for pair in zip(*fits, strict=True)] == [True, False, True, True]
    assert fits[0][0].any() and not fits[0][3].any()


def test_training_sees_the_estimates_that_the_runtime_makes(stars):
    method, _ = pixel_method(stars)
    cascade = nforest.load(OWN_FORESTS).spec.cascade
    stage, empty = cascade.stages[0], dataclasses.replace(cascade, stages=(), confidence_head=None)
    sampler = PixelSampler(method.source, empty, StageSettings(20), None)
    sampler.mean = torch.from_numpy(cascade.mean).to(sampler.mean)
    sampler.pixels = stage.forests_of(0).pixels
    sampler.descents = [
        Descent(forests, whole * step, bias)
        for forests, whole, step, bias in zip(
            stage.own_forests,
            stage.regressors,
            stage.regressor_scale,
            stage.regressor_bias,
            strict=True,
        )
    ]
    image = nforest.read_image(OWN_FORESTS.parent / "photos/star0000.png")
    image = np.atleast_3d(image)[..., :1].copy()
    start = 32 + 32j + 40 * sampler.mean[None]
    scenes = Scenes(torch.from_numpy(image[None, ..., 0]), torch.tensor([0]), start, *[None] * 5)
    starts = sampler._starts(scenes)
    found = sampler._estimates(scenes, starts, torch.ones(1, 2, dtype=torch.bool))[0]
    (pyramid,) = cascade.pyramids([image], start.numpy())
    expected = stage.descend(pyramid, cascade.mean, starts[0].numpy().astype(complex), np.arange(2))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_own_forests_must_agree():
    stage = nforest.load(OWN_FORESTS).spec.cascade.stages[0]
    first, second = stage.own_forests
    assert not np.array_equal(first.nodes, second.nodes)
    for own, problem in [
        ((first,), "not every domain"),
        ((first, LocalForests(stage.forests.pixels, second.nodes)), "other pixels"),
        ((first, LocalForests(first.pixels, second.nodes[:, 1:])), "own_forests has shape"),
    ]:
        with pytest.raises(ValueError, match=problem):
            dataclasses.replace(stage, own_forests=own)
