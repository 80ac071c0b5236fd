"""Label Studio's JSON and JSON-MIN: a task for each photo, with points in per cent of its size."""

import itertools
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from ...runtime.records import Array
from ..frame_names import FrameName
from ..images import SUFFIXES
from .dots import Drawing, Mark, add_drawings
from .source import Source
from .text import number, read_json

Json = dict[str, Any]
_NAMES = ("keypointlabels", "rectanglelabels", "labels")
_UPLOADED = re.compile(r"^[0-9a-f]{8}-")  # goes before the name of a file that is uploaded
_REMEDY = (
    "draw a box round each specimen, and drag the point onto its own box in the Regions panel "
    "or join the two with a relation"
)
_TASKS = re.compile(r'"(original_width|annotations|completions|annotation_id)"')


@dataclass
class _Mark:
    """A point or a box."""

    value: Json = field(default_factory=dict)
    links: set[str] = field(default_factory=set)  # its parent, and what it has a relation with
    after: str | None = None  # the box that was drawn last before it

    @property
    def name(self) -> str:
        return next((str(self.value[key][0]).strip() for key in _NAMES if self.value.get(key)), "")

    def numbers(self, *keys: str) -> Array:
        return np.array([number(str(self.value[key])) for key in keys])

    @property
    def corners(self) -> Array:
        """NaN if it is turned, or is the stand-in for the whole photo that sleap-io writes."""
        box = self.numbers("x", "y", "width", "height")
        whole = [0, 0, self.value.get("original_width"), self.value.get("original_height")]
        if self.value.get("rotation") or box.tolist() == whole:
            return np.full((2, 2), np.nan)
        return np.array([box[:2], box[:2] + box[2:]])


def marked(source: Source) -> bool:
    is_list = source.text[:4096].lstrip().startswith("[")
    return bool(_TASKS.search(source.text)) if is_list else '"to_name"' in source.text


def read(source: Source) -> None:
    document = read_json(source.text)
    tasks = document if isinstance(document, list) else [document]
    by_people = any(_drafts(task, True) for task in tasks)
    if not by_people and any(_drafts(task, False) for task in tasks):
        source.note_predictions()
    marked_tasks = []
    for index, task in enumerate(tasks, 1):
        with source.record(place := f"task {task.get('id', index)}"):
            if (results := _results(source, task, by_people)) is not None:
                marked_tasks.append((place, task, _marks(source, results)))
    in_order = len({p.name for *_, (points, _) in marked_tasks for p in points.values()}) == 1
    drawings: dict[Path, Drawing] = {}
    for place, task, (points, boxes) in marked_tasks:
        with source.record(place):
            image = _image(source, task, [*points.values(), *boxes.values()])
            if image in drawings:  # JSON-MIN has a task again for each annotator
                source.skipped["further annotations of a photo"] += 1
            else:
                marks = _placed(source, image, list(points.values()), boxes, in_order)
                drawings[image] = Drawing(image, marks, place)
    add_drawings(source, list(drawings.values()), _REMEDY)


def _drafts(task: Json, by_people: bool) -> list[Json]:
    """A task's annotations, or its predictions."""
    if by_people and "data" not in task:
        lists = [value for value in task.values() if isinstance(value, list)]
        values = [value for part in lists for value in part if isinstance(value, dict)]
        return [{"result": [{"value": value} for value in values]}] * bool(values)
    drafts = (
        task.get("annotations") or task.get("completions") if by_people else task.get("predictions")
    )
    return [d for d in drafts or () if isinstance(d, dict) and not d.get("was_cancelled")]


def _results(source: Source, task: Json, by_people: bool) -> list[Json] | None:
    """Of the annotation that is the ground truth, or else of the latest."""
    if not (drafts := _drafts(task, by_people)):
        source.skipped["tasks that nobody has labelled"] += 1
        return None
    if len(drafts) > 1:
        source.skipped["further annotations of a photo"] += len(drafts) - 1
    best = max(drafts, key=lambda d: (bool(d.get("ground_truth")), d.get("updated_at") or ""))
    return list(best["result"])


