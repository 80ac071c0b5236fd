"""`nforest clean`."""

import bisect
import csv
import dataclasses
import itertools
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from .. import __version__
from ..data import origins
from ..data.formats.csv import TRACK_HEADINGS
from ..data.formats.target import relative_to
from ..runtime import atomic
from . import options as shared
from .cleaning import OPTIONS, Cleaning, add_cleaning
from .journal import Entry
from .record import FINISHED, Record, digest
from .track_rows import FIRST_POINT, as_table, columns


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="a CSV table from nforest track")
    parser.add_argument("--output", metavar="FILE.csv", required=True)
    shared.add_overwrite(parser)
    add_cleaning(parser)


def run(options: Namespace) -> None:
    table, output = Path(options.table), Path(options.output)
    if output.suffix.lower() != ".csv":
        raise ValueError(
            f"name a .csv file for {output}: nforest convert makes other formats of it"
        )
    atomic.prepare_output(output, options.overwrite, [table])
    source = origins.read_record(origins.record_of(table))
    made = Record.parsed(source)
    if made.settings.get("pixels_per_mm"):
        raise ValueError(f"{table} is in millimetres already: clean the table that is in pixels")
    with open(table, encoding="utf-8-sig", errors="replace", newline="") as file, atomic.together():
        reader = csv.reader(file, skipinitialspace=True)
        heading = next(reader, [])
        marked = heading[-1:] == ["patched"]  # an earlier release's table has no such column
        count, odd = divmod(len(heading) - marked - FIRST_POINT, 4)
        if (
            heading[:FIRST_POINT] != TRACK_HEADINGS
            or odd
            or "likelihood" not in heading[-1 - marked].lower()
        ):
            raise ValueError(
                f"{table} does not have the columns of nforest track's own CSV table: for another "
                "format, track again with these options"
            )
        cleaning = Cleaning.of(options, count, options.output, made.aspect or 1)
        if not cleaning:
            raise ValueError(
                "say what to do: --min-likelihood, --fill, --median or --pixels-per-mm"
            )
        rows = (_as_tracked(cells + ["0"] * (not marked)) for cells in reader if any(cells))
        patched = sorted(made.patched)
        with atomic.replacing(output) as draft:
            with open(draft, "w", encoding="utf-8", newline="") as cleaned:
                csv.writer(cleaned).writerow(heading + ["patched"] * (not marked))
                for entry in cleaning(_entries(rows, count, made.frames, table)):
                    cleaned.writelines(_marked(entry, patched))
            _write_record(options, made, source, digest(draft))


def _as_tracked(cells: list[str]) -> str:
    """pandas and R write NaN in their own ways. A cell with a comma is no number."""
    return ",".join("NaN" if cell in ("", "NA") else cell.replace(",", ";") for cell in cells)


def _marked(entry: Entry, patched: list[list[int]]) -> list[str]:
    """Of a frame that had no row until it was filled, only the record says that it is patched."""
    rows: list[str] = entry["rows"]
    begun = bisect.bisect(patched, entry["frame"], key=lambda span: span[0])
    if not begun or entry["frame"] > patched[begun - 1][1]:
        return rows
    return [f"{row.rpartition(',')[0]},1\r\n" for row in rows]


def _entries(rows: Iterable[str], count: int, frames: int, table: Path) -> Iterator[Entry]:
    """Frames at the end that have no rows go on at the mean rate of those before them."""
    last, seconds = -1, 0.0
    for name, group in itertools.groupby(rows, lambda row: row.partition(",")[0]):
        lines = list(group)
        try:
            values = as_table(lines, count)
            placed = np.isfinite(values[:, :3]).all() and len(set(values[:, 2])) == len(lines)
            ordered = placed and np.isfinite(columns(values)[1]).all() and int(name) > last
        except ValueError:
            ordered = False
        if not ordered:
            raise ValueError(
                f"{table}: the rows of frame {name} are out of order, repeated, or not a number "
                "for each column: clean the table as nforest track wrote it"
            )
        last, seconds = int(name), values[0, 1]
        yield {"frame": last, "seconds": seconds, "patched": values[0, -1], "rows": lines}
    if frames - 1 > last > 0:
        yield {"frame": frames - 1, "seconds": seconds / last * (frames - 1), "rows": []}


def _write_record(options: Namespace, made: Record, source: Entry, content: str) -> None:
    """It keeps what the table's own record says of the model and the video."""
    table, output = Path(options.table), Path(options.output)
    name = relative_to(output)
    run = dataclasses.replace(
        made,
        command="clean",
        nforest=__version__,
        settings={option: getattr(options, option) for option in OPTIONS},
        state=made.state or FINISHED,
        inputs={name(table): digest(table)},
        outputs={name(output): content},
    )
    run.write(origins.record_of(output), origins=source.get("origins"), source=source)
