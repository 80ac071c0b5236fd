"""Follow each nose through a video: python video.py VIDEO"""

import sys

import nforest

tracker = nforest.Tracker(nforest.load())
for frame in nforest.read_video(sys.argv[1]):
    found = tracker.update(frame)
    for face, (x, y) in zip(found.ids, found.group("nose").mean(1), strict=True):
        print(f"face {face}: nose at {x:.1f}, {y:.1f}")