def _marks(source: Source, results: list[Json]) -> tuple[dict[str, _Mark], dict[str, _Mark]]:
    """The points and the boxes, by id. One mark may be spread over several results."""
    marks: dict[str, _Mark] = {}
    for index, result in enumerate(results):
        if "from_id" in result:
            marks.setdefault(result["from_id"], _Mark()).links.add(result["to_id"])
            marks.setdefault(result["to_id"], _Mark()).links.add(result["from_id"])
        else:
            mark = marks.setdefault(result.get("id") or f"#{index}", _Mark())
            mark.value |= result | result["value"]
            mark.links |= {mark.value["parentID"]} if mark.value.get("parentID") else set()
    placed = {k: m for k, m in marks.items() if "x" in m.value and "radiusX" not in m.value}
    if len(placed) < len(marks):
        source.unread["marks other than points and boxes"] = None
    boxes = {key: mark for key, mark in placed.items() if "height" in mark.value}
    for (before, earlier), (_, mark) in itertools.pairwise(placed.items()):
        mark.after = before if before in boxes else earlier.after
    return {key: mark for key, mark in placed.items() if key not in boxes}, boxes


def _image(source: Source, task: Json, marks: list[_Mark]) -> Path:
    """No address is fetched: a photo is looked for by its last parts, as any other is."""
    if video := (task.get("meta") or {}).get("video"):  # as sleap-io writes it
        name, frame = video["filename"], int(video["frame_idx"])
        if isinstance(name, list):
            return source.image(name[frame])
        return source.image(name if _is_photo(name) and not frame else str(FrameName(name, frame)))
    texts = [text for text in task.get("data", task).values() if isinstance(text, str)]
    photos = [name for name in map(_local_name, texts) if _is_photo(name)]
    if len(set(photos)) != 1:
        raise ValueError(f"its data name {len(photos)} photos, and must name one")
    path = PurePosixPath(photos[0])
    names = [photos[0], str(path.with_name(_UPLOADED.sub("", path.name)))]
    size = [marks[0].value.get(f"original_{side}") for side in ("height", "width")] if marks else ()
    return source.image(next((name for name in names if source.find(name)), names[0]), size=size)


def _local_name(address: str) -> str:
    if "://" not in address and not address.startswith("/data/"):
        return address
    parts = urlsplit(address)
    return parse_qs(parts.query).get("d", [unquote(parts.path)])[0]


def _is_photo(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in SUFFIXES


def _placed(
    source: Source, image: Path, points: list[_Mark], boxes: dict[str, _Mark], in_order: bool
) -> list[Mark]:
    """In pixels. Points that have no names are `in_order`, each specimen's after its box.

    Label Studio's import of COCO marks points as hidden.
    """
    if not points and not boxes:
        return []
    stated = [[*points, *boxes.values()][0].value.get(f"original_{s}") for s in ("width", "height")]
    gain = np.array(stated if all(stated) else source.size(image)[::-1], float) / 100
    marks = [Mark(box.name, (box.corners * gain).ravel(), key) for key, box in boxes.items()]
    told = any(point.value.get("hidden") for point in points)
    for point in points:
        owners = list(point.links & set(boxes))
        owners = owners or ([point.after] if in_order and point.after else [])
        owners = owners or [*boxes] * (len(boxes) == 1)
        if len(owners) > 1:
            raise ValueError(f"its point {point.name} is in {len(owners)} boxes: {_REMEDY}")
        place, hidden = point.numbers("x", "y") * gain, bool(point.value.get("hidden"))
        place = place * np.nan if hidden and not place.any() else place
        visible = float(not hidden) if told else np.nan
        marks.append(Mark(point.name, place, next(iter(owners), None), visible))
    return marks
