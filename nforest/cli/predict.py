"""`nforest predict`."""

import contextlib
import dataclasses
import functools
from argparse import ArgumentParser, Namespace
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..data.dataset import missing_photo
from ..data.file_names import printable
from ..data.frame_names import in_video
from ..data.images import read_image, stated_scale, write_image
from ..data.writing import WRITABLE, replace_with
from ..drawing import draw
from ..loading import load
from ..runtime.atomic import Drafts
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from . import options as shared
from .batch import Batch
from .failure import blame, complain, saving
from .job import Job
from .journal import Entry
from .loops import in_order, progress
from .paths import absolute
from .predictions import Finished, points_of, shapes_entry
from .record import FINISHED, INCOMPLETE, STOPPED, Digests, Record, digest, input_digest
from .workers import DIED, Work

_TOGETHER = 32  # the most photos in one of a cluster's tasks


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "photos", nargs="*", metavar="IMAGES", help="image files, or folders of them"
    )
    parser.add_argument(
        "--output", metavar="FILE", help=".json, .csv, .tps, .xml, .slp, .h5, .pts, or a folder"
    )
    parser.add_argument(
        "--to", choices=WRITABLE, help="the output's format; default: from its suffix"
    )
    parser.add_argument(
        "--draw", metavar="FOLDER", help="write each photo with its landmarks drawn"
    )
    parser.add_argument(
        "--box", nargs=4, type=float, action="append", metavar=("X0", "Y0", "X1", "Y1")
    )
    parser.add_argument(
        "--labels", metavar="FILE", help="take photos, boxes, ids and scales from labels"
    )
    parser.add_argument(
        "--scale", type=float, help="your units per pixel, to write with each shape"
    )
    parser.add_argument(
        "--min-confidence", type=float, default=0.1, metavar="P", help="drop detections under this"
    )
    shared.add_model(parser)
    shared.add_search(parser)
    shared.add_overwrite(parser)
    shared.add_long_job(parser)
    shared.add_reading(parser)


def run(options: Namespace) -> int:
    model = load(options.model, options.backend)
    _check_options(options, model)
    batch = Batch(options, model)
    options.to = batch.format
    if options.output or options.draw:
        batch.check_writable()
        problems = _run_to_files(model, batch, options)
    else:
        problems = _work(model, batch, range(len(batch.photos)), None, options)
    if problems:
        complain(f"{len(problems)} of {len(batch.photos)} photos failed")
    return 1 if problems else 0


def _check_options(options: Namespace, model: Model) -> None:
    if not (model.whole_photo or model.finder or options.box or options.labels):
        raise ValueError(shared.NO_FINDER.format("--box or --labels"))
    if search := shared.search(options):
        model.find(np.zeros((1, 1), np.uint8), **search)  # refuses unusable values
    if options.scale is not None and not 0 < options.scale < np.inf:
        raise ValueError("--scale must be a positive number")
    if (options.resume or options.accept) and not (options.output or options.draw):
        raise ValueError("--resume needs the --output or --draw of the job that was stopped")


def _run_to_files(model: Model, batch: Batch, options: Namespace) -> dict[str, str]:
    """Returns what went wrong with each photo that failed."""
    run = Record.of_job(model, options)
    with Job(batch.home, batch.is_folder, run, options) as job:
        if not job.take_up(batch):
            for photo in batch.drawn_photos() if job.continues else ():
                batch.waiting_picture(photo).unlink(missing_ok=True)
            return {}
        finished = Finished(batch, job.journal)
        if job.continues:
            finished.recover()
            shared.tell([f"going on after {len(finished)} of {len(batch.photos)} photos"])
        publish = functools.partial(_publish, job, finished, model, options)
        places = np.flatnonzero(np.array(finished.starts) == 0)
        try:
            problems = _work(model, batch, places, finished, options, job.replaces)
        except (KeyboardInterrupt, BrokenPipeError):
            if not job.replaces:
                with saving(), contextlib.suppress(OSError):  # there may be no room
                    publish(dataclasses.replace(run, state=STOPPED))
            raise
        if job.replaces and any(batch.name(Path(p)) in job.previous.inputs for p in problems):
            complain(f"{batch.home} stays as it was, since it has photos that now fail")
            return problems
        state = INCOMPLETE if problems else FINISHED
        with saving():
            publish(dataclasses.replace(run, state=state, problems=list(problems.values())))
            if not (problems and options.resume):  # or the next run would do them all again
                job.finish()
    return problems


def _publish(job: Job, finished: Finished, model: Model, options: Namespace, run: Record) -> None:
    """Write the output and its record, and put the pictures in their places."""
    batch, dataset = finished.batch, finished.dataset(model, options.scale)
    if not len(finished):
        return

    def outcome(drafts: Drafts) -> Record:
        inputs, drawn = batch.label_files(), Digests()
        for photo, entry in finished.entries():
            inputs[entry["key"]["photo"]] = entry["key"]["digest"]
            if options.draw:
                drawn.update([entry["drawn"]])
                if (waiting := batch.waiting_picture(photo)).exists():
                    drafts[batch.picture(photo)] = waiting
        return dataclasses.replace(run, inputs=inputs, outputs=drawn)

    has_table = options.output and (len(dataset) or run.state == FINISHED)
    shapes = (file for file, place in batch.shape_files() if finished.starts[place])
    with job.publishing(outcome, stale=shapes):
        if has_table:
            replace_with(dataset, Path(options.output), options.to)
    if has_table:
        shared.tell([f"wrote {len(dataset)} shapes from {len(finished)} photos to {batch.output}"])


