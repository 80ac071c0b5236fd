"""From Hydra's config, or from overrides alone, to checked settings."""

from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig, open_dict

from ... import kinds
from ...settings import TRAIN, typed, uninterpolated
from .settings import Settings


def training_settings(config: DictConfig) -> Settings:
    settings = typed(Settings, config)
    method = kinds.resolve(str(config.model.kind), "method")
    settings.model = typed(method.settings_type, config.model, "model.")
    return settings


def compose_settings(overrides: Sequence[str], labels: Any, output: str | None) -> Settings:
    """`labels` and `output` are taken as they are."""
    if odd := [item for item in overrides if not isinstance(item, str)]:
        raise TypeError(f'{odd[0]!r} is not a setting: pass each as its own text, like "seed=1"')
    config = TRAIN.compose(TRAIN.as_typed(overrides))
    with open_dict(config):
        del config["hydra"]
    config.data.train, config.output = uninterpolated([labels, output])
    return training_settings(config)
