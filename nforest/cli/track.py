"""`nforest track`."""

import contextlib
import dataclasses
import functools
import io
import itertools
import os
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..data.file_names import printable
from ..data.formats import FORMATS, sleap_writer
from ..data.formats.target import relative_to
from ..data.frame_names import FrameName
from ..data.origins import Origin, record_of
from ..data.video import Frame, Video, VideoWriter, open_video
from ..data.video.writer import check_suffix
from ..drawing import draw
from ..loading import load
from ..runtime import atomic
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.scheme import Scheme
from ..tracking import Tracker
from . import options as shared
from . import track_table
from .failure import Terminated, complain, saving
from .job import Job, is_drawing_of
from .journal import Entry, Journal
from .loops import ahead, progress
from .paths import named_videos, result_names
from .record import FINISHED, STOPPED, Digests, Record, input_digest
from .track_table import TrackTable, is_own_table, shapes_in, table_rows, write_heading

Result = tuple[Frame | None, list[str]]  # a frame, if it was decoded, and its rows of the table
_FILES = (".csv", ".h5", ".slp", ".mp4", ".avi", ".mov")
_GO_ON = "--resume to do the rest, or --overwrite"
_STATE_EVERY = 25  # frames. A resumed job tracks at most this many again


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "videos",
        nargs="+",
        metavar="VIDEO",
        help="files or folders of them, a stack of images, or a camera's number such as 0",
    )
    parser.add_argument(
        "--output",
        metavar="FILE",
        help=".csv, .h5 or .slp, or a folder for several videos; default: standard output",
    )
    parser.add_argument(
        "--to", choices=track_table.FORMATS, help="the output's format; default: from its suffix"
    )
    parser.add_argument(
        "--count",
        type=int,
        metavar="N",
        help="keep this many identities, with a row for each in every frame",
    )
    parser.add_argument(
        "--draw",
        metavar="FILE.mp4",
        help="write an annotated video (.mp4 or .avi), or a folder of them",
    )
    parser.add_argument(
        "--box", nargs=4, type=float, action="append", metavar=("X0", "Y0", "X1", "Y1")
    )
    parser.add_argument(
        "--frames", type=int, help="stop after this many; a camera also ends at Ctrl-C"
    )
    parser.add_argument(
        "--rate", type=float, metavar="FPS", help="frames a second, in place of the file's times"
    )
    parser.add_argument("--no-smooth", dest="smooth", action="store_false")
    shared.add_model(parser)
    shared.add_search(parser)
    shared.add_overwrite(parser)
    shared.add_long_job(parser)


def run(options: Namespace) -> int:
    _check_options(options)
    several = _into_folders(options)
    tasks = _tasks(options) if several else [Namespace(**vars(options), video=options.videos[0])]
    for task in tasks:
        task.to = track_table.table_format(task.output, task.to)
        _check_targets(task)
    model = load(options.model, options.backend)
    _tracker(model, options)  # refuses now what it would for every video
    targets = [path for task in tasks for path in _targets(task)]
    inputs = [model.path, *(task.video for task in tasks)]
    atomic.refuse_inputs([*targets, *map(record_of, targets)], inputs)
    if not several:
        return _track(model, tasks[0], in_folder=False)
    for path in targets:
        atomic.refuse_existing(path, options.overwrite or options.resume or options.accept, _GO_ON)
    return _track_all(model, tasks)


def _into_folders(options: Namespace) -> bool:
    """A pattern such as *.mp4 may match one video, which then goes where several would."""
    first, *others = options.videos
    if others or first.isdigit():
        return bool(others)
    targets = filter(None, (options.output, options.draw))
    named = any(name.endswith(("/", os.sep)) or os.path.isdir(name) for name in targets)
    bare = options.to and options.output and not Path(options.output).suffix
    return os.path.isdir(first) or named or bool(bare)


def _tasks(options: Namespace) -> list[Namespace]:
    """The options of each video of many, for which --output and --draw are folders."""
    folders = [name for name in (options.output, options.draw) if name]
    if not folders:
        what = f"{options.videos[0]} is a folder" if len(options.videos) == 1 else "several videos"
        raise ValueError(f"{what}: name a folder for the results with --output")
    for name in folders:
        if Path(name).suffix.lower() in _FILES and not Path(name).is_dir():
            raise ValueError(f"each video gets its own file, so {name} must be a folder's name")
    if options.draw and Path(options.draw).resolve() in (Path(v).resolve() for v in options.videos):
        raise ValueError("--draw would put its videos among those to track: choose another folder")
    videos, suffix = named_videos(options.videos, options.draw), FORMATS[options.to or "csv"].suffix
    tasks = []
    for video, name in zip(videos, result_names(videos, options.videos), strict=True):
        output = options.output and str(Path(options.output, name + suffix))
        drawn = options.draw and str(Path(options.draw, f"{name}.mp4"))
        tasks.append(Namespace(**vars(options) | {"video": video, "output": output, "draw": drawn}))
    return tasks


