"""What users pickled or saved with a release opens, and gives the values that `store.py` noted."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone

import nforest
from nforest.nn import NeuralForest

HERE = Path(__file__).parent


def stored(*patterns):
    """Run a test on each release's files of these names."""
    paths = sorted(path for each in patterns for path in HERE.glob(f"format*/stored/{each}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parts[-3]}-{p.name}")


def noted(path, name=None):
    return json.loads(path.with_name("expected.json").read_text())[name or path.stem]


def unpickled(path):
    return pickle.loads(path.read_bytes())


def star(path):
    sample = nforest.read_dataset(path.parents[1] / "labels.json")[0]
    return nforest.read_image(sample.image_path), sample.box


def rows(path):
    named = path.stem.startswith("classifier")
    return pd.DataFrame(noted(path, "table")) if named else np.array(noted(path, "numbers"))


def assert_noted(found, expected, tolerance=1e-5):
    if np.asarray(expected).dtype.kind == "U":
        assert found.tolist() == expected
    else:
        np.testing.assert_allclose(found, expected, atol=tolerance, rtol=1e-5)


@stored("model-*.pkl")
def test_a_pickled_model_predicts_finds_and_saves(path, tmp_path):
    model, (image, box), expected = unpickled(path), star(path), noted(path)
    assert (model.backend == "numpy") == path.stem.endswith("numpy") or "cnn" in path.stem
    model.save(tmp_path / "model.npz")
    for each in (model, pickle.loads(pickle.dumps(model)), nforest.load(tmp_path / "model.npz")):
        found = each.predict(image, box)
        assert_noted(found.points, expected["points"], 0.01)
        assert_noted(found.confidence, expected["confidence"], 1e-3)
        assert (each.finder is not None) == ("found" in expected)
        if "found" in expected:
            assert_noted(each.find(image).points, expected["found"], 0.01)


@stored("finder*.pkl")
def test_a_pickled_finder_finds(path):
    assert_noted(unpickled(path).find(star(path)[0]).boxes, noted(path)["boxes"], 0.01)


@stored("landmarks.pkl", "specimens.pkl")
def test_a_pickled_result_keeps_its_values(path):
    result = unpickled(path)
    for name, expected in noted(path).items():
        assert_noted(getattr(result, name), expected)
        assert_noted(getattr(result.take([0]), name), expected[:1])


@stored("tracker.pkl")
def test_a_pickled_tracker_goes_on(path):
    tracked = unpickled(path).update(np.roll(star(path)[0], 1, 1))
    assert tracked.ids.tolist() == noted(path)["ids"] == [0]
    assert_noted(tracked.points, noted(path)["points"], 0.01)


@stored("classifier.pkl", "regressor.pkl", "*-after-forest.pkl")
def test_a_pickled_estimator_predicts_saves_and_fits_again(path, tmp_path):
    estimator, x, expected = unpickled(path), rows(path), noted(path)
    assert_noted(estimator.feature_importances_, expected.pop("importances"))
    estimator.save(tmp_path / "saved.npz")
    saved = nforest.load_estimator(tmp_path / "saved.npz")
    for each in (estimator, pickle.loads(pickle.dumps(estimator)), saved):
        for method, values in expected.items():
            assert_noted(getattr(each, method)(x), values)
    assert clone(estimator).get_params()["trees"] == 4 and estimator.export_text().startswith("if ")
    assert estimator.fit(x, expected["predict"]).score(x, expected["predict"]) > 0.5


@stored("classifier.npz", "regressor.npz", "*-frozen.pkl")
def test_a_frozen_estimator_predicts(path):
    frozen = nforest.load_estimator(path) if path.suffix == ".npz" else unpickled(path)
    assert_noted(frozen.predict(rows(path)), noted(path)["predict"])


@stored("classifier-forest.*", "regressor-forest.*")
def test_an_estimators_forest_takes_its_standardised_rows(path, tmp_path):
    forest = nforest.load_forest(path) if path.suffix == ".npz" else unpickled(path)
    forest.save(tmp_path / "saved.npz")
    inputs = np.array(noted(path)["inputs"], float)
    for each in (forest, nforest.load_forest(tmp_path / "saved.npz")):
        assert_noted(each(inputs), noted(path)["outputs"])
        assert_noted(each.apply(inputs), noted(path, path.stem.split("-")[0])["apply"])


X = torch.linspace(-1, 1, 18).reshape(3, 6)


@stored("network.pkl", "greedy.pkl")
def test_a_pickled_frozen_forest_runs(path):
    forest = unpickled(path)
    assert_noted(forest(X[:, : forest.in_features].numpy()), noted(path)["outputs"])


@stored("state-*.pt")
def test_a_forests_state_dict_loads(path):
    forest = NeuralForest(6, 2, 3, 2, path.stem.removeprefix("state-"))
    forest.load_state_dict(torch.load(path, weights_only=True))
    assert_noted(forest(X).detach(), noted(path)["outputs"])


@stored("layers.pt")
def test_whole_pickled_layers_run_and_freeze(path):
    layers = torch.load(path, weights_only=False)
    assert_noted(layers(X).detach(), noted(path)["outputs"])
    assert_noted(nforest.nn.freeze(layers)(X.numpy()), noted(path)["outputs"])
