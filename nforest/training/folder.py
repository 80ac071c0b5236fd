"""The run folder, and the rules for reusing one."""

import json
import shutil
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from .. import kinds
from ..runtime import archive
from ..runtime.atomic import write_text
from ..runtime.cascade import Cascade

_FREE = (
    "output",
    "resume",
    "overwrite",
    "trainer.progress",
    "trainer.threads",
    "trainer.tensorboard",
)
_OWN = ("checkpoints", "tensorboard", "folds", "model.npz", "metrics.csv", "metrics.json")
_OWN_TOO = ("landmark_errors.csv", "held_out.csv", "run.json", "config.yaml")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model, self.metrics = path / "model.npz", path / "metrics.json"
        self.reference = path / "checkpoints" / "reference.npz"
        self._cascade = path / "checkpoints" / "cascade.npz"

    def checkpoint(self, name: str) -> Path:
        return self.path / "checkpoints" / f"{name}.ckpt"

    def refuse_reuse(self, resume: bool, overwrite: bool) -> None:
        """The cheap checks, before any data is read."""
        is_run = (self.path / "run.json").exists()
        if resume and not is_run:
            raise FileNotFoundError(f"{self.path} holds no run to resume: drop resume=true")
        if self.path.exists() and not is_run and (self.path.is_file() or _visible(self.path)):
            raise FileExistsError(f"{self.path} exists and is not a run: choose another output=")
        if is_run and not (resume or overwrite):
            raise FileExistsError(
                f"{self.path} holds a run: choose another output=, "
                "or pass resume=true or overwrite=true"
            )

    def open(self, config: dict[str, Any], data: str, resume: bool) -> None:
        """Start afresh, or check that a resumed run has the same settings and `data` digest."""
        fixed = {key: value for key, value in _flat(config).items() if key not in _FREE}
        if resume:
            self._check_same(fixed, data)
            return
        for name in _OWN + _OWN_TOO:
            if (self.path / name).is_dir():
                shutil.rmtree(self.path / name)
            (self.path / name).unlink(missing_ok=True)
        write_text(
            self.path / "run.json", json.dumps({"format": 1, "data": data, "settings": fixed})
        )
        write_text(self.path / "config.yaml", OmegaConf.to_yaml(config))

    def _check_same(self, fixed: dict[str, Any], data: str) -> None:
        saved = json.loads((self.path / "run.json").read_text())
        changed = [
            f"{key} was {value!r}"
            for key, value in saved["settings"].items()
            if fixed.get(key) != value and key not in ("data.train", "data.images")
        ]
        if changed:
            raise ValueError(f"cannot resume {self.path} with other settings: {', '.join(changed)}")
        if saved["data"] != data:
            raise ValueError(
                f"cannot resume {self.path}: the labels, photos or models given have changed"
            )

    def save_cascade(self, cascade: Cascade) -> None:
        archive.write(self._cascade, cascade.variant, cascade)

    def load_cascade(self) -> Cascade | None:
        """The stages that are finished."""
        if not self._cascade.exists():
            return None
        cascade: Cascade = archive.read(self._cascade, lambda kind: kinds.resolve(kind, "cascade"))
        return cascade


def _visible(folder: Path) -> bool:
    return any(not path.name.startswith(".") for path in folder.iterdir())


def _flat(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
