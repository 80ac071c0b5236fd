"""The models in the package: what is said of each, and which file a name or a path stands for."""

import difflib
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path

from .runtime.archive import starts_as_model
from .runtime.atomic import StrPath

FOLDER = Path(__file__).parent / "models"
DEFAULT = "face68-open"
ALIAS = "shipped"  # another name for the default


@dataclass(frozen=True)
class ShippedModel:
    """What `list_models` says of one model.

    Attributes:
        name: What `load` takes.
        points: How many landmarks it gives.
        terms: Its terms of use, in short. `nforest info NAME` prints them whole.
        commercial: Whether they allow commercial use.
        error: Its headline error. Compare only those that have one `measure`.
        measure: The error's unit, and the faces that it was measured on.
        summary: What the model is for.
    """

    name: str
    points: int
    terms: str
    commercial: bool
    error: float
    measure: str
    summary: str

    @property
    def path(self) -> Path:
        """Its file in the package. `Model.save` writes a copy that holds the finder too."""
        return FOLDER / f"{self.name}.npz"


def list_models() -> list[ShippedModel]:
    """The shipped models, the default first. It reads no weights."""
    table = tomllib.loads((FOLDER / "models.toml").read_text(encoding="utf-8"))
    return [ShippedModel(name, **facts) for name, facts in table.items()]


def model_file(source: StrPath) -> Path:
    """The file for a path, a run folder or a shipped name. A path that holds a model wins.

    Raises:
        FileNotFoundError: If it looks like a name, and is neither a path nor a shipped one.
    """
    path, text = Path(source), os.fspath(source)
    file = path / "model.npz" if path.is_dir() else path
    if text != path.name or path.suffix or starts_as_model(file):
        return file
    files = {model.name: model.path for model in list_models()}
    if found := files.get(DEFAULT if text == ALIAS else text):
        return found
    if os.path.lexists(path):
        return file  # opening it says what is wrong with it
    guess = [
        f". Did you mean {name}?" for name in difflib.get_close_matches(text.lower(), files, 1)
    ]
    raise FileNotFoundError(
        f"{text} is not a file, a run folder or a shipped model ({', '.join(files)})"
        + "".join(guess)
    )
