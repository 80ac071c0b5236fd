"""How well faces are found: python benchmarks/finding.py [--tune] [--finder FILE] [ROW ...]

With --tune it reads no test set: FDDB's fold 1, and training photos of FairFace and 300-W.
"""

import argparse
import csv
import dataclasses
import json
from collections import defaultdict

import cv2
import numpy as np
from robustness import inter_ocular
from timing import data_folder, full_300w

import nforest
from nforest.loading import SHIPPED_FINDER, from_spec, load_finder

OVERLAP, FALSE_RATE = 0.3, 0.1  # of a match, and false faces a photo
# A face's width and roll, the frame's width and height, and the arguments of `find`
HARD = {
    "rolled by 40°": (110, 40, (640, 480), {}),
    "filling the frame": (440, 0, (480, 480), {}),
    "60 px wide in 12 megapixels": (60, 0, (4000, 3000), {"smallest": 40}),
    "upside down": (110, 180, (640, 480), {"rotated": True}),
}


def fddb_photos(tune):
    """Each photo, with its faces' boxes as x0, y0, x1, y1."""
    folder = data_folder() / "fddb"
    labels, boxes = json.loads((folder / f"{'tune' if tune else 'test'}.json").read_text()), {}
    for face in labels["annotations"]:
        x, y, width, height = face["bbox"]
        boxes.setdefault(face["image_id"], []).append([x, y, x + width, y + height])
    return [
        (nforest.read_image(folder / photo["file_name"]), np.array(boxes[photo["id"]]))
        for photo in labels["images"]
    ]


def matches(boxes, truth):
    """Whether each box, best first, overlaps a true one that is still free."""
    free, matched = np.ones(len(truth), bool), []
    for box in boxes:
        shared = (np.minimum(box[2:], truth[:, 2:]) - np.maximum(box[:2], truth[:, :2])).clip(0)
        areas = (box[2:] - box[:2]).prod() + (truth[:, 2:] - truth[:, :2]).prod(1)
        overlaps = free * shared.prod(1) / (areas - shared.prod(1))
        matched.append(overlaps.max() >= OVERLAP)
        free[overlaps.argmax()] &= not matched[-1]
    return matched


def fddb(model, options):
    photos = fddb_photos(options.tune)
    faces = sum(len(truth) for _, truth in photos)
    for name, find in (("model.find", model.find), ("the finder alone", model.finder.find)):
        scores, right = [], []
        for image, truth in photos:
            found = find(image, min_score=0.05)
            scores, right = scores + found.score.tolist(), right + matches(found.boxes, truth)
        ranked = np.array(right)[np.argsort(scores)[::-1]]
        recall = ranked[np.cumsum(~ranked) <= FALSE_RATE * len(photos)].sum() / faces
        default = np.concatenate([matches(find(image).boxes, truth) for image, truth in photos])
        print(
            f"FDDB, {name}: recall {100 * recall:.1f} % at {FALSE_RATE} false faces a photo; by "
            f"default {100 * default.sum() / faces:.1f} % at {sum(1 - default) / len(photos):.3f}"
        )


def fairface(model, options):
    folder, found = data_folder() / "fairface", defaultdict(list)
    with open(folder / "photos.csv", newline="") as table:
        rows = [row for row in csv.DictReader(table) if (row["split"] == "train") == options.tune]
    for row in rows[:1000]:
        image = nforest.read_image(folder / row["file"])
        shapes, middle = model.find(image), (np.array(image.shape[1::-1]) - 1) / 2
        centres = shapes.points.mean(1), shapes.boxes.reshape(-1, 2, 2).mean(1)
        found[row["race"]].append([(abs(c - middle) <= 40).all(1).any() for c in centres])
    for group, hits in sorted(found.items()):
        by_mean, by_box = 100 * np.mean(hits, 0)
        print(
            f"FairFace, {group}: {by_mean:.1f} % of {len(hits)} found by the mean of the points, "
            f"and {by_box:.1f} % by the middle of their box"
        )


def faces_300w(options):
    if options.tune:
        return nforest.read_dataset(data_folder() / "300w/train.json").take(range(0, 3000, 15))
    return full_300w()


def on_grey(image, points, width, degrees, frame):
    """The photo in the middle of a grey frame, with its face at this width and roll."""
    scale, middle = width / np.ptp(points[:, 0]), (points.min(0) + points.max(0)) / 2
    matrix = cv2.getRotationMatrix2D(tuple(middle), degrees, scale)
    matrix[:, 2] += np.array(frame) / 2 - middle
    warped = cv2.warpAffine(image, matrix, frame, borderValue=(128, 128, 128))
    return warped, points @ matrix[:, :2].T + matrix[:, 2]


def hard(model, options):
    dataset = faces_300w(options)
    for name, (width, degrees, frame, arguments) in HARD.items():
        once = []
        for row, sample in enumerate(dataset):
            if row % options.every == 0:
                turn, photo = degrees * (-1) ** row, nforest.read_image(sample.image_path)
                image, truth = on_grey(photo, sample.points, width, turn, frame)
                points = model.find(image, **arguments).points
                gaps = np.linalg.norm(points - truth, axis=-1).mean(1) / width
                once.append((gaps < 0.1).sum() == (gaps < 0.3).sum() == 1)
        print(f"300-W, {name}: {100 * np.mean(once):.1f} % of {len(once)} found exactly once")


def error(model, options):
    """A face counts as found if a shape lies within three tenths of its width."""
    dataset, pairs = faces_300w(options), []
    for sample in dataset:
        image, truth = nforest.read_image(sample.image_path), sample.points
        points = model.find(image).points
        gaps = np.linalg.norm(points - truth, axis=-1).mean(1) / np.ptp(truth[:, 0])
        if (gaps < 0.3).any():
            given = model.predict(image, sample.box).points[0]
            pairs.append(inter_ocular(np.array([points[gaps.argmin()], given]), truth))
    found, given = np.mean(pairs, 0)
    print(
        f"300-W, the {len(pairs)} of {len(dataset)} faces that were found: error {found:.3f}, and "
        f"{given:.3f} from the given boxes ({100 * (found / given - 1):+.1f} %)"
    )


ROWS = {row.__name__: row for row in (fddb, fairface, hard, error)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"some of {', '.join(ROWS)}")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--finder", default=SHIPPED_FINDER, help="in place of the shipped one")
    parser.add_argument("--every", type=int, default=1, help="try one hard face in this many")
    options = parser.parse_args()
    finder = load_finder(options.finder).frozen
    model = from_spec(dataclasses.replace(nforest.load("face68").spec, finder=finder))
    for row in options.rows or ROWS:
        ROWS[row](model, options)


if __name__ == "__main__":
    main()
