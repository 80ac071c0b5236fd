"""Harder photos for the shipped finder to learn from, drawn from FairFace's labelled ones.

FairFace's faces are nearly all bare, sharp, well lit and whole. These are covered, half behind
another person, against the light, out of focus, or cut by the frame. Whatever is drawn on a face
is also drawn where there is none, so that the drawing itself is no sign of a face.
"""

import itertools
import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import nforest
from nforest.runtime.frames import as_complex
from nforest.runtime.pixels import grey_bytes
from nforest.training.augment.coverings import cover

SIDE = 320  # of every FairFace photo
PLACES = (np.arange(SIDE) + 1j * np.arange(SIDE)[:, None]).astype(np.complex64)
DOUBTFUL, SURE = 0.7, 0.97  # a finder's scores
WORN = {"glasses": 0.1, "sunglasses": 0.08, "mask": 0.45, "hat": 0.14, "hand": 0.08}  # shares


class Source(NamedTuple):
    file: str
    grey: np.ndarray
    labels: list  # COCO annotations. The first is the face in the middle
    points: np.ndarray  # its mesh, complex

    @property
    def centre(self):
        x, y, width, height = self.labels[0]["bbox"]
        return complex(x + width / 2, y + height / 2)

    @property
    def size(self):
        return self.labels[0]["bbox"][3]

    @property
    def turn(self):
        """How far the nose is from between the cheeks: about 0.5 in profile."""
        return abs((self.points[4] - self.points[[234, 454]].mean()).real) / self.size


def completed(grey, labels, finder):
    """With the faces that MediaPipe missed or doubted. One photo in ten has such a face, small
    or cut by the frame, and as background it would teach the finder to miss its like."""
    for box, roll, score in finder.find(grey, smallest=20, min_score=DOUBTFUL):
        middle, size = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
        boxes = np.array([label["bbox"] for label in labels])
        same = (abs(boxes[:, :2] + boxes[:, 2:] / 2 - middle) < 0.45 * boxes[:, 2:]).all(1)
        found = {"bbox": [*box[:2].tolist(), *size.tolist()], "roll": roll, "category_id": 1}
        sure = score > SURE and ((middle > 0) & (middle < SIDE)).all()
        if not same.any():
            labels = [*labels, found | {"iscrowd": int(not sure)}]
        elif sure and labels[same.argmax()]["iscrowd"]:
            labels[same.argmax()] = found | {"iscrowd": 0}
    return labels


def sources(coco, finder):
    model, by_photo = nforest.load("face478-open"), defaultdict(list)
    for label in coco["annotations"]:
        by_photo[label["image_id"]].append(label)
    for photo in coco["images"]:
        grey = grey_bytes(nforest.read_image(photo["file_name"]))
        labels = completed(grey, by_photo[photo["id"]], finder)
        points = model.predict(grey, labels[0]["bbox"], box_format="xywh").points[0]
        yield Source(photo["file_name"], grey, labels, as_complex(points.astype(float)))


def noise(random, cells):
    coarse = random.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def oval(centre, half_width, half_height, edge):
    offsets = PLACES - np.complex64(centre)
    distances = np.hypot(offsets.real / half_width, offsets.imag / half_height)
    return np.clip((1 - distances) * (half_width / edge) + 0.5, 0, 1)


def head(centre, size, random, edge=3):
    """How much of each pixel is a head's, or perhaps its shoulders'."""
    half_width, half_height = size * random.uniform((0.48, 0.62), (0.64, 0.78))
    where = oval(centre - 0.1j * size, half_width, half_height, edge)
    if random.random() < 0.7:
        where = np.maximum(where, oval(centre + 1.4j * size, 1.2 * size, 0.95 * size, edge))
    return where


