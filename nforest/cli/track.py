"""`nforest track`."""

import contextlib
import itertools
import os
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..data.file_names import printable
from ..data.formats import FORMATS, sleap_writer
from ..data.video import Frame, Video, VideoWriter, open_video
from ..data.video.writer import check_suffix
from ..drawing import GREEN, draw
from ..loading import load
from ..runtime import atomic
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.scheme import Scheme
from ..tracking import Tracker
from . import options as shared
from . import track_table
from .failure import Terminated, complain, saving
from .progress import Progress
from .resume_file import Entry, ResumeFile, described_job, stamp
from .threads import ahead
from .track_table import TrackTable, shapes_in, table_format, table_rows, write_heading
from .videos import named_videos, result_names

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
        "--frames", type=int, help="stop after this many; Ctrl-C also stops cleanly"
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
    jobs = _jobs(options) if several else [Namespace(**vars(options), video=options.videos[0])]
    videos = {Path(job.video).resolve() for job in jobs}
    for job in jobs:
        job.to = table_format(job.output, job.to)
        _check_targets(job, videos)
    model = load(options.model, options.backend)
    _tracker(model, options)  # refuses now what it would for every video
    return _track_all(model, jobs) if several else _track(model, jobs[0])[0]


def _into_folders(options: Namespace) -> bool:
    """A pattern such as *.mp4 may match one video, which then goes where several would."""
    first, *others = options.videos
    if others or first.isdigit():
        return bool(others)
    targets = filter(None, (options.output, options.draw))
    named = any(name.endswith(("/", os.sep)) or os.path.isdir(name) for name in targets)
    bare = options.to and options.output and not Path(options.output).suffix
    return os.path.isdir(first) or named or bool(bare)


def _jobs(options: Namespace) -> list[Namespace]:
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
    jobs = []
    for video, name in zip(videos, result_names(videos, options.videos), strict=True):
        output = options.output and str(Path(options.output, name + suffix))
        drawn = options.draw and str(Path(options.draw, f"{name}.mp4"))
        jobs.append(Namespace(**vars(options) | {"video": video, "output": output, "draw": drawn}))
        for path in _targets(jobs[-1]):
            atomic.refuse_existing(path, options.overwrite or options.resume, _GO_ON)
    return jobs


def _track_all(model: Model, jobs: list[Namespace]) -> int:
    """A video that fails is listed, and the rest go on. A full disk would fail them all."""
    failures = 0
    for number, job in enumerate(jobs, 1):
        shared.tell([f"video {number} of {len(jobs)}: {printable(job.video)}"])
        try:
            status, stopped = _track(model, job)
        except (OSError, ValueError) as error:
            if getattr(error, "errno", None) in atomic.NO_ROOM:
                raise
            complain(error)
            status, stopped = 1, None
        if stopped:
            raise stopped
        failures += status
    if failures:
        complain(f"{failures} of {len(jobs)} videos failed, or are damaged")
    return 1 if failures else 0


def _track(model: Model, options: Namespace) -> tuple[int, KeyboardInterrupt | None]:
    """One video's exit status, and the Ctrl-C that ended it, if one did."""
    targets, tracker = _targets(options), _tracker(model, options)
    with contextlib.ExitStack() as stack:
        video = stack.enter_context(open_video(options.video, options.rate, options.threads))
        if not video.rate_known:
            shared.tell([f"the times assume {video.rate:g} frames a second: --rate gives another"])
        file = stack.enter_context(_resume_file(model, options, targets[0])) if targets else None
        if file and not _take_up(file, tracker, targets, options):
            return 0, None
        stopped = _run_to_end(video, tracker, file, options)
        if file and (stopped is None or not Path(options.video).is_file()):
            file.finish()
    if isinstance(stopped, Terminated):
        raise stopped
    for problem in video.problems():
        complain(problem)
    return 1 if video.problems() else 0, stopped


def _targets(options: Namespace) -> list[Path]:
    return [Path(name) for name in (options.output, options.draw) if name]


def _check_options(options: Namespace) -> None:
    if options.rate is not None and not 0 < options.rate < np.inf:
        raise ValueError("--rate must be a positive number")
    if options.frames is not None and options.frames < 0:
        raise ValueError("--frames cannot be negative")
    if options.count is not None and len(options.box or ()) > options.count:
        raise ValueError("there is a --box for more specimens than --count allows")


def _check_targets(options: Namespace, videos: set[Path]) -> None:
    targets = _targets(options)
    if len({path.resolve() for path in targets}) < len(targets):
        raise ValueError("--output and --draw name one file: choose two names")
    for path in targets:
        if path.resolve() in videos:
            raise ValueError(f"{path} is the video itself: choose another name")
        atomic.check_writable(path)
    if options.draw:
        check_suffix(Path(options.draw))
    if options.resume and not (targets and not options.video.isdigit()):
        raise ValueError("--resume needs a video file, and the --output or --draw that it had")
    if options.to == "sleap" and options.video.isdigit():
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


