"""Fine-tune a torchvision backbone under a forest head, on scikit-learn's digits.

python backbone.py [--weights DEFAULT]   # DEFAULT downloads torchvision's ImageNet weights
"""

import argparse

import torch
import torchvision
from sklearn.datasets import load_digits
from torch import nn

from nforest.nn import NeuralForest

parser = argparse.ArgumentParser()
parser.add_argument("--weights")
parser.add_argument("--steps", type=int, default=150)
options = parser.parse_args()
torch.manual_seed(0)

digits = load_digits()
images = torch.tensor(digits.images, dtype=torch.float32)[:, None] / 8 - 1
images = nn.functional.interpolate(images, 32, mode="bilinear").expand(-1, 3, -1, -1)
labels = torch.tensor(digits.target)

backbone = torchvision.models.resnet18(weights=options.weights)
forest = NeuralForest(backbone.fc.in_features, 10, trees=32, depth=4)
backbone.fc = nn.Identity()
groups = [
    {"params": backbone.parameters(), "lr": 3e-4},
    {"params": forest.parameters(), "lr": 1e-2},
]
optimizer = torch.optim.AdamW(groups)

for step in range(options.steps):
    forest.anneal(step / options.steps)
    rows = torch.randint(1500, (32,))
    optimizer.zero_grad()
    nn.functional.cross_entropy(forest(backbone(images[rows])), labels[rows]).backward()
    optimizer.step()

with torch.no_grad():
    features = backbone.eval()(images[1500:]).numpy()
right = forest.freeze()(features).argmax(1) == digits.target[1500:]
print(f"accuracy with the frozen head: {right.mean():.3f}")
