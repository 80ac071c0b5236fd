"""`nforest convert`."""

import dataclasses
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..data import origins
from ..data.dataset import Dataset
from ..data.formats import deeplabcut_writer
from ..data.frame_names import in_video
from ..data.projects import save_frames, with_files
from ..data.writing import WRITABLE, files_of, output_format, write_dataset
from ..runtime.atomic import prepare_output, refuse_inputs
from . import options as shared
from .record import Record, digest


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("labels", metavar="LABELS")
    parser.add_argument(
        "output", metavar="OUTPUT", help=".json, .csv, .tps, .xml, .slp, .h5, .pts, or a folder"
    )
    parser.add_argument(
        "--to", choices=WRITABLE, help="the output's format; default: from its suffix"
    )
    shared.add_overwrite(parser)
    shared.add_reading(parser)


def run(options: Namespace) -> None:
    name = output_format(options.output, options.to)
    dataset = shared.read_labels([options.labels], options)
    refuse_inputs([options.output], files_of(dataset))
    dataset = _with_last_frames(dataset, Path(options.labels))
    dataset = _with_photos(dataset, Path(options.output), name, options.overwrite)
    shared.tell(write_dataset(dataset, options.output, name, options.overwrite))
    _keep_source(Path(options.labels), Path(options.output), name)
    print(f"wrote {len(dataset)} samples of {len(dataset.scheme)} points to {options.output}")


def _keep_source(labels: Path, output: Path, format: str) -> None:
    """The output's record tells which job made the points, if the input's does."""
    made = origins.read_record(origins.record_of(labels, labels.is_dir()))
    if source := made if "command" in made else made.get("source"):
        record = origins.record_of(output, format == "pts" and output.is_dir())
        origins.update_record(record, source=source)


def _with_last_frames(dataset: Dataset, labels: Path) -> Dataset:
    """A table of tracks may have no row for an empty frame, but its record counts them all."""
    frame = in_video(dataset[0].image_path) if labels.is_file() else None
    run = Record.parsed(origins.read_record(origins.record_of(labels)) if frame else {})
    if not (frame and run.frames and digest(labels) in run.outputs.values()):
        return dataset
    return dataclasses.replace(dataset, frames={frame.video: run.frames})


def _with_photos(dataset: Dataset, output: Path, format: str, overwrite: bool) -> Dataset:
    """Other programs cannot open a video's frames from a label file, so save them as photos."""
    by_frame = format.startswith("deeplabcut") and not deeplabcut_writer.is_labels(output)
    if format == "sleap" or (by_frame and deeplabcut_writer.is_one_video(dataset)):
        return dataset
    if format != "pts":
        prepare_output(output, overwrite)
    root = deeplabcut_writer.project_root(output)
    photos = [*dataset.by_image(), *(r.image_path for r in dataset.regions), *dataset.backgrounds]
    files = save_frames(photos, root)
    shared.tell([f"saved {len(files)} frames as photos in {root / 'labeled-data'}"] * bool(files))
    return with_files(dataset, files)
