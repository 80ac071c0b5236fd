"""Write SLEAP's .slp. Predictions stay predictions, with each point's score.

sleap-io writes the skeleton, the videos and the tracks. It would hold every point in memory, so the
frames are added to its tables here, a few at a time.
"""

import json
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...extras import require_extra
from .. import origins
from ..dataset import Dataset, Sample, missing_photo
from ..frame_names import in_video
from ..images import image_size
from .target import hdf5_file

_BLOCK = 1 << 12  # rows written at once


def write(dataset: Dataset, path: Path, suggested: Sequence[Path] = ()) -> None:
    """`suggested` photos are listed for labelling."""
    names = [*dataset.individuals, *dict.fromkeys(sample.individual for sample in dataset)]
    file = Contents(dataset, [photo for photo, _ in dataset.photos()], names, suggested)
    frames = ((photo, [dataset[row] for row in rows]) for photo, rows in dataset.photos())
    file.write(path, frames, origins.entries(dataset, path))


class Contents:
    """All of a file but its labelled frames. One frame among `photos` stands for its whole video.

    Of `dataset`, it takes the landmarks and the photos with nothing in them.
    """

    def __init__(
        self,
        dataset: Dataset,
        photos: Iterable[Path],
        tracks: Iterable[str | None],
        suggested: Sequence[Path] = (),
    ) -> None:
        require_extra("lab", "sleap_io")
        self._dataset, self._suggested = dataset, suggested
        self._tracks = {name: n for n, name in enumerate(dict.fromkeys(filter(None, tracks)))}
        self._videos: list[Any] = []
        self._places: dict[str | Path, tuple[int, int]] = {}
        for group in _grouped(dict.fromkeys([*photos, *dataset.backgrounds, *suggested])):
            frame = in_video(group[0])
            keys: Sequence[str | Path] = [frame.video] if frame else group
            self._places |= {key: (len(self._videos), n) for n, key in enumerate(keys)}
            self._videos.append(opened_video(frame.file, frame.part) if frame else _stills(group))

    def _place(self, photo: Path) -> tuple[int, int]:
        """Which video a photo is in, and which frame of it."""
        frame = in_video(photo)
        return (self._places[frame.video][0], frame.number) if frame else self._places[photo]

    def write(
        self, path: Path, frames: Iterable[tuple[Path, list[Sample]]], made_by: origins.Entries
    ) -> None:
        with hdf5_file(path, self._without_frames(path, made_by)) as (file, check):
            videos = file["frames"]["video"][: len(self._videos)]  # embedded ones keep their ids
            tables = [_Table(file, n) for n in ("frames", "instances", "points", "pred_points")]
            listed, instances = tables[:2]
            empty: list[tuple[Path, list[Sample]]] = [(p, []) for p in self._dataset.backgrounds]
            for photo, samples in (frame for group in (frames, empty) for frame in group):
                (video, number), first = self._place(photo), instances.count
                for sample in samples:
                    self._add(sample, listed.count, *tables[1:])
                listed.add([(listed.count, videos[video], number, first, instances.count)])
                check()
            for table in tables:
                table.flush()

    def _add(
        self, sample: Sample, frame: int, instances: "_Table", own: "_Table", guessed: "_Table"
    ) -> None:
        trust, shows = sample.likelihood, sample.labelled & ~sample.hidden
        columns, score = [*sample.points.T, shows, np.zeros_like(shows)], 0.0
        predicted = not (trust is None and sample.confidence is None and not sample.teacher)
        if predicted:
            columns.append(
                np.full(len(shows), sample.confidence, float) if trust is None else trust
            )
            score = columns[-1].mean() if sample.confidence is None else sample.confidence
        points, track = guessed if predicted else own, self._tracks.get(sample.individual or "", -1)
        span = (points.count, points.count + len(shows))
        instances.add([(instances.count, predicted, frame, 0, track, -1, score, *span, np.nan)])
        points.add(list(zip(*(column.tolist() for column in columns), strict=True)))

    def _without_frames(self, path: Path, made_by: origins.Entries) -> bytes:
        """Its first frames are blank, and tell the id of each video."""
        import sleap_io

        def at(photo: Path) -> tuple[Any, int]:
            video, number = self._place(photo)
            return self._videos[video], number

        blank = [sleap_io.LabeledFrame(video, 0) for video in self._videos]
        empty = [sleap_io.LabeledFrame(*at(p), is_negative=True) for p in self._dataset.backgrounds]
        labels = sleap_io.Labels(
            blank + empty,
            videos=self._videos,
            skeletons=[_skeleton(self._dataset)],
            tracks=[sleap_io.Track(name) for name in self._tracks],
            suggestions=[sleap_io.SuggestionFrame(*at(photo)) for photo in self._suggested],
            provenance={"source_software": "nforest", "origins": made_by},
        )
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "labels.slp")
            try:  # HDF5 may crash, or say nothing, if it runs out of room
                file.write_bytes(bytes(self._most_bytes(made_by)))
            except OSError as error:
                raise OSError(error.errno, error.strerror, f"{path}, by way of {folder}") from None
            sleap_io.save_slp(labels, str(file), verbose=False)
            return file.read_bytes()

    def _most_bytes(self, made_by: origins.Entries) -> int:
        """More than a file with no frames takes. Its lists are padded to their longest items."""
        data, videos = self._dataset, [video.filename for video in self._videos]
        lists = (videos, self._tracks, [made_by], [data.scheme.names])
        text = sum(len(items) * max(map(len, map(json.dumps, items)), default=0) for items in lists)
        counted = (data.scheme.names, data.edges, data.backgrounds, self._tracks, self._suggested)
        return 40_000 + 3 * text + 200 * sum(map(len, counted)) + 1000 * len(videos)