def _track_all(model: Model, tasks: list[Namespace]) -> int:
    """A video that fails is listed, and the rest go on. A full disk would fail them all."""
    failures = 0
    for number, task in enumerate(tasks, 1):
        shared.tell([f"video {number} of {len(tasks)}: {printable(task.video)}"])
        try:
            failures += _track(model, task, in_folder=True)
        except (OSError, ValueError) as error:
            if getattr(error, "errno", None) in atomic.NO_ROOM:
                raise
            complain(error)
            failures += 1
    if failures:
        complain(
            f"{failures} of {len(tasks)} videos failed, are damaged, or were left as they were"
        )
    return 1 if failures else 0


def _track(model: Model, options: Namespace, in_folder: bool) -> int:
    """One video's exit status."""
    tracker = _tracker(model, options)
    with open_video(options.video, options.rate, options.threads) as video:
        if not video.rate_known:
            assumed = f"assume {video.rate:g} frames a second: --rate gives the true rate"
            shared.tell([f"the times of {printable(options.video)} are unknown, and {assumed}"])
        if _targets(options):
            problems = _track_to_files(video, tracker, _Files(options, in_folder))
        else:
            stopped = _follow(video, tracker, None, None, options)
            _pass_on(stopped, options)
            problems = video.problems()
    for problem in problems:
        complain(problem)
    return 1 if problems else 0


def _is_camera(options: Namespace) -> bool:
    return options.video.isdigit() and not os.path.isfile(options.video)


def _pass_on(stopped: KeyboardInterrupt | None, options: Namespace) -> None:
    """Ctrl-C is how a camera ends."""
    if stopped and (isinstance(stopped, Terminated) or not _is_camera(options)):
        raise stopped


class _Files:
    """What the job on one video reads and writes."""

    def __init__(self, options: Namespace, in_folder: bool) -> None:
        self.options, self._in_folder, self.home = options, in_folder, _targets(options)[0]
        if _is_camera(options):  # no two runs of a camera are the same job
            self._inputs = {f"camera {options.video}": f"from {time.time():.3f} s after 1970"}
        else:
            video = Path(options.video)
            self._inputs = {relative_to(self.home)(video): input_digest(video)}

    def targets(self) -> list[Path]:
        return _targets(self.options)

    needed = targets

    def inputs(self) -> Digests:
        return self._inputs

    def may_replace(self, file: Path) -> bool:
        if not self._in_folder:
            return True
        if file.suffix != ".mp4":
            return is_own_table(file)
        first = (Path(str(FrameName(str(name), 0))) for name in (self.options.video, file))
        return is_drawing_of(next(first), next(first))


def _targets(options: Namespace) -> list[Path]:
    return [Path(name) for name in (options.output, options.draw) if name]


def _check_options(options: Namespace) -> None:
    if options.rate is not None and not 0 < options.rate < np.inf:
        raise ValueError("--rate must be a positive number")
    if options.frames is not None and options.frames < 0:
        raise ValueError("--frames cannot be negative")
    if options.count is not None and len(options.box or ()) > options.count:
        raise ValueError("there is a --box for more specimens than --count allows")


def _check_targets(options: Namespace) -> None:
    targets = _targets(options)
    if len({path.resolve() for path in targets}) < len(targets):
        raise ValueError("--output and --draw name one file: choose two names")
    for path in targets:
        atomic.check_writable(path)
    if options.draw:
        check_suffix(Path(options.draw))
    if (options.resume or options.accept) and (_is_camera(options) or not targets):
        raise ValueError("--resume needs a video file, and the --output or --draw that it had")
    if options.to == "sleap" and _is_camera(options):
        raise ValueError("a SLEAP file refers to a video file, so it cannot hold a camera's frames")
    if options.to == "sleap":
        sleap_writer.opened_video(options.video)


def _tracker(model: Model, options: Namespace) -> Tracker:
    if not (model.finder or model.whole_photo or options.box):
        raise ValueError(shared.NO_FINDER.format("--box"))
    settings: dict[str, Any] = shared.search(options) | {
        "smooth": options.smooth,
        "count": options.count,
    }
    return Tracker(model, find=bool(model.finder), **settings)


def _track_to_files(video: Video, tracker: Tracker, files: _Files) -> list[str]:
    """Returns what is wrong with the video."""
    options, model = files.options, tracker.model
    run = dataclasses.replace(Record.of_job(model, options), inputs=files.inputs())
    with Job(files.home, False, run, options) as job, contextlib.ExitStack() as ending:
        if not job.take_up(files):
            return job.previous.problems
        if job.continues:
            _go_back(job.journal, tracker)
        with job.publishing(lambda _: run), _film(video, options) as film:
            stopped = _follow(video, tracker, job.journal, film, options)
            ending.enter_context(saving())
            count, frames = _extent(job.journal)
            is_part = bool(stopped) and not _is_camera(options)
            redrawing = film and film.count < count - 1
            if stopped and (not count or (is_part and (job.replaces or redrawing))):
                raise stopped  # the outputs that are there hold more
            state = STOPPED if is_part else FINISHED
            run = dataclasses.replace(run, state=state, problems=video.problems(), frames=frames)
            if options.output:
                entries, origin = (
                    functools.partial(_entries, job.journal),
                    Origin.of_model(model, True),
                )
                table = TrackTable(
                    entries, model.scheme, options.video, options.count, frames, origin
                )
                table.write(Path(options.output), options.to)
        if not is_part:
            job.finish()
    _pass_on(stopped, options)
    return video.problems()


