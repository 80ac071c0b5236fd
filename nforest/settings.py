"""From key=value settings as they were typed, through Hydra, to a dataclass that is checked."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigKeyError, OmegaConfBaseException

T = TypeVar("T")
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
# What lies between two commas: a quoted text, or any other in which brackets hold their commas.
_ITEM = rf"\s*(?:{_QUOTED})\s*(?=,|$)|(?:\[[^\]]*\]|\([^)]*\)|\{{[^}}]*\}}|[^,])+"
_FUNCTION = r"(choice|range|glob|sort|shuffle|tag|interval)\(.*\)"  # Hydra's, for sweeps
_ANY_PATHS = r"hydra\.(run|sweep)\.dir|trainer\..*\.(save_dir|dirpath|filename)"


@dataclass(frozen=True)
class Command:
    """One whose settings are in `name`.yaml in `package`. It names the settings that are `paths`,
    those that may also be `lists` of paths, and those that are other `texts`."""

    package: str
    name: str
    paths: str
    lists: str = ""
    texts: str = ""

    def as_typed(self, arguments: Sequence[str]) -> list[str]:
        """The arguments, with quotes round whatever Hydra's grammar would refuse or change.

        Lists, null, quoted values and `${...}` keep their meaning, and so do commas in a sweep.
        """
        sweeps = self._sweeps(arguments)
        return [self._quoted(argument, sweeps) for argument in arguments]

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        """Hydra's own `compose` goes through a global, which the calling program may be using."""
        loader = ConfigLoaderImpl(create_config_search_path(f"pkg://{self.package}"))
        try:
            return loader.load_configuration(self.name, [*overrides], RunMode.RUN, from_shell=False)
        except HydraException as error:
            raise explained(error) from None

    def _sweeps(self, arguments: Sequence[str]) -> bool:
        if any(re.fullmatch(r"-m|--mu\w*|\+*hydra\.mode=MULTIRUN", a) for a in arguments):
            return True
        experiments = [a for a in arguments if re.fullmatch(r"\+*experiment=\w+", a)]
        try:
            return bool(experiments) and self.compose(experiments).hydra.mode == RunMode.MULTIRUN
        except ValueError:  # it may lie in a --config-dir. If not, Hydra will say what is wrong
            return False

    def _quoted(self, argument: str, sweeps: bool) -> str:
        if not (given := re.fullmatch(r"(\+{0,2})(\w[\w.]*)=(.+)", argument, re.DOTALL)):
            return argument
        plus, key, value = given.groups()
        listed = key in self.lists.split()
        is_path = listed or key in self.paths.split() or bool(re.fullmatch(_ANY_PATHS, key))
        is_text = is_path or key in self.texts.split()

        def quoted(text: str, many: bool) -> str:
            if re.fullmatch(rf"(?i:null)|{_QUOTED}", text):
                return text
            if not (is_path and os.path.lexists(text)):
                if many and re.fullmatch(_FUNCTION, text):
                    name, _, inside = text[:-1].partition("(")
                    return f"{name}({each(inside)})" if name == "choice" else text
                if many and len(re.findall(_ITEM, text)) > 1:
                    return each(text)
                if (listed or not is_text) and text[0] + text[-1] == "[]":
                    return f"[{each(text[1:-1])}]"
            if not is_text and (text.isascii() or text[0] == "{"):
                return text
            text = os.path.expanduser(text) if is_path and text.startswith("~/") else text
            return QuotedString(text, Quote.single).with_quotes()

        def each(text: str) -> str:
            items = (item.strip() for item in re.findall(_ITEM, text))
            return ",".join(quoted(item, False) for item in items if item)

        return (
            argument if value.isascii() and not is_text else f"{plus}{key}={quoted(value, sweeps)}"
        )


TRAIN = Command(
    "nforest.conf",
    "train",
    paths="output init model.teacher data.images",
    lists="data.train data.test",
    texts="terms data.specimen data.label data.unit",
)
EXPORT = Command("nforest.export", "settings", paths="run model output")


def uninterpolated(value: Any) -> Any:
    """Texts, or lists and dictionaries of them, in which OmegaConf will see no `${...}`."""
    if isinstance(value, dict):
        return {key: uninterpolated(item) for key, item in value.items()}
    if isinstance(value, list):
        return [uninterpolated(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def explained(error: Exception) -> ValueError:
    """One of Hydra's errors, in one line."""
    message = str(error)
    if unknown := re.match(r"Could not override '(.*?)'\.", message):
        return ValueError(f"unknown setting {unknown[1]}: --help lists the settings")
    if "https://hydra.cc" in message:
        return ValueError(f"{message.splitlines()[0]}: write each setting as key=value")
    return ValueError(" ".join(message.split("Config search path")[0].split()))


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
