"""Find the photo that a label file names, though it may have moved or been resized since."""

import contextlib
import math
import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from ...runtime import limits
from ...runtime.records import Array
from ..decoders.photo import Photo
from ..file_names import folded
from ..images import READABLE


class PhotoSearch:
    """Shared by the files that are read together, so that no two paths end at one photo."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._claims: dict[str, dict[str, bool]] = {}  # photo: path as written: is it a guess
        self._barred: set[str] = set()

    def claim(self, home: Path, name: str, subset: str = "") -> tuple[Path, bool]:
        """The photo and True, or else where it should be and False."""
        written = _written(name)
        key = folded(posixpath.normpath(posixpath.join(subset, written)))
        if found := self._search(home, written, subset, guess=key not in self._barred):
            self._claims.setdefault(os.path.abspath(found[0]), {})[key] = found[1]
            return found[0], True
        return (home / "images" / subset if subset else home) / written, False

    def find(self, home: Path, name: str) -> Path | None:
        """The photo that `claim` would find, if any."""
        with contextlib.suppress(ValueError):  # it is no name at all
            found = self._search(home, _written(name), "", guess=True)
            return found[0] if found else None
        return None

    def bar_shared(self) -> bool:
        """Stop guessing at paths that have led to another's photo. Whether there were any."""
        claims, self._claims = self._claims, {}
        shared = [keys for keys in claims.values() if len(keys) > 1]
        guesses = {key for keys in shared for key, guessed in keys.items() if guessed}
        self._barred |= guesses
        return bool(guesses)

    def _search(
        self, home: Path, written: PurePosixPath, subset: str, guess: bool
    ) -> tuple[Path, bool] | None:
        if not subset and os.path.isfile(place := home / written):
            return place, False
        for folder, parts, guessed in _places(home, written, subset):
            if (guess or not guessed) and (found := self._below(folder, parts)):
                return found, guessed
        only = self._in_one_subset(home, written) if guess and not subset else None
        return (only, True) if only else None

    def _in_one_subset(self, home: Path, written: PurePosixPath) -> Path | None:
        """CVAT's exports keep photos in images/SUBSET, and some do not say which."""
        for folder in (home / "images", home.parent / "images"):
            subsets = self._listing(folder).get("/", [])
            found = [self._below(folder / subset, written.parts) for subset in subsets]
            if len(photos := [path for path in found if path]) == 1:
                return photos[0]
        return None

    def _below(self, folder: Path, parts: Sequence[str]) -> Path | None:
        """A file whose names may be in another case or Unicode form, or lack the suffix."""
        if os.path.isfile(place := folder.joinpath(*parts)):
            return place
        for part in parts:
            names = [part] if part in ("/", "..") else self._listing(folder).get(folded(part), [])
            if len(names) != 1 and part not in names:
                return None
            folder = folder / (part if part in names else names[0])
        return folder if os.path.isfile(folder) else None

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        """The entries for each folded name or photo's stem, and under "/" the folders."""
        if folder not in self._listings:
            names = self._listings[folder] = {}
            readable = os.path.isdir(folder) and os.access(folder, os.R_OK)
            for entry in list(os.scandir(folder)) if readable else ():
                stem, suffix = os.path.splitext(entry.name)
                other = "/" if entry.is_dir() else stem if suffix.lower() in READABLE else ""
                for key in filter(None, (entry.name, other)):
                    names.setdefault(folded(key), []).append(entry.name)
        return self._listings[folder]


def _written(name: str) -> PurePosixPath:
    written = PurePosixPath(name.strip().replace("\\", "/"))
    if not written.name:
        raise ValueError("it names no image")
    return written


def _places(
    home: Path, written: PurePosixPath, subset: str
) -> Iterator[tuple[Path, Sequence[str], bool]]:
    """Each folder and the path below it, best first, and whether some of the path is left out."""
    if subset:
        yield from ((f, (subset, *written.parts), False) for f in (home / "images", home))
    yield home, written.parts, bool(subset)
    parts = [part for part in written.parts[-limits.NESTING :] if part != "/"]
    above = Path(os.path.abspath(home))
    if len(parts) == 3 and parts[0] == above.parent.name and parts[1] != above.name:
        yield above.parent, parts[1:], False  # one DeepLabCut folder names another's frames
    for first in range(len(parts)):
        yield home, parts[first:], True
    for folder in (home / "images", home.parent / "images"):
        yield folder, written.parts, bool(subset)


@dataclass(frozen=True)
class Resizing:
    """Labels that say their photo had another size than it has."""

    stated: tuple[int, int]  # height and width
    photo: Photo

    @property
    def unturned(self) -> bool:
        """Whether the labels are on the pixels as stored, which an EXIF tag turns."""
        stated, size = _aspect(self.stated), _aspect(self.photo.size)
        return self.photo.sideways and abs(stated + size) < 0.02 < abs(stated - size)

    @property
    def rotated(self) -> bool:
        """Whether the photo has been turned since, with nothing to say which way."""
        stated, size = _aspect(self.stated), _aspect(self.photo.size)
        return not self.photo.sideways and abs(stated + size) < 0.02 < abs(stated - size)

    @property
    def gain(self) -> Array:
        """The photo's pixels for each of the labels', across and down."""
        size = self.photo.stored if self.unturned else self.photo.size
        return np.asarray(np.divide(size, self.stated)[::-1])

    def points(self, points: Array) -> Array:
        scaled = (points + 0.5) * self.gain - 0.5
        return self.photo.upright_points(scaled) if self.unturned else scaled

    def box(self, box: Array) -> Array:
        return np.sort(self.points(box.reshape(2, 2)), axis=0).ravel()

    def scale(self, scale: float) -> float:
        across, down = self.gain
        if abs(across - down) > 0.02 * across:
            raise ValueError(
                "its photo has been stretched, so no one scale holds: remove the scale"
            )
        return float(scale / math.sqrt(across * down))

    def complaint(self, image: Path) -> str:
        (height, width), (tall, wide) = self.stated, self.photo.size
        sizes = f"the labels are for a photo of {width} x {height}, but {image} is {wide} x {tall}"
        if self.unturned:
            cause = ", as its EXIF tag turns it: pass --rescale to turn the labels with it"
        elif self.rotated:
            cause = ", and no EXIF tag explains the turn: restore the photo that was labelled"
        else:
            cause = ": pass --rescale if it has been resized since"
        return (
            f"{sizes}{cause}, or pass --ignore-sizes if the points fit it as they are "
            "(data.rescale and data.ignore_sizes in training)"
        )


def _aspect(size: tuple[int, int]) -> float:
    return math.log(size[1] / size[0])
