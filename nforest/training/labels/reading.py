"""Read and check the training data. Whatever is wrong with it shows here, before training."""

import dataclasses
import hashlib
import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ...data import schemes, splits
from ...data.dataset import Dataset, Problems, Sample, as_region, with_extent
from ...data.frame_names import VIDEO_SUFFIXES
from ...data.joining import joined
from ...data.naming import matched
from ...data.origins import refuse_unconfirmed
from ...data.reading import read_dataset, with_scheme
from ...drawing import to_colour
from ...runtime.atomic import StrPath
from ...runtime.inputs import as_boxes, as_image
from ...runtime.scheme import Scheme
from ...runtime.spec import whole_photo_box
from ..config.settings import DataSettings
from .survey import Survey, paired_names, paired_sides, posed_boxes, unboxed

LabelSource = Dataset | StrPath | Sequence[Dataset | StrPath]
_READING = "format images y_up label unlabelled_hidden skip_missing rescale ignore_sizes page"
_ALLOWING = ("by_position", "accept_predictions")
_EXACT = 512  # a photo under twice this many pixels a side is known by all of them, not by a grid
_ALIKE = 24  # of 255: two decoders of one frame seldom differ by more


@dataclasses.dataclass(frozen=True)
class Labels:
    dataset: Dataset  # every sample has the box that training will start from
    whole_photo: bool  # one specimen to a photo, which needs no box
    digest: str  # of the points, the boxes and the photos' bytes
    pictures: dict[Path, bytes]  # for each photo, a digest of its pixels
    any_pose: bool = False  # the stages start from a finder's frame, at the specimen's own heading
    survey: Survey | None = None  # None for faces


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def describe_source(labels: LabelSource) -> Any:
    """What the setting `data.train` records of labels that come from Python."""
    names = ["a Dataset" if isinstance(x, Dataset) else str(x) for x in listed(labels)]
    return names[0] if len(names) == 1 else names


def read(labels: LabelSource, settings: DataSettings, boxes_only: bool = False) -> Dataset:
    """The labels with their own names, in their own order. Files are read together."""
    options = {name: getattr(settings, name) for name in _READING.split()}
    asked = [name for name, value in options.items() if value and name != "unlabelled_hidden"]
    if asked and not settings.test and all(isinstance(x, Dataset) for x in listed(labels)):
        raise ValueError(f"data.{asked[0]} is for reading files: pass it to read_dataset instead")
    allowed: dict[str, Any] = {name: True for name in _ALLOWING if getattr(settings, name)}
    parts: list[Dataset] = []
    for in_memory, group in itertools.groupby(listed(labels), lambda x: isinstance(x, Dataset)):
        if not in_memory:
            parts += [read_dataset(map(str, group), boxes_only=boxes_only, **options, **allowed)]
        else:
            parts += [dataclasses.replace(_boxes(x) if boxes_only else x, **allowed) for x in group]
    dataset = parts[0] if len(parts) == 1 else joined(parts)
    refuse_unconfirmed(dataset)
    return dataset


def _boxes(dataset: Dataset) -> Dataset:
    regions = [*map(as_region, dataset), *dataset.regions]
    return dataclasses.replace(dataset, samples=[], regions=regions)


def read_boxes(labels: LabelSource, settings: DataSettings) -> Dataset:
    """What a finder alone learns from: every specimen as a region, and no test split."""
    return splits.for_training(read(labels, settings, boxes_only=True))[0]


def configured(dataset: Dataset, settings: DataSettings) -> Dataset:
    """The landmarks and the samples that the settings ask for."""
    if settings.scheme:
        dataset = with_scheme(dataset, settings.scheme)
    dataset = dataclasses.replace(dataset, scheme=_scheme(dataset.scheme, settings))
    if settings.points is not None:
        dataset = dataset.with_points(listed(settings.points))
        if dataset.scheme.from_one:
            names = ", ".join(dataset.scheme.names)
            note = f"data.points counts from 0: in the file's own numbers, it chose {names}"
            dataset = dataset.noting(note)
    if len(dataset.scheme) < 2:
        raise ValueError("a shape needs at least 2 landmarks")
    return dataset.with_yaw(*settings.yaw) if settings.yaw else dataset


