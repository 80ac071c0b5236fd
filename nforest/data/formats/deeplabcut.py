"""DeepLabCut's CollectedData CSV: rows of scorer, perhaps individuals, bodyparts and coords."""

from .numbers import check_count
from .source import Source
from .table import Table, fitted


def _table(source: Source) -> Table:
    return Table(source, lambda cells: len(cells) > 2 and cells[0].lower() == "scorer")


def marked(source: Source) -> bool:
    return _table(source).rows is not None


def read(source: Source) -> None:
    table, headers = _table(source), {}
    for _, cells in table.rows or ():
        headers[cells[0].lower()] = [*cells, *[""] * len(table.header)]
        if "coords" in headers or len(headers) > 2:
            break
    if not {"bodyparts", "coords"} <= set(headers):
        raise ValueError("it needs header rows that start with scorer, bodyparts and coords")
    axes = [axis.lower() for axis in headers["coords"]]
    animals = _animals(source, headers, axes)
    source.names = names = list(dict.fromkeys(part for part, _ in next(iter(animals.values()))))
    check_count(len(names))
    if "likelihood" in axes:
        source.unread["likelihoods"] = None
    first = min(axes.index("x"), axes.index("y"))
    for line, row in table.rows or ():
        if len(row) == 1 and not source.find(row[0]):
            source.skipped["lines of text"] += 1
            continue
        with source.record(f"line {line}"):
            cells = fitted(row, headers["coords"])
            image = source.image("/".join(filter(None, cells[:first])))
            for animal, columns in animals.items():
                points = [table.number(cells[columns[n, a]]) for n in names for a in "xy"]
                source.add(image, points, individual=animal or None)


def _animals(
    source: Source, headers: dict[str, list[str]], axes: list[str]
) -> dict[str, dict[tuple[str, str], int]]:
    """For each individual, the column of each part and axis."""
    animals: dict[str, dict[tuple[str, str], int]] = {}
    for column, axis in enumerate(axes):
        if axis in ("x", "y"):
            animal = headers["individuals"][column] if "individuals" in headers else ""
            part = headers["bodyparts"][column]
            if animals.setdefault(animal, {}).setdefault((part, axis), column) != column:
                raise ValueError(f"its header has {part} {axis} twice")
    wanted = source.options.label
    chosen = {a: c for a, c in animals.items() if a == wanted or (not wanted and a != "single")}
    if not chosen:
        raise ValueError(
            f"it has no x and y columns{f' for the individual {wanted!r}' * bool(wanted)}"
        )
    if len(chosen) < len(animals):
        source.notes.append(f"read only the individuals {', '.join(chosen)}")
    return chosen
