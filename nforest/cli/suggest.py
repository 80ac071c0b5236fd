"""`nforest suggest`."""

import dataclasses
import os
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ..data import naming, projects
from ..data.dataset import Dataset, Sample
from ..data.formats import sleap, sleap_writer
from ..data.formats.deeplabcut_crops import Crop, crop_of_frames
from ..data.formats.deeplabcut_project import Config, read_config
from ..data.frame_names import FrameName
from ..data.images import read_image
from ..data.origins import Origin, record_of, update_record
from ..data.video import Frame, Video, open_video
from ..data.video.stills import expect
from ..data.writing import files_of, refuse_foreign
from ..extras import require_extra
from ..loading import load
from ..runtime import atomic
from ..runtime.model import Model
from ..runtime.result import Landmarks
from ..runtime.scheme import Scheme
from ..suggesting import CANDIDATES, Candidate, choose, survey
from ..tracking import Tracker
from . import options as shared
from .failure import complain
from .loops import progress
from .paths import named_videos
from .record import Record
from .track_table import is_own_table

_PLACEHOLDERS = ("bodypart1", "bodypart2", "bodypart3")
_ANY_SCORE = 0.01
Crops = dict[str, Crop | None]  # for each video, the part that the project's frames show


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("videos", nargs="+", metavar="VIDEO", help="files, or folders of them")
    parser.add_argument(
        "--output",
        required=True,
        metavar="FOLDER",
        help="a DeepLabCut project to make or to add to, or a .slp file",
    )
    parser.add_argument("--count", type=int, default=50, metavar="N", help="frames; default: 50")
    parser.add_argument(
        "--to", choices=("deeplabcut", "sleap"), help="default: deeplabcut, unless it is a .slp"
    )
    parser.add_argument(
        "--model", metavar="FILE", help="pick the frames that it is least sure of, and fill them in"
    )
    shared.add_backend(parser)
    parser.add_argument("--animals", type=int, metavar="N", help="how many each video shows")
    parser.add_argument("--names", nargs="+", metavar="NAME", help="the landmarks, with no model")
    parser.add_argument(
        "--labels", metavar="FILE", help="avoid the frames that these labels have, and their like"
    )
    shared.add_search(parser)
    shared.add_overwrite(parser)
    shared.add_reading(parser)


def run(options: Namespace) -> int:
    target, is_sleap = _target(options)
    videos = named_videos(options.videos)
    for video in videos if is_sleap else ():
        sleap_writer.opened_video(video)
    model = load(options.model, options.backend) if options.model else None
    labels = shared.read_labels([options.labels], options) if options.labels else None
    inputs = [*videos, model.path if model else None, *(files_of(labels) if labels else ())]
    atomic.refuse_inputs([target] * is_sleap, inputs)
    config = None if is_sleap else _existing(target, videos)
    blank, order = _landmarks(options, model, labels, config)
    animals = options.animals or (1 if config and len(config.individuals) == 1 else None)
    if config and (animals or 0) > len(config.individuals):
        raise ValueError(f"--animals is {animals}, but {target} has {len(config.individuals)}")
    crops = {video: crop_of_frames(target, video) if config else None for video in videos}
    candidates, problems = _candidates(crops, target, model, animals, labels, options)
    if not (chosen := choose(candidates, options.count)):
        raise ValueError("the videos have no frame that is not in the project already")
    filled = _filled(chosen, crops, model, animals, options) if model else [[] for _ in chosen]
    individuals = config.individuals if config else _individuals(animals, filled)
    samples = [
        dataclasses.replace(sample, individual=None if is_sleap else individuals[place] or None)
        for shapes in filled
        for place, sample in shapes
        if place < len(individuals)
    ]
    dataset = naming.reordered(dataclasses.replace(blank, samples=samples), order)
    photos = [_photo(one) for one in chosen]
    if is_sleap:
        sleap_writer.write(dataset, target, suggested=photos)
        tables = [target]
    else:
        names, edges = list(dataset.scheme.names), list(dataset.edges)
        config = config or Config(projects.SCORER, names, individuals, edges, 0, [])
        tables = projects.add_to_deeplabcut(target, config, photos, dataset, time.strftime("%b%d"))
    made = Record.of_job(model, options).entry() if model else None
    for table in tables:
        update_record(record_of(table), source=made)
    _report(chosen, sum(map(bool, filled)), target, options)
    for problem in problems:
        complain(problem)
    return 1 if problems else 0


