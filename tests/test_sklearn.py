import pytest
from sklearn import datasets, ensemble
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

from nforest.sklearn import NeuralForestClassifier, NeuralForestRegressor

SMALL = {"trees": 16, "depth": 2, "folds": 1, "max_steps": 60, "learning_rate": 0.05}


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
