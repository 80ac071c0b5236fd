"""XML, without entities that expand or fetch."""

import functools
import io
import math
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from ...runtime import limits
from .source import Source
from .text import is_set, number


@functools.lru_cache(maxsize=1)
def parse(source: Source) -> Element:
    depth, root = 0, None
    try:
        file = io.StringIO(source.text.lstrip())
        for event, root in ElementTree.iterparse(file, events=("start", "end")):  # noqa: B007
            depth += 1 if event == "start" else -1
            if depth > limits.NESTING:
                raise ValueError(f"it nests deeper than {limits.NESTING} levels")
    except (ParseError, LookupError) as error:
        raise ValueError(f"it is not well-formed XML ({error})") from None
    except DefusedXmlException:
        raise ValueError("it declares XML entities, which label files do not need") from None
    assert root is not None
    return root


def attribute(element: Element, name: str) -> float:
    value = number(element.attrib[name], decimal_comma=True)
    if math.isnan(value):
        raise ValueError(f"a <{element.tag}> has no number in {name}")
    return value


def stated_size(image: Element) -> tuple[str | None, str | None]:
    return image.get("height"), image.get("width")


def flag(element: Element, name: str) -> bool:
    return is_set(element.get(name))
