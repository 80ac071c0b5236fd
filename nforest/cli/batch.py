"""The photos that `nforest predict` works on, and the files that it will write for them."""

import dataclasses
import functools
import hashlib
import itertools
import os
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..data import naming, origins
from ..data.dataset import Dataset, Sample, with_extent
from ..data.formats import coco_results, pts
from ..data.formats.target import relative_to
from ..data.frame_names import in_video
from ..data.writing import files_of, is_own_pts, output_format, write_dataset
from ..runtime.atomic import StrPath, check_writable, refuse_inputs
from ..runtime.model import Model
from ..runtime.scheme import Scheme
from . import options as shared
from .job import PICTURES, is_drawing_of
from .paths import common_folder, name_below, named_photos
from .record import Digests, input_digest


class Batch:
    """Photos are kept as text: a hundred thousand `Path`s would take more memory than the model."""

    def __init__(self, options: Namespace, model: Model) -> None:
        self._options, self._model = options, model
        self.output = Path(options.output) if options.output else None
        self.format = output_format(self.output, options.to) if self.output else None
        self.photos = list(dict.fromkeys(named_photos(options.photos, options.draw)))
        self._known: dict[str, list[Sample]] = {}
        self.labels = Dataset([], model.scheme)
        if options.labels:
            self.labels = _for_model(shared.read_labels([options.labels], options), model.scheme)
            read = self.labels
            labels = read if model.whole_photo or options.box else with_extent(read)
            shared.tell(labels.notes[len(read.notes) :])
            for sample in labels:
                self._known.setdefault(os.path.realpath(sample.image_path), []).append(sample)
            if not options.photos:
                self.photos = [str(path) for path in labels.by_image()]
        if not self.photos:
            raise ValueError("no photos to work on: name image files, or a folder that has some")
        self.home = Path(options.output or options.draw or "")
        self.is_folder = self.per_photo or not self.output
        self.name = relative_to(origins.record_of(self.home, self.is_folder))
        self._of_video = functools.cache(input_digest)
        self._inputs: Digests = {}

    def known(self, photo: str) -> list[Sample]:
        """What the labels say of a photo's specimens."""
        return self._known.get(os.path.realpath(photo), []) if self._known else []

    def content(self, photo: str) -> str:
        """The digest of a photo's file, or of the video that it is a frame of."""
        return self._of_video(frame.file) if (frame := in_video(photo)) else input_digest(photo)

    def key(self, photo: str, content: str | None = None) -> dict[str, object]:
        """What must not have changed for a photo's result to stand."""
        boxes = [sample.box.tolist() for sample in self.known(photo)]
        digest = content or self.content(photo)
        return {"photo": self.name(Path(photo)), "digest": digest, "labelled": boxes}

    def label_files(self) -> Digests:
        return {self.name(file): input_digest(file) for file in self.labels.files}

    def inputs(self) -> Digests:
        if not self._inputs:
            photos = {self.name(Path(photo)): self.content(photo) for photo in self.photos}
            self._inputs = self.label_files() | photos
        return self._inputs

    @property
    def per_photo(self) -> bool:
        """Whether the output is a folder, with files for each photo."""
        return bool(self.output and self.format == "pts" and self.output.suffix.lower() != ".pts")

    def picture(self, photo: str) -> Path:
        """A name that keeps apart photos from different folders, or with different suffixes."""
        name = Path(self._options.draw, name_below(photo, self._root))
        return name if name.suffix.lower() in PICTURES else Path(f"{name}.png")

    def waiting_picture(self, photo: str) -> Path:
        """Where a new picture is hidden until the whole job can replace the old ones."""
        picture = self.picture(photo)
        short = hashlib.sha256(os.fsencode(picture.name)).hexdigest()[:24]
        return picture.with_name(f".new-{short}.partial{picture.suffix}")

    @functools.cached_property
    def _root(self) -> str | None:
        return common_folder(map(os.path.dirname, self.photos))

    def drawn_photos(self) -> list[str]:
        return self.photos if self._options.draw else []

    def needed(self) -> Iterator[Path]:
        """A photo with nothing in it has no .pts file."""
        yield from [self.output] if self.output and not self.per_photo else ()
        yield from map(self.picture, self.drawn_photos())

    def targets(self) -> Iterator[Path]:
        return itertools.chain(self.needed(), (file for file, _ in self.shape_files()))

    def shape_files(self) -> Iterator[tuple[Path, int]]:
        """Each photo's .pts file, and those such as photo_2.pts that are there, with its place."""
        if not (self.output and self.per_photo):
            return
        places = {Path(photo).stem: place for place, photo in enumerate(self.photos)}
        yield from ((self.output / f"{stem}.pts", place) for stem, place in places.items())
        for file in sorted(self.output.glob("*_[0-9]*.pts")):
            stem, _, number = file.stem.rpartition("_")
            further = number.isdecimal() and int(number) > 1 and number[0] != "0"
            if not (further and stem in places) or file.stem in places:
                continue
            if not Path(self.photos[places[stem]]).with_stem(file.stem).exists():
                yield file, places[stem]

    def may_replace(self, file: Path) -> bool:
        """A .pts file beside its photo is taken for a person's label, whatever wrote it."""
        if file == self.output:
            return True
        if file.suffix == ".pts":
            return is_own_pts(file) and os.path.realpath(file.parent) not in self._photo_folders
        return is_drawing_of(Path(self._sources[file]), file, self._options.page)

    @functools.cached_property
    def _photo_folders(self) -> set[str]:
        return {os.path.realpath(home) for home in set(map(os.path.dirname, self.photos))}

    @functools.cached_property
    def _sources(self) -> dict[Path, str]:
        return {self.picture(photo): photo for photo in self.drawn_photos()}

    def check_writable(self) -> None:
        """Raise now whatever would stop the results from being written."""
        record = origins.record_of(self.home, self.is_folder)
        for folder in {self.picture(photo).parent for photo in self.drawn_photos()}:
            check_writable(folder, folder=True)
        if self.output:
            check_writable(self.output, self.per_photo)
            self._check_format()
        refuse_inputs(itertools.chain([record], self.targets()), self._read_files())

    def _read_files(self) -> Iterator[StrPath | None]:
        """DeepLabCut keeps its labels twice, and of the two files only the CSV is read."""
        yield from (self._model.path, self._options.labels, *files_of(self.labels))
        yield from (f.with_suffix(".h5") for f in self.labels.files if "CollectedData" in f.name)
        yield from (frame.file if (frame := in_video(photo)) else photo for photo in self.photos)

    def _check_format(self) -> None:
        if self.per_photo:
            pts.distinct_stems(map(Path, self.photos))
        elif self.format == "pts":
            boxes = self._options.box
            pts.refuse_several(sum(len(boxes or self.known(photo)) or 1 for photo in self.photos))
        elif self.format == "coco-results":
            coco_results.check(self.labels)
        elif self.format in ("tps", "imglab"):  # some text has no place in these
            scheme = self._model.scheme
            blank = Sample(Path("photo"), np.ones((len(scheme), 2)), size=(9, 9))
            texts = {(s.id, s.individual, s.comment) for ss in self._known.values() for s in ss}
            trial = [dataclasses.replace(blank, id=a, individual=b, comment=c) for a, b, c in texts]
            with tempfile.TemporaryDirectory() as folder:
                write_dataset(Dataset([blank, *trial], scheme), f"{folder}/x", self.format)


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
