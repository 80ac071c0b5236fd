"""`nforest track`: which videos there are, where their results go, and who works on each."""

import contextlib
import functools
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np

from ..data.file_names import printable
from ..data.origins import record_of
from ..data.video.writer import check_suffix
from ..drawing import CUTOFF
from ..evaluation import review_pages
from ..loading import load
from ..runtime import atomic
from . import options as shared
from . import track_table
from .cleaning import add_cleaning
from .failure import blame, complain, kept_back, tell
from .job import KEPT
from .loops import progress
from .paths import absolute, named_videos, result_names
from .track_video import Plan, Task, track_video
from .workers import DIED, on_processes

Outcome = tuple[bool, str | None]  # whether a video's results are whole and sound, and its error
_FILES = (".csv", ".h5", ".slp", ".mp4", ".avi", ".mov")
_GO_ON = "--resume to do the rest, or --overwrite"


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
        "--min-confidence",
        type=shared.probability,
        metavar="P",
        help="track no face under this; by default one under 0.2 is kept while it is found",
    )
    parser.add_argument(
        "--draw",
        metavar="FILE.mp4",
        help="write an annotated video (.mp4 or .avi), or a folder of them",
    )
    parser.add_argument(
        "--draw-names", action="store_true", help="write each landmark's name in the drawn video"
    )
    parser.add_argument(
        "--draw-cutoff",
        type=shared.probability,
        metavar="P",
        help=f"draw no point of a lower likelihood; default: --min-likelihood, or {CUTOFF}",
    )
    parser.add_argument(
        "--no-summary", dest="summary", action="store_false", help="write no summary pages"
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
    add_cleaning(parser)
    shared.add_model(parser)
    shared.add_search(parser)
    shared.add_overwrite(parser)
    shared.add_long_job(parser)


def run(options: Namespace) -> int:
    _check_options(options)
    several, first = _into_folders(options), options.videos[0]
    tasks = _tasks(options) if several else [Task(first, first, options.output, options.draw)]
    options.to = track_table.table_format(tasks[0].output, options.to)
    for task in tasks:
        _check_targets(task, options)
    plan = Plan.of(load(options.model, options.backend), options, several)
    targets = [path for task in tasks for path in task.targets]
    inputs = [plan.model.path, *(task.video for task in tasks)]
    atomic.refuse_inputs([*targets, *map(record_of, targets)], inputs)
    if not (several or options.cluster):
        return 0 if track_video(plan, tasks[0]) else 1
    for path in targets:
        atomic.refuse_existing(path, options.overwrite or options.resume or options.accept, _GO_ON)
    failures, unsound = {}, 0
    with contextlib.closing(_outcomes(plan, tasks)) as outcomes:
        for task, (sound, error) in outcomes:
            unsound += not sound
            if error:
                complain(error)
                failures[task.targets[0]] = error
    if several and options.summary and len(failures) < len(tasks):
        _write_page(Path(options.output or options.draw), tasks, failures)
    elif several and options.overwrite and len(failures) < len(tasks):
        _remove_page(Path(options.output or options.draw, "summary.html"))
    if unsound:
        complain(f"{unsound} of {len(tasks)} videos failed, are damaged, or were left as they were")
    return 1 if unsound else 0


def _check_options(options: Namespace) -> None:
    if options.rate is not None and not 0 < options.rate < np.inf:
        raise ValueError("--rate must be a positive number")
    if options.frames is not None and options.frames < 0:
        raise ValueError("--frames cannot be negative")
    if options.count is not None and len(options.box or ()) > options.count:
        raise ValueError("there is a --box for more specimens than --count allows")


def _into_folders(options: Namespace) -> bool:
    """A pattern such as *.mp4 may match one video, which then goes where several would."""
    first, *others = options.videos
    if others or first.isdigit():
        return bool(others)
    targets = filter(None, (options.output, options.draw))
    named = any(name.endswith(("/", os.sep)) or os.path.isdir(name) for name in targets)
    bare = options.to and options.output and not Path(options.output).suffix
    return os.path.isdir(first) or named or bool(bare)


def _tasks(options: Namespace) -> list[Task]:
    """For many videos, --output and --draw are folders."""
    folders = [name for name in (options.output, options.draw) if name]
    if not folders:
        what = f"{options.videos[0]} is a folder" if len(options.videos) == 1 else "several videos"
        raise ValueError(f"{what}: name a folder for the results with --output")
    for name in folders:
        if Path(name).suffix.lower() in _FILES and not Path(name).is_dir():
            raise ValueError(f"each video gets its own file, so {name} must be a folder's name")
    if options.draw and Path(options.draw).resolve() in (Path(v).resolve() for v in options.videos):
        raise ValueError("--draw would put its videos among those to track: choose another folder")
    videos, tasks = named_videos(options.videos, options.draw), []
    for video, name in zip(videos, result_names(videos, options.videos), strict=True):
        output = options.output and str(
            Path(options.output, track_table.file_name(name, options.to))
        )
        drawn = options.draw and str(Path(options.draw, f"{name}.mp4"))
        tasks.append(Task(video, video, output, drawn))
    return tasks


def _check_targets(task: Task, options: Namespace) -> None:
    if len({path.resolve() for path in task.targets}) < len(task.targets):
        raise ValueError("--output and --draw name one file: choose two names")
    for path in task.targets:
        atomic.check_writable(path)
    if task.draw:
        check_suffix(Path(task.draw))
    if (options.resume or options.accept) and (task.is_camera or not task.targets):
        raise ValueError("--resume needs a video file, and the --output or --draw that it had")
    if options.cluster and (task.is_camera or not task.targets):
        raise ValueError("--cluster needs video files, and an --output or --draw to write")
    if options.to == "sleap" and task.is_camera:
        raise ValueError("a SLEAP file refers to a video file, so it cannot hold a camera's frames")


def _outcomes(plan: Plan, tasks: list[Task]) -> Generator[tuple[Task, Outcome], None, None]:
    def announce(number: int, task: Task) -> None:
        tell([f"video {number} of {len(tasks)}: {printable(task.name)}"])

    if not (plan.options.cluster or min(plan.options.jobs or 1, len(tasks)) > 1):
        for number, task in enumerate(tasks, 1):
            announce(number, task)
            yield task, _attempt(plan, task)
        return
    typed = {task.name: task for task in tasks}
    results = _from_workers(plan, sorted(tasks, key=_size, reverse=True))
    with contextlib.closing(results), progress(len(tasks), "videos", among_text=True) as bar:
        try:
            for number, (task, result) in enumerate(results, 1):
                died = f"{printable(task.name)}: {DIED}. To try it again, pass --resume"
                lines, outcome = ([], (False, died)) if result == DIED else result
                bar.clear()
                announce(number, task)
                tell(lines)
                yield typed[task.name], outcome
                bar.update()
        except KeyboardInterrupt:
            tell([KEPT])
            raise


def _size(task: Task) -> int:
    """The longest videos go first, so that the workers end together."""
    return os.path.getsize(task.video) if os.path.isfile(task.video) else 0


def _from_workers(plan: Plan, tasks: list[Task]) -> Generator[tuple[Task, Any], None, None]:
    options = plan.options
    if not options.cluster:
        count = min(options.jobs, len(tasks))
        work = functools.partial(_attempt_quietly, plan.given(jobs=options.jobs // count))
        return on_processes(work, tasks, count)
    from .cluster import on_cluster

    # A video whose worker died is given out again, and may have been finished by then.
    plan = plan.given(jobs=1, resume=options.resume or not options.overwrite)
    tasks = [
        Task(name, absolute(video), output and absolute(output), draw and absolute(draw))
        for name, video, output, draw in tasks
    ]
    names = filter(None, (options.output, options.draw))
    folders = [absolute(name if plan.in_folder else os.path.dirname(name)) for name in names]
    work = functools.partial(_attempt_quietly, plan)
    return on_cluster(options.cluster, work, tasks, [task.video for task in tasks], folders)


def _attempt(plan: Plan, task: Task) -> Outcome:
    try:
        return track_video(plan, task), None
    except Exception as error:
        return False, blame(error, task.name).replace(task.video, task.name)


def _attempt_quietly(plan: Plan, task: Task) -> tuple[list[str], Outcome]:
    with kept_back() as lines:
        return lines, _attempt(plan, task)


def _write_page(folder: Path, tasks: list[Task], failures: dict[Path, str]) -> None:
    try:
        page = review_pages.write_folder_page(folder, [t.targets[0] for t in tasks], failures)
    except FileExistsError as error:
        complain(error)
    else:
        tell([f"summary: {page}"])


def _remove_page(page: Path) -> None:
    """It describes tables that have been replaced."""
    if review_pages.is_own(page):
        page.unlink()