class _Table:
    """One of the file's tables, emptied, to which rows are added."""

    def __init__(self, file: Any, name: str) -> None:
        kind = file.pop(name).dtype
        self._stored = file.create_dataset(name, (0,), kind, maxshape=(None,), chunks=(256,))
        self._rows: list[tuple[Any, ...]] = []
        self.count = 0

    def add(self, rows: Sequence[tuple[Any, ...]]) -> None:
        self._rows += rows
        self.count += len(rows)
        if len(self._rows) >= _BLOCK:
            self.flush()

    def flush(self) -> None:
        self._stored.resize((self.count,))
        self._stored[self.count - len(self._rows) :] = np.array(self._rows, self._stored.dtype)
        self._rows.clear()


def _skeleton(dataset: Dataset) -> Any:
    import sleap_io

    names, mirror = dataset.scheme.names, dataset.scheme.mirror or ()
    pairs = [(names[point], names[other]) for point, other in enumerate(mirror) if point < other]
    edges = [edge for edge in dataset.edges if set(edge) <= set(names)]
    return sleap_io.Skeleton(list(names), edges, pairs, name="Skeleton-0")


def _grouped(photos: Iterable[Path]) -> Iterable[list[Path]]:
    """By video. To SLEAP, image files of one size and type are one video."""
    groups: dict[Any, list[Path]] = {}
    for photo in photos:
        frame = in_video(photo)
        if not os.path.isfile(frame.file if frame else photo):
            raise missing_photo(photo)
        key = frame.video if frame else (image_size(photo), photo.suffix)
        groups.setdefault(key, []).append(photo)
    return groups.values()


def _full_path(file: str | Path) -> str:
    """Links are followed before `..` is, but the file keeps its own name."""
    folder, name = os.path.split(file)
    return os.path.join(os.path.realpath(folder), name)


def _stills(photos: list[Path]) -> Any:
    import sleap_io

    return sleap_io.Video.from_filename(list(map(_full_path, photos)))


def opened_video(file: str, part: str = "") -> Any:
    import sleap_io

    if not os.path.isfile(file):
        raise FileNotFoundError(f"the video {file} does not exist: check the path")
    try:
        return sleap_io.Video.from_filename(_full_path(file), dataset=part or None)
    except ValueError:
        raise ValueError(
            f"SLEAP does not open videos such as {file}: save it as .mp4, or write another format"
        ) from None
