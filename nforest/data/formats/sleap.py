"""SLEAP's .slp, through sleap-io. Frames lie in videos, in image files, or in the file itself."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...extras import require_extra
from .. import origins
from ..dataset import Dataset
from ..frame_names import FrameName
from ..images import READABLE, image_size
from ..origins import Origin
from . import sleap_writer
from .source import Source
from .text import check_count

_HDF5 = (".h5", ".hdf5", ".slp")


def read(source: Source) -> None:
    labels = _loaded(source.path)
    skeleton, track = _chosen(labels, source.options.label)
    source.names = [name.strip() for name in skeleton.node_names]
    check_count(len(source.names))
    source.mirror = _mirror(skeleton)
    source.empty_is_hidden = True  # a node that is not visible has a place that nobody chose
    source.edges = [(source.names[a], source.names[b]) for a, b in skeleton.edge_inds]
    origin_of = _Origins(source, labels)
    order = {id(video): place for place, video in enumerate(labels.videos)}
    for frame in sorted(labels.labeled_frames, key=lambda f: (order[id(f.video)], f.frame_idx)):
        with source.record(f"video {order[id(frame.video)] + 1}, frame {frame.frame_idx}"):
            _add_frame(source, frame, skeleton, track, origin_of)
    if not origin_of.by_people and not track:
        source.individuals = dict.fromkeys(one.name for one in labels.tracks)


class _Origins:
    """What a file says of who made its instances, or else what it shows."""

    def __init__(self, source: Source, labels: Any) -> None:
        listed = labels.provenance.get("origins")
        self._stated, self._file = origins.lookup(listed or []), source.path
        self.by_people = any(frame.user_instances for frame in labels.labeled_frames)
        self.is_joined = any(not Origin.from_entry(entry).teacher for entry in listed or ())
        # `predict` wrote it, in a release that kept no origins
        usable = listed is None and labels.provenance.get("source_software") == "nforest"
        usable &= not labels.suggestions and all(map(_is_photos, labels.videos))
        self._assumed = Origin(source.maker, unconfirmed=not usable)

    def __call__(self, image: Path, predicted: bool) -> Origin:
        """A person's correction of a model's points keeps that model's terms."""
        stated = self._stated(image, self._file)
        if not predicted:
            return Origin(terms=stated.terms)
        return stated if stated.teacher else self._assumed.merged(stated)


def _is_photos(video: Any) -> bool:
    return isinstance(video.filename, list) or Path(video.filename).suffix.lower() in READABLE


def has_peoples_labels(path: Path) -> bool:
    """False for what is not a SLEAP file."""
    with contextlib.suppress(ValueError):
        return any(frame.user_instances for frame in _loaded(path).labeled_frames)
    return False


def _loaded(path: Path) -> Any:
    """Videos stay closed: sleap-io would fetch those that the file names by a URL."""
    require_extra("lab", "sleap_io")
    import sleap_io

    try:
        return sleap_io.load_slp(str(path.absolute()), open_videos=False)
    except (OSError, KeyError, IndexError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise ValueError(f"it is damaged, or is not a SLEAP file ({cause})") from None


def _chosen(labels: Any, wanted: str | None) -> tuple[Any, str | None]:
    """The skeleton to read, and the track if only one is wanted."""
    used = {id(i.skeleton): i.skeleton for frame in labels.labeled_frames for i in frame.instances}
    skeletons = list(used.values()) or labels.skeletons[:1]
    if not skeletons:
        raise ValueError("it has no skeleton, and no labelled points")
    if named := [skeleton for skeleton in skeletons if wanted and skeleton.name == wanted]:
        return named[0], None
    if len(skeletons) > 1:
        names = ", ".join(str(skeleton.name) for skeleton in skeletons)
        raise ValueError(f"it has the skeletons {names}: choose one with the label option")
    tracks = [track.name for track in labels.tracks]
    if wanted and wanted not in tracks:
        raise ValueError(f"it has no track {wanted!r} (its tracks: {', '.join(tracks) or 'none'})")
    return skeletons[0], wanted


def _mirror(skeleton: Any) -> tuple[int, ...] | None:
    mirror = list(range(len(skeleton.nodes)))
    for first, second in skeleton.symmetry_inds:
        if {mirror[first], mirror[second]} != {first, second}:
            raise ValueError("a node is in two of its skeleton's symmetries: remove one in SLEAP")
        mirror[first], mirror[second] = second, first
    return tuple(mirror) if skeleton.symmetry_inds else None


def _add_frame(
    source: Source, frame: Any, skeleton: Any, track: str | None, origin_of: _Origins
) -> None:
    """Beside people's labels, predictions count only if they were written there as labels."""
    instances, spare = frame.user_instances, frame.unused_predictions
    predicted = not instances and (origin_of.is_joined or not origin_of.by_people)
    if predicted:
        instances, spare = frame.predicted_instances, ()
    if not instances and not frame.is_negative and origin_of.by_people:
        source.skipped.update(["frames with only predictions"] * bool(frame.predicted_instances))
        return
    image = _image(source, frame)
    origin = origin_of(image, predicted)
    if not origin_of.by_people:
        source.covers(image)
    if not instances and frame.is_negative:
        source.add_background(image)
        return
    if origin.unconfirmed and origin_of.by_people:
        source.skipped["frames with only predictions"] += 1
        return
    for instance in instances:
        name = instance.track.name if instance.track else None
        if instance.skeleton is not skeleton or track not in (None, name):
            source.skipped["instances of other tracks or skeletons"] += 1
        else:
            fields = _fields(instance) | origin._asdict()
            source.add(image, instance.numpy(), individual=name, **fields)
    for instance in spare:
        points = instance.numpy()
        if len(points := points[np.isfinite(points).all(1)]):  # an animal may well be there
            box = [*points.min(0), *points.max(0)]
            source.add_region(image, box, "predictions that nobody confirmed", ignore=True)


def _fields(instance: Any) -> dict[str, Any]:
    if not hasattr(instance, "score"):
        return {}
    shows, score = np.isfinite(instance.numpy()).all(1), float(instance.score)
    return {
        "visible": None if shows.all() else shows * 1.0,
        "confidence": score if np.isfinite(score) else None,
        "likelihood": np.array(instance.points["score"], float),
    }


def _image(source: Source, frame: Any) -> Path:
    video, number = frame.video, int(frame.frame_idx)
    facts = video.backend_metadata
    if facts.get("crop"):
        raise ValueError("its video is a crop of another: save it as a package with its frames")
    shape = facts.get("shape") or ()
    if isinstance(video.filename, list):
        return _photo(source, video.filename[number], shape[1:3])
    if Path(video.filename).suffix.lower() in READABLE and shape[:1] in ([1], ()) and not number:
        return _photo(source, video.filename, shape[1:3])
    part = facts.get("dataset") or "" if video.filename.lower().endswith(_HDF5) else ""
    name = FrameName(video.filename, number, part.removesuffix("/video"))
    return source.image(str(name), size=shape[1:3])


def _photo(source: Source, name: str, first: Sequence[int]) -> Path:
    """The file gives only the first photo's size, which still shows if an EXIF turn was ignored."""
    turned = False
    with contextlib.suppress(OSError, ValueError):
        turned = image_size(source.image(name)) == tuple(first)[::-1]
    return source.image(name, size=first if turned else ())


def write(dataset: Dataset, path: Path) -> None:
    sleap_writer.write(dataset, path)
