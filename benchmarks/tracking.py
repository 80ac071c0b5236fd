"""Track one dark animal on a light floor, and then two made from it.

python benchmarks/tracking.py MODEL VIDEO

For the two, stretches of the video in which the paths meet are laid over each other, and each pixel
takes the darker. The single track is the truth. This is hard, as the bodies merge into one blob.
"""

import sys
import time

import numpy as np

import nforest
from nforest.data.video import open_video

SPAN, MEETINGS = 80, 40  # the frames in which two meet and part, and how many of each kind
KINDS = {"touching": (0.25, 0.6), "passing through": (0, 0.25)}  # the closest approach, in lengths


def alone(model, frames):
    """Each frame's shape, or NaN."""
    tracker, ids = nforest.Tracker(model), set()
    points = np.full((len(frames), len(model.scheme), 2), np.nan)
    for frame in frames[:2]:  # warms the caches
        tracker.update(frame)
    tracker.reset()
    began = time.process_time()
    for index, frame in enumerate(frames):
        if len(found := tracker.update(frame)):
            points[index] = found.points[0]
            ids.update(found.ids.tolist())
    rate, lost = len(frames) / (time.process_time() - began), np.isnan(points[:, 0, 0]).sum()
    print(f"one: {lost} of {len(frames)} frames lost, {len(ids)} ids, {rate:.0f} frames a second")
    return points


def meetings(points, low, high, random):
    """(2, n) frame numbers, from a little before each meeting to a little after it."""
    middles, chosen = (points.min(1) + points.max(1)) / 2, []
    length = np.nanmedian(np.linalg.norm(np.ptp(points, axis=1), axis=1))
    for pair in np.sort(random.integers(len(points) - SPAN, size=(100_000, 2))):
        rows = pair[:, None] + np.arange(SPAN)
        gaps = np.linalg.norm(np.subtract(*middles[rows]), axis=1) / length
        near = np.flatnonzero(gaps < 1.1)
        parted = low < gaps.min() < high and near[0] >= 5 and near[-1] < SPAN - 10
        if parted and np.ptp(pair) > 100 and all(abs(pair - other).sum() > 40 for other in chosen):
            yield rows[:, near[0] - 5 : near[-1] + 10]
            chosen.append(pair)
        if len(chosen) == MEETINGS:
            return


def together(model, frames, points, rows):
    """Whether the two end with the ids that they began with, and the share of rows lost."""
    tracker = nforest.Tracker(model, count=2)
    results = [tracker.update(np.minimum(frames[a], frames[b])) for a, b in rows.T]
    nearest = [
        np.linalg.norm(results[end].points[:, None] - points[rows[:, end]], axis=3)
        .mean(2)
        .argmin(1)
        for end in (1, -1)
    ]
    kept = not results[-1].lost.any() and (nearest[0] == nearest[1]).all()
    return kept, np.mean([found.lost for found in results])


def main(model_path, video_path):
    model = nforest.load(model_path)
    with open_video(video_path) as video:
        frames = [np.atleast_3d(frame.pixels)[..., 0].copy() for frame in video.frames()]
    points, random = alone(model, frames), np.random.default_rng(7)
    for kind, closest in KINDS.items():
        cases = [together(model, frames, points, r) for r in meetings(points, *closest, random)]
        kept, lost = np.transpose(cases)
        print(
            f"{kind}: ids kept in {kept.sum():.0f} of {len(kept)}, {lost.mean():.1%} of rows lost"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
