"""Count blinks from the eyes' height over their width: python blink_counter.py VIDEO"""

import sys
from collections import Counter, defaultdict, deque

import cv2
import numpy as np

import nforest

tracker = nforest.Tracker(nforest.load(), find=True, smooth=False)
video = cv2.VideoCapture(sys.argv[1])
recent, shut, blinks = defaultdict(lambda: deque(maxlen=90)), defaultdict(bool), Counter()
while (frame := video.read()[1]) is not None:
    found = tracker.update(frame)
    for face, eyes in zip(found.ids, found.group("eyes").reshape(-1, 2, 6, 2), strict=True):
        heights = np.linalg.norm(eyes[:, [1, 2]] - eyes[:, [5, 4]], axis=-1)
        openness = heights.mean() / np.linalg.norm(eyes[:, 0] - eyes[:, 3], axis=-1).mean()
        recent[face].append(openness)
        was_shut = shut[face]
        shut[face] = openness < (0.85 if was_shut else 0.7) * np.median(recent[face])
        blinks[face] += was_shut and not shut[face]
for face, count in blinks.items():
    print(f"face {face} blinked {count} times")
