"""The photos and videos that a command's arguments name, and the names of their results."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..data.file_names import files_in, photos_in
from ..data.frame_names import VIDEO_SUFFIXES
from ..data.images import open_photo
from ..data.video.writer import is_drawn
from . import options as shared

_STACKS = (".tif", ".tiff", ".dcm")


def named_photos(names: Sequence[str], without: str | None) -> Iterator[str]:
    """Each file, and the photos in and below each folder but `without`."""
    for path in map(Path, names):
        if path.is_dir():
            others = Counter[str]()
            yield from photos_in(path, others, without=without)
            _tell_passed_over(others, "photo", path)
        else:
            yield str(path)


def _tell_passed_over(others: Counter[str], wanted: str, folder: str | Path) -> None:
    kinds = ", ".join(f"{count} {kind}" for kind, count in others.most_common(12))
    shared.tell([f"passed over what is not a {wanted} in {folder}: {kinds}"] * bool(others))


def named_videos(names: Sequence[str], without: str | None = None) -> list[str]:
    """Each file, and the videos in and below each folder but `without`."""
    videos = {os.path.realpath(video): video for name in names for video in _videos(name, without)}
    if not videos:
        raise ValueError(f"no video in {', '.join(names)}: for photos, use nforest predict")
    return list(videos.values())


def _videos(name: str, without: str | None) -> Iterator[str]:
    if not os.path.isdir(name):
        if not os.path.isfile(name):
            raise FileNotFoundError(f"the video {name} does not exist: check the path")
        yield name
        return
    others, drawn = Counter[str](), 0
    for path in files_in(Path(name), without):
        suffix = os.path.splitext(path)[1].lower()
        if os.path.basename(path).startswith("."):
            continue
        if suffix in VIDEO_SUFFIXES and os.path.isfile(path) and is_drawn(path):
            drawn += 1
        elif suffix in VIDEO_SUFFIXES or (suffix in _STACKS and _has_pages(path)):
            yield path
        else:
            others[suffix or "no suffix"] += 1
    _tell_passed_over(others, "video", name)
    shared.tell([f"passed over the videos in {name} that nforest drew: {drawn}"] * bool(drawn))


def _has_pages(path: str) -> bool:
    with contextlib.suppress(OSError, ValueError, ModuleNotFoundError), open_photo(path) as photo:
        return photo.pages > 1
    return False


def result_names(videos: Sequence[str], arguments: Sequence[str]) -> list[str]:
    """Each video's path below the arguments' folder. It keeps its suffix only if it needs it."""
    root = common_folder(a if os.path.isdir(a) else os.path.dirname(a) for a in arguments)
    paths = [name_below(video, root) for video in videos]
    stems = [os.path.splitext(path)[0] for path in paths]
    shared_by = Counter(name.casefold() for name in (*stems, *paths))
    if len(set(paths)) < len(paths):
        twice = Counter(paths).most_common(1)[0][0]
        raise ValueError(f"two videos would share the results of {twice}: name them without '..'")
    return [p if shared_by[s.casefold()] > 1 else s for p, s in zip(paths, stems, strict=True)]


def absolute(path: str) -> str:
    """For a worker in another folder. `abspath` would misread link/../file."""
    return str(Path(path).absolute())


def common_folder(folders: Iterable[str]) -> str | None:
    """The deepest that holds them all. None if they lie on several of Windows's drives."""
    whole = [os.path.abspath(folder) for folder in set(folders)]
    drives = {os.path.splitdrive(folder)[0].lower() for folder in whole}
    return os.path.commonpath(whole) if len(drives) == 1 else None


def name_below(file: str, root: str | None) -> str:
    """A file's path from `common_folder`. With none, its drive becomes its first folder."""
    if root:
        return os.path.relpath(file, root)
    drive, rest = os.path.splitdrive(os.path.abspath(file))
    return drive.replace(":", "").lstrip("\\/?.") + rest
