"""Harder photos for the shipped finder to learn from, drawn from FairFace's labelled ones.

FairFace's faces are nearly all bare, sharp, well lit and whole. These are turned further, covered,
in a crowd, against the light, out of focus, or cut by the frame.
"""

import itertools
import json
from pathlib import Path

import cv2
import numpy as np
from face_backgrounds import WIDE, clip_art, dressed, noise, paste, without_face
from face_sources import SIDE, moved, sources, turned

import nforest
from nforest.runtime.pixels import grey_bytes

PLACES = (np.arange(SIDE) + 1j * np.arange(SIDE)[:, None]).astype(np.complex64)
IN_PROFILE = 0.75  # most faces whose mesh has less confidence are
WORN = {"glasses": 0.1, "sunglasses": 0.07, "mask": 0.33, "hat": 0.12, "hand": 0.05}  # shares
# The share of those that get a hardship too. With more, many faces could not be told from none.
ALSO_HARD = {"glasses": 1, "sunglasses": 0.5, "mask": 0.3, "hat": 0.6, "hand": 0.2}
HARDSHIPS = {"none": 0.3, "person": 0.3, "thing": 0.08, "light": 0.1, "edge": 0.1, "focus": 0.12}


def ground(backgrounds, random):
    left, top = random.integers(WIDE - SIDE, size=2)
    return np.float32(backgrounds[random.integers(len(backgrounds))][top:, left:][:SIDE, :SIDE])


def stand(grey, person, centre, size):
    """Put a person in the photo. Gives their labels, of faces that count neither way."""
    scale = size / person.size
    paste(grey, np.dstack([person.grey, person.matte]), person.centre, centre, complex(scale))
    shift = centre - scale * person.centre
    return [moved(label, shift, scale) | {"iscrowd": 1} for label in person.labels]


def further(source, random):
    """Towards full profile, and more often bowed than raised."""
    room = np.clip(1.5 - abs(source.yaw), 0, 0.2 + 0.6 * abs(source.yaw))
    yaw = np.sign(source.yaw) * min(room, 0.6) * random.uniform(0.3, 1)
    return turned(source, yaw, random.uniform(-0.25, 0.5) * (random.random() < 0.6))


def elsewhere(source, other, background, random):
    """The person before another background, and perhaps before someone else."""
    labels = []
    if random.random() < 0.3:
        beside = complex(
            random.choice([-1, 1]) * random.uniform(0.6, 1.1), random.normal(-0.2, 0.4)
        )
        size = source.size * random.uniform(0.6, 1.05)
        labels = stand(background, other, source.centre + source.size * beside, size)
    background = cv2.GaussianBlur(background, (0, 0), 0.3 * 10 ** random.random() ** 2)
    return background + source.matte / np.float32(255) * (source.grey - background), labels


def behind_person(grey, source, other, random):
    """It gives no labels, and leaves the photo alone, where too little of the face would show."""
    core = abs(PLACES - source.centre + 0.08j * source.size) < 0.38 * source.size
    for _ in range(8):
        way, size = 1j * np.exp(1j * random.uniform(-1.8, 1.8)), random.uniform(0.95, 1.9)
        gap = random.uniform(0, 0.35) + size * (0.5 + 0.3 * max(way.imag, 0) ** 2)
        place, hidden = (source.centre + source.size * gap * way, source.size * size), 0 * grey
        stand(hidden, other._replace(grey=np.ones_like(other.grey)), *place)
        if 0.06 < hidden[core].mean() < 0.55:
            return stand(grey, other, *place)
    return []


def behind_thing(grey, source, thing, random):
    way = 1j * np.exp(1j * random.uniform(-2.2, 2.2))
    beyond = ((PLACES - source.centre) * way.conjugate()).real / source.size
    edge = beyond + 0.04 * noise(random, 6, SIDE) - random.uniform(0.03, 0.3)
    return grey + np.clip(40 * edge, 0, 1) * (thing - grey)


def badly_lit(grey, source, random):
    """Against a bright window, burnt out, or in the dark."""
    own, kind = grey[abs(PLACES - source.centre) < 0.35 * source.size].mean(), random.random()
    if kind < 0.2:
        return grey * random.uniform(180, 260) / (own + 20) + random.uniform(0, 50)
    dark = grey * min(16 * 4 ** random.random() / (own + 1), 1) + random.uniform(0, 25)
    if kind < 0.35:
        return dark
    window = random.uniform(200, 270) + max(random.uniform(-0.4, 0.6), 0) * (grey - 255)
    where = cv2.GaussianBlur(source.matte / np.float32(255), (0, 0), random.uniform(0.5, 2))
    return window + where * (dark - window)


def within(edges, grey, labels):
    """The part of a square photo between a left, top, right and bottom, with its labels."""
    left, top, right, bottom = np.clip(edges, 0, len(grey)).astype(int).tolist()
    return grey[top:bottom, left:right], [moved(label, -complex(left, top)) for label in labels]


