"""From Hydra's config, or from overrides alone, to checked settings."""

import contextlib
import copy
import functools
from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from ... import kinds
from ...settings import TRAIN, typed, uninterpolated
from .settings import Settings

# What both families heed, of the groups that shape a model.
_SHARED = """model.kind model.steps model.batch model.learning_rate augment.rotation augment.scale
augment.shift augment.stretch augment.bend augment.limbs augment.occluded augment.occluders
augment.blurred augment.contrast augment.noise"""
_OF_MAPS = ("length", "width", "pixels")  # of the model's settings, those that only heat maps have


def training_settings(config: DictConfig, overrides: Sequence[str]) -> Settings:
    """`overrides` are those that made the config."""
    kind = str(config.model.kind)
    if kind not in ("auto", "heatmaps"):
        return _typed(config, kind)
    chosen = _chosen(config, kind, overrides)
    of_maps = [key for key in chosen if key.removeprefix("model.") in _OF_MAPS]
    of_cascades = [key for key in chosen if key not in (*_SHARED.split(), *of_maps)]
    if of_cascades and (kind == "heatmaps" or of_maps):
        other = "model=heatmaps" if kind == "heatmaps" else of_maps[0]
        raise ValueError(f"{of_cascades[0]} is for cascades alone: drop it, or drop {other}")
    if config.init and (sizes := sorted(set(of_maps) - {"model.pixels"})):
        raise ValueError(f"a model that is fine-tuned keeps its sizes: drop {sizes[0]}")
    if kind == "heatmaps" or of_maps:
        return _for_maps(config, chosen)
    settings = _typed(config, "gnf")
    settings.cascade_for = of_cascades[0] if of_cascades else None
    if not of_cascades:
        with contextlib.suppress(ValueError):  # a value that only a cascade can take
            settings.for_maps = _for_maps(config, chosen)
    return settings


def _for_maps(config: DictConfig, chosen: list[str]) -> Settings:
    other = copy.deepcopy(config)
    other.model, other.augment = (_defaults("heatmaps")[name] for name in ("model", "augment"))
    for key in set(chosen) - {"model.kind"}:
        OmegaConf.update(other, key, OmegaConf.select(config, key))
    return _typed(other, "heatmaps")


def _typed(config: DictConfig, kind: str) -> Settings:
    settings = typed(Settings, config)
    given = {
        key: value
        for key, value in config.model.items()
        if key not in _OF_MAPS or value is not None
    }
    settings.model = typed(kinds.resolve(kind, "method").settings_type, given, "model.")
    settings.model.kind = kind
    return settings


@functools.cache
def _defaults(model: str) -> DictConfig:
    return TRAIN.compose([f"model={model}"])


def _chosen(config: DictConfig, model: str, overrides: Sequence[str]) -> list[str]:
    """The settings of the model that were typed, or that a file changed."""
    given = {".".join(item.lstrip("+~").partition("=")[0].split(".")[:2]) for item in overrides}
    return [
        f"{group}.{name}"
        for group in ("model", "augment", "refiner")
        for name, value in config[group].items()
        if f"{group}.{name}" in given or value != _defaults(model)[group].get(name, None)
    ]


def compose_settings(overrides: Sequence[str], labels: Any, output: str | None) -> Settings:
    """`labels` and `output` are taken as they are."""
    if odd := [item for item in overrides if not isinstance(item, str)]:
        raise TypeError(f'{odd[0]!r} is not a setting: pass each as its own text, like "seed=1"')
    config = TRAIN.compose(TRAIN.as_typed(overrides))
    with open_dict(config):
        del config["hydra"]
    config.data.train, config.output = uninterpolated([labels, output])
    return training_settings(config, overrides)
