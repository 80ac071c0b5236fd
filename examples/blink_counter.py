"""Count blinks from the eyes' height over their width: python blink_counter.py VIDEO [MODEL]"""

import sys
from collections import Counter, defaultdict, deque

import numpy as np

import nforest

# Six points round each eye, from corner to corner along the upper lid and back along the lower.
EYES = {
    "ibug68": [[36, 37, 38, 39, 40, 41], [42, 43, 44, 45, 46, 47]],
    "mediapipe478": [[33, 160, 158, 133, 153, 144], [362, 385, 387, 263, 373, 380]],
}

model = nforest.load(sys.argv[2] if len(sys.argv) > 2 else "face478-open")
tracker = nforest.Tracker(model, smooth=False)
recent, shut, blinks = defaultdict(lambda: deque(maxlen=90)), defaultdict(bool), Counter()
for frame in nforest.read_video(sys.argv[1]):
    found = tracker.update(frame)
    for face, eyes in zip(found.ids, found.points[:, EYES[model.scheme.name]], strict=True):
        heights = np.linalg.norm(eyes[:, [1, 2]] - eyes[:, [5, 4]], axis=-1)
        openness = heights.mean() / np.linalg.norm(eyes[:, 0] - eyes[:, 3], axis=-1).mean()
        recent[face].append(openness)
        was_shut = shut[face]
        shut[face] = openness < (0.85 if was_shut else 0.7) * np.median(recent[face])
        blinks[face] += was_shut and not shut[face]
for face, count in blinks.items():
    print(f"face {face} blinked {count} times")
