"""The run folder: its lock, its format, and the rules for reusing one."""

import contextlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
from omegaconf import OmegaConf

from ...runtime.atomic import write_text

# Step n takes run.json from format n + 1 to the next. It holds the settings that the next format
# added, with the values by which a run of the older one behaved.
_ADDED_SETTINGS: list[dict[str, Any]] = [
    {
        "finder.train": False,
        "refiner.train": False,
        "data.close_frames": 0,
        "trainer.precision": "32-true",
        "augment.occluders": "squares",
        "augment.marks_hidden": False,
        "model.judge.anchors": None,
        "model.judge.sparsity": None,
        "model.judge.tree_share": 1.0,
        "model.selecting": 0.08,
    }
]
FORMAT = len(_ADDED_SETTINGS) + 1

_UNRECORDED = """output resume overwrite trainer.progress trainer.threads trainer.tensorboard
trainer.callbacks trainer.logger trainer.profiler data.scale data.unit data.within"""
# The digest checks the data themselves.
_MAY_CHANGE = ("trainer.", "data.train", "data.images", "data.skip_missing", "data.ignore_sizes")
_OWN = """checkpoints tensorboard folds model.npz metrics.csv metrics.json landmark_errors.csv
held_out.csv run.json config.yaml"""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._record = path, path / "run.json"
        self.model, self.metrics = path / "model.npz", path / "metrics.json"

    def refuse_reuse(self, resume: bool, overwrite: bool) -> None:
        """The cheap checks, before any data is read."""
        if self._record.exists():
            with self._lock():
                pass
        self._check_reuse(resume, overwrite)

    @contextlib.contextmanager
    def claim(
        self, config: dict[str, Any], data: str, resume: bool, overwrite: bool
    ) -> Iterator[None]:
        """Keep other runs out, and start afresh unless resuming. `data` is the inputs' digest."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._lock():
            self._check_reuse(resume, overwrite)  # another run may have come and gone
            if not resume:
                self._clear()
                record = {"format": FORMAT, "data": data, "settings": _recorded(config)}
                write_text(self._record, json.dumps(record))
                write_text(self.path / "config.yaml", OmegaConf.to_yaml(config))
            yield

    def check_same(self, config: dict[str, Any], data: str) -> None:
        """A resumed run may use other devices, but not other settings or data."""
        saved, now = self._read(), _recorded(config)
        changed = [
            f"{key} was {value!r}"
            for key, value in saved["settings"].items()
            if now.get(key) != value and not key.startswith(_MAY_CHANGE)
        ]
        if changed:
            raise ValueError(f"cannot resume {self.path} with other settings: {', '.join(changed)}")
        if saved["data"] != data:
            raise ValueError(
                f"cannot resume {self.path}: the labels, photos or models given have changed"
            )

    def format_1_settings(self) -> dict[str, Any] | None:
        """The settings, by their dotted names, if the run is that old."""
        saved = self._read()
        return dict(saved["settings"]) if saved["format"] == 1 else None

    def _read(self) -> dict[str, Any]:
        saved: dict[str, Any] = json.loads(self._record.read_text())
        if saved["format"] > FORMAT:
            raise ValueError(f"{self.path} has format version {saved['format']}: upgrade nforest")
        if saved["format"] == 1 and saved["settings"].get("data.mirror") == "auto":
            saved["settings"]["data.mirror"] = "scheme"  # which is all that auto then meant
        for added in _ADDED_SETTINGS[saved["format"] - 1 :]:
            saved["settings"] |= added
        for stage in saved["settings"].get("model.stages", []):
            stage |= {"anchors": None, "sparsity": None, "tree_share": 1.0} | stage
        return saved

    def _lock(self) -> Any:
        """The system releases it when its process ends, however that happens."""
        try:
            return filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise FileExistsError(
                f"another run is writing to {self.path}: wait for it, or choose another output="
            ) from None

    def _check_reuse(self, resume: bool, overwrite: bool) -> None:
        is_run = self._record.exists()
        if resume and not is_run:
            raise FileNotFoundError(f"{self.path} holds no run to resume: drop resume=true")
        if self.path.exists() and not is_run and (self.path.is_file() or _visible(self.path)):
            raise FileExistsError(f"{self.path} exists and is not a run: choose another output=")
        if is_run and not (resume or overwrite):
            raise FileExistsError(
                f"{self.path} holds a run: choose another output=, "
                "or pass resume=true or overwrite=true"
            )

    def _clear(self) -> None:
        for path in (self.path / name for name in _OWN.split()):
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)


def _visible(folder: Path) -> bool:
    return any(not path.name.startswith(".") for path in folder.iterdir())


def _recorded(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The settings that shape the model, by their dotted names."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if (name := prefix + key) not in _UNRECORDED.split():
            flat |= _recorded(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat
