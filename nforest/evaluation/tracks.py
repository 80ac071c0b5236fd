"""Score tracking against labelled frames: errors, lost frames and identity switches."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..data.dataset import Dataset
from ..data.naming import matched
from ..data.origins import refuse_unconfirmed
from ..data.video import open_video
from ..runtime.model import Model
from ..tracking import Tracked, Tracker
from .scores import Scores, join
from .scoring import PairedShapes


def score_tracking(model: Model, dataset: Dataset, **options: Any) -> Scores:
    """Track each video from its first labelled frame to its last. `options` go to `Tracker`."""
    tracker, dataset = Tracker(model, find=True, **options), matched(dataset, model.scheme)
    videos: dict[Path, list[int]] = defaultdict(list)
    for row, sample in enumerate(dataset):
        if sample.video is None or sample.frame is None or not Path(sample.video).is_file():
            raise ValueError(
                f"{sample.where or sample.image_path} is not a frame of a video that is here, so "
                "there is nothing to track: score it as a photo, without --track"
            )
        videos[Path(sample.video)].append(row)
    parts = []
    for video, rows in videos.items():
        labels = dataset.take(rows)
        tracker.reset()
        parts.append(score_tracked(model, labels, _tracked(tracker, video, labels)))
    return join(parts)


def _tracked(tracker: Tracker, path: Path, labels: Dataset) -> dict[int, Tracked]:
    wanted, results = {sample.frame or 0 for sample in labels}, {}
    first, last = min(wanted), max(wanted)
    with open_video(str(path)) as video:
        for frame in video.frames():
            found = frame.tracked(tracker) if frame.index >= first else None
            if found is not None and frame.index in wanted:
                results[frame.index] = found
            if frame.index >= last:
                break
    if lacking := wanted - results.keys():
        raise ValueError(f"{path} has no frame {min(lacking)} that decodes, but it is labelled")
    return results


def score_tracked(model: Model, dataset: Dataset, results: Mapping[int, Tracked]) -> Scores:
    """Score what a tracker gave for the frames of one video, by their numbers.

    A switch is counted whenever a labelled individual has another id than when it was last found.
    """
    refuse_unconfirmed(dataset)
    dataset = matched(dataset, model.scheme)
    pairs, photos = PairedShapes(model, dataset), dataset.by_image()
    last: dict[str | None, int] = {}
    ids: set[int] = set()
    lost = switches = 0
    for path, rows in sorted(photos.items(), key=lambda item: dataset[item[1][0]].frame or 0):
        sample = dataset[rows[0]]
        if sample.frame is None or sample.frame not in results:
            raise ValueError(f"there is no result for the frame of {sample.where or path}")
        found = results[sample.frame].take(~results[sample.frame].lost)
        paired = pairs.add(path, found)
        lost, ids = lost + (len(paired) < len(rows)), ids | set(found.ids.tolist())
        for shape, row in paired:
            individual, given = dataset[row].individual, int(found.ids[shape])
            switches += last.get(individual, given) != given
            last[individual] = given
    named = all(len({dataset[r].individual for r in rows}) == len(rows) for rows in photos.values())
    counts = {"lost_frames": lost, "ids": len(ids)} | ({"switches": switches} if named else {})
    return dataclasses.replace(pairs.scores("video"), counts=pairs.counts | counts)
