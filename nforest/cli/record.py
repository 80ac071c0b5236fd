"""What a job's record says: the model, the settings, and the files that went in and came out."""

import contextlib
import functools
import hashlib
import json
import os
from argparse import Namespace
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .. import __version__
from ..data.origins import Origin
from ..runtime.atomic import StrPath, write_text
from ..runtime.model import Model
from .journal import Entry

Digests = dict[str, str]  # by the file's path from the record's folder
FINISHED, STOPPED, INCOMPLETE = "finished", "stopped", "incomplete"
RELEASE = "release of nforest"
_PIECES, _PIECE = 64, 1 << 20
# Every other option decides what the outputs hold. The files that these name are known by content.
_NO_SETTINGS = (
    *("command", "photos", "videos", "labels", "images", "model", "output", "draw"),
    *("overwrite", "resume", "accept", "jobs", "cluster", "summary"),
)


@dataclass(frozen=True)
class Record:
    """One run of a command. The fields are the file's keys, which the user guide describes."""

    command: str = ""
    nforest: str = ""
    model: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    state: str = ""
    problems: list[str] = field(default_factory=list)
    frames: int = 0
    patched: list[list[int]] = field(default_factory=list)
    undecoded: list[list[int]] = field(default_factory=list)
    aspect: float = 0.0
    inputs: Digests = field(default_factory=dict)
    outputs: Digests = field(default_factory=dict)

    @classmethod
    def of_job(cls, model: Model, options: Namespace) -> "Record":
        assert model.path
        origin, given = Origin.of_model(model), vars(options) | {"backend": model.backend}
        about = {"name": origin.teacher, "digest": digest(model.path), "terms": origin.terms}
        settings = {name: given[name] for name in sorted(given) if name not in _NO_SETTINGS}
        return cls(options.command, __version__, about, json.loads(json.dumps(settings)))

    @classmethod
    def parsed(cls, fields: Any) -> "Record":
        """What is missing, or of another type, is empty."""
        given = fields if isinstance(fields, dict) else {}
        usual = vars(cls()).items()
        return cls(**{k: given[k] for k, empty in usual if isinstance(given.get(k), type(empty))})

    @classmethod
    def all_in(cls, fields: Entry) -> list["Record"]:
        """The last job's, and those of earlier ones whose files are still in the folder."""
        earlier = fields.get("earlier")
        return [*map(cls.parsed, [fields, *(earlier if type(earlier) is list else ())])]

    def entry(self) -> Entry:
        return {key: value for key, value in vars(self).items() if value}

    def write(self, path: StrPath, **more: object) -> None:
        fields = self.entry() | {key: value for key, value in more.items() if value}
        write_text(path, json.dumps(fields, indent=1) + "\n")

    def write_over(self, path: Path, fields: Entry, **more: object) -> None:
        """Of the `fields` that were there, keep the records of other files that still are."""
        earlier = []
        for old in self.all_in(fields):
            left = {
                name: content
                for name, content in old.outputs.items()
                if name not in self.outputs and (path.parent / name).exists()
            }
            earlier += [replace(old, inputs={}, outputs=left).entry()] * bool(left)
        self.write(path, **more, earlier=earlier)

    def differences(self, other: "Record") -> list[str]:
        """What keeps two runs from being one job, in words that follow "another"."""
        if self.command != other.command:
            return ["command" if self.command and other.command else RELEASE]
        names = sorted({*self.settings, *other.settings})
        contents = [list(run.inputs.values()) for run in (self, other)]
        return [
            *[RELEASE] * (self.nforest != other.nforest),
            *["model"] * (self.model.get("digest") != other.model.get("digest")),
            *["video"] * (self.command == "track" and contents[0] != contents[1]),
            *(_option(n) for n in names if self.settings.get(n) != other.settings.get(n)),
        ]


def _option(name: str) -> str:
    negated = name in ("smooth", "unlabelled_hidden")
    return f"--{'no-' * negated}{name.replace('_', '-')}"


def digest(path: StrPath) -> str:
    with open(path, "rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def input_digest(path: StrPath) -> str:
    """A long video would take minutes to read, so its size and pieces from end to end stand for it.

    Empty if the file cannot be read, which whatever needs it will report.
    """
    with contextlib.suppress(OSError):
        facts = os.stat(path)
        version = (facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
        if facts.st_size > _PIECES * _PIECE:
            return _sampled(os.fspath(path), facts.st_size, version)
        return digest(path) if os.path.isfile(path) else ""
    return ""


@functools.lru_cache(maxsize=16)
def _sampled(path: str, size: int, version: tuple[int, ...]) -> str:
    found = hashlib.sha256(b"%d" % size)
    with open(path, "rb") as file:
        for piece in range(_PIECES):
            file.seek((size - _PIECE) * piece // (_PIECES - 1))
            found.update(file.read(_PIECE))
    return f"sampled-sha256:{found.hexdigest()}"