def _resume_file(model: Model, options: Namespace, target: Path) -> ResumeFile:
    names = ("box", "count", "frames", "rate", "smooth", "draw", *shared.SEARCH)
    video = stamp(options.video) or time.time()  # no two runs of a camera are the same job
    return ResumeFile(target, described_job(model, options, *names) | {"video": video}, options)


def _take_up(file: ResumeFile, tracker: Tracker, targets: list[Path], options: Namespace) -> bool:
    """Begin the job, or go back to the tracker's last saved state. False if it is all done."""
    if file.is_done(all(path.exists() for path in targets)):
        return False
    for path in targets:
        atomic.refuse_existing(path, options.overwrite or (file.begun and options.resume))
    atomic.discard_drafts(targets)
    if not file.begun:
        file.begin()
        return True
    end, last = None, None
    for _, stop, entry in file.entries():
        end, last = (stop, entry) if "tracker" in entry else (end, last)
    file.keep(end)
    if last:
        tracker.restore(last["tracker"])
        shared.tell([f"going on after frame {last['frame']}"])
    return True


def _run_to_end(
    video: Video, tracker: Tracker, file: ResumeFile | None, options: Namespace
) -> KeyboardInterrupt | None:
    """Write the table and the annotated video. Returns what stopped them early, if anything did."""
    scheme, stopped = tracker.model.scheme, None
    with contextlib.ExitStack() as stack:
        film = None
        if options.draw:
            draft = stack.enter_context(atomic.replacing(options.draw))
            film = stack.enter_context(contextlib.closing(VideoWriter(draft, video.rate)))
        try:
            with contextlib.closing(_results(video, tracker, file, options)) as results:
                _emit(results, scheme, film, options)
        except KeyboardInterrupt as signal:
            if file and file.is_empty():
                raise
            stopped = signal
            shared.tell(["stopped: the frames so far are kept"])
        with saving():
            if file and options.output:
                table = TrackTable(partial(_entries, file), scheme, options.video, options.count)
                table.write(Path(options.output), options.to)
            if stopped and file and film and film.count < max(file.count() - 1, 1):
                raise stopped  # it was still drawing earlier frames: keep the longer video
            stack.close()
    return stopped


def _entries(file: ResumeFile) -> Iterator[Entry]:
    return (entry for *_, entry in file.entries())


def _emit(
    results: Iterable[Result], scheme: Scheme, film: VideoWriter | None, options: Namespace
) -> None:
    table = None if options.output else sys.stdout
    if table:
        write_heading(table, scheme)
    frames = shapes = 0
    for frame, rows in results:
        frames, shapes = frames + 1, shapes + sum("NaN" not in row for row in rows)
        if table:
            table.write("".join(rows))
        if film and frame:
            film.write(_annotated(frame.pixels, rows, scheme))
    if frames and not shapes:
        other = "" if options.model else ", and --model what to look for, if not faces"
        shared.tell([f"nothing was found in {frames} frames: --box says where to start{other}"])


def _results(
    video: Video, tracker: Tracker, file: ResumeFile | None, options: Namespace
) -> Generator[Result, None, None]:
    """Every frame from the first. Those that an earlier run finished are not tracked again."""
    earlier = _entries(file) if file else iter(())
    done, bookmark = 0, None
    with contextlib.ExitStack() as stack:
        if not options.draw:
            for entry in earlier:
                done, bookmark = done + 1, entry.get("bookmark")
                yield None, entry["rows"]
        frames = _frames(video.frames(bookmark), done, options, stack)
        total = min(filter(None, (video.length, options.frames)), default=None)
        progress = stack.enter_context(contextlib.closing(Progress(total, "frames")))
        for count, frame in enumerate(frames, done + 1):
            entry = next(earlier, {}) or _tracked(frame, count, tracker, file, options)
            if entry["rows"] and not options.output:
                progress.clear()
            yield frame, entry["rows"]
            progress.update(frame.index + 1)


def _frames(
    frames: Iterator[Frame], done: int, options: Namespace, stack: contextlib.ExitStack
) -> Iterator[Frame]:
    frames = itertools.islice(frames, options.frames and options.frames - done)
    several = (options.threads or 1) > 1
    return stack.enter_context(contextlib.closing(ahead(frames))) if several else frames


def _tracked(
    frame: Frame, count: int, tracker: Tracker, file: ResumeFile | None, options: Namespace
) -> Entry:
    """Track the frame that is `count`th, and keep its entry."""
    found = tracker.update(frame.pixels, options.box if count == 1 else None)
    entry = {"frame": frame.index, "rows": table_rows(frame, found)}
    if file and count % _STATE_EVERY == 0:
        entry |= {"tracker": tracker.state(), "bookmark": frame.bookmark()}
    if file:
        file.append(entry)
    return entry


def _annotated(pixels: Array, rows: list[str], scheme: Scheme) -> Array:
    """Drawn from the table's rows, which are all that a resumed job has of its first frames."""
    ids, found = shapes_in(rows, scheme)
    picture = draw(pixels, found)
    for track, (x, y) in zip(ids, found.points.min(1).astype(int).tolist(), strict=True):
        cv2.putText(picture, str(track), (x, y - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.6, GREEN, 2)
    return picture
