"""Projects in which people label suggested frames: DeepLabCut's folder, or SLEAP's file."""

import dataclasses
import itertools
import os
from collections.abc import Sequence
from pathlib import Path

import yaml

from ..runtime.atomic import write_text
from . import origins
from .dataset import Dataset
from .formats import deeplabcut_writer
from .formats.deeplabcut_project import MACHINE, Config
from .frame_files import save_frames, with_files
from .frame_names import FrameName, in_video, video_and_frame
from .images import image_size

SCORER = "labeller"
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


def frames_in_project(root: Path, video: str) -> set[int]:
    """The frames of a video that a DeepLabCut project has, labelled or not."""
    photos = (root / "labeled-data" / Path(video).stem).glob("img*")
    return {frame for photo in photos if (frame := video_and_frame(photo)[1]) is not None}


def add_to_deeplabcut(
    root: Path, config: Config, photos: Sequence[Path], filled: Dataset, date: str
) -> None:
    """Save the frames, and a model's points as machine labels. No file that exists is changed."""
    files = save_frames(photos, root)
    filled = with_files(filled, files)
    for folder in dict.fromkeys(sample.image_path.parent for sample in filled):
        own = dataclasses.replace(filled, samples=[s for s in filled if s.video == folder])
        names = (folder / f"{MACHINE}-iter{n}" for n in itertools.count(config.iteration))
        name = next(name for name in names if not any(folder.glob(f"{name.name}.*")))
        for hdf, suffix in ((True, ".h5"), (False, ".csv")):
            deeplabcut_writer.write(own, name.with_suffix(suffix), hdf, config.individuals)
            origins.keep_beside(name.with_suffix(suffix), origins.entries(own, name))
    if not (root / "config.yaml").exists():
        videos = [frame.file for photo in photos if (frame := in_video(photo))]
        write_text(root / "config.yaml", _config_text(root, config, videos, date))
        for empty in ("videos", "training-datasets", "dlc-models"):
            (root / empty).mkdir(exist_ok=True)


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
