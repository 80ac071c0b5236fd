"""`nforest track`."""

import contextlib
import csv
import itertools
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import cv2

from ..data.formats.csv import coordinate_headings
from ..data.spreadsheet import cells
from ..data.video import Video, VideoWriter
from ..detection import detect
from ..drawing import GREEN, draw
from ..loading import load
from ..runtime.atomic import refuse_existing, replacing
from ..runtime.records import Array
from ..tracking import Tracked, Tracker
from . import options as shared


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("video", metavar="VIDEO", help="a file, or a camera's number such as 0")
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
    parser.add_argument("--no-smooth", dest="smooth", action="store_false")
    shared.add_model(parser)
    shared.add_overwrite(parser)


def run(options: Namespace) -> int:
    for path in filter(None, (options.output, options.draw)):
        if Path(path).resolve() == Path(options.video).resolve():
            raise ValueError(f"{path} is the video itself: choose another name")
        refuse_existing(path, options.overwrite)
    model = load(options.model, options.backend)
    faces = model.scheme.face and not model.whole_photo
    if not (faces or model.whole_photo or options.box):
        raise ValueError("this model was trained on boxes, and not on faces: pass --box")
    tracker = Tracker(model, detect if faces else None, smooth=options.smooth)
    with contextlib.ExitStack() as stack:
        video, table, film = (
            stack.enter_context(contextlib.closing(Video(options.video))),
            sys.stdout,
            None,
        )
        if options.output:
            draft = stack.enter_context(replacing(options.output))
            table = stack.enter_context(open(draft, "w", newline="", encoding="utf-8"))
        if options.draw:
            draft = stack.enter_context(replacing(options.draw))
            film = stack.enter_context(contextlib.closing(VideoWriter(draft, video.rate)))
        rows = csv.writer(table)
        rows.writerow(
            cells(["frame", "seconds", "id", "confidence", *coordinate_headings(model.scheme)])
        )
        try:
            for index, frame in enumerate(itertools.islice(video, options.frames)):
                found = tracker.update(frame, options.box if index == 0 else None)
                for track, confidence, points in zip(
                    found.ids, found.confidence, found.points, strict=True
                ):
                    values = [index / video.rate, confidence, *points.ravel()]
                    seconds, *rest = (f"{value:.3f}" for value in values)
                    rows.writerow([index, seconds, track, *rest])
                if film:
                    film.write(_annotated(frame, found))
        except KeyboardInterrupt:
            shared.tell(["stopped: the frames so far are kept"])
    if video.cut_short:
        raise OSError(
            f"{options.video} ends early or is damaged: only {video.count} frames were tracked"
        )
    return 0


def _annotated(frame: Array, found: Tracked) -> Array:
    picture = draw(frame, found)
    for track, box in zip(found.ids, found.boxes.astype(int).tolist(), strict=True):
        cv2.putText(
            picture, str(track), (box[0], box[1] - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.6, GREEN, 2
        )
    return picture
