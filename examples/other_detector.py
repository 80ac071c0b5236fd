"""Use another detector's boxes: python other_detector.py PHOTO [X,Y,WIDTH,HEIGHT ...]"""

import sys

import nforest

image = nforest.read_image(sys.argv[1])
boxes = [[float(value) for value in box.split(",")] for box in sys.argv[2:]]
if not boxes:  # ours stands in for yours
    boxes = [[x0, y0, x1 - x0, y1 - y0] for x0, y0, x1, y1 in nforest.detect(image)]
found = nforest.load().predict(image, boxes, box_format="xywh")
for box, confidence in zip(found.boxes.round(), found.confidence, strict=True):
    print(box, "a face" if confidence > 0.5 else "not a face, or not a good fit")
