"""`nforest predict`."""

import dataclasses
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from ..data.dataset import Dataset, Sample
from ..data.images import images_in, read_image, write_image
from ..data.writing import WRITABLE, output_format, write_dataset
from ..detection import detect
from ..drawing import draw
from ..loading import load
from ..runtime.atomic import refuse_existing
from ..runtime.model import Model
from . import options as shared
from .failure import complain


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "photos", nargs="*", metavar="IMAGES", help="image files, or folders of them"
    )
    parser.add_argument(
        "--output", metavar="FILE", help=".json, .csv, .tps, .xml, .pts, or a folder"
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
    shared.add_overwrite(parser)
    shared.add_reading(parser)


def run(options: Namespace) -> int:
    model, jobs = load(options.model, options.backend), _jobs(options)
    pictures = _pictures(list(jobs), Path(options.draw)) if options.draw else {}
    _check_before_work(options, model, list(jobs), list(pictures.values()))
    samples: list[Sample] = []
    failures = done = 0
    try:
        for path, known in jobs.items():
            try:
                samples += _predict(model, path, known, pictures.get(path), options)
            except (OSError, ValueError) as error:
                complain(error if str(path) in str(error) else f"{path}: {error}")
                failures += 1
            done += 1
    finally:  # an interrupted run keeps what it finished
        if options.output and (samples or (done == len(jobs) and not failures)):
            write_dataset(
                Dataset(samples, model.scheme), options.output, options.to, options.overwrite
            )
            shared.tell(
                [f"wrote {len(samples)} shapes from {done - failures} photos to {options.output}"]
            )
    if failures:
        complain(f"{failures} of {len(jobs)} photos failed")
    return 1 if failures else 0


def _jobs(options: Namespace) -> dict[Path, list[Sample]]:
    """Each photo, with what the labels say of its specimens."""
    jobs: dict[Path, list[Sample]] = {}
    for path in map(Path, options.photos):
        jobs |= {photo: [] for photo in (images_in(path) if path.is_dir() else [path])}
    if options.labels:
        dataset = shared.read_labels([options.labels], options)
        known = {
            p.resolve(): [dataset[row] for row in rows] for p, rows in dataset.by_image().items()
        }
        jobs = {path: known.get(path.resolve(), []) for path in jobs or dataset.by_image()}
    if not jobs:
        raise ValueError("no photos to work on: name image files, or a folder that has some")
    return jobs


def _pictures(photos: list[Path], folder: Path) -> dict[Path, Path]:
    """Names that keep apart photos from different folders, or that differ only in their suffix."""
    root = os.path.commonpath([photo.absolute().parent for photo in photos])
    names = {photo: folder / os.path.relpath(photo.absolute(), root) for photo in photos}
    kept = (".jpg", ".jpeg", ".png")
    return {
        p: n if n.suffix.lower() in kept else n.with_name(f"{n.name}.png") for p, n in names.items()
    }


def _check_before_work(
    options: Namespace, model: Model, photos: list[Path], pictures: list[Path]
) -> None:
    if not (model.whole_photo or model.scheme.face or options.box or options.labels):
        raise ValueError(
            "this model was trained on boxes, and not on faces: pass --box or --labels"
        )
    if options.scale is not None and not 0 < options.scale < np.inf:
        raise ValueError("--scale must be a positive number")
    if {photo.resolve() for photo in photos} & {picture.resolve() for picture in pictures}:
        raise ValueError("--draw would replace the photos themselves: choose another folder")
    targets = list(pictures)
    if options.output:
        output = Path(options.output)
        per_photo = output_format(output, options.to) == "pts" and output.suffix.lower() != ".pts"
        targets += [output / f"{photo.stem}.pts" for photo in photos] if per_photo else [output]
    for target in targets:
        refuse_existing(target, options.overwrite)


def _predict(
    model: Model, path: Path, known: list[Sample], picture: Path | None, options: Namespace
) -> list[Sample]:
    image, boxes = read_image(path), options.box
    if known and not model.whole_photo and not boxes:
        boxes = [sample.box for sample in known]
    detected = boxes is None and not model.whole_photo
    boxes = detect(image) if detected else boxes
    found, samples = model.predict(image, boxes), []
    kept = np.flatnonzero((found.confidence >= options.min_confidence) | (not detected))
    for row in kept:
        sample = known[row] if len(known) == len(found) else Sample(path, found.points[row])
        fields = {
            "points": found.points[row].astype(float),
            "labelled_box": None if boxes is None else np.array(boxes[row], float),
            "visible": None if found.visibility is None else found.visibility[row].round(),
            "confidence": round(float(found.confidence[row]), 4),
            "scale": options.scale or sample.scale,
        }
        samples.append(dataclasses.replace(sample, **fields))
    dropped = f"; dropped {len(found) - len(kept)} of low confidence" * (len(kept) < len(found))
    print(f"{path}: {len(kept)} found{dropped}")
    for sample in samples:
        points = " ".join(f"{x:.2f},{y:.2f}" for x, y in sample.points)
        print(
            f"  confidence {sample.confidence:.2f}",
            *[points] * (not options.output and not picture),
        )
    if picture:
        write_image(picture, draw(image, found.take(kept)))
    return samples
