"""How well faces are found: python benchmarks/finding.py [--tune] [--finder FILE] [ROW ...]

With --tune it reads no test set: only the tuning files, and training photos.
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

OVERLAP = 0.3  # of a match
# A face's width and roll, the frame's width and height, and the arguments of `find`
HARD = {
    "rolled by 40°": (110, 40, (640, 480), {}),
    "filling the frame": (440, 0, (480, 480), {}),
    "60 px wide in 12 megapixels": (60, 0, (4000, 3000), {"smallest": 40}),
    "upside down": (110, 180, (640, 480), {"rotated": True}),
}


def boxed_photos(name, tune):
    """Each photo, its faces' boxes as x0, y0, x1, y1, and those of faces that count neither way."""
    folder, boxes = data_folder() / name, defaultdict(list)
    labels = json.loads((folder / f"{'tune' if tune else 'test'}.json").read_text())
    for face in labels["annotations"]:
        x, y, width, height = face["bbox"]
        boxes[face["image_id"], face.get("iscrowd", 0)].append([x, y, x + width, y + height])
    for photo in labels["images"]:
        parts = (np.reshape(boxes[photo["id"], crowd], (-1, 4)) for crowd in (0, 1))
        yield nforest.read_image(folder / photo["file_name"]), *parts


def fddb_photos(tune):
    return [(image, truth) for image, truth, _ in boxed_photos("fddb", tune)]


def overlaps(box, others):
    shared = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(0)
    areas = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1)
    return shared.prod(1) / (areas - shared.prod(1))


def matches(found, truth, ignored):
    """The score of each that counts, and whether it overlaps a true box that no better one took."""
    free = np.ones(len(truth), bool)
    for box, score in zip(found.boxes, found.score, strict=True):
        if (shares := free * overlaps(box, truth)).max(initial=0) >= OVERLAP:
            free[shares.argmax()] = False
            yield score, True
        elif overlaps(box, ignored).max(initial=0) < OVERLAP:
            yield score, False


def recall(model, photos, title, rate):
    faces = sum(len(truth) for _, truth, _ in photos)
    for name, find in (("model.find", model.find), ("the finder alone", model.finder.find)):
        every, default = (
            [pair for image, *boxes in photos for pair in matches(find(image, **asked), *boxes)]
            for asked in ({"min_score": 0.05}, {})
        )
        ranked, right = np.array(sorted(every, reverse=True))[:, 1], np.array(default)[:, 1]
        best = ranked[np.cumsum(1 - ranked) <= rate * len(photos)].sum() / faces
        print(
            f"{title}, {name}: recall {100 * best:.1f} % at {rate} false faces a photo; by default "
            f"{100 * right.sum() / faces:.1f} % at {sum(1 - right) / len(photos):.3f}"
        )


def fddb(model, options):
    recall(model, list(boxed_photos("fddb", options.tune)), "FDDB", 0.1)


def masks(model, options):
    recall(model, list(boxed_photos("masks", options.tune)), "Masks", 0.15)


def skulls(model, options):
    files = sorted((data_folder() / "skulls" / ("train" if options.tune else "test")).iterdir())
    count = sum(len(model.find(nforest.read_image(file))) for file in files)
    print(f"X-rays of skulls: {count} false faces in {len(files)}")


def is_on(found, points):
    """Whether the box of some shape overlaps that of the points."""
    return (overlaps(np.r_[points.min(0), points.max(0)], found.boxes) >= OVERLAP).any()


def profiles(model, options):
    """AFLW2000's first 300 faces are for tuning."""
    path, hits = data_folder() / "aflw2000/test.json", defaultdict(list)
    yaws = [face["yaw"] for face in json.loads(path.read_text())["annotations"]]
    faces = list(zip(nforest.read_dataset(path), yaws, strict=True))
    for sample, yaw in faces[:300] if options.tune else faces[300:]:
        if abs(yaw) >= 60:
            hits[abs(yaw) >= 75].append(is_on(model.find(sample.read_image()), sample.points))
    for full, name in enumerate(("60 to 75°", "75° and more")):
        print(f"AFLW2000, yaw of {name}: {100 * np.mean(hits[full]):.1f} % of {len(hits[full])}")


def cut(model, options):
    """Faces 110 pixels wide, some of whose width or height is beyond one edge of the frame."""
    faces = list(faces_300w(options))[:: options.every]
    for share in (0.25, 0.5):
        hits = defaultdict(list)
        for row, sample in enumerate(faces):
            image, points = on_grey(sample.read_image(), sample.points, 110, 0, (320, 320))
            side = ("left", "top", "right", "bottom")[row % 4]
            low, high = points[:, row % 2].min(), points[:, row % 2].max()
            edges = [0, 0, 320, 320]
            edges[row % 4] = round(low + (high - low) * (share if row % 4 < 2 else 1 - share))
            found = model.find(image[edges[1] : edges[3], edges[0] : edges[2]])
            hits[side].append(is_on(found, points - edges[:2]))
        sides = ", ".join(f"{side} {100 * np.mean(each):.1f} %" for side, each in hits.items())
        print(f"300-W, {share:.0%} out of the frame: {sides}")


def fairface(model, options):
    folder, found = data_folder() / "fairface", defaultdict(list)
    with open(folder / "photos.csv", newline="") as table:
        rows = [row for row in csv.DictReader(table) if (row["split"] == "train") == options.tune]
    for row in rows[:1000]:
        image = nforest.read_image(folder / row["file"])
        shapes, middle = model.find(image), (np.array(image.shape[1::-1]) - 1) / 2
        centres = shapes.points.mean(1), shapes.boxes.reshape(-1, 2, 2).mean(1)
        for group in (row["race"], f"aged {row['age']}"):
            found[group].append([(abs(c - middle) <= 40).all(1).any() for c in centres])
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


ROWS = {row.__name__: row for row in (fddb, masks, skulls, profiles, cut, fairface, hard, error)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"some of {', '.join(ROWS)}")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--model", default="face68-open")
    parser.add_argument("--finder", default=SHIPPED_FINDER, help="in place of the shipped one")
    parser.add_argument("--every", type=int, default=1, help="try one hard face in this many")
    options = parser.parse_args()
    finder = load_finder(options.finder).frozen
    model = from_spec(dataclasses.replace(nforest.load(options.model).spec, finder=finder))
    for row in options.rows or ROWS:
        ROWS[row](model, options)


if __name__ == "__main__":
    main()
