"""Turn a Hydra config into a dataclass of checked settings."""

from typing import Any, TypeVar

from omegaconf import OmegaConf
from omegaconf.errors import ConfigKeyError, OmegaConfBaseException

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


def check(settings: Any, group: str, **rules: Any) -> None:
    """A rule is a (lowest, highest) pair, or a string of the allowed words."""
    for name, rule in rules.items():
        value = getattr(settings, name)
        if value is None:
            continue
        if isinstance(rule, str) and value not in rule.split():
            raise ValueError(f"{group}{name} is {value!r}: use one of {', '.join(rule.split())}")
        if isinstance(rule, tuple) and not rule[0] <= value <= rule[1]:
            raise ValueError(f"{group}{name} is {value}: use a value from {rule[0]} to {rule[1]}")