def warped(grey, source, target, factor):
    shift = target - factor * source
    matrix = [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]]
    return cv2.warpAffine(grey, np.array(matrix), (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)


def scrap(source, random):
    """A photo's bottom strip, which is mostly clothing, repeated at any size and angle."""
    factor = random.uniform(0.7, 2.5) * np.exp(2j * np.pi * random.random())
    return warped(source.grey[250:], 160 + 35j, SIDE * complex(*random.random(2)), factor)


def dressed(grey, points, kinds, random):
    """Only a window round the points is drawn on, which is quicker."""
    reach = 1.1 * np.ptp(points.imag)
    (left, right), (top, bottom) = (
        np.clip([middle - reach, middle + reach], 0, SIDE).astype(int)
        for middle in (points.real.mean(), points.imag.mean())
    )
    window, grey = (slice(top, bottom), slice(left, right)), grey.copy()
    grey[window] = cover(grey[window], points - complex(left, top), kinds, random)[0]
    return grey


def moved(label, shift, scale=1.0):
    x, y, width, height = (scale * value for value in label["bbox"])
    return label | {"bbox": [x + shift.real, y + shift.imag, width, height]}


def behind(grey, source, other, random):
    """Another person or a thing stands in front, and hides up to about half of the face."""
    way = 1j * np.exp(1j * random.uniform(-1.9, 1.9))
    if random.random() < 0.3:
        beyond = ((PLACES - source.centre) * way.conjugate()).real / source.size
        where = np.clip(40 * (beyond + 0.02 * noise(random, 6) - random.uniform(0.03, 0.3)), 0, 1)
        return grey + where * (scrap(other, random) - grey), []
    size = source.size * random.uniform(0.9, 1.7)
    gap = source.size * random.uniform(0.03, 0.3) + size * (0.56 + 0.24 * max(way.imag, 0) ** 2)
    centre, scale = source.centre + gap * way, size / other.size
    front = warped(other.grey, other.centre, centre, complex(scale))
    label = moved(other.labels[0], centre - scale * other.centre, scale) | {"iscrowd": 1}
    return grey + head(centre, size, random) * (front - grey), [label]


def backlit(grey, centre, size, random):
    where = head(centre, size, random, random.uniform(2, 10))
    own = grey[oval(centre, 0.3 * size, 0.4 * size, 1) > 0].mean()
    dark = grey * min(16 * 4 ** random.random() / (own + 1), 1) + random.uniform(0, 25)
    ground = random.uniform(200, 270) + random.uniform(-0.4, 0.6, 1).clip(0) * (grey - 255)
    return ground + where * (dark - ground)


def cut(grey, labels, source, random):
    """The frame's edge passes through the face."""
    side, reach = random.integers(4), source.size * random.uniform(0.02, 0.3)
    middle, edges = (source.centre.real, source.centre.imag)[side % 2], [0, 0, SIDE, SIDE]
    edges[side] = round(middle - reach if side < 2 else middle + reach)
    left, top, right, bottom = np.clip(edges, 0, SIDE).tolist()
    return grey[top:bottom, left:right], [moved(label, -complex(left, top)) for label in labels]


def with_face(source, other, random):
    grey, chance = source.grey, random.random
    labels = source.labels[:1] + [label | {"iscrowd": 1} for label in source.labels[1:]]
    if kinds := [kind for kind, share in WORN.items() if chance() < share]:
        grey = dressed(grey, source.points, kinds, random)
    grey, hardship = grey.astype(np.float32), chance() * (2.2 if "mask" in kinds else 1.05)
    if hardship < 0.38:
        grey, more = behind(grey, source, other, random)
        labels += more
    elif hardship < 0.54:
        grey = backlit(grey, source.centre, source.size, random)
    elif hardship < 0.6:
        grey = grey * random.uniform(1.3, 2.2) + random.uniform(0, 50)
    elif hardship < 0.78:
        grey, labels = cut(grey, labels, source, random)
    unfocused = 0.78 <= hardship < 1.05
    if unfocused or chance() < 0.25:
        deviation = source.size * random.uniform(*(0.025, 0.06) if unfocused else (0.005, 0.025))
        grey = cv2.GaussianBlur(grey.clip(0, 255), (0, 0), deviation)
    return grey, labels


def smoke(random):
    """Veils and ridges that shine through each other."""
    grey = sum(
        noise(random, cells) * cells ** -random.uniform(0.7, 1.8) for cells in (5, 11, 25, 60)
    )
    grey = 0.5 * grey / grey.std()
    for cells in random.integers(4, 13, random.integers(1, 5)):
        field = noise(random, cells) + 0.1 * noise(random, 3 * cells)
        edge = np.tanh(random.uniform(2, 12) * field)
        grey = grey + random.uniform(0.05, 0.4) * (edge if random.random() < 0.5 else 1 - edge**2)
    return random.uniform(60, 190) + random.uniform(15, 70) * grey / grey.std()


def without_face(source, other, random):
    grey = scrap(source, random).astype(np.float32)
    grey += np.clip(6 * noise(random, 5), 0, 1) * (scrap(other, random) - grey)
    if random.random() < 0.4:
        grey += random.uniform(0.5, 1) * (smoke(random) - grey)
    else:
        for place in random.permutation([80 + 80j, 240 + 80j, 80 + 240j, 240 + 240j])[:3]:
            points = place + (source.points - source.centre) * random.uniform(0.5, 0.9)
            kind = random.choice(["mask", "mask", "mask", "hat", "hand", "hand"])
            grey = dressed(grey.astype(np.uint8), points, [kind], random).astype(np.float32)
        if random.random() < 0.3:
            grey = backlit(grey, 160 + 160j, source.size, random)
    return cv2.GaussianBlur(grey, (0, 0), 0.5 * 10 ** random.random() ** 2), []


def drawn(known, folder, seed, faces=12_000, empty=2_500):
    """The file, pixels and labels of each new photo."""
    random = np.random.default_rng(seed)
    known = [source for source in known if not source.labels[0]["iscrowd"]]
    weights = np.array([1 + 6 * min(source.turn, 0.45) for source in known])  # profiles are scarce
    for number, draw in enumerate([with_face] * faces + [without_face] * empty):
        pair = random.choice(len(known), 2, p=weights / weights.sum())
        grey, labels = draw(*(known[row] for row in pair), random)
        path, quality = str(folder / f"{number}.jpg"), int(random.integers(60, 95))
        cv2.imwrite(path, grey.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, quality])
        yield path, grey, labels


