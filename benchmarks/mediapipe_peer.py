"""Time MediaPipe in its own environment: python mediapipe_peer.py TASK IMAGES.npz

Each input line asks for one round, and the answer is the number of images with a face. The tasks
are "boxes" (the landmark network alone, from given boxes), "photos" (its detector and then that
network) and "video" (its tracker, with irises).
"""

import os
import sys

import numpy as np
from google.protobuf import text_format
from mediapipe.framework import calculator_pb2
from mediapipe.framework.formats import rect_pb2
from mediapipe.python.solution_base import SolutionBase
from mediapipe.python.solutions.face_mesh import FaceMesh

GRAPH = """
input_stream: "image" input_stream: "roi" output_stream: "landmarks" num_threads: 1
node { calculator: "FaceLandmarkCpu"
       input_stream: "IMAGE:image" input_stream: "ROI:roi" output_stream: "LANDMARKS:landmarks" }
"""


def from_boxes(images, boxes):
    inputs = []
    for image, (x0, y0, x1, y1) in zip(images, boxes, strict=True):
        (height, width), side = image.shape[:2], 1.5 * max(x1 - x0, y1 - y0)
        centre = {"x_center": (x0 + x1) / 2 / width, "y_center": (y0 + y1) / 2 / height}
        roi = rect_pb2.NormalizedRect(**centre, width=side / width, height=side / height)
        inputs.append({"image": image, "roi": roi})
    graph = text_format.Parse(GRAPH, calculator_pb2.CalculatorGraphConfig())
    mesh = SolutionBase(graph_config=graph)
    return lambda: sum(mesh.process(one).landmarks is not None for one in inputs)


def from_pixels(images, video):
    mesh = FaceMesh(static_image_mode=not video, refine_landmarks=video)
    return lambda: sum(mesh.process(one).multi_face_landmarks is not None for one in images)


def main():
    if hasattr(os, "sched_setaffinity"):  # its pipeline has no setting for one thread
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    task, stored = sys.argv[1], np.load(sys.argv[2])
    images = [stored[f"arr_{index}"] for index in range(len(stored) - 1)]
    job = (
        from_boxes(images, stored["boxes"])
        if task == "boxes"
        else from_pixels(images, task == "video")
    )
    for _ in sys.stdin:
        print(job(), flush=True)


if __name__ == "__main__":
    main()
