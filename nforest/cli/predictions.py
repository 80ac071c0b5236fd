"""Predictions as entries of a journal, and as a data set that is read from it on demand."""

import array
import base64
import dataclasses
import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..data.dataset import Dataset, Sample
from ..data.origins import Origin
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from .batch import Batch
from .journal import Entry, Journal
from .record import digest


def shapes_entry(found: Landmarks, boxes: Any) -> list[Entry]:
    hidden, trust = found.hidden, found.likelihood
    return [
        {
            "points": base64.b64encode(found.points[row].astype("<f4").tobytes()).decode(),
            "box": None if boxes is None else np.array(boxes[row], float).tolist(),
            "visible": None if found.visibility is None else (1.0 - hidden[row]).tolist(),
            "likelihood": None if trust is None else trust[row].astype(float).round(4).tolist(),
            "confidence": round(float(found.confidence[row]), 4),
        }
        for row in range(len(found))
    ]


def points_of(shape: Entry) -> Array:
    return np.frombuffer(base64.b64decode(shape["points"]), "<f4").reshape(-1, 2).astype(float)


class Finished:
    """Where each photo's entry is, and how many shapes it has. Only this stays in memory."""

    def __init__(self, batch: Batch, file: Journal) -> None:
        self.batch, self.file = batch, file
        self.starts = array.array("q", [0]) * len(batch.photos)
        self.counts = array.array("q", [0]) * len(batch.photos)

    def __len__(self) -> int:
        return len(self.starts) - self.starts.count(0)

    def recover(self) -> None:
        """Take over what an earlier run finished, unless its photo or labels have changed."""
        places = {self.batch.name(Path(photo)): n for n, photo in enumerate(self.batch.photos)}
        last = None
        for start, last, entry in self.file.entries():  # noqa: B007
            place = places.get(entry["key"]["photo"])
            if place is not None and self._stands(entry, self.batch.photos[place]):
                self.starts[place], self.counts[place] = start, len(entry["shapes"])
        self.file.keep(last)

    def _stands(self, entry: Entry, photo: str) -> bool:
        if entry["key"] != self.batch.key(photo):
            return False
        if not self.batch.drawn_photos():
            return True
        picture, waiting = self.batch.picture(photo), self.batch.waiting_picture(photo)
        newest = waiting if waiting.exists() else picture
        return newest.is_file() and entry["drawn"] == [self.batch.name(picture), digest(newest)]

    def entries(self) -> Iterator[tuple[str, Entry]]:
        """Each finished photo, in order, with its entry."""
        starts = zip(self.batch.photos, self.starts, strict=True)
        return ((photo, self.file.entry(start)) for photo, start in starts if start)

    def add(self, place: int, entry: Entry) -> None:
        start = self.file.append(entry)
        self.counts[place] = len(entry["shapes"])
        self.starts[place] = start

    def dataset(self, model: Model, scale: float | None) -> Dataset:
        """The photos and categories of a COCO file keep their ids, however a path is written."""
        labels = self.batch.labels
        ids = {os.path.realpath(photo): number for photo, number in labels.image_ids.items()}
        real = ((photo, os.path.realpath(photo)) for photo in self.batch.photos if ids)
        return _Predictions(
            _Samples(self, Origin.of_model(model), scale),
            model.scheme,
            image_ids={Path(photo): ids[path] for photo, path in real if path in ids},
            category_ids=labels.category_ids,
        )


class _Samples(Sequence[Sample]):
    def __init__(self, finished: Finished, origin: Origin, scale: float | None) -> None:
        self._finished, self._origin, self._scale = finished, origin, scale
        self.counts = np.array(finished.counts) * (np.array(finished.starts) > 0)
        self.ends = np.cumsum(self.counts)
        self.photo_names = finished.batch.photos
        self._of_photo = functools.lru_cache(maxsize=1)(self._read)

    def __len__(self) -> int:
        return int(self.ends[-1])

    def __getitem__(self, row: Any) -> Any:
        if not 0 <= row < len(self):
            raise IndexError(row)
        place = int(self.ends.searchsorted(row, "right"))
        return self._of_photo(place)[row - self.ends[place]]

    def _read(self, place: int) -> list[Sample]:
        entry, photo = (
            self._finished.file.entry(self._finished.starts[place]),
            self.photo_names[place],
        )
        shapes, known = entry["shapes"], self._finished.batch.known(photo)
        if not entry["of_labels"]:
            known = [Sample(Path(photo), np.empty((0, 2)))] * len(shapes)
        return [
            dataclasses.replace(
                self._origin.on(sample),
                points=points_of(shape),
                labelled_box=None if shape["box"] is None else np.array(shape["box"]),
                visible=None if shape["visible"] is None else np.array(shape["visible"]),
                likelihood=np.array(shape["likelihood"]) if shape.get("likelihood") else None,
                confidence=shape["confidence"],
                scale=self._scale or sample.scale or entry["scale"],
                size=tuple(entry["size"]),
                depth=None,
                surface=None,
            )
            for sample, shape in zip(known, shapes, strict=True)
        ]


class _Predictions(Dataset):
    samples: _Samples

    def photos(self) -> Iterator[tuple[Path, list[int]]]:
        """A photo's samples are together, so nothing need be gathered."""
        counts, ends = self.samples.counts, self.samples.ends
        for place in np.flatnonzero(counts):
            rows = range(ends[place] - counts[place], ends[place])
            yield Path(self.samples.photo_names[place]), list(rows)
