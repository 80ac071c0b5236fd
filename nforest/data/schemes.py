"""The landmark schemes that nforest knows, and how it recognises them."""

import dataclasses
import itertools
import re
from collections.abc import Sequence

import numpy as np

from ..runtime.frames import as_complex
from ..runtime.records import Array
from ..runtime.scheme import Scheme
from .mesh import mesh_edges

# The groups of a face that are drawn as plain lines, unless a scheme joins them in another way
_PARTS = "jaw", "right_brow", "left_brow", "nose", "right_eye", "left_eye"


def _span(first: int, last: int) -> list[int]:
    step = 1 if last >= first else -1
    return list(range(first, last + step, step))


def _mirror(*runs: tuple[int, int]) -> tuple[int, ...]:
    return tuple(point for run in runs for point in _span(*run))


def numbered(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def _line(points: list[int]) -> list[list[int]]:
    return [list(pair) for pair in itertools.pairwise(points)]


def _loop(points: list[int]) -> list[list[int]]:
    return _line(points + points[:1])


def _loops(**ends: tuple[int, int]) -> dict[str, list[list[int]]]:
    return {name: _loop(_span(*span)) for name, span in ends.items()}


def _face(
    name: str,
    names: Sequence[str],
    mirror: Sequence[int],
    corners: tuple[int, int] | None,
    pupils: tuple[list[int], list[int]] | None,
    connections: dict[str, list[list[int]]],
    **groups: list[int],
) -> Scheme:
    groups["eyes"] = groups["right_eye"] + groups["left_eye"]
    groups["brows"] = groups["right_brow"] + groups["left_brow"]
    normalisers = {"inter-ocular": [[corners[0]], [corners[1]]]} if corners else {}
    normalisers |= {"inter-pupil": list(pupils)} if pupils else {}
    lines = {part: _line(groups[part]) for part in _PARTS if part in groups} | connections
    return Scheme(name, tuple(names), tuple(mirror), groups, normalisers, True, connections=lines)


# In groups, left and right are the subject's own: the left eye is on the image's right.
IBUG68 = _face(
    "ibug68",
    numbered(68),
    _mirror((16, 0), (26, 17), (27, 30), (35, 31), (45, 42), (47, 46), (39, 36), (41, 40))
    + _mirror((54, 48), (59, 55), (64, 60), (67, 65)),
    (36, 45),
    (_span(36, 41), _span(42, 47)),
    {"nose": _line(_span(27, 30)) + _line(_span(31, 35))}
    | _loops(right_eye=(36, 41), left_eye=(42, 47), outer_lips=(48, 59), inner_lips=(60, 67)),
    jaw=_span(0, 16),
    right_brow=_span(17, 21),
    left_brow=_span(22, 26),
    nose=_span(27, 35),
    right_eye=_span(36, 41),
    left_eye=_span(42, 47),
    mouth=_span(48, 67),
    outer_lips=_span(48, 59),
    inner_lips=_span(60, 67),
    inner=_span(17, 67),
)
WFLW98 = _face(
    "wflw98",
    numbered(98),
    _mirror((32, 0), (46, 42), (50, 47), (37, 33), (41, 38), (51, 54), (59, 55), (72, 68))
    + _mirror((75, 73), (64, 60), (67, 65), (82, 76), (87, 83), (92, 88), (95, 93), (97, 96)),
    (60, 72),
    ([96], [97]),
    {"nose": _line(_span(51, 54)) + _line(_span(55, 59))}
    | _loops(right_brow=(33, 41), left_brow=(42, 50), right_eye=(60, 67), left_eye=(68, 75))
    | _loops(outer_lips=(76, 87), inner_lips=(88, 95)),
    jaw=_span(0, 32),
    right_brow=_span(33, 41),
    left_brow=_span(42, 50),
    nose=_span(51, 59),
    right_eye=[*_span(60, 67), 96],
    left_eye=[*_span(68, 75), 97],
    mouth=_span(76, 95),
)
COFW29 = _face(
    "cofw29",
    numbered(29),
    (1, 0, 3, 2, 6, 7, 4, 5, 9, 8, 11, 10, 14, 15, 12, 13, 17, 16, 19, 18, 20, 21, 23, 22)
    + _mirror((24, 28)),
    (8, 9),
    ([16], [17]),
    {"right_brow": _loop([0, 4, 2, 5]), "left_brow": _loop([1, 6, 3, 7])}
    | {"right_eye": _loop([8, 12, 10, 13]), "left_eye": _loop([9, 14, 11, 15])}
    | {"nose": _loop([18, 20, 19, 21])}
    | {"outer_lips": _loop([22, 24, 23, 27]), "inner_lips": _loop([22, 25, 23, 26])},
    right_brow=[0, 4, 2, 5],
    left_brow=[1, 6, 3, 7],
    right_eye=[8, 12, 10, 13, 16],
    left_eye=[9, 14, 11, 15, 17],
    nose=_span(18, 21),
    mouth=_span(22, 27),
)
_ACROSS = "left_{0}_outer left_{0}_centre left_{0}_inner right_{0}_inner right_{0}_centre "
_AFLW_NAMES = "".join((_ACROSS + "right_{0}_outer ").format(part) for part in ("brow", "eye")) + (
    "left_ear nose_left nose_tip nose_right right_ear mouth_left mouth_centre mouth_right chin"
)
_AFLW_TOP = {
    "right_brow": _span(0, 2),
    "left_brow": _span(3, 5),
    "right_eye": _span(6, 8),
    "left_eye": _span(9, 11),
}
# In profile the eyes nearly coincide, so AFLW's errors are shares of the box alone.
AFLW21 = _face(
    "aflw21",
    _AFLW_NAMES.split(),
    _mirror((5, 0), (11, 6), (16, 12), (19, 17), (20, 20)),
    None,
    None,
    {"mouth": _line(_span(17, 19))},
    **_AFLW_TOP,
    nose=_span(13, 15),
    mouth=_span(17, 19),
)
AFLW19 = _face(
    "aflw19",
    [name for name in AFLW21.names if not name.endswith("_ear")],
    _mirror((5, 0), (11, 6), (14, 12), (17, 15), (18, 18)),
    None,
    None,
    {"mouth": _line(_span(15, 17))},
    **_AFLW_TOP,
    nose=_span(12, 14),
    mouth=_span(15, 17),
)


def _numbers(text: str) -> list[int]:
    return list(map(int, text.split()))


def _mesh() -> Scheme:
    """MediaPipe's face mesh. Its first 248 vertices are the midline and the right half, the next
    220 are their mirror images in order, and each iris has a centre and four points round it."""
    midline = {*_span(0, 19), 94, 151, 152, 164, 168, 175, 195, 197, 199, 200} - {3, 7}
    right = [point for point in range(248) if point not in midline] + _span(468, 472)
    left = [*_span(248, 467), 473, 476, 475, 474, 477]
    pairs = dict(zip(right + left, left + right, strict=True))
    mirror = [pairs.get(point, point) for point in range(478)]

    def mirrored(points: list[int]) -> list[int]:
        return [mirror[point] for point in points]

    def ring(text: str) -> list[int]:
        """From its right half, which starts and ends on the midline."""
        half = _numbers(text)
        return half + mirrored(half[-2:0:-1])

    eye = _numbers("33 246 161 160 159 158 157 173 133 155 154 153 145 144 163 7")
    brow, iris = _numbers("70 63 105 66 107 55 65 52 53 46"), _span(468, 472)
    outer = ring("0 37 39 40 185 61 146 91 181 84 17")
    inner = ring("13 82 81 80 191 78 95 88 178 87 14")
    outline = ring("10 109 67 103 54 21 162 127 234 93 132 58 172 136 150 149 176 148 152")
    nose = _numbers("168 6 197 195 5 4 1 19 94 64 98 97 2 326 327 294")
    loops = {"outline": outline, "outer_lips": outer, "inner_lips": inner}
    for part, points in {"brow": brow, "eye": eye, "iris": iris[1:]}.items():
        loops |= {f"right_{part}": points, f"left_{part}": mirrored(points)}
    return _face(
        "mediapipe478",
        numbered(478),
        mirror,
        (33, 263),
        ([468], [473]),
        {name: _loop(points) for name, points in loops.items()}
        | {"nose": _line(nose[:9]) + _line(nose[9:]), "mesh": mesh_edges(mirror)},
        outline=outline,
        jaw=outline[7:30],
        right_brow=brow,
        left_brow=mirrored(brow),
        nose=nose,
        right_eye=eye,
        left_eye=mirrored(eye),
        right_iris=iris,
        left_iris=_span(473, 477),
        irises=_span(468, 477),
        mouth=outer + inner,
        lips=outer + inner,
        outer_lips=outer,
        inner_lips=inner,
    )


MEDIAPIPE478 = _mesh()
SCHEMES = {scheme.name: scheme for scheme in (IBUG68, WFLW98, COFW29, AFLW21, AFLW19, MEDIAPIPE478)}

# Where each group's centre lies on an upright face whose eyes are 1 apart.
_LAYOUT = {
    "right_brow": -0.55 - 0.3j,
    "left_brow": 0.55 - 0.3j,
    "right_eye": -0.5,
    "left_eye": 0.5,
    "nose": 0.55j,
    "mouth": 1.1j,
}


def recognise(names: Sequence[str] | None, points: Array) -> Scheme:
    """A known scheme, by its names or by the layout of `points` (N, L, 2); else a custom one."""
    count = points.shape[1]
    named = names is not None and not all(name.isdigit() for name in names)
    for scheme in SCHEMES.values():
        if len(scheme) != count:
            continue
        if named and tuple(names or ()) == scheme.names:
            return scheme
        if _looks_like(scheme, as_complex(points[:: len(points) // 500 + 1])):
            return dataclasses.replace(scheme, names=tuple(names or ())) if named else scheme
    return Scheme("custom", tuple(names or numbered(count)))


def _looks_like(scheme: Scheme, shapes: Array) -> bool:
    """Whether, in the best 30 % of the shapes, groups lie as on a face and hold together."""
    groups = [np.ma.masked_invalid(shapes[:, scheme.groups[name]]) for name in _LAYOUT]
    centres = np.ma.stack([group.mean(1) for group in groups], axis=1).filled(np.nan)
    layout = np.array(list(_LAYOUT.values()))
    layout -= layout.mean()
    with np.errstate(all="ignore"):
        centred = centres - centres.mean(1, keepdims=True)
        axis = centred @ layout.conj() / (abs(layout) ** 2).sum()
        misfit = abs(centred / axis[:, None] - layout).mean(1)
        spread = np.mean([abs(g - g.mean(1)[:, None]).mean(1).filled(np.nan) for g in groups], 0)
        score = np.maximum(misfit / 0.25, spread / abs(axis) / 0.33)
    score = score[np.isfinite(score)]
    return len(score) > 0 and bool(np.quantile(score, 0.3) < 1)


def choose(name: str, found: Scheme) -> Scheme:
    """The scheme that the user asked for in place of the one found; "custom" assumes nothing."""
    if name == "custom":
        return Scheme("custom", found.names, from_one=found.from_one)
    if name not in SCHEMES:
        raise ValueError(f"unknown scheme {name!r}: use custom, {', '.join(SCHEMES)}")
    if len(SCHEMES[name]) != len(found):
        raise ValueError(
            f"{name} has {len(SCHEMES[name])} points, but the labels have {len(found)}"
        )
    return SCHEMES[name]


def mirror_from_names(names: Sequence[str]) -> tuple[int, ...]:
    """Pair names that differ only in "left" and "right". The others mirror onto themselves."""
    folded = [name.lower() for name in names]
    swap = {"left": "right", "right": "left"}
    partners = [re.sub("left|right", lambda word: swap[word[0]], name) for name in folded]
    lone = [name for name, partner in zip(names, partners, strict=True) if partner not in folded]
    if lone or partners == folded:
        raise ValueError(
            f"cannot pair left and right in {lone or list(names)}: list the mirror map"
        )
    return tuple(map(folded.index, partners))


def selected(scheme: Scheme, wanted: Sequence[str | int]) -> list[int]:
    """`Scheme.indices`, for what is typed on a command line, where a number arrives as text.

    A number counts from 0 even if a table's columns count from 1, as it does in `data.points`.
    """
    return scheme.indices(*(_typed(scheme, item) for item in wanted))


def _typed(scheme: Scheme, item: str | int) -> str | int:
    if (
        not isinstance(item, str)
        or item in scheme.groups
        or not (item.isascii() and item.isdigit())
    ):
        return item
    name = str(int(item) + 1) if scheme.from_one else item
    return name if name in scheme.names else int(item)
