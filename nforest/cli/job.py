"""A long job on one output: what it may keep, go on from or replace, and how its files arrive.

Every output has a record beside it. Only what a record or the journal shows to be this job's own,
unchanged, is replaced without --overwrite.
"""

import contextlib
import dataclasses
import filecmp
import os
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol

import numpy as np

from ..data import origins
from ..data.formats.target import relative_to
from ..data.frame_names import in_video
from ..data.images import read_image
from ..data.writing import refuse_foreign
from ..drawing import to_colour
from ..runtime import atomic
from .failure import tell
from .journal import Journal
from .record import FINISHED, RELEASE, STOPPED, Digests, Record, digest

PICTURES = (".jpg", ".jpeg", ".png")
KEPT = "what is finished is kept: to go on, repeat the command with --resume"
# A journal's entries are the same for any values of these.
_OF_WRITING = {"--to", "--scale", "--min-likelihood", "--fill", "--median", "--pixels-per-mm"}
_UNRECORDED = (origins.RECORD_SUFFIX, ".summary.html")
_LISTED = 20


class Files(Protocol):
    """What a job reads and writes."""

    def targets(self) -> Iterable[Path]:
        """Every file that it may write."""

    def needed(self) -> Iterable[Path]:
        """Those that it always writes."""

    def inputs(self) -> Digests:
        """In the order in which it reads them."""

    def may_replace(self, file: Path) -> bool:
        """Of a file with no record: whether the user named it, or it looks like nforest's own."""


