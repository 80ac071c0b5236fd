"""How often `nforest check` doubts a clean shape, and how many spoilt ones it catches.

python benchmarks/label_checks.py LABELS...

In each round, one shape in 25 is spoilt: two random points are swapped, one is moved by a quarter
of the shape's diagonal, or the whole is mirrored. For a habit, one in 5 has the same pair swapped.
"""

import sys

import numpy as np
from tabulate import tabulate

import nforest
from nforest.data.odd_shapes import odd_shapes
from nforest.runtime.frames import as_complex

MOST, SPOILT = 500, 40  # shapes that are taken from a file, and that are spoilt in each way


def swap(shape, random):
    pair = random.choice(np.flatnonzero(np.isfinite(shape)), 2, replace=False)
    shape[pair] = shape[pair[::-1]]


def move(shape, random):
    known = np.flatnonzero(np.isfinite(shape))
    diagonal = np.hypot(np.ptp(shape[known].real), np.ptp(shape[known].imag))
    shape[random.choice(known)] += diagonal / 4 * np.exp(2j * np.pi * random.random())


def mirror(shape, random):
    shape[:] = shape.conj()


def rates(dataset, find=odd_shapes):
    """Percentages: of clean shapes doubted, and of each kind of spoilt one caught."""
    clean, random = as_complex(dataset.points[:MOST]), np.random.default_rng(0)
    doubted = dict(find(clean, dataset.scheme.names))
    figures = [100 * len(doubted) / len(clean)]
    for spoil, habit in (swap, False), (move, False), (mirror, False), (swap, True):
        caught = []
        while len(caught) < (2 * len(clean) if habit else SPOILT):
            shapes, seed = clean.copy(), random.integers(1 << 30)
            rows = random.choice(len(clean), -(-len(clean) // (5 if habit else 25)), replace=False)
            for row in rows:
                spoil(shapes[row], np.random.default_rng(seed) if habit else random)
            odd = dict(find(shapes, dataset.scheme.names))
            caught += [row in odd for row in rows if row not in doubted]
        figures.append(100 * np.mean(caught))
    return figures


if __name__ == "__main__":
    table = [[path, *rates(nforest.read_dataset(path))] for path in sys.argv[1:]]
    heading = ["labels", "clean %", "swapped %", "moved %", "mirrored %", "habit %"]
    print(tabulate(table, heading, floatfmt=".1f"))
