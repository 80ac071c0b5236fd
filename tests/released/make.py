"""Write the tiny models of a new format version: python tests/released/make.py FOLDER

A folder that a release holds is never written again.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import torch

import nforest
from nforest import train
from nforest.data.synthetic import make_stars
from nforest.nn import NeuralForest, SparseProjection, freeze

TINY = """model.stages=[{zoom:20,outputs:6,parametric:true},{zoom:34,outputs:8}] model.cells=2
model.units=8 model.trees=3 model.depth=2 model.judge.cells=2 model.steps=120 model.batch=32
model.reuse=2 model.learning_rate=0.02 augment.loose=0 augment.rolled=0 trainer.accelerator=cpu
trainer.threads=1 trainer.tensorboard=false trainer.progress=false finder.train=false"""
FINDER = "finder.train=true finder.scanner_width=8 finder.verifier_width=8 finder.batch=24"
COMPOSED = "model.domains=2 model.composer_trees=3 model.qp_steps=2"
PIXELS = "model.samples=1500 model.local_trees=4 model.local_depth=3 model.domain_ridge=30"
MAPS = "model.length=40 model.width=16 model.steps=200"
KINDS = {
    "gnf": f"{TINY} {FINDER}",
    "gnf_paper": TINY,
    "gnf_cnn": TINY,
    "ccl": f"{TINY} {COMPOSED}",
    "ccl_paper": f"{TINY} {COMPOSED} {PIXELS}",
    "heatmaps": f"{MAPS} {TINY[TINY.index('trainer.') :]}",
}

Path(sys.argv[1]).mkdir()
os.chdir(sys.argv[1])
stars = make_stars(Path("photos"), 24, landmarks=6, side=64)
nforest.write_dataset(stars, "labels.json")
expected = {"command": ["data.train=labels.json", "output=run", *KINDS["gnf"].split()]}
for kind, settings in KINDS.items():
    run = "run" if kind == "gnf" else kind
    model = train("labels.json", run, f"model={kind}", *settings.split())
    model.save(f"{kind}.npz")
    found = model.predict(nforest.read_image(stars[0].image_path), stars[0].box)
    expected[kind] = {"points": found.points[0].tolist(), "confidence": float(found.confidence[0])}
    if run != "run":
        shutil.rmtree(run)

image, model = nforest.read_image(stars[0].image_path), nforest.load("gnf.npz")
model.finder.save("finder.npz")
expected["found"] = {
    "points": model.find(image).points.tolist(),
    "score": model.find(image).score.tolist(),
}
expected["finder"] = model.finder.find(image).boxes.tolist()

torch.manual_seed(0)
(soft := NeuralForest(4, 2, 3, 2)).anneal(1.0)
forest = freeze(SparseProjection(6, 4, block=2), torch.nn.Tanh(), soft)
forest.save("forest.npz")
expected["forest"] = forest(np.linspace(-1, 1, 6)).tolist()
Path("expected.json").write_text(json.dumps(expected) + "\n")

forests = NeuralForest(4, 3, 2, 2, "linear"), NeuralForest(3, 2, 2, 3, oblivious=True)
for each in forests:
    each.anneal(1.0)
head = freeze(torch.nn.Linear(6, 4), torch.nn.LayerNorm(4), torch.nn.ELU(), *forests)
head.save("head.npz")
Path("head.json").write_text(json.dumps(head(np.linspace(-1, 1, 6)).tolist()) + "\n")
