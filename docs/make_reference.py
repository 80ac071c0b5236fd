"""Write reference.md from the docstrings: python docs/make_reference.py"""

import functools
import importlib
import inspect
import re
from pathlib import Path

PAGE = Path(__file__).with_name("reference.md")
PACKAGES = ("nforest", "nforest.training", "nforest.nn", "nforest.sklearn", "ccl.nn")
OPENING = """# Reference

These are the public names of each package, with their docstrings. To learn a task, start with
[the guide](../README.md#docs). `python docs/make_reference.py` writes this page.
The [glossary](glossary.md) explains the words and the letters in array shapes.
"""
LONGEST_DEFAULT = 80  # characters
# Lightning, torch and scikit-learn document these hooks, which our classes only fill in.
HOOKS = re.compile(r"on_.*|.*_dataloader|.*_step|configure_optimizers|extra_repr|set_.*_request")


def signature(name, value):
    """Without annotations, which would double its length."""
    found = inspect.signature(value)
    kept = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    text = str(found.replace(parameters=kept, return_annotation=found.empty))
    for default in (repr(p.default) for p in kept):
        text = text.replace(default, "...") if len(default) > LONGEST_DEFAULT else text
    text = text.replace("<factory>", "...")
    return name + re.sub(r"<(?:class|function) '?(?:[\w.]+\.)?(\w+)[^>]*>", r"\1", text)


def prose(docstring):
    """Sections such as "Args:" become lists."""
    text = re.sub(r"^([A-Z]\w+):\n", r"\1:\n\n", inspect.cleandoc(docstring), flags=re.M)
    text = re.sub(r"^    ([\w*]+): ", r"- `\1`: ", text, flags=re.M)
    return re.sub(r"^ {4,}", "  ", text, flags=re.M)


def members(kind):
    """Its own and, for an estimator, those of its bases here, which have no entries."""
    bases = [base for base in kind.__mro__[1:] if base.__module__.startswith("nforest.sklearn")]
    every = {name: x for base in (*bases[::-1], kind) for name, x in vars(base).items()}
    for name, member in every.items():
        cached = isinstance(member, functools.cached_property)
        value = member if cached else getattr(kind, name, None)
        plain = cached or isinstance(member, property)
        if not name.startswith("_") and not HOOKS.fullmatch(name) and (plain or callable(value)):
            own = getattr(member, "__func__", member).__doc__
            if own and not inspect.isclass(value):
                yield name if plain else signature(name, value), own


def entry(name, value):
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        return []  # a type alias or a table, which the functions that take it explain
    parts = [f"### `{name}`", f"`{signature(name, value)}`", prose(value.__doc__)]
    for title, docstring in members(value) if inspect.isclass(value) else ():
        parts += [f"#### `{name}.{title}`", prose(docstring)]
    return parts


def page():
    parts = [OPENING.strip()]
    for package in map(importlib.import_module, PACKAGES):
        parts += [f"## {package.__name__}", prose(package.__doc__)]
        entries = {name: entry(name, getattr(package, name)) for name in package.__all__}
        names = sorted(filter(entries.get, entries), key=str.lower)
        parts.append(",\n".join(f"[`{name}`](#{name.lower()})" for name in names))
        parts += [part for name in names for part in entries[name]]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
