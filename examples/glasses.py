"""Draw each face's mesh, and put glasses on its head: python glasses.py PHOTO OUTPUT"""

import sys

import numpy as np
from PIL import Image, ImageDraw

import nforest

# In millimetres from between the eyes: to the picture's right, down, and back into the head
ROUND = np.linspace(0, 2 * np.pi, 40)
LENS = np.c_[33 + 26 * np.cos(ROUND), 3 + 20 * np.sin(ROUND), np.full(40, -20)]
BRIDGE = np.array([(0, -4, -24), (8, -2, -20)])
ARM = np.array([(59, 0, -20), (70, -2, -10), (76, 0, 75)])


def seen(face, points):
    """Where points that are fixed to the head lie in the photo."""
    pixels = np.c_[points, np.ones(len(points))] @ (face.camera @ face.transform[:3]).T
    return (pixels[:, :2] / pixels[:, 2:]).ravel().tolist()


model, photo = nforest.load("face478-open"), nforest.read_image(sys.argv[1])
picture = Image.fromarray(nforest.draw(photo, []))  # in colour, whatever the photo was
pen = ImageDraw.Draw(picture, "RGBA")
for face in model.find(photo):
    nearness = np.interp(face.depth, [face.depth.min(), face.depth.max()], [200, 30])
    for pair in model.scheme.connections["mesh"]:
        pen.line(face.points[pair].ravel().tolist(), (90, 255, 190, int(nearness[pair].mean())))
    rotation, place = face.transform[:3, :3], face.transform[:3, 3]
    width = round(1 + np.ptp(face.points[:, 1]) / 70)
    for side in (-1, 1):
        pen.polygon(seen(face, LENS * (side, 1, 1)), (20, 30, 60, 170))
        shows = side * rotation[:, 0] @ place < 0  # the head hides an arm on its far side
        for part in (LENS, BRIDGE, ARM if shows else ARM[:2]):
            pen.line(seen(face, part * (side, 1, 1)), "black", width, "curve")
    print(f"put glasses on a head that is about {place[2] / 10:.0f} cm away")
picture.save(sys.argv[2])
