"""Parse the command line and hand over to a subcommand."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from .. import __version__
from .failure import plainly, terminable

_COMMANDS = {
    "predict": "find landmarks in photos",
    "evaluate": "score a model on labelled photos",
    "track": "follow faces or animals through videos",
    "clean": "drop doubtful points from a table of tracks, fill its gaps, filter or scale it",
    "suggest": "pick frames of videos to label, and fill them in with a model",
    "check": "look for mistakes in labels",
    "convert": "write labels in another format",
    "teach": "label photos with another model, to train on",
    "info": "describe a model file",
    "compare": "put training runs side by side",
    "train": "train a model (takes key=value settings)",
    "export": "export a model (takes key=value settings)",
}
_HYDRA = ("train", "export")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if "LOCAL_RANK" in os.environ and not set(arguments[:1]) & set(_COMMANDS):
        arguments.insert(
            0, "train"
        )  # Lightning starts further processes with Hydra's arguments alone
    parser = argparse.ArgumentParser(prog="nforest", description="Fast, trainable landmark models.")
    parser.add_argument("--version", action="version", version=f"nforest {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {
        name: commands.add_parser(name, help=text, description=text)
        for name, text in _COMMANDS.items()
    }
    name = (
        parser.parse_args(arguments[:1]).command
        if not set(arguments[:1]) & set(parsers)
        else arguments[0]
    )
    module = importlib.import_module(f".{name}", __package__)
    if name in _HYDRA:
        module.main(arguments[1:])
        return 0
    module.configure(parsers[name])
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    with plainly(), terminable():
        return int(module.run(parser.parse_args(arguments)) or 0)
