"""The estimators as scikit-learn's users meet them."""

import pickle

import numpy as np
import pytest
from helpers import ROOT, python
from scipy.special import expit
from sklearn import datasets, ensemble
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from nforest.sklearn import NeuralForestClassifier, NeuralForestRegressor
from nforest.sklearn.objective import Rows, calibrate

SMALL = {"trees": 8, "depth": 2, "folds": 1, "max_steps": 3, "learning_rate": 0.05}
QUICK = {"trees": 32, "depth": 3, "max_steps": 40, "random_state": 0}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@parametrize_with_checks([NeuralForestClassifier(**SMALL), NeuralForestRegressor(**SMALL)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "load, ours, theirs",
    [
        (datasets.load_wine, NeuralForestClassifier, ensemble.RandomForestClassifier),
        (datasets.load_diabetes, NeuralForestRegressor, ensemble.RandomForestRegressor),
    ],
)
def test_defaults_match_a_random_forest(load, ours, theirs):
    x, u, y, v = train_test_split(*load(return_X_y=True), test_size=0.4, random_state=0)
    assert (
        ours(random_state=0).fit(x, y).score(u, v)
        >= theirs(random_state=0).fit(x, y).score(u, v) - 0.02
    )


def test_soft_training_tilts_splits_to_a_diagonal_boundary(rng):
    x = rng.uniform(size=(6000, 2))
    y = (x[:, 0] > x[:, 1]).astype(float)
    errors = []
    for settings in ({"max_steps": 0}, {"l1": 0.0}):
        model = NeuralForestRegressor(trees=8, depth=3, random_state=0, **settings)
        errors.append(1 - model.fit(x[:4000], y[:4000]).score(x[4000:], y[4000:]))
    assert errors[1] < 0.7 * errors[0]


def test_probabilities_are_the_true_ones(rng):
    x = rng.normal(size=(23000, 3))
    truth = expit(2 * x[:, 0] - x[:, 1] - 1)
    model = NeuralForestClassifier(**QUICK).fit(x[3000:], rng.random(20000) < truth[3000:])
    found, truth = model.predict_proba(x[:3000])[:, 1], truth[:3000]
    for fifth in np.split(found.argsort(), 5):
        assert found[fifth].mean() == pytest.approx(truth[fifth].mean(), abs=0.03)


def test_probabilities_have_no_floor(rng):
    y = np.arange(3000) % 3
    x = rng.normal(size=(3000, 2)) + 20 * y[:, None]
    wrong = 1 - NeuralForestClassifier(**QUICK).fit(x, y).predict_proba(x)[np.arange(3000), y]
    assert np.median(wrong) < 1e-3


def test_calibration_recovers_a_gain_and_a_bias(rng):
    sums = 2 * rng.normal(size=(1, 20000))
    rows = Rows(None, 1.0 * (rng.random(sums.shape) < expit(0.5 * sums + 0.7)), np.ones(20000))
    gain, bias = calibrate(sums, np.zeros((1, 1)), rows)
    assert (gain, bias.item()) == pytest.approx((0.5, 0.7), abs=0.04)


@pytest.mark.parametrize(
    "class_weight, heavy, expected",
    [(None, 1, 0.2), (None, 4, 0.5), ({1: 2}, 6, 0.75), ("balanced", 3, 0.5)],
)
def test_weights_set_the_odds(class_weight, heavy, expected, rng):
    x, y = rng.normal(size=(2000, 2)), np.arange(2000) % 5 // 4
    model = NeuralForestClassifier(class_weight=class_weight, **QUICK)
    model.fit(x, y, sample_weight=np.where(y, heavy, 1))
    found = model.predict_proba(rng.normal(size=(500, 2)))[:, 1]
    assert found.mean() == pytest.approx(expected, abs=0.04)


def test_class_weights_take_classes_that_are_digits():
    x, y = np.zeros((100, 1)), np.array(["0", "1"]).repeat(50)
    model = NeuralForestClassifier(class_weight={"0": 1, "1": 3, "absent": 9}, **SMALL).fit(x, y)
    assert model.predict_proba(x)[0, 1] == pytest.approx(0.75, abs=0.01)


def test_targets_that_are_times():
    x, y = np.arange(4.0)[:, None], np.array(["2020-01-01", "2021-01-01"], "M8[ns]").repeat(2)
    saved = NeuralForestClassifier(**QUICK).fit(x, y).frozen_
    assert (saved.predict(x).astype("M8[ns]") == y).all() and saved.classes.dtype.kind == "U"
    with pytest.raises(ValueError, match="y has missing values"):
        NeuralForestRegressor(**SMALL).fit(x, np.array([1, 2, "NaT", 4], "m8[s]"))


def test_rows_without_weight_change_nothing(rng):
    x, y = rng.normal(size=(400, 3)), rng.normal(size=400)
    y[300:] = 1e30
    weighted = NeuralForestRegressor(**QUICK).fit(x, y, np.arange(400) < 300)
    expected = NeuralForestRegressor(**QUICK).fit(x[:300], y[:300]).predict(x)
    np.testing.assert_allclose(weighted.predict(x), expected)


def test_a_table_of_few_distinct_rows_gives_their_frequencies():
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]).repeat(500, 0)
    shares = np.array([0.1, 0.8, 0.7, 0.3])
    y = np.tile(np.arange(500), 4) < 500 * shares.repeat(500)
    found = NeuralForestClassifier(**QUICK).fit(x, y).predict_proba(x[::500])[:, 1]
    np.testing.assert_allclose(found, shares, atol=0.01)


