"""Faces found and error by FairFace's groups: python benchmarks/fairness.py MODEL LABELS

LABELS holds a teacher's points for the test split, in the model's scheme. It prints Markdown.
"""

import argparse
import csv
from collections import defaultdict

import numpy as np
from tabulate import tabulate
from timing import data_folder

import nforest

NEAR = 40  # pixels from the photo's centre, along each axis, within which its own face is centred
AGES = {"0-2": "0-9", "3-9": "0-9", "60-69": "60+", "more than 70": "60+"}  # too few apart


def central(shapes, image):
    """Of (N, L, 2) shapes, the photo's own face, or None."""
    gaps = abs(shapes.mean(1) - (np.array(image.shape[1::-1]) - 1) / 2).max(1)
    return shapes[gaps.argmin()] if (gaps <= NEAR).any() else None


def measure(model, image, taught):
    """Whether the face is found, and how far a fit from the teacher's box is from its points.

    So every labelled face has an error, even one that the finder misses.
    """
    found = central(model.find(image).points, image) is not None
    if (truth := central(taught, image)) is None:
        return found, np.nan
    points = model.predict(image, [*truth.min(0), *truth.max(0)]).points[0]
    size = np.sqrt(np.ptp(truth, axis=0).prod())
    return found, 100 * np.linalg.norm(points - truth, axis=1).mean() / size


def summary(name, results):
    found, errors = np.array(results).T
    known = errors[np.isfinite(errors)]
    return [name, len(found), 100 * found.mean(), len(known), known.mean(), np.median(known)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a shipped name, a file or a run folder")
    parser.add_argument("labels")
    options, folder = parser.parse_args(), data_folder() / "fairface"
    model, labels = nforest.load(options.model), nforest.read_dataset(options.labels)
    if len(labels.scheme) != len(model.scheme):
        parser.error(f"the model has {len(model.scheme)} points, the labels {len(labels.scheme)}")
    taught, everyone = defaultdict(list), []
    for sample in labels:
        taught[sample.image_path.name].append(sample.points)
    groups = {column: defaultdict(list) for column in ("race", "gender", "age")}
    with open(folder / "photos.csv", newline="") as table:
        for row in (row for row in csv.DictReader(table) if row["split"] == "test"):
            path, row["age"] = folder / row["file"], AGES.get(row["age"], row["age"])
            shapes = np.reshape(taught[path.name], (-1, len(model.scheme), 2))
            everyone.append(measure(model, nforest.read_image(path), shapes))
            for column, members in groups.items():
                members[row[column]].append(everyone[-1])
    rows, spreads = [summary("All", everyone)], []
    for column, members in groups.items():
        part = [summary(f"{column.title()}: {name}", members[name]) for name in sorted(members)]
        medians = [row[-1] for row in part]
        rows, spreads = rows + part, [*spreads, f"{max(medians) / min(medians):.2f} by {column}"]
    heading = ["Group", "Photos", "Found, %", "Labelled", "Mean error, %", "Median error, %"]
    print(tabulate(rows, heading, "github", floatfmt=("", "", ".1f", "", ".2f", ".2f")))
    print(f"\nThe largest median over the smallest is {', '.join(spreads)}.")


if __name__ == "__main__":
    main()
