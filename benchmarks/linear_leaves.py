"""Try linear leaves, and thresholds that start from data, in a stage of the face cascade.

python benchmarks/linear_leaves.py

The stages before it are face68's. Every form learns from the same samples of 300-W, starts from the
same pruned projection, and is scored on augmented validation photos with hard routing.
"""

import argparse
import copy
import dataclasses

import numpy as np
import torch
from tabulate import tabulate
from timing import data_folder

import nforest
from nforest.nn import NeuralForest, TruncatedGradient
from nforest.training.config.compose import compose_settings
from nforest.training.config.hardware import Hardware
from nforest.training.lightning.module import WarmUpAndDecay
from nforest.training.networks.losses import shape_loss
from nforest.training.run.inputs import Inputs

BATCH, REUSE, SELECTING, SEEDS = 256, 6, 60, 2
OURS = {"trees": 64, "depth": 3, "tree_dropout": 0.1}
FORMS = {  # a forest's options, and whether a linear path stands beside it
    "64 trees, as shipped": (OURS | {"start_from_data": False}, True),
    "The same, started from data": (OURS, True),
    "4 trees with linear leaves": ({"trees": 4, "depth": 3, "leaves": "linear"}, True),
    "1 such tree, and no linear path": ({"trees": 1, "depth": 3, "leaves": "linear"}, False),
    "The linear path alone": (None, True),
}


def train(regressor, samples, steps):
    optimizer = torch.optim.AdamW(regressor.parameter_groups(), betas=(0.9, 0.99), fused=True)
    schedule = WarmUpAndDecay(optimizer, steps, decay=steps > SELECTING)
    for step in range(steps):
        rows = torch.randint(len(samples["local"]), (BATCH,))
        batch = {name: values.index_select(0, rows) for name, values in samples.items()}
        regressor.forest.anneal(step / steps)
        optimizer.zero_grad()
        shape_loss(regressor.train().shapes(batch), batch).backward()
        optimizer.step()
        schedule.step()


def trial(method, index, steps):
    """Each form's error in % of the box, and its multiplications after the projection."""
    earlier = nforest.load("face68").spec.cascade.stages[:index]
    cascade = dataclasses.replace(method.empty_cascade(), stages=earlier)
    sampler, pruned, _ = method.prepare(cascade, method.settings.stages[index])
    samples = method.source.gather(sampler.draw, (index, 0), steps * BATCH // REUSE)
    unseen = method.source.gather(sampler.held_out().draw, (index, 1), 4 * steps)
    train(pruned, samples, min(SELECTING, steps))
    TruncatedGradient(pruned.encoder.projection, sparsity=pruned.encoder.sparsity).step(np.inf)
    pruned.encoder.compact()
    units, outputs = pruned.linear.in_features, pruned.linear.out_features
    for options, beside in FORMS.values():
        errors = []
        for seed in range(SEEDS):
            torch.manual_seed(seed)
            regressor = copy.deepcopy(pruned)
            regressor.forest = forest = NeuralForest(units, outputs, **options or {})
            regressor.has_forest, regressor.has_linear = bool(options), beside
            train(regressor, samples, steps)
            with torch.no_grad():
                errors.append(100 * float(shape_loss(regressor.eval().shapes(unseen), unseen)))
        in_trees = forest.trees * (forest.depth + outputs * (forest.slopes is not None))
        count = units * (in_trees * bool(options) + outputs * beside)
        yield [" and ".join(f"{error:.3f}" for error in errors), count]
    print(
        f"stage {index + 1}'s projection has {pruned.encoder.projection.weight.numel():,} weights"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stage", type=int, default=3, help="counted from 1")
    parser.add_argument("--steps", type=int, default=500)
    options, labels = parser.parse_args(), str(data_folder() / "300w/train.json")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    settings = compose_settings(["model=gnf"], labels, None)
    method = Inputs(settings, labels, Hardware(settings.trainer)).method()
    found = list(trial(method, options.stage - 1, options.steps))
    lines = [[name, *figures] for name, figures in zip(FORMS, found, strict=True)]
    print(tabulate(lines, ["", "Error, with two seeds", "Multiplications"], "github", intfmt=","))
