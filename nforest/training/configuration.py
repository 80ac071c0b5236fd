"""From Hydra's config to checked settings."""

from typing import Any, TypeVar

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigKeyError, OmegaConfBaseException

from .. import kinds
from .settings import Settings

T = TypeVar("T")


def typed(kind: type[T], config: Any, prefix: str = "") -> T:
    try:
        return OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(kind), config))  # type: ignore[return-value]
    except ConfigKeyError as error:
        raise ValueError(
            f"unknown setting {prefix}{error.full_key}: see --help for the list"
        ) from None
    except OmegaConfBaseException as error:
        raise ValueError(f"{prefix}{error.full_key}: {str(error).splitlines()[0]}") from None


def training_settings(config: DictConfig) -> Settings:
    settings = typed(Settings, config)
    method = kinds.resolve(str(config.model.kind), "method")
    settings.model = typed(method.settings_type, config.model, "model.")
    return settings
