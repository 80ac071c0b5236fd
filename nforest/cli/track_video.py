"""`nforest track` on one video: its frames go to a journal, from which its outputs are made."""

import contextlib
import dataclasses
import io
import itertools
import os
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..data.file_names import printable
from ..data.formats import sleap_writer
from ..data.formats.deeplabcut_crops import crop_in_project
from ..data.formats.target import relative_to
from ..data.frame_names import FrameName
from ..data.origins import Origin
from ..data.video import Frame, Video, VideoWriter, open_video
from ..drawing import CUTOFF, draw
from ..evaluation import review, review_pages
from ..runtime import atomic
from ..runtime.model import Model
from ..tracking import Tracked, Tracker
from . import options as shared
from .cleaning import Cleaning
from .failure import Terminated, complain, saving, stop_if_asked, tell
from .job import Job, is_drawing_of
from .journal import Entry, Journal
from .loops import ahead, progress
from .record import FINISHED, STOPPED, Digests, Record, input_digest
from .track_rows import shapes_in, table_rows, write_heading
from .track_table import TrackTable, is_own_table

_STATE_EVERY = 25  # frames. A resumed job tracks at most this many again
_HDF5 = threading.Lock()  # a Dask worker may have several threads, and PyTables allows one


class Task(NamedTuple):
    name: str  # the video, as the user typed it
    video: str
    output: str | None
    draw: str | None

    @property
    def targets(self) -> list[Path]:
        return [Path(name) for name in (self.output, self.draw) if name]

    @property
    def is_camera(self) -> bool:
        return self.video.isdigit() and not os.path.isfile(self.video)


@dataclasses.dataclass(frozen=True)
class Plan:
    """What holds for every video of a job. A worker that has it needs no model file."""

    model: Model
    options: Namespace
    record: Record
    origin: Origin
    in_folder: bool

    @classmethod
    def of(cls, model: Model, options: Namespace, in_folder: bool) -> "Plan":
        if not (model.finder or model.whole_photo or options.box):
            raise ValueError(shared.NO_FINDER.format("--box"))
        record, origin = Record.of_job(model, options), Origin.of_model(model, unconfirmed=True)
        plan = cls(model, options, record, origin, in_folder)
        plan.tracker()  # refuses now what it would for every video
        return plan

    def given(self, **options: object) -> "Plan":
        return dataclasses.replace(self, options=Namespace(**vars(self.options) | options))

    def tracker(self) -> Tracker:
        options, find = self.options, bool(self.model.finder)
        chosen = {name: getattr(options, name) for name in ("min_confidence", "smooth", "count")}
        return Tracker(self.model, find=find, **chosen, **shared.search(options))


def track_video(plan: Plan, task: Task) -> bool:
    """Returns whether the video is sound. If it is not, what is wrong with it has been said."""
    options = plan.options
    if options.to == "sleap":
        sleap_writer.opened_video(task.video)
    with open_video(task.video, options.rate, options.jobs) as video:
        if not video.rate_known:
            assumed = f"assume {video.rate:g} frames a second: --rate gives the true rate"
            tell([f"the times of {printable(task.name)} are unknown, and {assumed}"])
        tracking = _Tracking(plan, task, video)
        problems = tracking.to_files() if task.targets else tracking.to_terminal()
    for problem in problems:
        complain(problem)
    return not problems


class _Files:
    """What the job on one video reads and writes."""

    def __init__(self, task: Task, in_folder: bool) -> None:
        self._task, self._in_folder, video = task, in_folder, Path(task.video)
        if task.is_camera:  # no two runs of a camera are the same job
            self._inputs = {f"camera {video}": f"from {time.time():.3f} s after 1970"}
        else:
            self._inputs = {relative_to(task.targets[0])(video): input_digest(video)}

    def targets(self) -> list[Path]:
        return self._task.targets

    needed = targets

    def inputs(self) -> Digests:
        return self._inputs

    def may_replace(self, file: Path) -> bool:
        if not self._in_folder:
            return True
        if file.suffix != ".mp4":
            return is_own_table(file)
        first = (Path(str(FrameName(str(name), 0))) for name in (self._task.video, file))
        return is_drawing_of(next(first), next(first))


