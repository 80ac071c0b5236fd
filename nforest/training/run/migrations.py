"""Read run folders of earlier formats, and let them go on under the commands that began them."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from ...data.dataset import Dataset, with_extent
from ..config.compose import compose_settings
from ..config.settings import Settings, StageSettings

FORMAT = 3
# The settings that format 2 added, with the values by which a run of format 1 behaved.
_ADDED = {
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
# The presets of the papers' forms and of CCL have other values for these today.
_REVISED = """model.stages model.judge.effort model.steps model.reuse model.tree_dropout
model.landmark_dropout model.held_out"""
_REVISED_PIXELS = """model.stages model.judge.effort model.tries model.samples model.domain_ridge
model.qp_steps augment.rolled augment.starts"""  # since format 2, in ccl_paper


def upgraded(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """What the `folder`'s run.json would hold today. Its `format` stays the one that wrote it."""
    if record["format"] > FORMAT:
        raise ValueError(f"{folder} has format version {record['format']}: upgrade nforest")
    saved = record["settings"]
    if record["format"] < 2:
        saved |= _ADDED
        if saved.get("data.mirror") == "auto":
            saved["data.mirror"] = "scheme"  # which is all that auto then meant
    if record["format"] < 3:
        record["details"] = None
        saved |= {"finder.obscured": 1.0, "finder.round_steps": None}
        for stage in saved.get("model.stages", []):
            stage |= {"anchors": None, "sparsity": None, "tree_share": 1.0} | stage
        saved |= {key: "face68" for key in ("init", "model.teacher") if saved.get(key) == "shipped"}
        if (config := folder / "config.yaml").is_file():
            data: Any = OmegaConf.to_container(OmegaConf.load(config).data)
            saved |= {f"data.{key}": data.get(key) for key in ("scale", "unit", "within")}
    return record


def as_released(settings: Settings, record: dict[str, Any]) -> list[str]:
    """Give `settings` the meaning that they had when the run began. Returns those that it keeps."""
    saved, kept = record["settings"], []
    settings.augment.hidden_points = settings.augment.hidden_points or saved.get(
        "augment.hidden_points"
    )
    for owner, key in ((settings, "init"), (settings.model, "model.teacher")):
        if record["format"] < 3 and (_get(settings, key), saved.get(key)) == ("shipped", "face68"):
            setattr(owner, key.removeprefix("model."), "face68")
            kept.append(f"{key}=face68")
    if record["format"] < 3 and settings.model.kind == saved["model.kind"] == "ccl_paper":
        settings.model.roll = settings.model.own_forests = False  # as in its finished stages
        kept += _keep_own(settings, saved, "ccl_paper", _REVISED_PIXELS)
    return kept + (_as_format_1(settings, saved) if record["format"] == 1 else [])


def without_absence(dataset: Dataset) -> Dataset:
    """DeepLabCut's and SLEAP's labels as formats 1 and 2 read them: an empty point told nothing."""
    samples = [dataclasses.replace(sample, visible=None) for sample in dataset]
    return with_extent(dataclasses.replace(dataset, samples=samples))


def _as_format_1(settings: Settings, saved: dict[str, Any]) -> list[str]:
    for part in (settings.finder, settings.refiner):
        if part.train == "auto":
            part.train = False
    if settings.data.mirror == "auto":
        settings.data.mirror = "scheme"
    settings.data.close_frames = 0
    model = settings.model
    if model.kind == "ccl_paper":
        model.posed = True  # its finished stages know these domains
        model.followed = model.negatives = 0.0
    name = "gnf_paper" if model.kind == "gnf" and model.leaves == "constant" else model.kind
    if name not in ("gnf_paper", "ccl", "ccl_paper") or model.kind != saved["model.kind"]:
        return []
    return _keep_own(settings, saved, name, _REVISED)


def _keep_own(settings: Settings, saved: dict[str, Any], name: str, revised: str) -> list[str]:
    """Give the `revised` settings their saved values, where they are left to the preset `name`."""
    without_qpth = ["model.composition=softmax"] * ("ccl" in name)
    preset = compose_settings([f"model={name}", *without_qpth], "none", None)
    untouched = [k for k in revised.split() if k in saved and _get(settings, k) == _get(preset, k)]
    kept = [key for key in untouched if _get(settings, key) != saved[key]]
    for key in kept:
        *path, field = key.split(".")
        value = [StageSettings(**s) for s in saved[key]] if field == "stages" else saved[key]
        setattr(functools.reduce(getattr, path, settings), field, value)
    return kept


def _get(settings: Settings, key: str) -> Any:
    """A setting by its dotted name, as a run records it."""
    return functools.reduce(dict.__getitem__, key.split("."), dataclasses.asdict(settings))
