"""Store what users keep besides model files: python tests/released/store.py FOLDER

Run it with the release that wrote FOLDER. It adds FOLDER/stored, which is never written again.
Everything is used before it is pickled, so that the pickles hold whatever use leaves in them.
"""

import dataclasses
import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import nforest
from nforest.nn import NeuralForest, SparseProjection, freeze
from nforest.sklearn import NeuralForestClassifier, NeuralForestRegressor

os.chdir(sys.argv[1])
folder, expected = Path("stored"), {}
folder.mkdir()


def store(name, thing, **values):
    (folder / f"{name}.pkl").write_bytes(pickle.dumps(thing))
    expected[name] = {key: np.asarray(value).tolist() for key, value in values.items()}


star = nforest.read_dataset("labels.json")[0]
image = nforest.read_image(star.image_path)
models = {kind: nforest.load(f"{kind}.npz") for kind in ("gnf", "gnf_cnn", "ccl", "ccl_paper")}
models |= {f"{kind}-numpy": nforest.load(f"{kind}.npz", "numpy") for kind in ("gnf", "ccl")}
finder = getattr(models["gnf"], "finder", None)
if finder:
    bare = dataclasses.replace(models["gnf"].blueprint, finder=None, framing=None)
    models["gnf-no-finder"] = nforest.loading.from_blueprint(bare)
for name, model in models.items():
    found = model.predict(image, star.box)
    whole = {"found": model.find(image).points} if getattr(model, "finder", None) else {}
    store(f"model-{name}", model, points=found.points, confidence=found.confidence, **whole)
found = models["ccl"].predict(image, star.box)
store("landmarks", found, points=found.points, error=found.error, composition=found.composition)
if finder:
    for name, each in (("finder", finder), ("finder-numpy", models["gnf-numpy"].finder)):
        store(name, each, boxes=each.find(image).boxes)
    store("specimens", finder.find(image), boxes=finder.find(image).boxes)
tracker = nforest.Tracker(models["gnf"], min_confidence=0)
tracker.update(image, star.box)
tracker.update(image)
tracked = pickle.loads(pickle.dumps(tracker)).update(np.roll(image, 1, 1))
store("tracker", tracker, points=tracked.points, ids=tracked.ids)

rng = np.random.default_rng(0)
table = pd.DataFrame(rng.normal(size=(120, 3)).round(2) * [1, 10, 100], columns=["a", "b", "c"])
labels, values = np.where(table.a + table.b / 10 > 0, "yes", "no"), 50 + 3 * table.a + table.b
numbers = table.to_numpy()
if hasattr(NeuralForestClassifier, "save"):
    table["d"] = np.where(labels == "yes", rng.choice(["p", "q"], 120), rng.choice(["q", "r"], 120))
    table.loc[::5, "c"] = np.nan
rows = table[:12]
expected["table"] = json.loads(rows.to_json(orient="columns"))
expected["numbers"] = numbers[:12].tolist()
tiny = {"trees": 4, "depth": 2, "folds": 2, "max_steps": 20, "random_state": 0}
fits = {
    "classifier": (NeuralForestClassifier(**tiny).fit(table, labels), rows),
    "regressor": (NeuralForestRegressor(**tiny).fit(numbers, values), numbers[:12]),
}
for name, (estimator, x) in fits.items():
    outputs = {"predict": estimator.predict(x), "apply": estimator.apply(x)}
    outputs["importances"] = estimator.feature_importances_
    if name == "classifier":
        outputs["predict_proba"] = estimator.predict_proba(x)
    store(name, estimator, **outputs)
    if hasattr(estimator, "save"):
        estimator.save(folder / f"{name}.npz")
        store(f"{name}-frozen", estimator.frozen_, predict=outputs["predict"])
    if hasattr(estimator, "forest_"):
        scaled = estimator.scaler_.transform(x)
        forest = estimator.forest_
        forest.save(folder / f"{name}-forest.npz")
        inputs = np.where(np.isnan(scaled), None, scaled)
        store(f"{name}-forest", forest, inputs=inputs, outputs=forest(scaled))
        store(f"{name}-after-forest", estimator, **outputs)

torch.manual_seed(0)
x = torch.linspace(-1, 1, 18).reshape(3, 6)
layers = torch.nn.Sequential(SparseProjection(6, 4, 2), torch.nn.Tanh(), NeuralForest(4, 2, 3, 2))
layers[2].anneal(1.0)
store("network", network := freeze(layers), outputs=network(x.numpy()))
for leaves in ("learned", "constant", "distribution"):
    forest = NeuralForest(6, 2, 3, 2, leaves)
    forest.anneal(0.5)
    if leaves == "distribution":
        forest.update_leaves([(x, torch.tensor([0, 1, 1]))])
    torch.save(forest.state_dict(), folder / f"state-{leaves}.pt")
    expected[f"state-{leaves}"] = {"outputs": forest(x).tolist()}
store("greedy", greedy := layers[2].freeze(), outputs=greedy(x[:, :4].numpy()))
torch.save(layers, folder / "layers.pt")
expected["layers"] = {"outputs": layers(x).tolist()}
(folder / "expected.json").write_text(json.dumps(expected) + "\n")
