"""`nforest track`."""

import contextlib
import csv
import itertools
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import TextIO

import cv2
import numpy as np

from ..data.formats.csv import coordinate_headings
from ..data.spreadsheet import cells
from ..data.video import Frame, Video, VideoWriter, open_video
from ..data.video.writer import check_suffix
from ..drawing import GREEN, draw
from ..loading import load
from ..runtime import atomic
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from ..runtime.scheme import Scheme
from ..tracking import Tracked, Tracker
from . import options as shared
from .failure import Terminated, complain, saving
from .progress import Progress
from .resume_file import Entry, ResumeFile, described_job, stamp
from .threads import ahead

Result = tuple[Frame | None, list[str]]  # a frame, if it was decoded, and its rows of the table
_STATE_EVERY = 25  # frames. A resumed job tracks at most this many again


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "video", metavar="VIDEO", help="a file, a stack of images, or a camera's number such as 0"
    )
    parser.add_argument("--output", metavar="FILE.csv", help="default: standard output")
    parser.add_argument(
        "--draw", metavar="FILE.mp4", help="write an annotated video (.mp4 or .avi)"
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
    targets = [Path(name) for name in (options.output, options.draw) if name]
    _check_options(options, targets)
    model = load(options.model, options.backend)
    tracker = _tracker(model, options)
    with contextlib.ExitStack() as stack:
        video = stack.enter_context(open_video(options.video, options.rate, options.threads))
        if not video.rate_known:
            shared.tell([f"the times assume {video.rate:g} frames a second: --rate gives another"])
        file = stack.enter_context(_resume_file(model, options, targets[0])) if targets else None
        if file and not _take_up(file, tracker, targets, options):
            return 0
        stopped = _run_to_end(video, tracker, file, options)
        if file and (stopped is None or not Path(options.video).is_file()):
            file.finish()
    if isinstance(stopped, Terminated):
        raise stopped
    for problem in video.problems():
        complain(problem)
    return 1 if video.problems() else 0


def _check_options(options: Namespace, targets: list[Path]) -> None:
    if len({path.resolve() for path in targets}) < len(targets):
        raise ValueError("--output and --draw name one file: choose two names")
    for path in targets:
        if path.resolve() == Path(options.video).resolve():
            raise ValueError(f"{path} is the video itself: choose another name")
        atomic.check_writable(path)
    if options.draw:
        check_suffix(Path(options.draw))
    if options.resume and not (targets and not options.video.isdigit()):
        raise ValueError("--resume needs a video file, and the --output or --draw that it had")
    if options.rate is not None and not 0 < options.rate < np.inf:
        raise ValueError("--rate must be a positive number")
    if options.frames is not None and options.frames < 0:
        raise ValueError("--frames cannot be negative")


def _tracker(model: Model, options: Namespace) -> Tracker:
    if not (model.finder or model.whole_photo or options.box):
        raise ValueError(shared.NO_FINDER.format("--box"))
    return Tracker(model, smooth=options.smooth, find=bool(model.finder), **shared.search(options))


def _resume_file(model: Model, options: Namespace, target: Path) -> ResumeFile:
    job = described_job(model, options, "box", "frames", "rate", "smooth", "draw", *shared.SEARCH)
    video = stamp(options.video) or time.time()  # no two runs of a camera are the same job
    return ResumeFile(target, job | {"video": video}, options)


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
                _emit(results, scheme, None if options.output else sys.stdout, film)
        except KeyboardInterrupt as signal:
            if file and file.is_empty():
                raise
            stopped = signal
            shared.tell(["stopped: the frames so far are kept"])
        with saving():
            if file and options.output:
                with atomic.replacing_text(options.output) as table:
                    _write_heading(table, scheme)
                    table.writelines(row for *_, entry in file.entries() for row in entry["rows"])
            if stopped and file and film and film.count < max(file.count() - 1, 1):
                raise stopped  # it was still drawing earlier frames: keep the longer video
            stack.close()
    return stopped


def _emit(
    results: Iterable[Result], scheme: Scheme, table: TextIO | None, film: VideoWriter | None
) -> None:
    if table:
        _write_heading(table, scheme)
    frames = shapes = 0
    for frame, rows in results:
        frames, shapes = frames + 1, shapes + len(rows)
        if table:
            table.write("".join(rows))
        if film and frame:
            film.write(_annotated(frame.pixels, rows, scheme))
    if frames and not shapes:
        shared.tell([f"nothing was found in {frames} frames: --box says where to start"])


def _results(
    video: Video, tracker: Tracker, file: ResumeFile | None, options: Namespace
) -> Generator[Result, None, None]:
    """Every frame from the first. Those that an earlier run finished are not tracked again."""
    earlier = (entry for *_, entry in file.entries()) if file else iter(())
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
    entry = {"frame": frame.index, "rows": _rows(frame, found)}
    if file and count % _STATE_EVERY == 0:
        entry |= {"tracker": tracker.state(), "bookmark": frame.bookmark()}
    if file:
        file.append(entry)
    return entry


def _write_heading(table: TextIO, scheme: Scheme) -> None:
    heading = ["frame", "seconds", "id", "confidence", *coordinate_headings(scheme)]
    csv.writer(table).writerow(cells(heading))


def _rows(frame: Frame, found: Tracked) -> list[str]:
    numbers = np.c_[found.confidence, found.points.reshape(len(found), 2 * len(found.scheme))]
    return [
        f"{frame.index},{frame.seconds:.3f},{track},{','.join(f'{v:.3f}' for v in values)}\r\n"
        for track, values in zip(found.ids.tolist(), numbers.tolist(), strict=True)
    ]


def _annotated(pixels: Array, rows: list[str], scheme: Scheme) -> Array:
    """Drawn from the table's rows, which are all that a resumed job has of its first frames."""
    table = np.array([row.split(",") for row in rows], float).reshape(-1, 4 + 2 * len(scheme))
    points = table[:, 4:].reshape(len(table), len(scheme), 2)
    picture = draw(pixels, Landmarks(points, table[:, 3], points[..., 0] * 0, None, None, scheme))
    for track, (x, y) in zip(table[:, 2], points.min(1).astype(int).tolist(), strict=True):
        cv2.putText(picture, f"{track:.0f}", (x, y - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.6, GREEN, 2)
    return picture
