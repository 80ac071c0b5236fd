"""The hidden file in which a long job keeps what it has finished, a line of JSON at a time."""

import contextlib
import hashlib
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Entry = dict[str, Any]
_SYNC_SECONDS = 10.0  # a kill loses nothing that was appended; a power cut, at most this much


class Journal:
    """It lies beside the output, or in it if that is a folder, until the job is done. While it is
    open, no other process can work on that output.

    Its first line is the `heading`, which describes the job. That is None until the job begins.
    """

    def __init__(self, output: Path, is_folder: bool) -> None:
        self._output, self._synced = output, 0.0
        self.path = output / ".nforest.resume" if is_folder else _hidden_name(output)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file = open(self.path, "a+b", buffering=0)  # noqa: SIM115
        self._lock()
        self._reader = open(self.path, "rb")  # noqa: SIM115
        self.heading = _parsed(self._reader.readline())

    def _lock(self) -> None:
        if sys.platform == "win32":
            return
        import fcntl

        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise OSError(f"another process is writing {self._output}: wait, or stop it") from None
        except OSError:
            pass  # some network file systems have no locks

    def close(self, remove: bool) -> None:
        if remove and sys.platform != "win32":  # while it is still locked
            self.path.unlink(missing_ok=True)
        self._reader.close()
        self._file.close()
        if remove and sys.platform == "win32":  # which cannot remove a file that is open
            self.path.unlink(missing_ok=True)

    def begin(self, heading: Entry) -> None:
        self.keep(0)
        self.heading = None
        self.append(heading)
        self.heading = heading

    def entries(self) -> Iterator[tuple[int, int, Entry]]:
        """Each whole entry, after where it starts and ends. A kill may have left half of one."""
        with open(self.path, "rb") as file:
            start = len(file.readline())
            for line in file:
                if (entry := _parsed(line)) is None:
                    return
                yield start, start + len(line), entry
                start += len(line)

    def is_empty(self) -> bool:
        return next(self.entries(), None) is None

    def entry(self, start: int) -> Entry:
        self._reader.seek(start)
        entry: Entry = json.loads(self._reader.readline())
        return entry

    def keep(self, end: int | None) -> None:
        """Drop what follows `end`, or else every entry."""
        self._reader.seek(0)
        self._file.truncate(len(self._reader.readline()) if end is None else end)
        self._reader.close()  # its buffer holds what has been dropped
        self._reader = open(self.path, "rb")  # noqa: SIM115

    def append(self, entry: Entry) -> int:
        """Returns where the entry starts."""
        start, line = self._file.seek(0, os.SEEK_END), f"{json.dumps(entry)}\n".encode()
        try:
            while line:
                line = line[self._file.write(line) :]
            if time.monotonic() > self._synced + _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._output)) from None
        return start


def _hidden_name(output: Path) -> Path:
    name = os.fsencode(output.name)
    short = output.name if len(name) < 240 else hashlib.sha256(name).hexdigest()
    return output.with_name(f".{short}.resume")


def _parsed(line: bytes) -> Entry | None:
    with contextlib.suppress(ValueError):
        entry = json.loads(line)
        return entry if line.endswith(b"\n") and isinstance(entry, dict) else None
    return None