@contextlib.contextmanager
def _film(video: Video, options: Namespace) -> Iterator[VideoWriter | None]:
    if not options.draw:
        yield None
        return
    with (
        atomic.replacing(options.draw) as draft,
        contextlib.closing(VideoWriter(draft, video.rate, video.aspect)) as film,
    ):
        yield film


def _go_back(journal: Journal, tracker: Tracker) -> None:
    """To the tracker's last saved state."""
    end, last = None, None
    for _, stop, entry in journal.entries():
        end, last = (stop, entry) if "tracker" in entry else (end, last)
    journal.keep(end)
    if last:
        tracker.restore(last["tracker"])
        shared.tell([f"going on after frame {last['frame']}"])


def _entries(journal: Journal) -> Iterator[Entry]:
    return (entry for *_, entry in journal.entries())


def _extent(journal: Journal) -> tuple[int, int]:
    """How many frames are tracked, and how many they span with those that did not decode."""
    count = span = 0
    for entry in _entries(journal):
        count, span = count + 1, entry["frame"] + 1
    return count, span


def _follow(
    video: Video,
    tracker: Tracker,
    journal: Journal | None,
    film: VideoWriter | None,
    options: Namespace,
) -> KeyboardInterrupt | None:
    """Track to the video's end. Returns what stopped that early, if anything did."""
    try:
        with contextlib.closing(_results(video, tracker, journal, options)) as results:
            _emit(results, tracker.model.scheme, film, options)
    except KeyboardInterrupt as signal:
        return signal
    return None


def _emit(
    results: Iterable[Result], scheme: Scheme, film: VideoWriter | None, options: Namespace
) -> None:
    table = None if options.output else sys.stdout
    if isinstance(table, io.TextIOWrapper):
        table.reconfigure(newline="")  # rows end in CR LF already, and Windows would add a CR
    if table:
        write_heading(table, scheme)
    frames = shapes = 0
    for frame, rows in results:
        frames, shapes = frames + 1, shapes + sum("NaN" not in row for row in rows)
        if table:
            table.write("".join(rows))
        if film and frame:
            film.write(_annotated(frame.pixels, rows, scheme), frame.seconds)
    if frames and not shapes:
        other = "" if options.model else ", and --model what to look for, if not faces"
        shared.tell([f"nothing was found in {frames} frames: --box says where to start{other}"])


def _results(
    video: Video, tracker: Tracker, journal: Journal | None, options: Namespace
) -> Generator[Result, None, None]:
    """Every frame from the first. Those that an earlier run finished are not tracked again."""
    earlier = _entries(journal) if journal else iter(())
    done, bookmark = 0, None
    if not options.draw:
        for entry in earlier:
            done, bookmark = done + 1, entry.get("bookmark")
            yield None, entry["rows"]
    total = min(filter(None, (video.length, options.frames)), default=None)
    frames: Iterator[Frame] = video.frames(bookmark)
    frames = itertools.islice(frames, options.frames and options.frames - done)
    with contextlib.ExitStack() as stack:
        if (options.threads or 1) > 1:
            frames = stack.enter_context(contextlib.closing(ahead(frames)))
        prints = not options.output and sys.stdout.isatty()
        bar = stack.enter_context(progress(total, "frames", done, prints))
        for count, frame in enumerate(frames, done + 1):
            entry = next(earlier, {}) or _tracked(frame, count, tracker, journal, options)
            if prints:
                bar.clear()
            yield frame, entry["rows"]
            bar.update()


def _tracked(
    frame: Frame, count: int, tracker: Tracker, journal: Journal | None, options: Namespace
) -> Entry:
    """Track the frame that is `count`th, and keep its entry."""
    found = frame.tracked(tracker, options.box if count == 1 else None)
    entry = {"frame": frame.index, "rows": table_rows(frame, found)}
    if journal and count % _STATE_EVERY == 0:
        entry |= {"tracker": tracker.state(), "bookmark": frame.bookmark()}
    if journal:
        journal.append(entry)
    return entry


def _annotated(pixels: Array, rows: list[str], scheme: Scheme) -> Array:
    """Drawn from the table's rows, which are all that a resumed job has of its first frames."""
    ids, found = shapes_in(rows, scheme)
    return draw(pixels, found, labels=list(map(str, ids)))
