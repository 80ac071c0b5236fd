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


def training_settings(config: DictConfig, overrides: Sequence[str]) -> Settings:
    """`overrides` are those that made the config."""
    kind = str(config.model.kind)
    settings = _typed(config, "gnf" if kind == "auto" else kind)
    if kind not in ("auto", "heatmaps"):
        return settings
    chosen = _chosen(config, kind, overrides)
    own = [key for key in chosen if key not in _SHARED.split()]
    if kind == "heatmaps":
        if own := [key for key in own if not key.startswith("model.")]:
            raise ValueError(f"{own[0]} is for cascades alone: drop it, or drop model=heatmaps")
    elif not own:
        other = copy.deepcopy(config)
        other.model, other.augment = (_defaults("heatmaps")[name] for name in ("model", "augment"))
        for key in set(chosen) - {"model.kind"}:
            OmegaConf.update(other, key, OmegaConf.select(config, key))
        with contextlib.suppress(ValueError):  # a value that only a cascade can take
            settings.for_maps = _typed(other, "heatmaps")
    return settings


def _typed(config: DictConfig, kind: str) -> Settings:
    settings = typed(Settings, config)
    settings.model = typed(kinds.resolve(kind, "method").settings_type, config.model, "model.")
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
