"""Follow each nose through a video: python video.py VIDEO"""

import sys

import cv2

import nforest

tracker = nforest.Tracker(nforest.load("face68-open"), find=True)
video = cv2.VideoCapture(sys.argv[1])
while (frame := video.read()[1]) is not None:
    found = tracker.update(frame)
    for face, (x, y) in zip(found.ids, found.group("nose").mean(1), strict=True):
        print(f"face {face}: nose at {x:.1f}, {y:.1f}")
