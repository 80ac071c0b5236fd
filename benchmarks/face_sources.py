"""FairFace's people, each with a mesh and a matte, to draw the shipped finder's scenes from."""

from collections import defaultdict
from typing import NamedTuple

import cv2
import numpy as np

import nforest
from nforest.runtime.frames import as_complex
from nforest.runtime.pixels import grey_bytes

SIDE = 160  # half that of a FairFace photo. A face is still twice as large as a finder sees it
DOUBTFUL, SURE = 0.6, 0.85  # a finder's scores
CHEEKS = [234, 454]  # of the mesh


class Source(NamedTuple):
    grey: np.ndarray
    matte: np.ndarray  # 255 where the person is
    labels: list  # COCO annotations. The first is the face in the middle
    points: np.ndarray  # its mesh, complex
    depth: np.ndarray
    score: float  # that a finder gave it
    confidence: float  # of the mesh, which is low in full profile

    @property
    def centre(self):
        x, y, width, height = self.labels[0]["bbox"]
        return complex(x + width / 2, y + height / 2)

    @property
    def size(self):
        return self.labels[0]["bbox"][3]

    @property
    def yaw(self):
        """In radians, and positive when the face looks to the photo's right."""
        return np.arctan2(np.diff(self.depth[CHEEKS]), np.diff(self.points[CHEEKS].real)).item()


def moved(label, shift, scale=1.0):
    x, y, width, height = (scale * value for value in label["bbox"])
    return label | {"bbox": [x + shift.real, y + shift.imag, width, height]}


def completed(grey, labels, finder):
    """With the faces that MediaPipe missed or doubted. One photo in ten has such a face, small
    or cut by the frame, and as background it would teach the finder to miss its like.

    Also gives the score of the first."""
    labels, first = list(labels), 0
    for box, roll, score in finder.find(grey, smallest=20, min_score=DOUBTFUL):
        middle, size = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
        boxes = np.array([label["bbox"] for label in labels])
        same = (abs(boxes[:, :2] + boxes[:, 2:] / 2 - middle) < 0.45 * boxes[:, 2:]).all(1)
        found = {"bbox": [*box[:2].tolist(), *size.tolist()], "roll": roll, "category_id": 1}
        sure = score > SURE and ((middle > 0) & (middle < len(grey))).all()
        # MediaPipe's mesh may have the wrong size in profile.
        unlike = (abs(np.log(size[1] / boxes[:, 3])) > 0.2) & (score > 0.97)
        first = max(first, score * same[0])
        if not same.any():
            labels.append(found | {"iscrowd": int(not sure)})
        elif sure and (labels[same.argmax()]["iscrowd"] or unlike[same.argmax()]):
            labels[same.argmax()] = found | {"iscrowd": 0}
    return labels, first


def sources(coco, finder):
    """Each photo's entry, its completed labels, and its `Source`."""
    model, by_photo = nforest.load("face478-open"), defaultdict(list)
    for label in coco["annotations"]:
        by_photo[label["image_id"]].append(label)
    for photo in coco["images"]:
        grey = grey_bytes(nforest.read_image(photo["file_name"]))
        labels, score = completed(grey, by_photo[photo["id"]], finder)
        mesh = model.predict(grey, labels[0]["bbox"], box_format="xywh")
        points = as_complex(mesh.points[0].astype(float)) / 2 - (0.25 + 0.25j)
        matte = cv2.imread(photo["matte"], cv2.IMREAD_GRAYSCALE)
        cv2.fillConvexPoly(matte, cv2.convexHull(np.int32(mesh.points[0] / 2)), (255,))
        small = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        halved = [moved(label, -0.25 - 0.25j, 0.5) for label in labels]
        depth, confidence = mesh.depth[0] / 2, mesh.confidence[0]
        yield photo, labels, Source(small, matte, halved, points, depth, score, confidence)


def turned(source, yaw, pitch):
    """The head turned further, by its depth. Its background is torn, and has to be replaced."""
    pivot, depth = source.points[CHEEKS].mean(), source.depth - source.depth[CHEEKS].mean()
    layers = np.dstack([source.grey, source.matte, _depth_map(source, depth)])
    x, y = source.points.real - pivot.real, source.points.imag - pivot.imag
    layers, x = _swung(layers, pivot.real, yaw), x * np.cos(yaw) - depth * np.sin(yaw)
    layers = _swung(layers.swapaxes(0, 1), pivot.imag, pitch).swapaxes(0, 1)
    points = pivot + x + 1j * (y * np.cos(pitch) - depth * np.sin(pitch))
    roll = np.exp(1j * np.radians(source.labels[0]["roll"]))
    upright = points / roll
    low, high = (complex(end(upright.real), end(upright.imag)) for end in (np.min, np.max))
    corner = (low + high) / 2 * roll - (high - low) / 2
    box = [corner.real, corner.imag, (high - low).real, (high - low).imag]
    grey, matte = (np.ascontiguousarray(layers[..., n], np.uint8) for n in range(2))
    labels = [source.labels[0] | {"bbox": box}, *source.labels[1:]]
    return source._replace(grey=grey, matte=matte, labels=labels, points=points)


def _depth_map(source, depth):
    """The mesh's nearest surface, which sinks to 0 away from the face."""
    x, y = (
        p.round().clip(0, SIDE - 1).astype(int) for p in (source.points.real, source.points.imag)
    )
    nearest = np.full((SIDE, SIDE), SIDE, np.float32)
    np.minimum.at(nearest, (y, x), depth)
    nearest = cv2.erode(nearest, np.ones((4, 4)))
    known = np.dstack([nearest, np.ones_like(nearest)]) * (nearest < SIDE)[..., None]
    spread = cv2.GaussianBlur(known, (0, 0), 1.2) + 0.03 * cv2.GaussianBlur(known, (0, 0), 7)
    return spread[..., 0] / (spread[..., 1] + 0.001)


def _swung(layers, pivot, angle):
    """Turn each row about `pivot`, by the depth in the last layer. Near parts hide far ones."""
    if angle < 0:
        return _swung(layers[:, ::-1], SIDE - 1 - pivot, -angle)[:, ::-1]
    rows, columns = np.indices((SIDE, SIDE), np.float32)
    ends = pivot + (columns - pivot) * np.cos(angle) - layers[..., -1] * np.sin(angle)
    seen = np.maximum.accumulate(ends, 1) + 1e-3 * columns
    origins = np.float32([np.interp(columns[0], row, columns[0]) for row in seen])
    return cv2.remap(np.ascontiguousarray(layers), origins, rows, cv2.INTER_LINEAR)
