"""`nforest predict`."""

import contextlib
import functools
import itertools
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..data.dataset import missing_photo
from ..data.file_names import printable
from ..data.images import read_image, stated_scale, write_image
from ..data.memory import is_out_of_memory
from ..data.writing import WRITABLE, write_dataset
from ..drawing import draw
from ..loading import load
from ..runtime.atomic import NO_ROOM, discard_drafts
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from . import options as shared
from .batch import Batch
from .failure import complain, saving
from .predictions import Finished, photo_key, points_of, shapes_entry
from .progress import Progress
from .resume_file import Entry, ResumeFile, described_job
from .threads import in_order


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
    batch.check_writable()
    if options.output or options.draw:
        failures = _run_to_files(model, batch, options)
    else:
        failures = _work(model, batch, range(len(batch.photos)), None, options)
    if failures:
        complain(f"{failures} of {len(batch.photos)} photos failed")
    return 1 if failures else 0


def _check_options(options: Namespace, model: Model) -> None:
    if not (model.whole_photo or model.finder or options.box or options.labels):
        raise ValueError(shared.NO_FINDER.format("--box or --labels"))
    if search := shared.search(options):
        model.find(np.zeros((1, 1), np.uint8), **search)  # refuses unusable values
    if options.scale is not None and not 0 < options.scale < np.inf:
        raise ValueError("--scale must be a positive number")
    if options.resume and not (options.output or options.draw):
        raise ValueError("--resume needs the --output or --draw of the job that was stopped")


def _run_to_files(model: Model, batch: Batch, options: Namespace) -> int:
    """Returns the number of photos that failed."""
    job = described_job(model, options, "box", "min_confidence", "page", "draw", *shared.SEARCH)
    home, is_folder = Path(options.output or options.draw), batch.per_photo or not options.output
    with ResumeFile(home, job, options, is_folder) as file:
        if file.is_done(batch.is_written()):
            return 0
        if not (file.begun and options.resume):
            batch.refuse_existing()
        finished = Finished(batch, file)
        if file.begun:
            finished.recover()
            shared.tell([f"going on after {len(finished)} of {len(batch.photos)} photos"])
        else:
            file.begin()
        discard_drafts(itertools.chain(batch.outputs(), batch.pictures()))
        places = np.flatnonzero(np.array(finished.starts) == 0)
        try:
            failures = _work(model, batch, places, finished, options)
        except (KeyboardInterrupt, BrokenPipeError):  # write what is finished, if there is room
            with contextlib.suppress(OSError):
                _write(finished, model, options, even_if_empty=False)
            raise
        _write(finished, model, options, even_if_empty=not failures)
        if not (failures and options.resume):  # or the next run would call the job finished
            file.finish()
    return failures


def _write(finished: Finished, model: Model, options: Namespace, even_if_empty: bool) -> None:
    dataset = finished.dataset(model.scheme, options.scale)
    if options.output and (len(dataset) or even_if_empty):
        with saving():
            write_dataset(dataset, options.output, options.to, overwrite=True)
        shared.tell(
            [f"wrote {len(dataset)} shapes from {len(finished)} photos to {options.output}"]
        )


def _work(
    model: Model,
    batch: Batch,
    places: Sequence[int] | Array,
    finished: Finished | None,
    options: Namespace,
) -> int:
    """Predict on the photos at these places in the batch. Returns the number that failed."""
    attempt = functools.partial(_attempt, model, batch, options)
    photos, failures = (batch.photos[place] for place in places), 0
    several = (options.threads or 1) > 1
    results = (
        in_order(attempt, photos, options.threads) if several else (attempt(p) for p in photos)
    )
    progress, before = Progress(len(batch.photos), "photos"), len(batch.photos) - len(places)
    with contextlib.closing(results), contextlib.closing(progress):
        for done, (place, result) in enumerate(zip(places, results, strict=True), before + 1):
            if finished is not None and not isinstance(result, str):
                finished.add(place, result)
            progress.clear()
            _report(batch.photos[place], result, with_points=finished is None)
            failures += isinstance(result, str)
            progress.update(done)
    return failures


def _attempt(model: Model, batch: Batch, options: Namespace, photo: str) -> Entry | str:
    """A photo's entry, or what went wrong with it. A full disk would fail them all, and raises."""
    try:
        return _entry(model, batch, options, photo)
    except Exception as error:
        if is_out_of_memory(error):
            return f"{photo} does not fit in memory: crop or shrink it, or give the job more memory"
        known = isinstance(error, OSError | ValueError | ModuleNotFoundError)
        if not known or getattr(error, "errno", None) in NO_ROOM:
            raise
        if isinstance(error, FileNotFoundError) and batch.known(photo):
            return str(missing_photo(Path(photo)))
        return str(error) if photo in str(error) else f"{photo}: {error}"


def _entry(model: Model, batch: Batch, options: Namespace, photo: str) -> Entry:
    key, known = photo_key(batch, photo), batch.known(photo)
    image, boxes = read_image(Path(photo), options.page), options.box
    if known and not model.whole_photo and not boxes:
        boxes = [sample.box for sample in known]
    dropped, given = 0, boxes is not None or model.whole_photo
    if given:
        found = model.predict(image, boxes)
    else:
        found, boxes, dropped = _found(model, image, options)
    if options.draw:
        write_image(batch.picture(photo), draw(image, found))
    return {
        "key": key,
        "size": image.shape[:2],
        "scale": stated_scale(Path(photo)),
        "shapes": shapes_entry(found, boxes),
        "dropped": dropped,
        "of_labels": given and len(known) == len(found),
        "drawn": bool(options.draw),
    }


def _found(model: Model, image: Array, options: Namespace) -> tuple[Landmarks, Any, int]:
    """The shapes in a photo that has no boxes, their boxes, and how many more were dropped."""
    found = model.find(image, **shared.search(options))
    kept = found.take(found.confidence >= options.min_confidence)
    return kept, kept.boxes, len(found) - len(kept)


def _report(photo: str, result: Entry | str, with_points: bool) -> None:
    if isinstance(result, str):
        complain(printable(result))
        return
    dropped = f"; dropped {result['dropped']} of low confidence" * bool(result["dropped"])
    print(f"{printable(photo)}: {len(result['shapes'])} found{dropped}")
    for shape in result["shapes"]:
        points = (f"{x:.2f},{y:.2f}" for x, y in points_of(shape)) if with_points else ()
        print(f"  confidence {shape['confidence']:.2f}", *points)
    if printable(photo) != photo:
        shared.tell([f"{printable(photo)}: bytes of its name that are not text are written as %XX"])