class Job:
    """Call `take_up`, work, and write the outputs inside `publishing`.

    Attributes:
        continues: Whether the journal holds the work of an earlier run of this job.
        replaces: Whether older outputs are there, which must stay until the new ones are whole.
        previous: The record of the outputs that were there.
    """

    def __init__(self, home: Path, is_folder: bool, run: Record, options: Namespace) -> None:
        if home.name.endswith(origins.RECORD_SUFFIX):
            raise ValueError(
                f"{home} is named as the record of another output: choose another name"
            )
        self._home, self._run, self._options = home, run, options
        self._path = origins.record_of(home, is_folder)
        self.name = relative_to(self._path)
        self.journal = Journal(home, is_folder)
        self._begun = self.journal.heading and Record.parsed(self.journal.heading)
        self._resume = options.resume or options.accept
        same = bool(self._begun and set(self._begun.differences(run)) <= _OF_WRITING)
        self.continues = same and (self._resume or not options.overwrite)
        self.replaces = self._working = self._wrote = self._done = False
        self.previous = Record()

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        idle = self._working and not self.continues and self.journal.is_empty()
        remove = self._done or idle or not self.journal.heading
        self.journal.close(remove)
        if self._working and not remove:
            tell([f"{self._home} stays as it was"] * (self.replaces and not self._wrote))
            tell([KEPT])

    def finish(self) -> None:
        """The journal is needed no more."""
        self._done = True

    def take_up(self, files: Files) -> bool:
        """Begin the job, or get ready to go on with it. False if it is finished already.

        Raises:
            FileExistsError: With each output that is in the way, and why.
        """
        self._fields = origins.read_record(self._path)
        there = {self.name(file): file for file in files.targets() if os.path.lexists(file)}
        now = {name: digest(file) if file.is_file() else "" for name, file in there.items()}
        self.previous = Record.parsed(self._fields.get("accepted", self._fields))
        if self._resume and self._is_finished(now, files):
            tell([f"{self._home} is finished already"])
            self._done = self.continues
            return False
        in_way = self._not_own(now, there, files)
        if in_way and self._options.accept and self._may_accept(now, files):
            taken = dataclasses.replace(
                self._run, state=FINISHED, inputs=files.inputs(), outputs=now
            )
            origins.update_record(self._path, accepted=taken.entry())
            tell([f"{self._home} is accepted as it is"])
            return False
        self._clear_way({name: there[name] for name in in_way}, now, files)
        atomic.discard_drafts([self._path, *files.targets()])
        if not self.continues:
            self.journal.begin(dataclasses.replace(self._run, outputs=now).entry())
        self.replaces = bool(in_way or Record.parsed(self.journal.heading).outputs)
        self._working = True
        return True

    def _is_finished(self, now: Digests, files: Files) -> bool:
        if self.previous.state != FINISHED or self.previous.differences(self._run):
            return False
        shapes = (name for name in self.previous.outputs if name.endswith(".pts"))
        whole = all(name in now for name in (*map(self.name, files.needed()), *shapes))
        unchanged = all(self.previous.outputs.get(name) == content for name, content in now.items())
        return whole and unchanged and [*self.previous.inputs.items()] == [*files.inputs().items()]

    def _journalled(self) -> Iterator[tuple[str, str]]:
        """The pictures that earlier runs of this job drew."""
        entries = self.journal.entries() if self.continues else ()
        return (tuple(entry["drawn"]) for *_, entry in entries if entry.get("drawn"))

    def _not_own(self, now: Digests, there: dict[str, Path], files: Files) -> list[str]:
        """The files that this job neither made as they are, nor was told earlier to replace."""
        if not now:
            return []
        own = set(self._journalled())
        if self._begun and self.continues:
            own |= {*self._begun.outputs.items(), *self._replaced().items()}
        if not ("accepted" in self._fields or self._unlike(files)):
            own |= self.previous.outputs.items()
        known = {name for name, _ in own} | self.previous.outputs.keys()

        def was_being_drawn(name: str) -> bool:
            """A kill leaves pictures that are not yet in the journal."""
            drawn = self._run.command == "predict" and there[name].suffix in PICTURES
            return self.continues and drawn and name not in known and files.may_replace(there[name])

        return [n for n, content in now.items() if not ((n, content) in own or was_being_drawn(n))]

    def _replaced(self) -> Digests:
        return Record.parsed({"outputs": self._fields.get("replacing")}).outputs

    def _unlike(self, files: Files) -> list[str]:
        """Why this job may not replace a recorded one. It may add photos, or do them again."""
        if differences := self.previous.differences(self._run):
            return differences
        lacking = (
            self.previous.state == FINISHED and self.previous.inputs.keys() - files.inputs().keys()
        )
        return [f"set of inputs, which had {min(lacking)}"] if lacking else []

    def _may_accept(self, now: Digests, files: Files) -> bool:
        """Whether the outputs are all there, and not known to be unfinished or another job's."""
        if self._begun or not all(self.name(file) in now for file in files.needed()):
            return False
        return not self.previous.outputs.keys() & now.keys() or (
            self.previous.state == FINISHED
            and set(self.previous.differences(self._run)) <= {RELEASE}
            and self.previous.inputs == files.inputs()
        )

    def _clear_way(self, in_way: dict[str, Path], now: Digests, files: Files) -> None:
        if self._options.overwrite:
            runs = (self.previous, *Record.all_in(self._fields))
            recorded = {pair for run in runs for pair in run.outputs.items()}
            unknown = (file for name, file in in_way.items() if (name, now[name]) not in recorded)
            refuse_foreign(file for file in unknown if not files.may_replace(file))
        elif self._begun and not self.continues:
            other = ", ".join(self._begun.differences(self._run))
            first = "repeat the first command with --resume, or " * (RELEASE not in other)
            raise FileExistsError(
                f"{self._home} was begun with another {other}, and is not finished: "
                f"{first}pass --overwrite to start again"
            )
        elif not self._resume:
            go_on = "--resume to go on, or " * (self.continues or self.previous.state == STOPPED)
            for file in files.targets() if now else ():
                atomic.refuse_existing(file, False, f"{go_on}--overwrite")
        elif in_way:
            unlike = self._unlike(files)
            lines = [f"{file} {self._reason(name, now, unlike)}" for name, file in in_way.items()]
            lines[_LISTED:] = [f"and so for {len(lines) - _LISTED} more"] * (len(lines) > _LISTED)
            keep = "pass --accept to keep it" if self._may_accept(now, files) else "move it away"
            lines.append(f"it is left as it is: {keep}, or pass --overwrite to make it again")
            raise FileExistsError("\n  ".join(lines))

    def _reason(self, name: str, now: Digests, unlike: list[str]) -> str:
        recorded = self.previous.outputs.get(name)
        if recorded and unlike:
            return f"was made with another {', '.join(unlike)}"
        if self.continues or (recorded and self.previous.state != FINISHED):
            return "has changed since its job was stopped, and going on would undo that"
        if not recorded:
            return "has no record of this job, so it may be another's, or unfinished"
        if recorded != now[name]:
            return "has changed since its job ended"
        return "was accepted for other inputs or outputs than these"

    @contextlib.contextmanager
    def publishing(
        self, outcome: Callable[[atomic.Drafts], Record], stale: Iterable[Path] = ()
    ) -> Iterator[None]:
        """What is written inside replaces the outputs together, and the record then describes it.

        `outcome` gives the run's state, inputs and earlier outputs, and may add to the drafts.
        The `stale` files are removed, unless they are written again.
        """
        run, made_by = self._run, None

        def announce(drafts: atomic.Drafts) -> None:
            """A kill between two renames must leave every file known, be it the old or the new."""
            nonlocal run, made_by
            run = outcome(drafts)
            drafted = drafts.pop(self._path, None)  # by a writer, to say who made the labels
            made_by = origins.read_record(drafted or self._path).get("origins")
            if drafted:
                drafted.unlink()
            files = {f: d for f, d in drafts.items() if not f.name.endswith(_UNRECORDED)}
            outputs = run.outputs | {self.name(f): digest(draft) for f, draft in files.items()}
            run = dataclasses.replace(run, outputs=outputs)
            before = {self.name(file): digest(file) for file in files if file.is_file()}
            stopped = dataclasses.replace(run, state=STOPPED)
            stopped.write_over(self._path, self._fields, origins=made_by, replacing=before)

        with atomic.together(announce):
            yield
        self._wrote = True
        for file in stale:
            if self.name(file) not in run.outputs:
                file.unlink(missing_ok=True)
        run.write_over(self._path, self._fields, origins=made_by)


def is_drawing_of(source: Path, picture: Path, page: int | None = None) -> bool:
    """Whether a photo or a frame shows the source, and its file is more than a copy of that."""
    files = [frame.file if (frame := in_video(path)) else path for path in (source, picture)]
    with contextlib.suppress(OSError, ValueError):
        plain, drawn = to_colour(read_image(source, page)), to_colour(read_image(picture))
        height, width, _ = np.minimum(plain.shape, drawn.shape)  # a video's sides are even
        gaps = np.abs(plain[:height:4, :width:4].astype(int) - drawn[:height:4, :width:4])
        alike = np.allclose(plain.shape, drawn.shape, 0, 1) and np.median(gaps) < 8
        return bool(alike) and not filecmp.cmp(files[0], files[1], shallow=False)
    return False
