"""Let a run of format 1 go on under the command that began it, with the settings that it had."""

import dataclasses
import functools
from typing import Any

from ..config.compose import compose_settings
from ..config.settings import Settings, StageSettings

# The presets of the papers' forms and of CCL have other values for these today.
_REVISED = """model.stages model.judge.effort model.steps model.reuse model.tree_dropout
model.landmark_dropout model.held_out"""


def as_released(settings: Settings, saved: dict[str, Any]) -> list[str]:
    """Change `settings`, given the run's record of its own. Returns those kept from it."""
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
    preset = compose_settings([f"model={name}"], "none", None)
    untouched = [k for k in _REVISED.split() if k in saved and _get(settings, k) == _get(preset, k)]
    kept = [key for key in untouched if _get(settings, key) != saved[key]]
    for key in kept:
        *path, field = key.split(".")
        value = [StageSettings(**s) for s in saved[key]] if field == "stages" else saved[key]
        setattr(functools.reduce(getattr, path, settings), field, value)
    return kept


def _get(settings: Settings, key: str) -> Any:
    """A setting by its dotted name, as a run records it."""
    return functools.reduce(dict.__getitem__, key.split("."), dataclasses.asdict(settings))
