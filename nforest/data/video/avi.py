"""Holes in an AVI file. FFmpeg closes them up, so that every later frame would come too early."""

import os
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

_ENTRY = np.dtype([("name", "S4"), ("flags", "<u4"), ("offset", "<u4"), ("size", "<u4")])


def holes(path: Path) -> list[int]:
    """The frames that the file's index lists, and that are not where it says."""
    with open(path, "rb", buffering=0) as file:
        start, index = _index(file)
        frames = index[np.isin(index["name"], (b"00dc", b"00db")) & (index["size"] > 0)]
        if not len(frames):
            return []
        start = 0 if index["offset"][0] > start else start  # some writers count from the top
        found = []
        for number, (name, _, offset, size) in enumerate(frames.tolist()):
            file.seek(start + offset)
            header = file.read(8)
            if (header[:2], header[4:]) != (name[:2], struct.pack("<I", size)):
                found.append(number)
    return found if len(found) < len(frames) else []


def _index(file: BinaryIO) -> tuple[int, np.ndarray]:
    """Where the frames start, and the index's entries."""
    place, start, length = 12, 0, os.fstat(file.fileno()).st_size
    while file.seek(place) + 12 <= length:
        name, size, kind = struct.unpack("<4sI4s", file.read(12))
        if name == b"idx1":
            file.seek(place + 8)
            data = file.read(min(size, length - place))
            return start, np.frombuffer(data, _ENTRY, len(data) // _ENTRY.itemsize)
        if not name.isalnum():
            break
        start = place + 8 if kind == b"movi" else start
        place += 8 + size + size % 2
    return start, np.empty(0, _ENTRY)
