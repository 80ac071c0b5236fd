"""The part of a mesh that the camera sees, thinned to what a depth map needs."""

import collections
from collections.abc import Iterable

import numpy as np

from ..runtime.records import Array

_PLACES = 96
_SKIN = 0.02  # of the mesh's height: a vertex that lies less than this behind a triangle shows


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
