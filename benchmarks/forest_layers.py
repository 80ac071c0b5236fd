"""When a forest is the right layer: beside a perceptron and a fast feedforward network (FFF).

python benchmarks/forest_layers.py fashion|housing|steps

Fashion-MNIST is Debian's dataset-fashion-mnist, or in the folder FASHION_MNIST. The FFF is that of
`pip install fastfeedforward`. Each rival is sized to a forest's time to predict, and to its number
of weights. Settings are chosen on validation rows with the first seed. Times are processor times,
on one thread.
"""

import argparse
import functools
import gzip
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from fastfeedforward import FFF
from tabulate import tabulate
from timing import data_folder
from torch import nn

from nforest.nn import NeuralForest, freeze

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
STEPS, BATCH, SEEDS = 600, 256, 3
FOREST_RATES, RIVAL_RATES = (0.01, 0.03), (0.003, 0.012)
HARDENING = 0.1  # the weight of the entropy of an FFF's splits
SIZED_TO = {"64 trees of depth 6": {"trees": 64, "depth": 6, "paths": 2}, "16 trees of depth 4": {}}
OTHERS = {
    "64 trees of depth 6, all paths": {"trees": 64, "depth": 6},
    "64 oblivious trees of depth 6": {"trees": 64, "depth": 6, "oblivious": True, "paths": 2},
    "4 trees of depth 4, linear leaves": {"trees": 4, "leaves": "linear"},
}
Part = tuple[torch.Tensor, torch.Tensor]
Maker = Callable[[], nn.Module]


def fashion() -> list[Part]:
    """The first 128 principal components: 50,000 to train, 10,000 to validate, and the test set."""

    def read(name: str, header: int) -> torch.Tensor:
        data = gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(data, np.uint8, offset=header))

    x, test = (read(f"{n}-images-idx3", 16).view(-1, 784) / 255 for n in ("train", "t10k"))
    y, truth = (read(f"{n}-labels-idx1", 8).long() for n in ("train", "t10k"))
    x, test = x - (mean := x[:50_000].mean(0)), test - mean
    variances, axes = torch.linalg.eigh(x[:50_000].T @ x[:50_000] / 50_000)
    axes = axes[:, -128:] / variances[-128:].mean().sqrt()
    return [(x[:50_000] @ axes, y[:50_000]), (x[50_000:] @ axes, y[50_000:]), (test @ axes, truth)]


def housing() -> list[Part]:
    """Each column's ranks, standardised, in a split of 60, 15 and 25 %."""
    table = pd.read_csv(data_folder() / "tables/housing.csv.gz").sample(frac=1, random_state=0)
    y = torch.tensor(table.pop("median_house_value").to_numpy(np.float32))[:, None]
    ranks = pd.get_dummies(table).rank(pct=True).fillna(0.5)
    x = torch.tensor(((ranks - ranks.mean()) / ranks.std().clip(0.1)).to_numpy(np.float32))
    cuts = [int(share * len(x)) for share in (0.6, 0.75)]
    return list(
        zip(x.tensor_split(cuts), ((y - y.mean()) / y.std()).tensor_split(cuts), strict=True)
    )


def perceptron(inputs: int, outputs: int, layers: int, width: int) -> nn.Module:
    sizes = [inputs, *[width] * layers]
    hidden = [x for size in sizes[:-1] for x in (nn.Linear(size, width), nn.ReLU())]
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


def fff(inputs: int, outputs: int, depth: int, width: int) -> nn.Module:
    return FFF(inputs, width, outputs, depth)


def weights(networks: list[nn.Module]) -> list[int]:
    return [sum(values.numel() for values in network.parameters()) for network in networks]


def microseconds(networks: list[nn.Module], rows: torch.Tensor) -> np.ndarray:
    """For a row, frozen on the C engine, and in turns."""
    inputs = rows[:300].numpy()
    jobs = [[functools.partial(freeze(part), inputs) for part in parts_of(x)] for x in networks]
    times = [[sum(map(seconds, job)) for job in jobs] for _ in range(9)]
    return 1e6 * np.median(times, 0) / len(inputs)


def parts_of(network: nn.Module) -> list[nn.Module]:
    """An FFF's own loop is in Python and far slower. It is timed as one tree and one leaf's
    perceptron, which flatters it."""
    if not isinstance(network, FFF):
        return [network]
    sizes = network.input_width, network.output_width
    tree = NeuralForest(*sizes, 1, int(network.depth))
    tree.anneal(1.0)
    return [tree, perceptron(*sizes, 1, network.leaf_width)]


def seconds(job: Callable[[], object]) -> float:
    began = time.process_time()
    job()
    return time.process_time() - began


def sized(make: Callable[[int], nn.Module], costs: Callable[..., Any], like: nn.Module) -> Maker:
    """With the width at which it costs as much as `like`."""
    width = 32
    for _ in range(8):
        width = max(1, round(width * np.divide(*costs([like, make(width)])) ** 0.6))
    return functools.partial(make, width)


