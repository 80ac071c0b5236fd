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
frames, unseen = Counter(), Counter()
for frame in nforest.read_video(sys.argv[1]):
    for face in tracker.update(frame):
        frames[face.id] += 1
        # Points behind dark glasses, a hand or the nose are guesses, which look like an open eye.
        showing = [eye for eye in EYES[model.scheme.name] if face.hidden[eye].mean() < 0.5]
        if not showing:
            unseen[face.id] += 1
            shut[face.id] = False
            continue
        eyes = face.points[showing]
        heights = np.linalg.norm(eyes[:, [1, 2]] - eyes[:, [5, 4]], axis=-1)
        openness = heights.mean() / np.linalg.norm(eyes[:, 0] - eyes[:, 3], axis=-1).mean()
        recent[face.id].append(openness)
        was_shut = shut[face.id]
        shut[face.id] = openness < (0.85 if was_shut else 0.7) * np.median(recent[face.id])
        blinks[face.id] += was_shut and not shut[face.id]
if not frames:
    print("no face was found")
for number, count in frames.items():
    hidden = f"its eyes were hidden in {unseen[number]} of {count} frames"
    if unseen[number] > count / 2:
        print(f"face {number}: cannot count its blinks, as {hidden}")
    else:
        print(
            f"face {number} blinked {blinks[number]} times"
            + f", and {hidden}" * (unseen[number] > 0)
        )
