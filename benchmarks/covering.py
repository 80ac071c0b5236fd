"""Whether `found.visibility` sees covered points: python benchmarks/covering.py MODEL [SHEET.png]

Masks and hands are drawn on 300-W's test faces, by other code than training's. Points that
the head hides are AFLW's, whose labellers marked them.
"""

import sys

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score
from timing import data_folder, full_300w

import nforest
from nforest.data.images import write_image
from nforest.drawing import to_colour
from nforest.runtime.frames import as_complex, as_points

# AFLW's brow ends, eye corners, nose wings and mouth corners, in each scheme
AFLW = [0, 2, 3, 5, 6, 8, 9, 11, 13, 15, 17, 19]
OWN = {
    68: [17, 21, 22, 26, 36, 39, 42, 45, 31, 35, 48, 54],
    478: [70, 107, 336, 300, 33, 133, 362, 263, 98, 327, 61, 291],
}


def corners(shape):
    return np.rint(as_points(np.array(shape))).astype(np.int32)


def mask(photo, face, random):
    """Pleated cloth from the bridge of the nose to under the chin."""
    jaw, cover = face[2:15] + 0.05 * (face[2:15] - face[30]), np.zeros(photo.shape[:2], np.uint8)
    cv2.fillPoly(cover, [corners([*jaw, face[29]])], 1)
    pleats = 8 * np.sin(np.arange(len(photo)) * 40 / abs(face[8] - face[27]))[:, None, None]
    return cover, random.permutation([[160, 200, 225], [235, 235, 235], [35, 35, 40]])[0] + pleats


def hand(photo, face, random):
    """A palm and four fingers, of the face's own colour, that reach in from below or beside."""
    width, cover = abs(face[16] - face[0]), np.zeros(photo.shape[:2], np.uint8)
    along = width * np.exp(1j * random.uniform(-np.pi, 0))
    palm = face[random.choice([33, 48, 54, 57])] - 0.4 * along
    cv2.circle(cover, corners([palm])[0].tolist(), round(0.24 * width), 1, -1)
    for finger in np.linspace(-0.17, 0.17, 4):
        ends = palm + along * np.array([1j * finger, 0.6 - abs(finger) / 2 + 1.3j * finger])
        cv2.line(cover, *corners(ends).tolist(), 1, round(0.1 * width))
    x, y = corners([(face[29] + face[2]) / 2])[0]
    shading = np.tanh(cv2.distanceTransform(cover, cv2.DIST_L2, 3) * 30 / width)[..., None]
    return cover, cv2.blur(photo, (15, 15))[y, x] * (0.55 + 0.5 * shading)


def report(name, hidden, visibility):
    hidden, marked = np.ravel(hidden), np.ravel(visibility) < 0.5
    area = roc_auc_score(hidden, -np.ravel(visibility))
    rates = f"{100 * marked[hidden].mean():.0f} % | {100 * marked[~hidden].mean():.1f} %"
    print(f"| {name} | {area:.3f} | {rates} |")


def drawn(model, faces, draw, sheet):
    """The truth is whether the drawing lies over the place that the bare face gave a point."""
    random, hidden, visibility = np.random.default_rng(0), [], []
    for face in faces:
        photo = to_colour(face.read_image())
        x, y = np.rint(model.predict(photo, face.box).points[0]).astype(int).T
        cover, colour = draw(photo, as_complex(face.points), random)
        alpha = cv2.GaussianBlur(cover.astype(float), (3, 3), 0)[..., None]
        photo = (photo + alpha * (colour + random.normal(0, 3, alpha.shape) - photo)).clip(0, 255)
        found = model.predict(photo := photo.astype(np.uint8), face.box)
        hidden.append(cover[y.clip(0, len(cover) - 1), x.clip(0, cover.shape[1] - 1)] > 0)
        visibility.append(found.visibility[0])
        for point, seen in zip(found.points[0], visibility[-1], strict=True):
            shade = (0, 255, 0) if seen > 0.5 else (255, 0, 0)
            cv2.circle(photo, point.round().astype(int).tolist(), 2, shade, -1)
        sheet += [cv2.resize(photo, (220, 220))] * (len(hidden) <= 12)
    report(f"A drawn {draw.__name__}", hidden, visibility)


def main(name, picture=None):
    model, faces, sheet = nforest.load(name), full_300w().take(range(0, 689, 3)), []
    print("| Hidden by | Area under ROC | Hidden points marked | Other points marked |")
    for draw in (mask, hand):
        drawn(model, faces, draw, sheet)
    turned = nforest.read_dataset(data_folder() / "aflw/test.json").take(range(0, 2000, 4))
    seen = np.array([model.predict(x.read_image(), x.box).visibility[0] for x in turned])
    report("The head", turned.visible[:, AFLW] == 0, seen[:, OWN[len(model.scheme)]])
    if picture:
        write_image(picture, np.vstack([np.hstack(sheet[n : n + 6]) for n in range(0, 24, 6)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