class _Tracking:
    """One pass through a video."""

    def __init__(self, plan: Plan, task: Task, video: Video) -> None:
        self._plan, self._task, self._video = plan, task, video
        self._options, self._scheme, self._tracker = plan.options, plan.model.scheme, plan.tracker()
        self._tally = review.Tally(self._scheme, plan.options.count)
        self._cleaning = Cleaning.of(plan.options, len(self._scheme), task.output, video.aspect)
        self._stop: KeyboardInterrupt | None = None
        self._frames = self._span = self._shapes = 0  # the span counts undecoded frames too
        # A model of whole photos knows its animal only as the labelled frames show it.
        whole = plan.model.whole_photo and not (task.is_camera or plan.options.box)
        self._crop = crop_in_project(task.video) if whole else None
        if crop := self._crop:
            part = f"x from {crop.left} to {crop.right} and y from {crop.top} to {crop.bottom}"
            tell([f"tracking {part}, which is the crop of {printable(task.name)} in its project"])

    def to_terminal(self) -> list[str]:
        """Returns what is wrong with the video."""
        self._follow(None, None)
        self._sum_up()
        self._pass_on()
        return self._problems()

    def to_files(self) -> list[str]:
        """Returns what is wrong with the video."""
        files, home = _Files(self._task, self._plan.in_folder), self._task.targets[0]
        run = dataclasses.replace(self._plan.record, inputs=files.inputs())
        with Job(home, False, run, self._options) as job, contextlib.ExitStack() as ending:
            if not job.take_up(files):
                return job.previous.problems
            if job.continues:
                self._go_back(job.journal)
            page = review_pages.page_of(home)
            stale = [page] * (not self._options.summary and review_pages.is_own(page))
            with job.publishing(lambda _: run, stale), self._film() as film:
                self._follow(job.journal, film)
                ending.enter_context(saving())
                if self._stop:
                    self._give_up_if_less(job, film)
                run = self._described(run)
                if self._task.output:
                    self._write_table(job.journal, Path(self._task.output))
                self._sum_up()
            if not self._is_part():
                job.finish()
        self._pass_on()
        return run.problems

    def _is_part(self) -> bool:
        return bool(self._stop) and not self._task.is_camera

    def _pass_on(self) -> None:
        """Ctrl-C is how a camera ends."""
        if self._stop and (isinstance(self._stop, Terminated) or self._is_part()):
            raise self._stop

    def _give_up_if_less(self, job: Job, film: VideoWriter | None) -> None:
        """A stopped job does not replace outputs that hold more than it has."""
        count = 0
        for count, entry in enumerate(_entries(job.journal), 1):  # noqa: B007
            self._span = entry["frame"] + 1
        redrawing = film and film.count < count - 1
        if not count or (self._is_part() and (job.replaces or redrawing)):
            raise self._stop or KeyboardInterrupt

    def _problems(self) -> list[str]:
        return [text.replace(self._task.video, self._task.name) for text in self._video.problems()]

    def _described(self, run: Record) -> Record:
        video = self._video
        return dataclasses.replace(
            run,
            state=STOPPED if self._is_part() else FINISHED,
            problems=self._problems(),
            frames=self._span,
            patched=[[span[0], span[-1]] for span in video.patched],
            undecoded=[[span[0], span[-1]] for span in video.lost],
            aspect=0.0 if video.aspect == 1 else float(video.aspect),
        )

    def _cleaned(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        return self._cleaning(entries) if self._cleaning else entries

    def _write_table(self, journal: Journal, path: Path) -> None:
        def entries() -> Iterator[Entry]:
            return self._cleaned(_entries(journal))

        about = self._task.video, self._options.count, self._span, self._plan.origin
        with contextlib.nullcontext() if path.suffix == ".csv" else _HDF5:
            TrackTable(entries, self._scheme, *about).write(path, self._options.to)

    def _sum_up(self) -> None:
        if self._is_part() or not self._frames:
            return
        if not self._shapes:
            other = "" if self._options.model else ", and --model what to look for, if not faces"
            tell([f"nothing was found in {self._frames} frames: --box says where to start{other}"])
        summary = self._tally.summary(self._video)
        tell([summary.line()])
        if self._task.targets and self._options.summary:
            try:
                review_pages.write_video_page(self._task.targets[0], summary, self._video)
            except FileExistsError as error:
                complain(error)

    @contextlib.contextmanager
    def _film(self) -> Iterator[VideoWriter | None]:
        if not self._task.draw:
            yield None
            return
        rate, aspect = self._video.rate, self._video.aspect
        with (
            atomic.replacing(self._task.draw) as draft,
            contextlib.closing(VideoWriter(draft, rate, aspect, drawn=True)) as film,
        ):
            yield film

    def _go_back(self, journal: Journal) -> None:
        """To the tracker's last saved state."""
        end, last = None, None
        for _, stop, entry in journal.entries():
            end, last = (stop, entry) if "tracker" in entry else (end, last)
        journal.keep(end)
        if last:
            self._tracker.restore(last["tracker"])
            tell([f"going on after frame {last['frame']}"])

    def _follow(self, journal: Journal | None, film: VideoWriter | None) -> None:
        """Track to the video's end, or until a signal. With no --output, print the table."""
        with contextlib.closing(self._until_stopped(journal, film)) as entries:
            try:
                if self._task.output:
                    for _ in entries:
                        pass
                else:
                    self._print(self._cleaned(entries))
            except KeyboardInterrupt as signal:
                self._stop = signal

    def _print(self, entries: Iterable[Entry]) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(newline="")  # rows end in CR LF, and Windows would add a CR
        write_heading(sys.stdout, self._scheme)
        for entry in entries:
            sys.stdout.write("".join(entry["rows"]))

    def _until_stopped(
        self, journal: Journal | None, film: VideoWriter | None
    ) -> Generator[Entry, None, None]:
        """A signal ends it quietly, so that cleaning gives the frames that it has held back."""
        try:
            with contextlib.closing(self._results(journal)) as results:
                for frame, entry in results:
                    rows = entry["rows"]
                    self._tally.add(entry["frame"], rows, frame)
                    self._frames, self._span = self._frames + 1, entry["frame"] + 1
                    self._shapes += sum("NaN" not in row for row in rows)
                    if film and frame:
                        self._draw(frame, rows, film)
                    yield entry
                    stop_if_asked()
        except KeyboardInterrupt as signal:
            self._stop = signal

    def _draw(self, frame: Frame, rows: list[str], film: VideoWriter) -> None:
        """From the table's rows, which are all that a resumed job has of its first frames."""
        ids, found = shapes_in(rows, self._scheme)
        cutoffs = (self._options.draw_cutoff, self._options.min_likelihood, CUTOFF)
        cutoff, names = next(c for c in cutoffs if c is not None), self._options.draw_names
        picture = draw(frame.pixels, found, None, labels=ids, names=names, cutoff=cutoff)
        film.write(picture, frame.seconds)

    def _results(
        self, journal: Journal | None
    ) -> Generator[tuple[Frame | None, Entry], None, None]:
        """Every frame from the first. Those that an earlier run finished are not tracked again,
        nor decoded unless they are to be drawn."""
        earlier = _entries(journal) if journal else iter(())
        done, bookmark, most = 0, None, self._options.frames
        if not self._task.draw:
            for entry in earlier:
                done, bookmark = done + 1, entry.get("bookmark")
                yield None, entry
        total = min(filter(None, (self._video.length, most)), default=None)
        frames: Iterator[Frame] = itertools.islice(
            self._video.frames(bookmark), most and most - done
        )
        with contextlib.ExitStack() as stack:
            if (self._options.jobs or 1) > 1:
                frames = stack.enter_context(contextlib.closing(ahead(frames)))
            prints = not self._task.output and sys.stdout.isatty()
            bar = stack.enter_context(progress(total, "frames", done, prints))
            for count, frame in enumerate(frames, done + 1):
                entry = next(earlier, {}) or self._tracked(frame, count, journal)
                if prints:
                    bar.clear()
                yield frame, entry
                bar.update()

    def _tracked(self, frame: Frame, count: int, journal: Journal | None) -> Entry:
        """Track the frame that is `count`th, and keep its entry."""
        entry: Entry = {"frame": frame.index, "seconds": frame.seconds, "patched": frame.patched}
        entry["rows"] = table_rows(frame, self._found_in(frame, count == 1))
        if journal and count % _STATE_EVERY == 0:
            entry |= {"tracker": self._tracker.state(), "bookmark": frame.bookmark()}
        if journal:
            journal.append(entry)
        return entry

    def _found_in(self, frame: Frame, is_first: bool) -> Tracked:
        part = (
            dataclasses.replace(frame, pixels=self._crop.of(frame.pixels)) if self._crop else frame
        )
        found: Tracked = part.tracked(self._tracker, self._options.box if is_first else None)
        if self._crop:
            return dataclasses.replace(found, points=found.points + self._crop.corner)
        return found


def _entries(journal: Journal) -> Iterator[Entry]:
    return (entry for *_, entry in journal.entries())
