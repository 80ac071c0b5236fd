"""`nforest convert`."""

from argparse import ArgumentParser, Namespace

from ..data.writing import WRITABLE, output_format, write_dataset
from . import options as shared


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("labels", metavar="LABELS")
    parser.add_argument(
        "output", metavar="OUTPUT", help=".json, .csv, .tps, .xml, .pts, or a folder"
    )
    parser.add_argument(
        "--to", choices=WRITABLE, help="the output's format; default: from its suffix"
    )
    shared.add_overwrite(parser)
    shared.add_reading(parser)


def run(options: Namespace) -> None:
    name = output_format(options.output, options.to)
    dataset = shared.read_labels([options.labels], options)
    shared.tell(write_dataset(dataset, options.output, name, options.overwrite))
    print(f"wrote {len(dataset)} samples of {len(dataset.scheme)} points to {options.output}")
