"""MediaPipe's face mesh as a teacher: 478 points with depth, on faces near and far."""

import collections
import importlib.metadata
import importlib.util
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..runtime.records import Array

VERSION = "0.10.14"  # its models are inside the package. Later ones ask for a download
_GRAPH = """
input_stream: "image" input_stream: "roi" output_stream: "landmarks" num_threads: 1
input_side_packet: "irises"
node { calculator: "FaceLandmarkCpu" input_side_packet: "WITH_ATTENTION:irises"
       input_stream: "IMAGE:image" input_stream: "ROI:roi" output_stream: "LANDMARKS:landmarks" }
"""
_MARGIN = 1.5  # the mesh sees this many times its face, as in MediaPipe's own pipeline
_PLACES = 96  # of a surface: enough for a depth map
_SKIN = 0.02  # of the mesh's height: a vertex that lies less than this behind a triangle shows


class Mesher:
    """MediaPipe's own pipeline finds only near faces, and looks at a still photo only once."""

    terms = "Model-labelled by MediaPipe (Google, Apache-2.0)."

    def __init__(self) -> None:
        if not all(map(importlib.util.find_spec, ("mediapipe", "mediapipe.python"))):
            raise ModuleNotFoundError(
                f"this teacher needs MediaPipe {VERSION}, on Python 3.11 or 3.12: in an "
                f"environment of its own, install nforest and run pip install mediapipe=={VERSION}"
            )
        from google.protobuf import text_format
        from mediapipe.framework.calculator_pb2 import CalculatorGraphConfig
        from mediapipe.python.solution_base import SolutionBase
        from mediapipe.python.solutions.face_detection import FaceDetection
        from mediapipe.python.solutions.face_mesh_connections import FACEMESH_TESSELATION

        self.name = f"MediaPipe {importlib.metadata.version('mediapipe')}"
        self._triangles = triangles_of(FACEMESH_TESSELATION)
        self._near, self._far = (FaceDetection(model_selection=model) for model in (0, 1))
        graph = text_format.Parse(_GRAPH, CalculatorGraphConfig())
        self._mesh = SolutionBase(graph_config=graph, side_inputs={"irises": True})

    def __call__(self, photo: Array) -> list[Array]:
        size = np.array(photo.shape[1::-1])
        faces = self._far.process(photo).detections or self._near.process(photo).detections or []
        meshes = []
        for face in faces:
            box, eyes = face.location_data.relative_bounding_box, face.location_data
            corners = np.array([[0, 0], [box.width, box.height]]) + (box.xmin, box.ymin)
            across = np.diff([(eye.x, eye.y) for eye in eyes.relative_keypoints[:2]], axis=0)[0]
            first = self._fit(photo, corners * size, across * size)
            if first is not None and (mesh := self.refit(photo, first)) is not None:
                meshes.append(mesh)
        return meshes

    def surface(self, mesh: Array) -> Array:
        return visible_surface(mesh, self._triangles)

    def refit(self, photo: Array, mesh: Array) -> Array | None:
        """The mesh that it would track from this one."""
        return self._fit(photo, mesh[:, :2] + 0.5, mesh[263, :2] - mesh[33, :2])

    def _fit(self, photo: Array, points: Array, across: Array) -> Array | None:
        """The mesh round some points, on a face whose eyes lie along `across`."""
        from mediapipe.framework.formats.rect_pb2 import NormalizedRect

        size = np.array(photo.shape[1::-1])
        x, y = (points.min(0) + points.max(0)) / 2 / size
        width, height = _MARGIN * np.ptp(points, axis=0).max() / size
        turn = np.arctan2(across[1], across[0])
        roi = NormalizedRect(x_center=x, y_center=y, width=width, height=height, rotation=turn)
        found: Any = self._mesh.process({"image": photo, "roi": roi}).landmarks
        if found is None:
            return None
        scaled = np.array([(point.x, point.y, point.z) for point in found.landmark])
        return np.asarray(scaled * size[[0, 1, 0]] - (0.5, 0.5, 0))


def triangles_of(edges: Iterable[tuple[int, int]]) -> Array:
    """(T, 3) vertices."""
    later = collections.defaultdict(set)
    for low, high in map(sorted, edges):
        later[low].add(high)
    pairs = [(a, b) for a in sorted(later) for b in sorted(later[a])]
    return np.array([(a, b, c) for a, b in pairs for c in sorted(later[a] & later[b])])


def visible_surface(points: Array, triangles: Array) -> Array:
    """Up to `_PLACES` of the vertices (L, 3) that no triangle hides, spread evenly in the photo."""
    shown = points[~hidden(points, triangles)]
    places = shown[:, 0] + 1j * shown[:, 1]
    chosen = [int(shown[:, 2].argmin())]
    gaps = abs(places - places[chosen[0]])
    while len(chosen) < _PLACES and gaps.max() > 0:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, abs(places - places[chosen[-1]]))
    return shown[chosen]


def hidden(points: Array, triangles: Array) -> Array:
    """(L,) whether each vertex lies behind some triangle."""
    corners = points[triangles]
    low, high, (x, y, z) = corners.min(1), corners.max(1), points.T[..., None]
    skin = _SKIN * np.ptp(points[:, 1])
    near = (x >= low[:, 0]) & (x <= high[:, 0]) & (y >= low[:, 1]) & (y <= high[:, 1])
    vertices, faces = np.nonzero(near & (z > low[:, 2] + skin))
    offsets = corners[faces] - points[vertices, None]
    after, before = np.roll(offsets, -1, 1), np.roll(offsets, 1, 1)
    areas = after[..., 0] * before[..., 1] - after[..., 1] * before[..., 0]
    with np.errstate(all="ignore"):  # a triangle that is seen edge on covers nothing
        shares = areas / areas.sum(1, keepdims=True)
        covers = (shares >= 0).all(1) & ((shares * offsets[..., 2]).sum(1) < -skin)
    return np.isin(np.arange(len(points)), vertices[covers])
