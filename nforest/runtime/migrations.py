"""Bring a file of an older format up to today's as it loads, one version at a time."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from .records import Array, require

# A step changes a header, `{"kind": ..., "model": {...}}`, and its arrays, in place. Nothing in
# them is checked yet. A run's checkpoints pass through too: a bare cascade, and a "reference".
Step = Callable[[dict[str, Any], dict[str, Array]], None]


def _add_finder(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Format 1 had no finders. Of its records, only a landmark model's has a cascade."""
    if "cascade" in header["model"]:
        header["model"] |= {"finder": None, "framing": None}


def _state_every_field(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Format 2 left out some fields while they had their defaults, and lacked others."""
    model = header["model"]
    if "cascade" in model:
        model |= {"roams": False, "refiner": None, "depth": None} | model
    if header["kind"] == "forest":
        model.setdefault("encoding", None)
    if isinstance(scheme := model.get("scheme"), dict):
        scheme |= {"from_one": False, "head": None, "connections": {}} | scheme
    for record in _records(model):
        if record.get("variant") == "orientations":
            record.setdefault("anchors", None)
        if "judge" in record:
            record["doubt"] = None
        if "scorer" in record:
            record.setdefault("own_forests", [])


def _rename_fields(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """An array's name is its path in the header, so it changes too."""

    def renamed_path(path: str) -> str:
        return ".".join(_RENAMED.get(part, part) for part in path.split("."))

    for record in _records(header["model"]):
        fields = renamed_fields(record)
        record.clear()
        for name, value in fields.items():
            record[name] = (
                renamed_path(value) if isinstance(value, str) and value in arrays else value
            )
    for path in list(arrays):
        arrays[renamed_path(path)] = arrays.pop(path)


def _give_the_finder_terms(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """A finder that was trained with a model learned from the same labels."""
    match header["model"]:
        case {"info": {"terms": terms}, "finder": {"info": dict(info)}} if terms:
            info["terms"] = info.get("terms") or terms


def _list_the_layers(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """A frozen network had at most one part before its activation and its forest."""
    if header["kind"] != "forest":
        return
    model, layers = header["model"], list[Any]()
    for name in ("encoding", "projection", "activation", "forest"):
        part, old, new = model.pop(name, None), f"model.{name}.", f"model.layers.{len(layers)}."
        if isinstance(part, dict):
            for field in (field for field in part if part[field] == old + field in arrays):
                arrays[new + field], part[field] = arrays.pop(old + field), new + field
        if name == "activation" and part != "none":
            layers.append({"name": part, "parameters": []})
        elif name == "forest" or (name != "activation" and part is not None):
            layers.append(part)
    model["layers"] = layers


def _records(tree: Any) -> Iterator[dict[str, Any]]:
    """Every record in a header. Users' own names, in a scheme or in `info`, are passed over."""
    if isinstance(tree, dict):
        yield tree
        tree = [value for name, value in tree.items() if name not in ("info", "scheme")]
    for branch in tree if isinstance(tree, list) else ():
        yield from _records(branch)


def renamed_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """A record's fields, from a file or a pickle of any format, under today's names."""
    return {_RENAMED.get(name, name): value for name, value in fields.items()}


_RENAMED = {"judge": "confidence_head", "roams": "any_pose"}
STEPS: list[list[Step]] = [  # the first takes format 1 to 2, and so on
    [_add_finder],
    [_state_every_field, _rename_fields, _give_the_finder_terms, _list_the_layers],
]
FORMAT = len(STEPS) + 1


def migrate(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    require(isinstance(header.get("model"), dict), "model is not a record")
    for step in itertools.chain(*STEPS[header["format"] - 1 :]):
        step(header, arrays)
