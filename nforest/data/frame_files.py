"""Save frames of videos as photos, where DeepLabCut keeps them: labeled-data/VIDEO/img0012.png."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.records import Array
from .dataset import Dataset
from .frame_names import FrameName, in_video
from .images import read_image, write_image
from .video.stills import expect

_ROUNDING = 8  # grey levels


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


def save_frames(photos: Iterable[Path], root: Path) -> dict[Path, Path]:
    """The file of each photo that is a frame. One that is there stays, as labels may rest on it."""
    frames = {photo: frame for photo in photos if (frame := in_video(photo))}
    refuse_shared_names(frames.values())
    digits = max(4, len(str(max((frame.number for frame in frames.values()), default=0))))
    for frame in frames.values():
        expect(frame)
    files = {}
    for photo, frame in sorted(frames.items(), key=lambda item: (item[1].video, item[1].number)):
        file = root / "labeled-data" / folder_name(frame) / f"img{frame.number:0{digits}}.png"
        files[photo], pixels = file, read_image(photo)
        if not file.exists():
            write_image(file, pixels)
        elif not _same_frame(read_image(file), pixels):
            raise FileExistsError(
                f"{file} exists, and is another photo: move it away, or write to another folder"
            )
    return files


def _same_frame(saved: Array, decoded: Array) -> bool:
    """Decoders round colours differently."""
    return saved.shape == decoded.shape and np.allclose(saved, decoded, 0, _ROUNDING)


def with_files(dataset: Dataset, files: dict[Path, Path]) -> Dataset:
    """The labels of the saved photos in place of the frames."""

    def moved(marked: Any) -> Any:
        path = marked.image_path
        return dataclasses.replace(marked, image_path=files[path]) if path in files else marked

    samples, regions = list(map(moved, dataset)), list(map(moved, dataset.regions))
    backgrounds = [files.get(photo, photo) for photo in dataset.backgrounds]
    return dataclasses.replace(dataset, samples=samples, regions=regions, backgrounds=backgrounds)