def _target(options: Namespace) -> tuple[Path, bool]:
    """The project's folder or file, and whether it is SLEAP's. Raises what would stop it."""
    if not 1 <= options.count <= CANDIDATES:
        raise ValueError(f"--count must be from 1 to {CANDIDATES:,}")
    if options.animals is not None and not 1 <= options.animals <= 1000:
        raise ValueError("--animals must be from 1 to 1,000")
    target = Path(options.output)
    is_file = target.suffix.lower() == ".slp"
    if is_file and options.to == "deeplabcut":
        raise ValueError("a DeepLabCut project is a folder: give --output a folder's name")
    if is_file or options.to == "sleap":
        require_extra("lab", "sleap_io")
        target = target if is_file else target / "suggested.slp"
        if target.is_file() and sleap.has_peoples_labels(target):
            raise FileExistsError(
                f"{target} holds labels, which new frames would replace: "
                "give it as --labels, and choose a new name for --output"
            )
        atomic.prepare_output(target, options.overwrite)
        refuse_foreign([target] * (not is_file and target.exists() and not is_own_table(target)))
        return target, True
    require_extra("lab", *(("pandas", "tables") if options.model else ()))
    target = target.parent if target.name == "config.yaml" else target
    if "labeled-data" in Path(os.path.abspath(target)).parts[-2:]:
        raise ValueError(f"{target} is inside a project: name the folder that holds labeled-data")
    atomic.check_writable(target, folder=True)
    return target, False


def _existing(root: Path, videos: list[str]) -> Config | None:
    """The settings of the DeepLabCut project that is there already."""
    projects.refuse_shared_names(FrameName(video, 0) for video in videos)
    if not (root / "config.yaml").exists():
        return None
    config = read_config(root / "config.yaml")
    listed = {PureWindowsPath(video).stem for video in config.videos}
    if new := [video for video in videos if Path(video).stem not in listed]:
        shared.tell(
            [
                f"config.yaml does not list {', '.join(new)}: nforest needs no more, but "
                "DeepLabCut trains only on the videos that add_new_videos has been given"
            ]
        )
    return config


def _landmarks(
    options: Namespace, model: Model | None, labels: Dataset | None, config: Config | None
) -> tuple[Dataset, list[int]]:
    """A data set with no samples, and the order in which the project has its landmarks."""
    names = tuple(filter(None, map(str.strip, ",".join(options.names or ()).split(","))))
    if names and (model or labels or config):
        raise ValueError("--names is for a new project, with no --model or --labels to give them")
    if len(set(names)) < len(names):
        raise ValueError("--names has one name twice")
    if not (names or model or labels or config):
        shared.tell(["the landmarks have stand-in names: change them there, or pass --names"])
    known = config.parts if config else labels.scheme.names if labels else names or _PLACEHOLDERS
    scheme = model.scheme if model else labels.scheme if labels else Scheme("custom", tuple(known))
    order = list(range(len(scheme)))
    if model and (config or labels):
        owners = ("the model", "the project" if config else "the labels")
        if (paired := naming.by_name(scheme.names, known, owners)) is None:
            raise ValueError(
                f"the landmarks of {' and of '.join(owners)} have different names, "
                f"such as {scheme.names[0]} and {known[0]}"
            )
        spelt = dict(zip(order := paired, known, strict=True))
        scheme = dataclasses.replace(scheme, names=tuple(spelt[n] for n in range(len(scheme))))
    return Dataset([], scheme, edges=labels.edges if labels else ()), order