class _Task(NamedTuple):
    """All that a worker needs to know of a photo."""

    place: int  # in the batch
    photo: str
    labelled: list[Array]  # the labels' boxes
    picture: str | None  # the file to draw it in


def _work(
    model: Model,
    batch: Batch,
    places: Sequence[int] | Array,
    finished: Finished | None,
    options: Namespace,
    waits: bool = False,
) -> dict[str, str]:
    """Predict on the photos at these places in the batch. Returns what went wrong with each.

    A picture that `waits` does not yet take the old one's place.
    """
    path = absolute if options.cluster else str

    def task(place: int) -> _Task:
        photo, picture = batch.photos[place], None
        if options.draw:
            batch.waiting_picture(photo).unlink(missing_ok=True)
            picture = path(str(batch.waiting_picture(photo) if waits else batch.picture(photo)))
        return _Task(place, path(photo), [s.box for s in batch.known(photo)], picture)

    settings = Namespace(**vars(options) | {"photos": None})
    attempt, tasks = functools.partial(_attempt, model, settings), map(task, map(int, places))
    if options.cluster:
        results = _from_cluster(attempt, tasks, batch, places, options)
    elif (options.jobs or 1) > 1:
        results = in_order(attempt, tasks, options.jobs)
    else:
        results = (attempt(one) for one in tasks)
    total, problems = len(batch.photos), {}
    with contextlib.closing(results), progress(total, "photos", total - len(places), True) as bar:
        for place, result in zip(places, results, strict=True):
            photo = batch.photos[place]
            if isinstance(result, str):
                problems[photo] = result = printable(result.replace(path(photo), photo))
            elif finished is not None:
                result["key"] = batch.key(photo, result.pop("digest"))
                result["drawn"] = result["drawn"] and [
                    batch.name(batch.picture(photo)),
                    result["drawn"],
                ]
                finished.add(place, result)
            bar.clear()
            _report(photo, result, with_points=finished is None)
            bar.update()
    return problems


def _from_cluster(
    attempt: Work, tasks: Iterable[_Task], batch: Batch, places: Any, options: Namespace
) -> Generator[Entry | str, None, None]:
    """The results, in the order of the places."""
    from .cluster import on_cluster

    some = batch.photos[:: len(batch.photos) // 1000 + 1]
    reads = [absolute(frame.file if (frame := in_video(photo)) else photo) for photo in some]
    folders = [absolute(options.draw)] if options.draw else []
    together = int(np.clip(len(places) // 100, 1, _TOGETHER))
    results = on_cluster(options.cluster, attempt, tasks, reads, folders, together)
    early: dict[int, Entry | str] = {}
    with contextlib.closing(results):
        for place in places:
            while place not in early:
                task, result = next(results)
                early[task.place] = f"{task.photo}: {DIED}" if result == DIED else result
            yield early.pop(place)


def _attempt(model: Model, options: Namespace, task: _Task) -> Entry | str:
    """A photo's entry, or what went wrong with it."""
    try:
        return _entry(model, options, task)
    except Exception as error:
        if isinstance(error, FileNotFoundError) and task.labelled:
            return str(missing_photo(Path(task.photo)))
        problem = blame(error, task.photo)
        return problem if task.photo in problem else f"{task.photo}: {problem}"


def _entry(model: Model, options: Namespace, task: _Task) -> Entry:
    content = None if in_video(task.photo) else input_digest(task.photo)
    image, boxes = read_image(Path(task.photo), options.page), options.box
    if task.labelled and not model.whole_photo and not boxes:
        boxes = task.labelled
    dropped, given = 0, boxes is not None or model.whole_photo
    if given:
        found = model.predict(image, boxes)
    else:
        found, boxes, dropped = _found(model, image, options)
    if task.picture:
        write_image(Path(task.picture), draw(image, found))
    return {
        "digest": content,
        "size": image.shape[:2],
        "scale": stated_scale(Path(task.photo)),
        "shapes": shapes_entry(found, boxes),
        "dropped": dropped,
        "of_labels": given and len(task.labelled) == len(found),
        "drawn": task.picture and digest(task.picture),
    }


def _found(model: Model, image: Array, options: Namespace) -> tuple[Landmarks, Any, int]:
    """The shapes in a photo that has no boxes, their boxes, and how many more were dropped."""
    found = model.find(image, **shared.search(options))
    kept = found.take(found.confidence >= options.min_confidence)
    return kept, kept.boxes, len(found) - len(kept)


def _report(photo: str, result: Entry | str, with_points: bool) -> None:
    if isinstance(result, str):
        complain(result)
        return
    dropped = f"; dropped {result['dropped']} of low confidence" * bool(result["dropped"])
    print(f"{printable(photo)}: {len(result['shapes'])} found{dropped}")
    for shape in result["shapes"]:
        points = (f"{x:.2f},{y:.2f}" for x, y in points_of(shape)) if with_points else ()
        print(f"  confidence {shape['confidence']:.2f}", *points)
    if printable(photo) != photo:
        shared.tell([f"{printable(photo)}: bytes of its name that are not text are written as %XX"])
