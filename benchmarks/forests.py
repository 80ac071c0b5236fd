"""The forest library: frozen against soft inference, and the estimators beside scikit-learn's."""

import numpy as np
import torch
from sklearn import datasets, ensemble
from sklearn.model_selection import train_test_split
from tabulate import tabulate
from timing import race

from nforest.nn import NeuralForest
from nforest.sklearn import NeuralForestClassifier, NeuralForestRegressor

CLASSES = {
    "iris": datasets.load_iris(return_X_y=True),
    "wine": datasets.load_wine(return_X_y=True),
    "breast cancer": datasets.load_breast_cancer(return_X_y=True),
    "digits": datasets.load_digits(return_X_y=True),
    "moons": datasets.make_moons(1500, noise=0.25, random_state=0),
    "classification": datasets.make_classification(2000, 20, n_informative=5, random_state=0),
    "hastie": datasets.make_hastie_10_2(3000, random_state=0),
}
VALUES = {
    "diabetes": datasets.load_diabetes(return_X_y=True),
    "friedman 1": datasets.make_friedman1(2000, noise=1, random_state=0),
    "friedman 2": datasets.make_friedman2(2000, noise=20, random_state=0),
    "friedman 3": datasets.make_friedman3(2000, noise=0.1, random_state=0),
    "regression": datasets.make_regression(2000, 30, noise=10, random_state=0),
}


@torch.no_grad()
def depths() -> None:
    inputs, rows = torch.randn(256, 128), []
    for depth in (2, 4, 6, 8, 10):
        soft = NeuralForest(128, 16, trees=64, depth=depth).eval()
        frozen = soft.freeze()
        times = race(
            {"soft": lambda f=soft: f(inputs), "frozen": lambda f=frozen: f(inputs.numpy())}, 256, 3
        )
        rows.append([depth, *times.values(), times["soft"] / times["frozen"]])
    print(tabulate(rows, ["depth", "soft, µs", "frozen, µs", "ratio"], floatfmt=".1f"))


def estimators() -> None:
    classifiers = (
        NeuralForestClassifier,
        ensemble.RandomForestClassifier,
        ensemble.HistGradientBoostingClassifier,
    )
    regressors = (
        NeuralForestRegressor,
        ensemble.RandomForestRegressor,
        ensemble.HistGradientBoostingRegressor,
    )
    rows = []
    for tasks, kinds in ((CLASSES, classifiers), (VALUES, regressors)):
        for name, data in tasks.items():
            seeds = range(3 if len(data[1]) < 1000 else 1)
            parts = [train_test_split(*data, test_size=0.3, random_state=seed) for seed in seeds]
            scores = [
                [k(random_state=0).fit(x, y).score(u, v) for k in kinds] for x, u, y, v in parts
            ]
            rows.append([name, *np.mean(scores, axis=0)])
    print(
        tabulate(rows, ["accuracy or R²", "nforest", "random forest", "boosting"], floatfmt=".3f")
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    depths()
    estimators()
