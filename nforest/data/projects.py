"""Save videos' frames for people to label, as DeepLabCut's labeled-data/VIDEO/img0012.png."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..runtime.atomic import write_text
from ..runtime.records import Array
from . import origins
from .dataset import Dataset, Sample
from .formats import deeplabcut_writer
from .formats.deeplabcut_crops import Crop, crop_of_frames
from .formats.deeplabcut_project import MACHINE, Config
from .frame_names import FrameName, in_video, video_and_frame
from .images import image_size, read_image, write_image
from .video.stills import expect

SCORER = "labeller"
Saved = dict[Path, tuple[Path, Crop | None]]  # for each frame, its file and the part of it there
_ROUNDING = 8  # grey levels
# What DeepLabCut's own create_new_project sets, and its programs look up.
_DEFAULTS = {
    "engine": "pytorch",
    "start": 0,
    "stop": 1,
    "numframes2pick": 20,
    "skeleton_color": "black",
    "pcutoff": 0.6,
    "dotsize": 6,
    "alphavalue": 0.7,
    "colormap": "rainbow",
    "TrainingFraction": [0.95],
    "default_net_type": "resnet_50",
    "default_augmenter": "default",
    "snapshotindex": -1,
    "batch_size": 8,
    "cropping": False,
    "corner2move2": [50, 50],
    "move2corner": True,
}


def folder_name(frame: FrameName) -> str:
    stem = Path(frame.file).stem
    return f"{stem.removesuffix('.pkg')}-{frame.part.replace('/', '-')}" if frame.part else stem


def refuse_shared_names(frames: Iterable[FrameName]) -> None:
    owners: dict[str, str] = {}
    for frame in frames:
        if (owner := owners.setdefault(folder_name(frame).casefold(), frame.video)) != frame.video:
            raise ValueError(
                f"the frames of {owner} and of {frame.video} would share the folder "
                f"labeled-data/{folder_name(frame)}: rename one of the videos"
            )


def save_frames(photos: Iterable[Path], root: Path) -> Saved:
    """Save the photos that are frames. One that is there stays, as labels may rest on it."""
    frames = {photo: frame for photo in photos if (frame := in_video(photo))}
    refuse_shared_names(frames.values())
    digits = max(4, len(str(max((frame.number for frame in frames.values()), default=0))))
    for frame in frames.values():
        expect(frame)
    videos = {frame.file for frame in frames.values() if not frame.part}
    crops, saved = {video: crop_of_frames(root, video) for video in videos}, Saved()
    for photo, frame in sorted(frames.items(), key=lambda item: (item[1].video, item[1].number)):
        file = root / "labeled-data" / folder_name(frame) / f"img{frame.number:0{digits}}.png"
        saved[photo] = file, (crop := crops.get(frame.file))
        pixels = crop.of(read_image(photo)) if crop else read_image(photo)
        if not file.exists():
            write_image(file, pixels)
        elif not _same_frame(read_image(file), pixels):
            raise FileExistsError(
                f"{file} exists, and is another photo: move it away, or write to another folder"
            )
    return saved


def _same_frame(saved: Array, decoded: Array) -> bool:
    """Decoders round colours differently."""
    return saved.shape == decoded.shape and np.allclose(saved, decoded, 0, _ROUNDING)


def with_files(dataset: Dataset, saved: Saved) -> Dataset:
    """The labels of the saved photos in place of the frames."""

    def moved(marked: Any) -> Any:
        path, crop = saved.get(marked.image_path, (marked.image_path, None))
        return dataclasses.replace(_cropped(marked, crop) if crop else marked, image_path=path)

    files = {frame: file for frame, (file, _) in saved.items()}
    return dataclasses.replace(
        dataset,
        samples=[sample for sample in map(moved, dataset) if sample.labelled.any()],
        regions=list(map(moved, dataset.regions)),
        backgrounds=[files.get(photo, photo) for photo in dataset.backgrounds],
        splits={k: frozenset(files.get(p, p) for p in part) for k, part in dataset.splits.items()},
    )


def _cropped(marked: Any, crop: Crop) -> Any:
    """A point that the crop leaves out cannot be seen there."""
    if not isinstance(marked, Sample):
        return dataclasses.replace(marked, box=marked.box - np.tile(crop.corner, 2))
    points = marked.points - crop.corner
    outside = ((points < -0.5) | (marked.points > (crop.right - 0.5, crop.bottom - 0.5))).any(1)
    return dataclasses.replace(
        marked,
        points=np.where(outside[:, None], np.nan, points),
        labelled_box=None if marked.labelled_box is None else marked.box - np.tile(crop.corner, 2),
        visible=None if marked.visible is None else np.where(outside, 0, marked.visible),
        size=None,
    )


def frames_in_project(root: Path, video: str) -> set[int]:
    """The frames of a video that a DeepLabCut project has, labelled or not."""
    photos = (root / "labeled-data" / Path(video).stem).glob("img*")
    return {frame for photo in photos if (frame := video_and_frame(photo)[1]) is not None}


def add_to_deeplabcut(
    root: Path, config: Config, photos: Sequence[Path], filled: Dataset, date: str
) -> list[Path]:
    """Save the frames, and a model's points in the tables that it returns. No file is changed."""
    filled, tables = with_files(filled, save_frames(photos, root)), []
    for folder in dict.fromkeys(sample.image_path.parent for sample in filled):
        own = dataclasses.replace(filled, samples=[s for s in filled if s.video == folder])
        names = (folder / f"{MACHINE}-iter{n}" for n in itertools.count(config.iteration))
        name = next(name for name in names if not any(folder.glob(f"{name.name}.*")))
        for table in map(name.with_suffix, (".h5", ".csv")):
            deeplabcut_writer.write(own, table, table.suffix == ".h5", config.individuals)
            origins.keep_beside(table, origins.entries(own, name))
            tables.append(table)
    if not (root / "config.yaml").exists():
        videos = [frame.file for photo in photos if (frame := in_video(photo))]
        write_text(root / "config.yaml", _config_text(root, config, videos, date))
        for empty in ("videos", "training-datasets", "dlc-models"):
            (root / empty).mkdir(exist_ok=True)
    return tables


def _config_text(root: Path, config: Config, videos: Sequence[str], date: str) -> str:
    several = any(config.individuals)
    sizes = {video: image_size(str(FrameName(video, 0))) for video in dict.fromkeys(videos)}
    animals = {
        "identity": False,
        "individuals": config.individuals,
        "uniquebodyparts": [],
        "multianimalbodyparts": config.parts,
        "default_track_method": "ellipse",
    }
    fields = {
        "Task": Path(os.path.abspath(root)).name,
        "scorer": config.scorer,
        "date": date,
        "multianimalproject": several,
        "project_path": os.path.abspath(root),
        "video_sets": {
            os.path.abspath(video): {"crop": f"0, {width}, 0, {height}"}
            for video, (height, width) in sizes.items()
        },
        **(animals if several else {}),
        "bodyparts": "MULTI!" if several else config.parts,
        "skeleton": [list(edge) for edge in config.edges],
        "iteration": config.iteration,
    }
    return str(yaml.safe_dump(fields | _DEFAULTS, sort_keys=False, allow_unicode=True))
