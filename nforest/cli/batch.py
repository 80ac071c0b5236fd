"""The photos that `nforest predict` works on, and the files that it will write for them."""

import dataclasses
import functools
import os
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..data import naming
from ..data.dataset import Dataset, Sample, with_extent
from ..data.formats import pts
from ..data.photo_folders import photos_in
from ..data.writing import output_format, write_dataset
from ..runtime.atomic import check_writable, refuse_existing
from ..runtime.model import Model
from ..runtime.scheme import Scheme
from . import options as shared

_DRAWN_AS_THEY_ARE = (".jpg", ".jpeg", ".png")


class Batch:
    """Photos are kept as text: a hundred thousand `Path`s would take more memory than the model."""

    def __init__(self, options: Namespace, model: Model) -> None:
        self._options, self._scheme = options, model.scheme
        self.output = Path(options.output) if options.output else None
        self.format = output_format(self.output, options.to) if self.output else None
        self.photos = list(dict.fromkeys(_named_photos(options.photos, options.draw)))
        self._known: dict[str, list[Sample]] = {}
        if options.labels:
            read = _for_model(shared.read_labels([options.labels], options), model.scheme)
            labels = read if model.whole_photo or options.box else with_extent(read)
            shared.tell(labels.notes[len(read.notes) :])
            for sample in labels:
                self._known.setdefault(os.path.realpath(sample.image_path), []).append(sample)
            if not options.photos:
                self.photos = [str(path) for path in labels.by_image()]
        if not self.photos:
            raise ValueError("no photos to work on: name image files, or a folder that has some")

    def known(self, photo: str) -> list[Sample]:
        """What the labels say of a photo's specimens."""
        return self._known.get(os.path.realpath(photo), []) if self._known else []

    @property
    def per_photo(self) -> bool:
        """Whether the output is a folder, with files for each photo."""
        return bool(self.output and self.format == "pts" and self.output.suffix.lower() != ".pts")

    def picture(self, photo: str) -> Path:
        """A name that keeps apart photos from different folders, or with different suffixes."""
        name = Path(self._options.draw, os.path.relpath(os.path.abspath(photo), self._root))
        return name if name.suffix.lower() in _DRAWN_AS_THEY_ARE else Path(f"{name}.png")

    @functools.cached_property
    def _root(self) -> str:
        return os.path.commonpath(list({os.path.dirname(os.path.abspath(p)) for p in self.photos}))

    def pictures(self) -> Iterator[Path]:
        return map(self.picture, self.photos if self._options.draw else ())

    def outputs(self) -> Iterator[Path]:
        if self.output and self.per_photo:
            yield from (self.output / f"{Path(photo).stem}.pts" for photo in self.photos)
        elif self.output:
            yield self.output

    def is_written(self) -> bool:
        """Whether a whole job's files are there. A photo with nothing in it has no .pts file."""
        some = not self.output or any(output.exists() for output in self.outputs())
        return some and all(picture.exists() for picture in self.pictures())

    def check_writable(self) -> None:
        """Raise now whatever would stop the results from being written."""
        if self._options.draw:
            self._protect_photos()
            for folder in {picture.parent for picture in self.pictures()}:
                check_writable(folder, folder=True)
        if self.output:
            check_writable(self.output, self.per_photo)
            self._check_format()

    def refuse_existing(self) -> None:
        for targets in (self.pictures(), self.outputs(), self._further_shapes()):
            for target in targets:
                refuse_existing(target, self._options.overwrite)

    def _further_shapes(self) -> Iterator[Path]:
        """Files such as photo_2.pts, which a photo's second shape would replace."""
        if self.output and self.per_photo:
            stems = {Path(photo).stem for photo in self.photos}
            yield from (
                file
                for file in self.output.glob("*_[0-9]*.pts")
                if file.stem.rpartition("_")[0] in stems
            )

    def _protect_photos(self) -> None:
        there = {os.path.realpath(picture) for picture in self.pictures() if picture.exists()}
        if there and any(os.path.realpath(photo) in there for photo in self.photos):
            raise ValueError("--draw would replace the photos themselves: choose another folder")

    def _check_format(self) -> None:
        if self.per_photo:
            pts.distinct_stems(map(Path, self.photos))
        elif self.format == "pts":
            boxes = self._options.box
            pts.refuse_several(sum(len(boxes or self.known(photo)) or 1 for photo in self.photos))
        elif self.format in ("tps", "imglab"):  # some text has no place in these
            blank = Sample(Path("photo"), np.ones((len(self._scheme), 2)), size=(9, 9))
            texts = {(s.id, s.individual, s.comment) for ss in self._known.values() for s in ss}
            trial = [dataclasses.replace(blank, id=a, individual=b, comment=c) for a, b, c in texts]
            with tempfile.TemporaryDirectory() as folder:
                write_dataset(Dataset([blank, *trial], self._scheme), f"{folder}/x", self.format)


def _named_photos(names: list[str], drawn: str | None) -> Iterator[str]:
    for path in map(Path, names):
        if not path.is_dir():
            yield str(path)
            continue
        others = Counter[str]()
        yield from photos_in(path, others, without=drawn)
        kinds = ", ".join(f"{count} {kind}" for kind, count in others.most_common(12))
        shared.tell([f"passed over what is not a photo in {path}: {kinds}"] * bool(others))


def _for_model(labels: Dataset, scheme: Scheme) -> Dataset:
    """Labels of quite other landmarks still give boxes, but their curves do not hold."""
    names, owners = labels.scheme.names, ("the labels", "the model")
    order = naming.by_name(names, scheme.names, owners, some=True)
    if order is None and len(names) == len(scheme):
        shared.tell(naming.matched(labels, scheme).notes[len(labels.notes) :])
    if len(names) == len(scheme) and order in (None, list(range(len(names)))):
        return labels
    return dataclasses.replace(
        labels, samples=[dataclasses.replace(s, curves=None) for s in labels]
    )
