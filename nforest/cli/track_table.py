"""What `nforest track` writes: its own table, or DeepLabCut's or SLEAP's files made from that."""

import mmap
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..data import formats, origins
from ..data.dataset import Dataset, Sample
from ..data.formats import deeplabcut_writer, sleap, sleap_writer
from ..data.formats.csv import track_name
from ..data.frame_names import FrameName
from ..data.writing import output_format
from ..runtime import atomic
from ..runtime.records import Array
from ..runtime.scheme import Scheme
from . import options as shared
from .journal import Entry
from .track_rows import shapes_in, write_heading

FORMATS = ("csv", "deeplabcut", "deeplabcut-h5", "simba", "sleap")
_BY_SUFFIX = {".h5": "deeplabcut-h5", ".slp": "sleap"}
# SimBA lists only files that end as a tracker's do, and cuts a video's name at a network's.
_SIMBA = "DLC_resnet50_nforest_el.h5"
_COLUMNS = 20_000  # of a DeepLabCut table, which has some for every id
_OWN = {
    ".csv": rb"\A(frame,seconds,id,confidence|scorer,nforest),",
    ".h5": rb"\0nforest",  # the scorer
    ".slp": rb'"source_software": ?"nforest"',
}


def table_format(output: str | Path | None, asked: str | None) -> str:
    name = asked or _BY_SUFFIX.get(Path(output or "").suffix.lower(), "csv")
    if name != "csv" and not output:
        raise ValueError(f"--to {name} needs an --output")
    if name == "simba" and not str(output).endswith(_SIMBA):
        raise ValueError(
            f"SimBA finds a table by its name: give --output a folder, or the name VIDEO{_SIMBA}"
        )
    name = "deeplabcut-h5" if name == "simba" else name
    return output_format(output, name) if output else name


def file_name(video: str, asked: str | None) -> str:
    """The name of a video's table in a folder. `video` has no suffix."""
    return video + (_SIMBA if asked == "simba" else formats.FORMATS[asked or "csv"].suffix)


def is_own_table(path: Path) -> bool:
    """Whether nforest wrote it, and nobody has since added labels to it in SLEAP."""
    if not (path.is_file() and path.stat().st_size):
        return False
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        marked = bool(re.search(_OWN[path.suffix], data))
    return marked and not (path.suffix == ".slp" and sleap.has_peoples_labels(path))


@dataclass(frozen=True)
class TrackTable:
    """`entries` goes through the frames that have been tracked, and can do so again."""

    entries: Callable[[], Iterable[Entry]]
    scheme: Scheme
    video: str
    count: int | None
    frames: int
    origin: origins.Origin

    def write(self, path: Path, format: str) -> None:
        made_by = [self.origin.entry()]
        if format == "sleap":
            tracks, blank = map(track_name, self._ids()), Dataset([], self.scheme)
            contents = sleap_writer.Contents(blank, [self._photo(0)], tracks)
            contents.write(path, self._labelled_frames(), made_by)
            return
        if format == "csv":
            with atomic.replacing_text(path) as table:
                write_heading(table, self.scheme)
                table.writelines(row for entry in self.entries() for row in entry["rows"])
        else:
            self._write_deeplabcut(path, format == "deeplabcut-h5")
        origins.keep_beside(path, made_by)

    def _ids(self) -> list[int]:
        if self.count:
            return list(range(self.count))
        return sorted({int(row.split(",", 3)[2]) for e in self.entries() for row in e["rows"]})

    def _photo(self, frame: int) -> Path:
        return Path(str(FrameName(self.video, frame)))

    def _labelled_frames(self) -> Iterator[tuple[Path, list[Sample]]]:
        for entry in self.entries():
            (ids, found), photo = shapes_in(entry["rows"], self.scheme), self._photo(entry["frame"])
            assert found.likelihood is not None and found.visibility is not None
            samples = [
                Sample(
                    photo,
                    found.points[row],
                    visible=found.visibility[row],
                    confidence=float(found.confidence[row]),
                    individual=track_name(track),
                    likelihood=found.likelihood[row],
                )
                for row, track in enumerate(ids)
            ]
            if samples:
                yield photo, samples

    def _write_deeplabcut(self, path: Path, hdf: bool) -> None:
        ids, names = self._ids() or [0], self.scheme.names
        if not self.count and 3 * len(names) * len(ids) > _COLUMNS:
            raise ValueError(
                f"{len(ids)} tracks are too many for a DeepLabCut table: pass --count, or choose "
                "another format with --to"
            )
        if not self.count and len(ids) > 1:
            shared.tell([f"{path} has columns for {len(ids)} tracks: --count sets how many"])
        places = {track: place for place, track in enumerate(ids)}

        def row(entry: Entry) -> tuple[int, Array]:
            seen, found = shapes_in(entry["rows"], self.scheme)
            assert found.likelihood is not None
            values = deeplabcut_writer.blank(len(ids), len(names))
            values[[places[track] for track in seen]] = np.dstack([found.points, found.likelihood])
            return entry["frame"], values

        individuals = list(map(track_name, ids)) if len(ids) > 1 else [""]
        rows = map(row, self.entries())
        deeplabcut_writer.write_frames(path, hdf, names, individuals, self.frames, rows)