def trained(make: Maker, rate: float, seed: int, part: Part) -> nn.Module:
    """Forests and FFFs both route hard for the last 30 % of the steps."""
    torch.manual_seed(seed)
    network, (x, y) = make(), part
    error = nn.functional.mse_loss if y.is_floating_point() else nn.functional.cross_entropy
    optimizer = torch.optim.AdamW([p for p in network.parameters() if p.requires_grad], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, rate, STEPS, pct_start=0.1, cycle_momentum=False
    )
    for step in range(STEPS):
        rows, penalty = torch.randint(len(x), (BATCH,)), 0
        if isinstance(network, NeuralForest):
            network.anneal(step / STEPS)
        if isinstance(network, FFF):
            outputs, entropies = network(x[rows], True, step >= 0.7 * STEPS)
            penalty = HARDENING * entropies.mean()
        else:
            outputs = network(x[rows])
        optimizer.zero_grad()
        (error(outputs, y[rows]) + penalty).backward()
        optimizer.step()
        schedule.step()
    return network


@torch.no_grad()
def score(network: nn.Module, part: Part) -> float:
    """Accuracy or R², in percent, with hard routing."""
    x, y = part
    if isinstance(network, FFF):
        outputs = torch.cat([network(rows, use_hard_decisions=True) for rows in x.split(BATCH)])
    else:
        outputs = torch.from_numpy(freeze(network)(x.numpy()))
    if y.is_floating_point():
        return 100 * float(1 - (outputs - y).square().mean() / y.var())
    return 100 * float((outputs.argmax(1) == y).float().mean())


def compare(train: Part, validation: Part, test: Part) -> None:
    sizes = train[0].shape[1], 1 if train[1].is_floating_point() else int(train[1].max()) + 1
    timed, lines, firsts = functools.partial(microseconds, rows=validation[0]), [], []

    def measure(name: str, makers: list[Maker], rates: tuple[float, ...]) -> nn.Module:
        tries = [(make, rate, trained(make, rate, 0, train)) for make in makers for rate in rates]
        make, rate, first = max(tries, key=lambda each: score(each[2], validation))
        began = time.process_time()
        networks = [first, *(trained(make, rate, seed, train) for seed in range(1, SEEDS))]
        took, scores = (
            (time.process_time() - began) / (SEEDS - 1),
            [score(n, test) for n in networks],
        )
        figures = f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f}"
        lines.append([name, figures, *weights([first]), took, rate, make.args[2:]])
        firsts.append(first)
        print(*lines[-1], flush=True)
        return first

    for name, options in (SIZED_TO | OTHERS).items():
        if "all paths" in name and sizes[1] == 1:  # it is slow, and one task shows what it gains
            continue
        make = functools.partial(NeuralForest, *sizes, **{"trees": 16} | options)
        like_the_first = name in OTHERS and options["trees"] == 64  # which saves a long search
        forest = measure(name, [make], (lines[0][4],) if like_the_first else FOREST_RATES)
        for what, cost, depth in (("time", timed, 2), ("size", weights, 4)) * (name in SIZED_TO):
            plain = [functools.partial(perceptron, *sizes, layers) for layers in (1, 2)]
            for rival, kinds in (
                ("Perceptron", plain),
                ("FFF", [functools.partial(fff, *sizes, depth)]),
            ):
                makers = [sized(kind, cost, forest) for kind in kinds]
                measure(f"{rival} of its {what}", makers, RIVAL_RATES)
    titles = "", "Score, %", "Weights", "Seconds to train", "Rate", "Shape", "µs a row"
    lines = [[*line, took] for line, took in zip(lines, timed(firsts), strict=True)]
    print(tabulate(lines, titles, "github", floatfmt=".3g", intfmt=","))


def steps() -> None:
    """A training step of 64 trees of depth 10, and the leaves that no training row reaches."""
    (x, y), lines = fashion()[0], []
    for paths, count in (None, 3), (2, 12):
        torch.manual_seed(0)
        forest = NeuralForest(128, 10, trees=64, depth=10, paths=paths)
        adams = [torch.optim.Adam(forest.parameters(), fused=fused) for fused in (True, False)]

        def gradients(forest: NeuralForest = forest) -> None:
            forest.zero_grad()
            rows = torch.randint(len(x), (BATCH,))
            nn.functional.cross_entropy(forest(x[rows]), y[rows]).backward()

        times = [
            [seconds(job) for job in (gradients, *(a.step for a in adams))]
            for _ in range(count + 1)
        ]
        alone, *updates = 1e3 * np.median(times[1:], 0)
        lines.append([f"paths={paths}", alone, *(alone + update for update in updates)])
    lines.append(["Ratio", *np.divide(lines[0][1:], lines[1][1:])])
    print(
        tabulate(lines, ["ms", "Gradients", "With fused Adam", "With plain Adam"], floatfmt=".1f")
    )
    forest = NeuralForest(128, 10, trees=8, depth=10)
    for when in ("before", "after"):
        unused = (forest.leaf_usage(x[:10_000]) == 0).float().mean()
        print(f"{unused:.1%} of the leaves get none of 10,000 rows {when} the start")
        forest.start_thresholds(x[-BATCH:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["fashion", "housing", "steps"])
    task = parser.parse_args().task
    torch.set_num_threads(1)
    steps() if task == "steps" else compare(*{"fashion": fashion, "housing": housing}[task]())