def as_test(test: Dataset, settings: DataSettings, as_read: Scheme, trained: Scheme) -> Dataset:
    """The labels to score, with the landmarks that are trained, in their order.

    It is paired with the training labels `as_read`, so that settings which go by number agree.
    """
    owners = ("data.test", "data.train")
    if len(test.scheme) == len(as_read):
        test = dataclasses.replace(matched(test, as_read, owners), scheme=as_read)
        test = configured(test, settings)
    elif settings.yaw:
        test = test.with_yaw(*settings.yaw)
    return matched(test, trained, owners)


def _scheme(scheme: Scheme, settings: DataSettings) -> Scheme:
    mirror = settings.mirror
    if mirror == "names":
        pairs = paired_names(scheme.names) or schemes.mirror_from_names(scheme.names)
        scheme = dataclasses.replace(scheme, mirror=pairs)
    elif mirror is False or mirror == "none":
        scheme = dataclasses.replace(scheme, mirror=None)
    elif isinstance(mirror, list) and all(type(point) is int for point in mirror):
        scheme = dataclasses.replace(scheme, mirror=tuple(mirror))
    elif mirror not in ("auto", "scheme"):
        raise ValueError(f"data.mirror is {mirror!r}: use auto, scheme, none, names or a list")
    groups = {
        name: schemes.selected(scheme, points) for name, points in (settings.groups or {}).items()
    }
    return dataclasses.replace(scheme, groups=scheme.groups | groups)


def with_paired_sides(dataset: Dataset) -> Dataset:
    """With a mirror map, if it has none and the landmarks' names give one."""
    scheme = dataset.scheme
    if scheme.face or scheme.mirror or not (mirror := paired_sides(dataset)):
        return dataset
    pairs = [f"{scheme.names[a]} and {scheme.names[b]}" for a, b in enumerate(mirror) if a < b]
    note = f"mirror images swap {', '.join(pairs)} (data.mirror=none if that is wrong)"
    scheme = dataclasses.replace(scheme, mirror=mirror)
    return dataclasses.replace(dataset, scheme=scheme).noting(note)


def prepare(dataset: Dataset, boxes: str, threads: int) -> Labels:
    """Decode every photo and settle every box. Raises with all the problems at once."""
    by_image = dataset.by_image()
    if boxes in ("auto", "pose"):
        boxed = any(sample.labelled_box is not None for sample in dataset)
        alone = len(by_image) == len(dataset) and not dataset.scheme.face
        boxes = "labels" if boxed or not alone else "photo"
    if boxes != "photo":
        dataset = with_extent(dataset)
        by_image = dataset.by_image()
    with ThreadPoolExecutor(threads) as pool:
        firsts = (dataset[rows[0]] for rows in by_image.values())
        photos = dict(zip(by_image, pool.map(_inspect, firsts), strict=True))
    problems, samples, digest = [], [], hashlib.sha256()
    for sample in dataset:
        try:
            samples.append(_boxed(sample, boxes, photos[sample.image_path]))
            digest.update(photos[sample.image_path][1])
        except (ValueError, OSError, ModuleNotFoundError) as error:
            problems.append(f"{sample.where}: {error}")
    if problems:
        raise Problems(problems)
    dataset = _without_lost(dataclasses.replace(dataset, samples=samples), photos)
    for array in (dataset.points, dataset.boxes, dataset.visible):
        digest.update(array.tobytes())
    if val := dataset.splits.get("val"):
        digest.update(bytes(sample.image_path in val for sample in dataset))
    pictures = {sample.image_path: photos[sample.image_path][2] for sample in dataset}
    return Labels(dataset, boxes == "photo", digest.hexdigest(), pictures)


