"""What landmarks mean: names, groups, mirror pairs and the distances that scale errors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .records import require


@dataclass(frozen=True)
class Scheme:
    """`mirror[i]` is the landmark that takes the place of landmark i in a mirrored photo.

    A normaliser is two lists of landmarks: the distance between their means divides errors.
    `from_one` says that the names are the numbers of a table's columns, which start at 1.
    `connections` lists pairs of landmarks that are drawn joined, by the name of their group.
    `head` is a face model's mean head in 3-D, looking at the camera: x, y, and z away from it.
    """

    name: str
    names: tuple[str, ...]
    mirror: tuple[int, ...] | None = None
    groups: dict[str, list[int]] = field(default_factory=dict)
    normalisers: dict[str, list[list[int]]] = field(default_factory=dict)
    face: bool = False
    from_one: bool = False
    head: tuple[tuple[float, ...], ...] | None = field(default=None, compare=False, repr=False)
    connections: dict[str, list[list[int]]] = field(default_factory=dict, compare=False, repr=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"connections": {}} | state)  # which the releases' pickles lack

    def __post_init__(self) -> None:
        if self.head is not None:
            whole = [len(place) for place in self.head] == [3] * len(self)
            require(whole, "the head needs x, y and z for each landmark")
        if self.mirror is not None:
            mirror, count = self.mirror, len(self)
            whole = sorted(mirror) == list(range(count))
            require(whole, f"the mirror map must list each of 0 to {count - 1} once")
            odd = [point for point in range(count) if mirror[mirror[point]] != point]
            require(not odd, f"the mirror map is not its own inverse at landmarks {odd}")
        for name, points in self.groups.items():
            self._check(f"the group {name!r}", points)
        for name, pairs in self.connections.items():
            require(isinstance(pairs, list), f"the connections {name!r} must be a list of pairs")
            for pair in pairs:
                self._check(f"the connections {name!r}", pair)
                require(len(pair) == 2, f"the connections {name!r} must be a list of pairs")
        for name, ends in self.normalisers.items():
            require(isinstance(ends, list) and len(ends) == 2, f"{name!r} needs two ends")
            for points in ends:
                self._check(f"the normaliser {name!r}", points)

    def _check(self, what: str, points: Any) -> None:
        listed = isinstance(points, list) and len(points) > 0
        known = listed and all(type(p) is int and 0 <= p < len(self) for p in points)
        require(known, f"{what} must list landmarks from 0 to {len(self) - 1}")

    def __len__(self) -> int:
        return len(self.names)

    def indices(self, *wanted: str | int) -> list[int]:
        """The landmarks that groups, names and 0-based numbers stand for, each once."""
        found: list[int] = []
        for item in wanted:
            if item in self.groups:
                found += self.groups[str(item)]
            elif item in self.names:
                found.append(self.names.index(str(item)))
            elif isinstance(item, int) and 0 <= item < len(self):
                found.append(item)
            else:
                raise ValueError(
                    f"no landmark or group {item!r} in the scheme {self.name}: use a number from 0 "
                    f"to {len(self) - 1}, a name, or a group ({', '.join(self.groups) or 'none'})"
                )
        return list(dict.fromkeys(found))

    def subset(self, points: Sequence[int]) -> "Scheme":
        """The scheme of some landmarks. What needs any of the others is dropped."""
        new = {old: index for index, old in enumerate(points)}
        mirror = None
        if self.mirror and all(self.mirror[point] in new for point in points):
            mirror = tuple(new[self.mirror[point]] for point in points)
        groups = {n: [new[p] for p in g] for n, g in self.groups.items() if set(g) <= set(new)}
        normalisers = {
            name: [[new[point] for point in end] for end in ends]
            for name, ends in self.normalisers.items()
            if set(ends[0] + ends[1]) <= set(new)
        }
        names = tuple(self.names[point] for point in points)
        name = f"{self.name}-subset"
        head = self.head and tuple(self.head[point] for point in points)
        connections = {
            group: kept
            for group, pairs in self.connections.items()
            if (kept := [[new[a], new[b]] for a, b in pairs if a in new and b in new])
        }
        return Scheme(
            name, names, mirror, groups, normalisers, self.face, self.from_one, head, connections
        )
