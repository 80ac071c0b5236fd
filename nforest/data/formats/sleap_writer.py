"""Write SLEAP's .slp, through sleap-io. Predictions stay predictions, with each point's score."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...extras import require_extra
from ...runtime.atomic import replacing
from ..dataset import Dataset, Sample, missing_photo
from ..frame_names import in_video
from ..images import image_size


def write(
    dataset: Dataset,
    path: Path,
    suggested: Sequence[Path] = (),
    tracks: Sequence[str] = (),
    videos: Sequence[Path] = (),
) -> None:
    """`suggested` photos are listed for labelling.

    The `tracks`, and the `videos` of which a frame is given, are there even if they are empty.
    """
    require_extra("lab", "sleap_io")
    import sleap_io

    skeleton, photos = _skeleton(dataset), dict(dataset.photos())
    places = _places(dict.fromkeys([*videos, *photos, *dataset.backgrounds, *suggested]))
    names = dict.fromkeys([*tracks, *filter(None, (sample.individual for sample in dataset))])
    named = {name: sleap_io.Track(name) for name in names}
    frames = [
        sleap_io.LabeledFrame(
            *places[photo], [_instance(dataset[r], skeleton, named) for r in rows]
        )
        for photo, rows in photos.items()
    ]
    frames += [sleap_io.LabeledFrame(*places[p], is_negative=True) for p in dataset.backgrounds]
    labels = sleap_io.Labels(
        frames,
        videos=list({id(video): video for video, _ in places.values()}.values()),
        skeletons=[skeleton],
        tracks=list(named.values()),
        suggestions=[sleap_io.SuggestionFrame(*places[photo]) for photo in suggested],
        provenance={"source_software": "nforest"},
    )
    with replacing(path) as draft:
        sleap_io.save_slp(labels, str(draft), verbose=False)


def _skeleton(dataset: Dataset) -> Any:
    import sleap_io

    names, mirror = dataset.scheme.names, dataset.scheme.mirror or ()
    pairs = [(names[point], names[other]) for point, other in enumerate(mirror) if point < other]
    edges = [edge for edge in dataset.edges if set(edge) <= set(names)]
    return sleap_io.Skeleton(list(names), edges, pairs, name="Skeleton-0")


def _places(photos: Iterable[Path]) -> dict[Path, tuple[Any, int]]:
    """Each photo's video and frame. To SLEAP, image files of one size and type are one video."""
    groups: dict[Any, list[Path]] = {}
    for photo in photos:
        frame = in_video(photo)
        if not os.path.isfile(frame.file if frame else photo):
            raise missing_photo(photo)
        key = frame.video if frame else (image_size(photo), photo.suffix)
        groups.setdefault(key, []).append(photo)
    return {
        photo: place
        for group in groups.values()
        for photo, place in zip(group, _video(group), strict=True)
    }


def _video(photos: list[Path]) -> Iterable[tuple[Any, int]]:
    import sleap_io

    if not (first := in_video(photos[0])):
        video = sleap_io.Video.from_filename([os.path.abspath(photo) for photo in photos])
        return [(video, number) for number in range(len(photos))]
    video = opened_video(first.file, first.part)
    return [(video, int(photo.name.rpartition("#")[2])) for photo in photos]


def opened_video(file: str, part: str = "") -> Any:
    import sleap_io

    if not os.path.isfile(file):
        raise FileNotFoundError(f"the video {file} does not exist: check the path")
    try:
        return sleap_io.Video.from_filename(os.path.abspath(file), dataset=part or None)
    except ValueError:
        raise ValueError(
            f"SLEAP does not open videos such as {file}: save it as .mp4, or write another format"
        ) from None


def _instance(sample: Sample, skeleton: Any, tracks: dict[str, Any]) -> Any:
    import sleap_io

    track, trust = tracks.get(sample.individual or ""), sample.likelihood
    if trust is None and sample.confidence is None and not sample.teacher:
        instance = sleap_io.Instance.from_numpy(sample.points, skeleton, track=track)
    else:
        scores = np.full(len(sample.points), sample.confidence, float) if trust is None else trust
        score = scores.mean() if sample.confidence is None else sample.confidence
        instance = sleap_io.PredictedInstance.from_numpy(
            sample.points, skeleton, point_scores=scores, score=float(score), track=track
        )
    instance.points["visible"] = sample.labelled & ~sample.hidden
    return instance