def test_a_users_validation_set_decides_how_far_to_trust_the_training_rows(rng):
    x = rng.normal(size=(2000, 2))
    y, noisy = x[:, 0] > 0, (x[1000:, 0] > 0) ^ (np.arange(1000) < 250)
    weights = np.repeat([1, 0], 1000)
    checked = {"X_val": np.tile(x[1000:], (2, 1)), "y_val": np.append(y[1000:], noisy)}
    sureness = [
        NeuralForestClassifier(**QUICK)
        .fit(x[:1000], y[:1000], **checked, sample_weight_val=given)
        .predict_proba(x)
        .max(1)
        .mean()
        for given in (weights, 1 - weights)
    ]
    assert sureness[0] > 0.97 and sureness[1] == pytest.approx(0.75, abs=0.05)


def test_the_result_does_not_depend_on_threads_or_a_columns_scale(rng):
    x, found = rng.normal(size=(240, 3)), []
    for threads, table in ((1, x), (2, x), (1, np.exp(20 * x))):
        with threadpool_limits(threads, "openmp"):
            found.append(NeuralForestRegressor(**QUICK).fit(table, x.sum(1)).predict(table))
    np.testing.assert_array_equal(found[0], found[1])
    np.testing.assert_array_equal(found[0], found[2])


def test_mistakes_are_named():
    x, y = np.arange(20.0).reshape(10, 2), np.arange(10) % 2
    for settings, arguments, message in [
        ({"depth": 40}, {}, "depth must be at most"),
        ({"trees": 0}, {}, "trees is 0"),
        ({"categorical_features": ["age"]}, {}, "age.*the table lacks"),
        ({"class_weight": {"1": 2}}, {}, r"has \['1'\], and the classes are \[0, 1\]"),
        ({"class_weight": "even"}, {}, "not 'balanced' or a dictionary"),
        ({}, {"X_val": x}, "both X_val and y_val"),
        ({}, {"X_val": x, "y_val": y + 1}, r"classes that y lacks: \[2\]"),
        ({}, {"X_val": x[:, :1], "y_val": y}, "has 1 features"),
        ({}, {"sample_weight": y - 1}, "negative"),
    ]:
        with pytest.raises(ValueError, match=message):
            NeuralForestClassifier(**settings).fit(x, y, **arguments)


def test_importances_name_the_column_that_matters(rng):
    x = rng.normal(size=(300, 4)) * [1, 10, 100, 0] + 5
    model = NeuralForestClassifier(8, 3, 2, 40, 64, 0.02, 0.03, 0)
    for y in (x[:, 1] > 5, np.digitize(x[:, 1], [0, 10])):
        shares = model.fit(x, y).feature_importances_
        assert shares.sum() == pytest.approx(1) and shares[1] > 0.9 and shares[3] == 0
        assert model.apply(x).shape == (300, 16) and model.score(x, y) > 0.97


class Centred(NeuralForestRegressor):
    def __init__(self, trees):
        super().__init__(trees, 2, 1, 10, random_state=0)

    def fit(self, X, y):
        self.mean_ = y.mean()
        return super().fit(X, y - self.mean_)


def test_a_subclass_keeps_its_own_attributes_and_pickles(rng):
    x = rng.normal(size=(100, 2))
    model = Centred(4).fit(x, x[:, 0])
    copy = pickle.loads(pickle.dumps(model))
    assert copy.mean_ == x[:, 0].mean() and (copy.predict(x) == model.predict(x)).all()


def test_the_estimators_need_no_torch_and_compile_nothing_to_predict(tmp_path):
    code = f"""
import importlib.abc, pathlib, pickle, sys

class Absent(importlib.abc.MetaPathFinder):
    def find_spec(self, name, *_):
        if name in ("torch", "torchvision", "cv2", "lightning", "qpth", "pandas"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
import numpy as np
import nforest
from nforest.sklearn import NeuralForestClassifier, routing

x = np.random.default_rng(0).normal(size=(100, 3))
paths = pathlib.Path({str(ROOT)!r}).glob("tests/released/*/stored/regressor.pkl")
print([pickle.loads(path.read_bytes()).predict(x).shape for path in paths])
print(routing._add_outputs.signatures)
model = NeuralForestClassifier(**{SMALL}).fit(x, x[:, 0] > 0)
model.save("saved.npz")
for each in (pickle.loads(pickle.dumps(model)), nforest.load_estimator("saved.npz")):
    print(each.predict([[2, 0, 0], [-2, 0, 0]]).tolist())
"""
    lines = python("-c", code, cwd=tmp_path).stdout.splitlines()
    assert lines == ["[(100,), (100,)]", "[]", "[True, False]", "[True, False]"]
