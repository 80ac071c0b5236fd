"""Try a greedy neural forest as a heat-map model's fine stage, on the features of its trunk.

python benchmarks/forest_head.py RUN LABELS OTHER_LABELS

RUN learnt from LABELS. For each point, a forest sees the features of the nine cells round the best
one, and corrects that cell's vote. It learns from the same labels, and is scored on the frames of
OTHER_LABELS that they lack. Points whose best cell is far off are left out, as no fine stage helps.
"""

import argparse

import torch

import nforest
from nforest.nn import NeuralForest
from nforest.runtime.heatmaps.network import CELL
from nforest.training.config.compose import compose_settings
from nforest.training.heatmaps.crops import MapCrops
from nforest.training.heatmaps.network import Network

STEPS, BATCH, NEAR = 1500, 256, 2 * CELL


@torch.no_grad()
def samples(network, crops, count):
    """The features round each point's best cell, which point it is, and the way left to go."""
    parts, line = [], torch.arange(3)
    for batch in crops.draw((1,), count):
        maps, features = network(batch["greys"])
        rows, points = (batch["shows"] == 1).nonzero().T
        y, x = torch.unravel_index(maps.flatten(2).argmax(2)[rows, points], maps.shape[2:])
        padded = torch.nn.functional.pad(features, (1, 1, 1, 1)).permute(0, 2, 3, 1)
        seen = padded[
            rows[:, None, None], y[:, None, None] + line[:, None], x[:, None, None] + line
        ]
        moves = (network.offsets[points] @ seen[:, 1, 1, :, None])[..., 0] + network.offset_bias[
            points
        ]
        gaps = batch["points"][rows, points] - CELL * (torch.stack([x, y], 1) + moves) - 0.5
        parts.append([part[gaps.norm(dim=1) < NEAR] for part in (seen.flatten(1), points, gaps)])
    return list(map(torch.cat, zip(*parts, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("run", "labels", "other_labels"):
        parser.add_argument(name)
    options = parser.parse_args()
    torch.manual_seed(0)
    maps, learnt = nforest.load(options.run).spec.cascade, nforest.read_dataset(options.labels)
    other = nforest.read_dataset(options.other_labels)
    other = other.in_photos(lambda photo: photo not in learnt.by_image())
    augment = compose_settings(["model=heatmaps"], "labels", None).augment
    crops = [MapCrops(part, maps, augment, None) for part in (learnt, other)]
    network = Network.thawed(maps.stages[0], next(crops[0].draw((0,), 64))["greys"]).eval()
    (features, points, gaps), test = (
        samples(network, crops[0], 3000),
        samples(network, crops[1], 750),
    )
    mean, spread = features.mean(0), features.std(0) + 1e-3
    projection = torch.nn.Sequential(torch.nn.Linear(len(mean), 64), torch.nn.Tanh())
    forest = NeuralForest(64, 2 * len(maps.mean), trees=32, depth=3, tree_dropout=0.1)

    def errors(run, features, points, gaps):
        moves = run(projection((features - mean) / spread)).view(len(points), -1, 2)
        return (gaps - moves[torch.arange(len(points)), points]).norm(dim=1)

    optimizer = torch.optim.AdamW(
        [*projection.parameters(), *forest.parameters()], weight_decay=0.05
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, total_steps=STEPS)
    for step in range(STEPS):
        forest.anneal(step / (STEPS - 1))
        rows = torch.randint(len(points), (BATCH,))
        optimizer.zero_grad()
        errors(forest, features[rows], points[rows], gaps[rows]).mean().backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        for name, part in ("learnt", (features, points, gaps)), ("other", test):
            before, after = part[2].norm(dim=1).mean(), errors(forest.eval().greedy, *part).mean()
            print(f"{name} frames, in crop pixels: {before:.3f} alone, {after:.3f} with the forest")


if __name__ == "__main__":
    main()
