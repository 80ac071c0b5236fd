"""`nforest compare`."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tabulate import tabulate

from ..data.spreadsheet import write_rows
from ..evaluation import comparison
from ..runtime.atomic import prepare_output
from . import options as shared


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUNS", help="run folders, or a sweep's folder")
    parser.add_argument("--plot", metavar="FILE.png", help="default: a new compare.png, here")
    parser.add_argument("--output", metavar="FILE.csv", help="also write the table")
    shared.add_overwrite(parser)


def run(options: Namespace) -> None:
    plot = options.plot or shared.free_name("compare", options.overwrite)
    if options.output and os.path.realpath(options.output) == os.path.realpath(plot):
        raise ValueError(f"the table and the plot are both called {plot}: choose another name")
    runs, unfinished = comparison.find_runs([Path(path) for path in options.runs])
    folders = [*(run.path for run in runs), *unfinished]
    inputs = [folder / name for folder in folders for name in comparison.RUN_FILES.split()]
    for path in filter(None, (plot, options.output)):
        prepare_output(path, options.overwrite, inputs)
    shared.tell(f"{path} is not finished, and is left out" for path in unfinished)
    rows = comparison.table(runs)
    print(tabulate(rows, headers="firstrow", floatfmt=".4g"))
    if options.output:
        write_rows(options.output, rows)
    comparison.plot(runs, Path(plot))
    shared.tell([f"wrote {plot}"])