def write(labels_file, finder, output, seed):
    """A COCO file of the labelled photos and the drawn ones, which go in a folder beside it."""
    coco, folder = json.loads(Path(labels_file).read_text()), Path(output).resolve().with_suffix("")
    known, images, annotations = list(sources(coco, finder)), [], []
    folder.mkdir(exist_ok=True)
    photos = itertools.chain((source[:3] for source in known), drawn(known, folder, seed))
    for number, (path, grey, labels) in enumerate(photos):
        height, width = grey.shape
        images.append({"id": number, "file_name": path, "width": width, "height": height})
        for label in labels:
            if is_seen(label, width, height):
                annotations.append(label | {"id": len(annotations), "image_id": number})
    Path(output).write_text(json.dumps(coco | {"images": images, "annotations": annotations}))


def is_seen(label, photo_width, photo_height):
    x, y, width, height = label["bbox"]
    return 2 - width < x < photo_width - 2 and 2 - height < y < photo_height - 2


def thin(scenes_file, output):
    """The same file with only a third of the drawn photos that have a face."""
    coco = json.loads(Path(scenes_file).read_text())
    labelled = {label["image_id"] for label in coco["annotations"]}
    drawn_faces = {p["id"] for p in coco["images"] if p["file_name"].endswith(".jpg")} & labelled
    dropped = {number for number in drawn_faces if number % 3}
    coco["images"] = [photo for photo in coco["images"] if photo["id"] not in dropped]
    coco["annotations"] = [one for one in coco["annotations"] if one["image_id"] not in dropped]
    Path(output).write_text(json.dumps(coco))
