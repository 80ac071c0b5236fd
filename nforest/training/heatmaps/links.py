"""Find the landmarks that are two views of one thing, as in a mirror rig."""

import numpy as np

from ...runtime.frames import as_points
from ...runtime.heatmaps.links import Link
from ...runtime.heatmaps.network import COARSEST
from ...runtime.records import Array

# The most that a gap may vary, as a share of how far its two points move. Two views of a paw have
# about 0.1. The joints of a leg have over 0.35, and linking those made errors larger.
_LOOSEST = 0.25
_WITNESSES = 12  # frames that must show both points
_APART = 4  # deviations of the gap, by which they must lie further apart than neighbours do
_MOST = 2000  # frames


def links_in(shapes: Array) -> tuple[Link, ...]:
    """For each landmark, the partner that tells its x or its y best, if that is very well.

    `shapes` are in a crop's pixels. Neighbours are not linked, as a network sees them together.
    """
    shapes = shapes[:: len(shapes) // _MOST + 1]
    points = np.ma.masked_invalid(as_points(np.where(np.isnan(shapes), np.nan * 1j, shapes)))
    body = np.ma.median(points - np.ma.median(points, 0), 1, keepdims=True)
    points, links = points - body, []
    for landmark in range(shapes.shape[1]):
        gaps = points[:, landmark, None] - points
        gap = np.ma.median(gaps, 0)
        deviation = np.ma.hypot(1.25 * abs(gaps - gap).mean(0), 1)
        moves = np.ma.minimum(*((points + share * gaps).std(0) for share in (0, 1)))
        fit = (gaps.count(0) >= _WITNESSES) & (abs(gap[:, ::-1]) > _APART * deviation + COARSEST)
        looseness = np.where(fit.filled(False), (deviation / moves).filled(np.inf), np.inf)
        partner, axis = divmod(int(looseness.argmin()), 2)
        if looseness[partner, axis] < _LOOSEST:
            sizes = float(gap[partner, axis]), float(deviation[partner, axis])
            links.append(Link(landmark, partner, bool(axis), *sizes))
    return tuple(links)
