"""Whether real sunglasses and masks are `hidden`: python benchmarks/wearing.py MODEL ...

A part counts as hidden if over half of its points are. Sunglasses are those of FairFace's test
split, fitted from the middle of each photo, and masked faces are fitted from their boxes.
"""

import csv
import json
import sys
from pathlib import Path

import numpy as np
from face_labels import sunglasses
from timing import data_folder

import nforest

MIDDLE = [105, 115, 215, 225]  # the box of a FairFace photo's own face


def fairface():
    folder, stems = data_folder() / "fairface", sunglasses()
    with open(folder / "photos.csv", newline="") as table:
        files = [row["file"] for row in csv.DictReader(table) if row["split"] == "test"]
    return [(nforest.read_image(folder / file), MIDDLE, Path(file).stem in stems) for file in files]


def masks():
    folder = data_folder() / "masks"
    labels = json.loads((folder / "test.json").read_text())
    photos = {x["id"]: nforest.read_image(folder / x["file_name"]) for x in labels["images"]}
    faces = [face for face in labels["annotations"] if not face["iscrowd"]]
    corners = (np.cumsum(np.reshape(face["bbox"], (2, 2)), 0).ravel() for face in faces)
    return [
        (photos[x["image_id"]], box, x["masked"]) for x, box in zip(faces, corners, strict=True)
    ]


def shares(model, part, faces):
    """Of the faces that wear the thing, and of the others, how many have the part hidden."""
    photos, boxes, worn = zip(*faces, strict=True)
    found, worn = nforest.Landmarks.join(model.predict_batch(photos, boxes)), np.array(worn)
    hidden = found.hidden[:, model.scheme.groups[part]].mean(1) > 0.5
    return [f"{hidden[rows].sum()} of {rows.sum()}" for rows in (worn, ~worn)]


def main(*names):
    sets = {"eyes": fairface(), "mouth": masks()}
    print("| Model | Eyes behind sunglasses | Other eyes | Mouths behind masks | Other mouths |")
    for name in names:
        model = nforest.load(name)
        cells = [cell for part, faces in sets.items() for cell in shares(model, part, faces)]
        print(f"| `{name}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
