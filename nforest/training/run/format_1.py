"""Let a run of format 1 go on as it began, under the command that began it."""

import dataclasses
import functools
from typing import Any

from ..config.settings import Settings, StageSettings

# The presets of the papers' forms and of CCL have other values for these today.
_REVISED = """model.stages model.judge.effort model.steps model.reuse model.tree_dropout
model.landmark_dropout model.ridge model.domain_ridge model.held_out augment.starts"""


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
        model.posed, model.followed = True, 0.0  # its finished stages know these domains
    revised = model.kind in ("ccl", "ccl_paper") or model.leaves == "constant"
    if not revised or model.kind != saved["model.kind"]:
        return []
    return [key for key in _REVISED.split() if key in saved and _restore(settings, key, saved[key])]


def _restore(settings: Settings, key: str, value: Any) -> bool:
    """Returns whether that changed the setting."""
    *path, name = key.split(".")
    group = functools.reduce(getattr, path, settings)
    if dataclasses.asdict(group)[name] == value:
        return False
    setattr(group, name, [StageSettings(**stage) for stage in value] if name == "stages" else value)
    return True
