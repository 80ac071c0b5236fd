"""What every writer works with."""

import contextlib
import dataclasses
import functools
import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ...runtime.atomic import replacing
from ..dataset import Dataset, Sample
from ..file_names import printable

_FIELDS = [field.name for field in dataclasses.fields(Sample) if field.default is None]


def relative_to(label_file: Path) -> Callable[[Path], str]:
    """Gives the path that leads from a label file to an image."""
    home = Path(os.path.realpath(label_file.parent))

    @functools.lru_cache(maxsize=64)
    def leading_to(folder: Path) -> Path:
        real = Path(os.path.realpath(folder))
        return Path(os.path.relpath(real, home) if real.drive == home.drive else real)

    return lambda image: printable((leading_to(image.parent) / image.name).as_posix())


def filled_fields(dataset: Dataset) -> set[str]:
    """The optional fields that some sample has.

    They include "hidden" if some point is, and "covered" if such a point has a place.
    """
    found: set[str] = set()
    for sample in dataset:
        found.update(name for name in _FIELDS if getattr(sample, name) is not None)
        if sample.visible is not None and "covered" not in found and 0 in sample.visible:
            found |= {"hidden", "covered"} if 0 in sample.visible[sample.labelled] else {"hidden"}
    return found


def decimal(value: float) -> str:
    """A coordinate to a ten-thousandth of a pixel, with no needless zeros."""
    return f"{round(float(value), 4) + 0.0:.4f}".rstrip("0").rstrip(".")


def one_line(text: str) -> str:
    if len(text.splitlines()) > 1 or text.endswith(("\n", "\r")):
        raise ValueError(f"{text!r} has a line break, which this format cannot hold: rename it")
    return text


@contextlib.contextmanager
def hdf5_file(path: Path, start: bytes) -> Iterator[tuple[Any, Callable[[], None]]]:
    """An `h5py.File` that begins as `start`, and becomes `path` only if every byte was written.

    With it comes a function that raises if a write has failed. Call that now and then.
    """
    import h5py

    with replacing(path) as draft, _Watched(draft, "w+") as raw:
        raw.write(start)
        raw.check()
        with h5py.File(raw, "r+") as file:
            yield file, raw.check
        raw.check()


class _Watched(io.FileIO):
    """HDF5 may crash once a write has failed. So it is not told, and the rest goes to memory."""

    _failure: OSError | None = None
    _unwritten: tuple[tuple[int, bytes], ...] = ()

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def write(self, data: Any) -> int:
        left = whole = memoryview(data).cast("B")
        try:
            while left and not self._failure:
                left = left[super().write(left) :]
        except OSError as error:
            self._failure = error
        if left:
            self._unwritten += ((self.tell(), bytes(left)),)
            self.seek(len(left), os.SEEK_CUR)
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        start, wanted = self.tell(), memoryview(buffer).cast("B")
        count = super().readinto(wanted) or 0
        for place, data in self._unwritten:
            low, high = max(start, place), min(start + len(wanted), place + len(data))
            if low < high:
                wanted[low - start : high - start] = data[low - place : high - place]
                count = max(count, high - start)
        return count

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self._failure = self._failure or error
        return size or 0
