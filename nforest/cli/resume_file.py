"""The hidden file in which a long job keeps what it has finished, a line of JSON at a time."""

import contextlib
import hashlib
import json
import os
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import __version__
from ..runtime.model import Model
from .options import tell

Entry = dict[str, Any]
_SYNC_SECONDS = 10.0  # a kill loses nothing that was appended; a power cut, at most this much


class ResumeFile:
    """It lies beside the output, or in it if that is a folder, until the job is done. Its first
    line describes the job.

    `begun` says whether an earlier run of the same job left it. If not, call `begin`.
    """

    def __init__(self, output: Path, job: Entry, options: Namespace, folder: bool = False) -> None:
        self._output, self._job, self._synced = output, json.loads(json.dumps(job)), 0.0
        self._may_be_done = options.resume and not options.overwrite
        self.path = output / ".nforest.resume" if folder else _hidden_name(output)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file = open(self.path, "a+b", buffering=0)  # noqa: SIM115
        self._reader = open(self.path, "rb")  # noqa: SIM115
        try:
            self._lock()
            self.begun = self._found = self._continues(options.resume, options.overwrite)
        except BaseException:
            self._close()
            raise

    def __enter__(self) -> "ResumeFile":
        return self

    def __exit__(self, *_: object) -> None:
        self._close()
        if not self.path.exists():
            return
        if self._found or (self.begun and not self.is_empty()):
            tell(["what is finished is kept: to go on, repeat the command with --resume"])
        else:
            self.path.unlink()

    def _close(self) -> None:
        self._reader.close()
        self._file.close()

    def _lock(self) -> None:
        if sys.platform == "win32":
            return
        import fcntl

        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError(f"another process is writing {self._output}: wait, or stop it") from None
        except OSError:
            pass  # some network file systems have no locks

    def _continues(self, resume: bool, overwrite: bool) -> bool:
        earlier = _parsed(self._reader.readline())
        if earlier is None or (overwrite and not resume):
            return False
        changed = [key for key in self._job if earlier.get(key) != self._job[key]]
        if changed and not overwrite:
            raise ValueError(
                f"{self._output} was begun with another {', '.join(changed)}: repeat the first "
                "command with --resume, or pass --overwrite to start again"
            )
        return not changed

    def is_done(self, written: bool) -> bool:
        """Whether `--resume` was asked of a job that has ended: only its output is left."""
        done = written and self._may_be_done and not self.begun
        state = "is finished, or another job wrote it"
        tell([f"{self._output} {state}: pass --overwrite to make it again"] * done)
        return done

    def begin(self) -> None:
        self.keep(0)
        self.append(self._job)
        self.begun = True

    def entries(self) -> Iterator[tuple[int, int, Entry]]:
        """Each whole entry, after where it starts and ends. A kill may have left half of one."""
        with open(self.path, "rb") as file:
            start = len(file.readline())
            for line in file:
                if (entry := _parsed(line)) is None:
                    return
                yield start, start + len(line), entry
                start += len(line)

    def count(self) -> int:
        return sum(1 for _ in self.entries())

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

    def finish(self) -> None:
        if sys.platform == "win32":  # it cannot remove a file that is open
            self._close()
        self.path.unlink()


def _hidden_name(output: Path) -> Path:
    name = os.fsencode(output.name)
    short = output.name if len(name) < 240 else hashlib.sha256(name).hexdigest()
    return output.with_name(f".{short}.resume")


def described_job(model: Model, options: Namespace, *names: str) -> Entry:
    """What must not change between a job's runs: the release, the model, and these options."""
    assert model.path
    with open(model.path, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    settings = {f"--{name.replace('_', '-')}": getattr(options, name) for name in names}
    return {"release of nforest": __version__, "model": [digest, model.backend], **settings}


def stamp(path: str | Path) -> list[int] | None:
    """Changes when a file does."""
    with contextlib.suppress(OSError):
        facts = os.stat(path)
        return [facts.st_size, int(facts.st_mtime)]
    return None


def _parsed(line: bytes) -> Entry | None:
    with contextlib.suppress(ValueError):
        entry = json.loads(line)
        return entry if line.endswith(b"\n") and isinstance(entry, dict) else None
    return None