def cut(grey, labels, source, random):
    """The frame's edge passes through the face."""
    side, reach = random.integers(4), source.size * random.uniform(0.02, 0.3)
    middle, edges = (source.centre.real, source.centre.imag)[side % 2], [0, 0, SIDE, SIDE]
    edges[side] = round(middle - reach if side < 2 else middle + reach)
    return within(edges, grey, labels)


def with_face(source, other, backgrounds, random):
    chance, grey, more = random.random, np.float32(source.grey), []
    if is_turned := chance() < 0.2 + 0.25 * abs(source.yaw):
        source = further(source, random)
    if is_turned or chance() < 0.35:
        grey, more = elsewhere(source, other, ground(backgrounds, random), random)
    labels = source.labels[:1] + [label | {"iscrowd": 1} for label in source.labels[1:]] + more
    if kinds := [kind for kind, share in WORN.items() if chance() < share]:
        grey = dressed(grey, source.points, kinds, random)
    hardship = random.choice(list(HARDSHIPS), p=list(HARDSHIPS.values()))
    if chance() > np.prod([ALSO_HARD[kind] for kind in kinds]):
        hardship = "none"
    if hardship == "light":
        grey = badly_lit(grey, source, random)
    if hardship == "focus" or chance() < 0.25:
        reach = (0.025, 0.06) if hardship == "focus" else (0.005, 0.025)
        grey = cv2.GaussianBlur(grey.clip(0, 255), (0, 0), source.size * random.uniform(*reach))
    if hardship == "person":
        labels += behind_person(grey, source, other, random)
    elif hardship == "thing":
        grey = behind_thing(grey, source, ground(backgrounds, random), random)
    return cut(grey, labels, source, random) if hardship == "edge" else (grey, labels)


def crop(grey, labels, row, random):
    """Round one of a photo's faces. The others count neither way."""
    x, y, width, height = labels[row]["bbox"]
    reach = height * random.uniform(1.1, 1.6, 4) * (-1, -1, 1, 1)
    edges = np.tile((x + width / 2, y + height / 2), 2) + reach
    own = [label | {"iscrowd": int(label is not labels[row])} for label in labels]
    return within(edges, grey, own)


def scarce(photo, labels, person, random):
    """Copies of the faces that are hard as they are: full profiles, and bystanders."""
    if person.confidence < IN_PROFILE and not labels[0]["iscrowd"]:
        yield from (crop(person.grey, person.labels, 0, random) for _ in range(20))
    if rows := [row for row in range(1, len(labels)) if not labels[row]["iscrowd"]]:
        grey = grey_bytes(nforest.read_image(photo["file_name"]))
        yield from (crop(grey, labels, row, random) for row in 4 * rows)


def drawn(people, drawings, faces, empty, random):
    """The pixels and labels of each new photo. Profiles and hard faces are drawn most."""
    people = [person for person in people if not person.labels[0]["iscrowd"]]
    backgrounds = []
    for _ in range(empty):
        backgrounds.append(np.uint8(without_face(people, drawings, random).clip(0, 255)))
        yield backgrounds[-1], []
    weights = np.array([1 + 2 * abs(one.yaw) + (one.score < 0.998) for one in people])
    for pair in random.choice(len(people), (faces, 2), p=weights / weights.sum()):
        yield with_face(*(people[row] for row in pair), backgrounds, random)


def write(labels_file, art_folder, finder, output, faces, empty):
    """A COCO file of the labelled photos and the drawn ones, which go in a folder beside it."""
    coco, folder = json.loads(Path(labels_file).read_text()), Path(output).resolve().with_suffix("")
    drawings, random, annotations = list(clip_art(art_folder)), np.random.default_rng(1), []
    images, labelled, people = map(list, zip(*sources(coco, finder), strict=True))
    folder.mkdir(exist_ok=True)
    real = zip(images, labelled, people, strict=True)
    crops = [copy for each in real for copy in scarce(*each, random)]
    for grey, labels in itertools.chain(crops, drawn(people, drawings, faces, empty, random)):
        path, quality = str(folder / f"{len(images)}.jpg"), int(random.integers(70, 96))
        cv2.imwrite(path, np.uint8(grey.clip(0, 255)), [cv2.IMWRITE_JPEG_QUALITY, quality])
        height, width = grey.shape
        images.append({"id": len(images), "file_name": path, "width": width, "height": height})
        labelled.append(labels)
    for photo, labels in zip(images, labelled, strict=True):
        for label in labels:
            if is_seen(label, photo["width"], photo["height"]):
                annotations.append(label | {"id": len(annotations), "image_id": photo["id"]})
    Path(output).write_text(json.dumps(coco | {"images": images, "annotations": annotations}))


def is_seen(label, photo_width, photo_height):
    x, y, width, height = label["bbox"]
    return 2 - width < x < photo_width - 2 and 2 - height < y < photo_height - 2
