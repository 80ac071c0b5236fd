"""Time MediaPipe's face mesh, in its own environment. Each input line asks for one round.

This runs the landmark network alone, from a given box, as we do: no detector, and one thread.
"""

import sys
from pathlib import Path

import numpy as np
from google.protobuf import text_format
from mediapipe.framework import calculator_pb2
from mediapipe.framework.formats import rect_pb2
from mediapipe.python.solution_base import SolutionBase

GRAPH = """
input_stream: "image" input_stream: "roi" output_stream: "landmarks" num_threads: 1
node { calculator: "FaceLandmarkCpu"
       input_stream: "IMAGE:image" input_stream: "ROI:roi" output_stream: "LANDMARKS:landmarks" }
"""


def main() -> None:
    stored = np.load(Path(sys.argv[1]))
    inputs = []
    for index, (x0, y0, x1, y1) in enumerate(stored["boxes"]):
        image = stored[f"arr_{index}"]
        (height, width), side = image.shape[:2], 1.5 * max(x1 - x0, y1 - y0)
        centre = {"x_center": (x0 + x1) / 2 / width, "y_center": (y0 + y1) / 2 / height}
        roi = rect_pb2.NormalizedRect(**centre, width=side / width, height=side / height)
        inputs.append({"image": image, "roi": roi})
    mesh = SolutionBase(
        graph_config=text_format.Parse(GRAPH, calculator_pb2.CalculatorGraphConfig())
    )
    for _ in sys.stdin:
        print(sum(mesh.process(one).landmarks is not None for one in inputs), flush=True)


if __name__ == "__main__":
    main()
