"""The forest library: the estimators beside boosting on real tables, and frozen against soft trees.

With one thread, times are processor times, which other load on the machine sways less.
"""

import argparse
import functools
import time
from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import torch
from sklearn import ensemble, metrics
from sklearn.model_selection import train_test_split
from tabulate import tabulate
from threadpoolctl import threadpool_limits
from timing import data_folder, one_by_one

from nforest.nn import NeuralForest
from nforest.sklearn import NeuralForestClassifier, NeuralForestRegressor

CLASSES = {"adult": "income", "phoneme": "oral"}
VALUES = {"housing": "median_house_value", "diamonds": "price"}
OURS, GROWN, PEER = "nforest", "nforest, `max_steps=0`", "Histogram boosting"
Clock = Callable[[], float]


def read_table(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Text becomes pandas' categories, which all three libraries take."""
    target = (CLASSES | VALUES)[name]
    table = pd.read_csv(data_folder() / "tables" / f"{name}.csv.gz").dropna(subset=target)
    y = table.pop(target).to_numpy()
    words = table.select_dtypes(exclude="number").columns
    labels = np.unique(y, return_inverse=True)[1] if name in CLASSES else y
    return table.astype(dict.fromkeys(words, "category")), labels


def rivals(classes: bool, threads: int) -> dict[str, Callable[..., Any]]:
    ours, peer, light = (
        (NeuralForestClassifier, ensemble.HistGradientBoostingClassifier, lightgbm.LGBMClassifier)
        if classes
        else (NeuralForestRegressor, ensemble.HistGradientBoostingRegressor, lightgbm.LGBMRegressor)
    )
    return {
        OURS: ours,
        GROWN: functools.partial(ours, max_steps=0),
        PEER: peer,
        "LightGBM": functools.partial(light, n_jobs=threads, verbose=-1),
    }


def seconds(job: Callable[..., Any], *arguments: Any, clock: Clock) -> float:
    began = clock()
    job(*arguments)
    return clock() - began


def calibration_error(chances: np.ndarray, y: np.ndarray) -> float:
    """The mean gap between predicted and real shares, in ten groups of one size."""
    groups = np.array_split(chances.argsort(), 10)
    return float(np.mean([abs(chances[rows].mean() - y[rows].mean()) for rows in groups]))


def measure(model: Any, parts: list[Any], classes: bool, clock: Clock) -> dict[str, float]:
    x, unseen, y, truth = parts
    found = {"Seconds to fit": seconds(model.fit, x, y, clock=clock)}
    if classes:
        chances = model.predict_proba(unseen)[:, 1]
        found["AUC or R²"] = metrics.roc_auc_score(truth, chances)
        found["Log loss"] = metrics.log_loss(truth, chances)
        found["Calibration error"] = calibration_error(chances, truth)
    else:
        found["AUC or R²"] = model.score(unseen, truth)
    rows = [unseen[row : row + 1] for row in range(40)]
    took = [seconds(model.predict, row, clock=clock) for row in rows]
    found["µs for one row of a DataFrame"] = 1e6 * np.median(took)
    return found


def estimators(threads: int) -> None:
    clock, results = time.process_time if threads == 1 else time.perf_counter, []
    for name in CLASSES | VALUES:
        (table, y), classes = read_table(name), name in CLASSES
        for rival in rivals(classes, threads).values():  # numba compiles here
            rival().fit(table[::50], y[::50])
        for seed in range(3):
            parts = train_test_split(table, y, test_size=0.25, random_state=seed)
            for label, rival in rivals(classes, threads).items():
                found = measure(rival(random_state=seed), parts, classes, clock)
                results.append({"table": name, "estimator": label, **found})
    means = pd.DataFrame(results).groupby(["estimator", "table"], sort=False).mean()
    fits = means["Seconds to fit"]
    means["Time to fit, over histogram boosting's"] = fits / fits[PEER]
    for title, figures in means.items():
        shown = figures.dropna().unstack(sort=False).rename_axis(title)
        digits = ".0f" if "µs" in title else ".2f" if "fit" in title else ".4f"
        print(tabulate(shown, "keys", "github", floatfmt=digits), end="\n\n")


def one_row() -> None:
    """Both libraries are fitted on an array, in which categories are codes."""
    columns = {}
    for name in CLASSES | VALUES:
        (table, y), classes = read_table(name), name in CLASSES
        words = table.select_dtypes("category").columns
        codes = {word: table[word].cat.codes.where(table[word].notna()) for word in words}
        x, places = table.assign(**codes).to_numpy(float), list(map(table.columns.get_loc, words))
        ours, _, _, light = rivals(classes, 1).values()
        ours = ours(random_state=0, categorical_features=places or None).fit(x, y)
        booster, rows = light().fit(x, y, categorical_feature=places).booster_, x[:200, None]
        method = "predict_proba" if classes else "predict"
        jobs = {
            "nforest's estimator": one_by_one(getattr(ours, method), rows),
            "Its saved form": one_by_one(getattr(ours.frozen_, method), rows),
            "LightGBM's `Booster.predict`": one_by_one(
                functools.partial(booster.predict, num_threads=1), rows
            ),
        }
        times = [[seconds(job, clock=time.process_time) for job in jobs.values()] for _ in range(9)]
        columns[name] = dict(zip(jobs, 1e6 * np.median(times, 0) / len(rows), strict=True))
    shown = pd.DataFrame(columns).rename_axis("µs for one row of an array")
    print(tabulate(shown, "keys", "github", floatfmt=".0f"), end="\n\n")


@torch.no_grad()
def depths() -> None:
    inputs, rows = torch.randn(256, 128), []
    for depth in (2, 4, 6, 8, 10):
        soft = NeuralForest(128, 16, trees=64, depth=depth).eval()
        soft.anneal(1.0)
        frozen = soft.freeze()
        jobs = (soft, inputs), (frozen.of_rows, inputs.numpy()), (frozen, inputs.numpy())
        times = [[seconds(*job, clock=time.process_time) for job in jobs] for _ in range(3)]
        rows.append([depth, *1e6 * np.median(times, 0) / len(inputs)])
    print(tabulate(rows, ["depth", "soft, µs", "numpy", "C"], "github", floatfmt=".1f"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2, help="for each estimator")
    parser.add_argument("--speed", action="store_true", help="only the times to predict")
    options = parser.parse_args()
    if not options.speed:
        with threadpool_limits(options.threads):
            estimators(options.threads)
    with threadpool_limits(1):
        torch.set_num_threads(1)
        one_row()
        depths()
