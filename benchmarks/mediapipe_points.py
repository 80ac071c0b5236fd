"""Track with MediaPipe, in its own environment: python mediapipe_points.py FRAMES.npy POINTS.npy

It writes (frames, 478, 2) points, which are NaN where it has no face.
"""

import sys

import numpy as np
from mediapipe.python.solutions.face_mesh import FaceMesh

frames, mesh = np.load(sys.argv[1]), FaceMesh(refine_landmarks=True)
points = np.full((len(frames), 478, 2), np.nan)
for index, frame in enumerate(frames):
    for face in mesh.process(frame).multi_face_landmarks or ():
        points[index] = [(point.x, point.y) for point in face.landmark]
np.save(sys.argv[2], points * frames.shape[2:0:-1] - 0.5)
