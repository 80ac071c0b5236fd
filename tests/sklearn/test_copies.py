"""Copies of a row teach nothing new, while cases that merely coincide do."""

import itertools

import numpy as np
import pytest
from scipy.special import expit

from nforest.sklearn import NeuralForestClassifier, NeuralForestRegressor

QUICK = {"trees": 32, "depth": 4, "max_steps": 10, "random_state": 0}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(3400, 4))
X[RNG.random(X.shape) < 0.05] = np.nan
CHANCES = expit(0.8 * np.nan_to_num(X[:, 0]))
Y = RNG.random(len(X)) < CHANCES


def error(model):
    """Of its probabilities, on unseen rows. A forest that trusts copies is out by 0.25 or more."""
    return np.abs(model.predict_proba(X[400:])[:, 1] - CHANCES[400:]).mean()


@pytest.mark.parametrize("estimator", [NeuralForestClassifier, NeuralForestRegressor])
@pytest.mark.parametrize("rows", [30, 400])
def test_copies_and_weights_are_one_thing(estimator, rows):
    x = np.column_stack([X, np.arange(len(X)) % 23])
    counts = np.random.default_rng(0).integers(1, 12, rows)

    def outputs(chosen, weights=None):
        model = estimator(8, 3, 2, 4, random_state=0, categorical_features=[4]).fit(
            x[chosen], Y[chosen], weights
        )
        return getattr(model, "predict_proba", model.predict)(x[400:])

    once = np.arange(rows)
    np.testing.assert_allclose(outputs(np.tile(once, 4)), outputs(once), atol=1e-5)
    weighted, uneven = outputs(once, counts), once.repeat(counts)
    np.testing.assert_allclose(outputs(uneven), weighted, atol=1e-5)
    np.testing.assert_allclose(
        outputs(uneven.repeat(2), [0.25, 0.75] * len(uneven)), weighted, atol=1e-5
    )


def test_copies_on_both_sides_of_a_users_divide_are_put_on_one():
    drawn = np.random.default_rng(0).integers(400, size=2000)
    for train, val in ((drawn[:1500], drawn[1500:]), (np.arange(400),) * 2):
        model = NeuralForestClassifier(**QUICK).fit(X[train], Y[train], X_val=X[val], y_val=Y[val])
        assert error(model) < 0.13


def test_a_small_table_of_noise_gives_no_confidence():
    models = [
        NeuralForestClassifier(**QUICK).fit(X[at : at + 30], Y[at : at + 30])
        for at in range(0, 180, 30)
    ]
    assert np.mean(list(map(error, models))) < 0.2


def test_coinciding_cases_teach_what_no_other_row_could():
    rng, grid = np.random.default_rng(0), np.array(list(itertools.product(range(6), repeat=2)))
    truth, settings = rng.choice([0.1, 0.9], 36), QUICK | {"trees": 64}
    x, chances = grid.repeat(100, 0), truth.repeat(100)
    noisy = NeuralForestClassifier(**settings).fit(x, rng.random(3600) < chances)
    assert np.abs(noisy.predict_proba(grid)[:, 1] - truth).mean() < 0.05
    assert NeuralForestClassifier(**settings).fit(x, chances > 0.5).score(grid, truth > 0.5) == 1
    names, values = np.array([f"n{i}" for i in range(70)]), rng.normal(size=70)
    looked_up = NeuralForestRegressor(**QUICK).fit({"c": names.repeat(10)}, values.repeat(10))
    assert looked_up.score({"c": names}, values) > 0.95
