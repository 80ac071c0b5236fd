"""From Hydra's config, or from overrides alone, to checked settings."""

from collections.abc import Sequence
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.types import RunMode
from omegaconf import DictConfig, open_dict

from ... import kinds
from ...settings import typed
from .settings import Settings


def training_settings(config: DictConfig) -> Settings:
    settings = typed(Settings, config)
    method = kinds.resolve(str(config.model.kind), "method")
    settings.model = typed(method.settings_type, config.model, "model.")
    return settings


def compose_settings(overrides: Sequence[str], labels: Any, output: str | None) -> Settings:
    """Hydra's own `compose` goes through a global, which the calling program may be using."""
    if odd := [item for item in overrides if not isinstance(item, str)]:
        raise TypeError(f'{odd[0]!r} is not a setting: pass each as its own text, like "seed=1"')
    loader = ConfigLoaderImpl(create_config_search_path("pkg://nforest.conf"))
    config = loader.load_configuration("train", list(overrides), RunMode.RUN, from_shell=False)
    with open_dict(config):
        del config["hydra"]
    config.data.train, config.output = labels, output
    return training_settings(config)