def shared_photos(held: Labels, learnt: Labels) -> dict[Path, Path]:
    """Each photo of `held` whose picture `learnt` has too, under any name, and that other photo.

    A video's frame that another program saved has slightly other pixels, but is named after it.
    """
    pictures = {learnt.pictures[sample.image_path]: sample for sample in learnt.dataset}
    frames = {_frame(sample): sample for sample in learnt.dataset if sample.video}
    shared = {}
    for sample in held.dataset:
        twin = pictures.get(held.pictures[sample.image_path])
        if not twin and (named := frames.get(_frame(sample))) and _alike(sample, named):
            twin = named
        if twin:
            shared[sample.image_path] = twin.image_path
    return shared


def _frame(sample: Sample) -> tuple[str, int | None]:
    name = sample.video.name if sample.video else ""
    return Path(name).stem if name.lower().endswith(VIDEO_SUFFIXES) else name, sample.frame


def _alike(first: Sample, second: Sample) -> bool:
    one, other = (to_colour(sample.read_image()).mean(2) for sample in (first, second))
    return one.shape == other.shape and bool(np.quantile(abs(one - other), 0.9999) < _ALIKE)


def surveyed(labels: Labels, as_given: Dataset, any_pose: bool | None) -> Labels:
    """With a survey, and the boxes of specimens in any pose. By default, the survey decides.

    `as_given` are the labels before `prepare` gave them boxes.
    """
    dataset = labels.dataset
    if dataset.scheme.face and not any_pose:
        return labels
    boxed = any(sample.labelled_box is not None for sample in as_given)
    survey = Survey.of(dataset, boxed)
    if not (survey.any_pose if any_pose is None else any_pose):
        return dataclasses.replace(labels, survey=survey)
    dataset = dataset if boxed else unboxed(dataset)
    samples = [
        dataclasses.replace(sample, labelled_box=box)
        for sample, box in zip(dataset, posed_boxes(dataset, boxed), strict=True)
    ]
    dataset = dataclasses.replace(dataset, samples=samples)
    return dataclasses.replace(labels, dataset=dataset, any_pose=True, survey=survey)


def _without_lost(dataset: Dataset, photos: dict[Path, Any]) -> Dataset:
    """A sample whose points all lie outside its photo teaches nothing. Many mean wrong labels."""
    sizes = np.array([photos[sample.image_path][0][::-1] for sample in dataset])[:, None]
    inside = ((dataset.points >= -1) & (dataset.points <= sizes)).all(2).any(1)
    lines = [
        f"{dataset[row].where}: all its points lie outside its photo"
        for row in np.flatnonzero(~inside)
    ]
    if len(lines) > 0.01 * len(dataset):
        raise Problems([f"{line}: correct or remove it" for line in lines])
    notes = dataset.notes + [f"skipped {line}" for line in lines]
    samples = [dataset[row] for row in np.flatnonzero(inside)]
    return dataclasses.replace(dataset, samples=samples, notes=notes)


def _inspect(sample: Sample) -> Any:
    """A photo's size and the digests of its file and of its pixels, or what is wrong with it."""
    try:
        image = as_image(sample.read_image())
        in_file = sample.pixels is None and sample.image_path.is_file()  # a video's frame is not
        content = sample.image_path.read_bytes() if in_file else image.tobytes()
        step = max(1, min(image.shape[:2]) // _EXACT)
        picture = hashlib.sha256(image[::step, ::step].tobytes()).digest()
        return image.shape[:2], hashlib.sha256(content).digest(), picture
    except (ValueError, OSError, ModuleNotFoundError) as error:
        return error


def _boxed(sample: Sample, boxes: str, photo: Any) -> Sample:
    if isinstance(photo, Exception):
        raise photo
    height, width = photo[0]
    box = np.array(whole_photo_box(height, width))
    if boxes != "photo":
        box = (
            sample.box if boxes == "labels" else dataclasses.replace(sample, labelled_box=None).box
        )
    as_boxes(box, "xyxy", np.broadcast_to(np.uint8(0), (height, width, 1)))
    return dataclasses.replace(sample, labelled_box=box)
