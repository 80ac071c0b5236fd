"""Label FairFace's training faces with MediaPipe, in its own environment, as COCO boxes.

Usage: label_faces.py FAIRFACE_FOLDER OUTPUT.json [PHOTOS]

A box bounds the face's mesh when the face is upright, and `roll` turns it about its centre.
What may be a face is marked `iscrowd`, so that training takes it for neither face nor background.
Each photo also gets a `matte`: a small picture that is white where a person is.
"""

import csv
import json
import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from google.protobuf import text_format
from mediapipe.framework import calculator_pb2
from mediapipe.framework.formats import rect_pb2
from mediapipe.python.solution_base import SolutionBase
from mediapipe.python.solutions.face_detection import FaceDetection
from mediapipe.python.solutions.selfie_segmentation import SelfieSegmentation
from mediapipe_peer import GRAPH

SIDE = 320  # of every FairFace photo
MIDDLE = complex(SIDE, SIDE) / 2
BORDER = 40  # round a photo, so that the near detector sees faces that its edge cuts
DOUBTFUL, SURE = 0.45, 0.65  # detectors' scores
# Pairs of mesh vertices: across the eyes, cheeks and mouth, and then down the face
ACROSS, DOWN = [(33, 263), (234, 454), (61, 291)], [(10, 152), (168, 17)]


class Face(NamedTuple):
    centre: complex
    width: float
    height: float
    roll: float  # radians, clockwise
    score: float

    def covers(self, other):
        return abs(other.centre - self.centre) < 0.4 * max(self.height, other.height)


class Labeller:
    def __init__(self):
        self.near, self.far = (FaceDetection(DOUBTFUL, model) for model in (0, 1))
        graph = text_format.Parse(GRAPH, calculator_pb2.CalculatorGraphConfig())
        self.mesher, self.segmenter = SolutionBase(graph_config=graph), SelfieSegmentation(0)

    def __call__(self, photo):
        """Each face, and whether it is sure. FairFace has one in the middle of every photo."""
        guesses = self.detections(photo)
        central = [g for g in guesses if abs(g.centre - MIDDLE) < 45 and 70 < g.height < 200]
        first = self.meshed(photo, Face(MIDDLE, 136, 136, 0, 1))
        if central and not (first and agree(first, central[0])):
            first = self.meshed(photo, central[0]._replace(roll=0))
            if not (first and agree(first, central[0])):  # the mesh fails in profile
                first = central[0]._replace(roll=0)
        faces = [(first, True) if first else (Face(MIDDLE, 150, 150, 0, 0), False)]
        for guess in guesses:
            if not any(face.covers(guess) for face, _ in faces):
                mesh = guess.score > SURE and self.meshed(photo, guess)
                sure = bool(mesh and agree(mesh, guess) and is_inside(mesh))
                faces.append((mesh if sure else guess, sure))
        return faces

    def matte(self, photo):
        share = self.segmenter.process(photo).segmentation_mask
        return cv2.resize(255 * share, None, fx=0.5, fy=0.5).astype(np.uint8)

    def detections(self, photo):
        found = detected(self.far, photo, 0) + detected(self.near, photo, BORDER)
        return sorted(found, key=lambda face: -face.score)

    def meshed(self, photo, guess):
        centre, side = guess.centre / SIDE, 1.5 * guess.height / SIDE
        place = {"x_center": centre.real, "y_center": centre.imag, "rotation": guess.roll}
        roi = rect_pb2.NormalizedRect(**place, width=side, height=side)
        mesh = self.mesher.process({"image": photo, "roi": roi}).landmarks
        if mesh is None:
            return None
        points = SIDE * np.array([complex(point.x, point.y) for point in mesh.landmark])
        across, down = (sum(points[b] - points[a] for a, b in pairs) for pairs in (ACROSS, DOWN))
        roll = float(np.angle(across - 1j * down))
        upright = points * np.exp(-1j * roll)
        low, high = (complex(end(upright.real), end(upright.imag)) for end in (np.min, np.max))
        centre = (low + high) / 2 * np.exp(1j * roll)
        return Face(centre, (high - low).real, (high - low).imag, roll, guess.score)


def detected(detector, photo, border):
    window = cv2.copyMakeBorder(photo, *[border] * 4, cv2.BORDER_REPLICATE)
    faces, side = [], len(window)
    for found in detector.process(window).detections or []:
        box = found.location_data.relative_bounding_box
        right, other = found.location_data.relative_keypoints[:2]
        centre = side * complex(box.xmin + box.width / 2, box.ymin + box.height / 2)
        size, roll = side * box.height, np.arctan2(other.y - right.y, other.x - right.x)
        centre -= border * (1 + 1j) + 0.05j * size  # and a mesh's box is higher and taller
        faces.append(Face(centre, 0.92 * size, 1.07 * size, roll, found.score[0]))
    return faces


def agree(mesh, guess):
    near = abs(mesh.centre - guess.centre) < 0.25 * guess.height
    return near and 0.7 < mesh.height / guess.height < 1.45


def is_inside(face):
    offset = face.centre - MIDDLE
    return max(abs(offset.real), abs(offset.imag)) < SIDE / 2 - 0.2 * face.height


def annotation(face, sure):
    corner = face.centre - complex(face.width, face.height) / 2 - (0.5 + 0.5j)
    box = [round(float(value), 1) for value in (corner.real, corner.imag, face.width, face.height)]
    roll = round(float(np.degrees(face.roll)), 1) if sure else 0
    return {"category_id": 1, "bbox": box, "roll": roll, "iscrowd": int(not sure)}


def main(folder, output, count=None):
    with open(Path(folder) / "photos.csv", newline="") as table:
        files = [row["file"] for row in csv.DictReader(table) if row["split"] == "train"]
    label, images, annotations = Labeller(), [], []
    (mattes := Path(output).resolve().with_suffix("")).mkdir(exist_ok=True)
    for number, file in enumerate(files[: count and int(count)]):
        path, matte = Path(folder).resolve() / file, str(mattes / f"{number}.png")
        photo = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)
        cv2.imwrite(matte, label.matte(photo))
        sides = {"width": SIDE, "height": SIDE}
        images.append({"id": number, "file_name": str(path), "matte": matte} | sides)
        for face in label(photo):
            annotations.append({"id": len(annotations), "image_id": number} | annotation(*face))
    categories = [{"id": 1, "name": "face"}]
    labels = {"images": images, "annotations": annotations, "categories": categories}
    Path(output).write_text(json.dumps(labels))


if __name__ == "__main__":
    main(*sys.argv[1:])