def _candidates(
    videos: Crops,
    target: Path,
    model: Model | None,
    animals: int | None,
    labels: Dataset | None,
    options: Namespace,
) -> tuple[list[Candidate], list[str]]:
    """The frames to choose among, and what is wrong with the videos."""
    if model and not (model.finder or model.whole_photo):
        raise ValueError("this model has no finder: train it again with finder.train=true")
    candidates, problems = [], []
    for name, crop in videos.items():
        known = projects.frames_in_project(target, name)
        known |= {s.frame for s in labels or () if s.frame is not None and _is_of(s, name)}
        settings: dict[str, Any] = shared.search(options) | {"smooth": False, "count": animals}
        tracker = Tracker(model, find=bool(model.finder), **settings) if model else None
        with open_video(name) as video:
            room = -(-CANDIDATES // len(videos))
            candidates += survey(name, _counted(video, crop), room, tracker, known)
        problems += video.problems()
    return candidates, problems


def _is_of(sample: Sample, video: str) -> bool:
    """By name, as a folder of frames has only that."""
    return sample.video is not None and sample.video.name in (Path(video).name, Path(video).stem)


def _counted(video: Video, crop: Crop | None) -> Iterator[Frame]:
    with progress(video.length, "frames") as bar:
        for frame in video.frames():
            yield dataclasses.replace(frame, pixels=crop.of(frame.pixels)) if crop else frame
            bar.update()


def _photo(candidate: Candidate) -> Path:
    return Path(str(FrameName(candidate.video, candidate.frame)))


def _filled(
    chosen: Sequence[Candidate], crops: Crops, model: Model, animals: int | None, options: Namespace
) -> list[list[tuple[int, Sample]]]:
    """For each frame, the model's shapes, each after its place among the individuals."""
    for one in chosen:
        expect(FrameName(one.video, one.frame))
    origin = Origin.of_model(model, unconfirmed=True)
    return [
        [(place, origin.on(_sample(one, crops[one.video], shape))) for place, shape in shapes]
        for one in chosen
        for shapes in [sorted(_shapes(one, crops[one.video], model, animals or 1, options).items())]
    ]


def _shapes(
    one: Candidate, crop: Crop | None, model: Model, least: int, options: Namespace
) -> dict[int, Landmarks]:
    """What the tracker had. Where it had lost an animal, the best guess is sooner put right."""
    assert one.found is not None
    shapes: dict[int, Landmarks] = {
        row: one.found.take([row]) for row in np.flatnonzero(~one.found.lost).tolist()
    }
    if free := [place for place in range(least) if place not in shapes]:
        image, known = read_image(_photo(one)), [shape.points[0] for shape in shapes.values()]
        image = crop.of(image) if crop else image
        if model.whole_photo:
            guesses = model.predict(image, [] if shapes else None)
        else:
            search: dict[str, Any] = shared.search(options) | {"min_score": _ANY_SCORE}
            guesses = model.find(image, known=known or None, **search)
        best = np.argsort(-guesses.confidence, kind="stable")
        shapes |= {place: guesses.take([row]) for place, row in zip(free, best, strict=False)}
    return shapes


def _sample(one: Candidate, crop: Crop | None, shape: Landmarks) -> Sample:
    """A point outside the frame is left unlabelled, as it could not be dragged back in."""
    assert shape.likelihood is not None
    likelihood = shape.likelihood[0].astype(float)
    points = np.where(likelihood[:, None] > 0, shape.points[0].astype(float), np.nan)
    confidence = float(shape.confidence[0])
    points += crop.corner if crop else (0, 0)
    return Sample(_photo(one), points, confidence=confidence, likelihood=likelihood)


def _individuals(animals: int | None, filled: list[list[tuple[int, Sample]]]) -> list[str]:
    count = animals or max(map(len, filled))
    return [f"individual{n + 1}" for n in range(count)] if count > 1 else [""]


def _report(chosen: Sequence[Candidate], filled: int, target: Path, options: Namespace) -> None:
    for one in chosen:
        print(f"{_photo(one)}{f': doubt {one.doubt:.2f}' * bool(options.model)}")
    fewer = f", all that there are of the {options.count}" * (len(chosen) < options.count)
    state = f"; {filled} are model-labelled, to be corrected" * bool(options.model)
    shared.tell([f"wrote {len(chosen)} frames to {target}{fewer}{state}"])
