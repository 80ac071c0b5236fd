"""What every reader works with: the file's text, its photos, what it gave, and its bad records."""

import contextlib
import dataclasses
import functools
import io
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime import limits
from ...runtime.records import Array
from .. import frame_names, images, origins
from ..dataset import Region, Sample, as_region, missing_photo
from ..file_names import printable
from ..naming import by_name
from ..origins import Lookup, Marked, Origin
from ..samples import PER_POINT
from ..schemes import numbered
from ..video.stills import expect
from ..video.writer import is_drawn
from .photo_search import PhotoSearch, Resizing
from .placeholders import Placeholders
from .text import check_count, contents, decoded, number

_NO_POINT = "records with no labelled point"
_SPLIT = re.compile(
    r"(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?:[ _-]?(?:set|20\d\d))?"
)
_AFTER_VIDEO = re.compile(r"(DLC|DeepCut)[_a-zA-Z].*")  # in the name of a video's results


@dataclass(frozen=True)
class Options:
    """What a label file cannot say about itself."""

    images: str | Path | None = None  # the folder of the photos, if it is not the file's own
    y_up: bool = False  # CSV: y counts from the bottom of the photo
    label: str | None = None  # the label, category, class, individual or track to read
    unlabelled_hidden: bool | str = True  # an empty point is hidden if its format says, or "always"
    skip_missing: bool = False  # leave out the labels of photos that are not found
    rescale: bool = False  # move labels that were made at another size onto their photos
    ignore_sizes: bool = False  # or take them as they are
    page: int | None = None  # of photos that have several, from 0
    boxes_only: bool = False  # points are not needed, and every specimen is a region
    by_position: bool = False  # pair landmarks in order where their names differ
    accept_predictions: bool = False  # let training and scoring take unconfirmed ones for labels

    def __post_init__(self) -> None:
        if self.rescale and self.ignore_sizes:
            raise ValueError("labels cannot be both rescaled and left as they are: choose one")
        if self.unlabelled_hidden not in (True, False, "always"):
            raise ValueError(
                f"unlabelled_hidden is {self.unlabelled_hidden!r}: use true, false or always"
            )


class Source:
    """A label file that is being read. Readers `add` samples inside `record` blocks."""

    def __init__(self, path: Path, options: Options, search: PhotoSearch | None = None) -> None:
        self.path, self.options = path, options
        self.samples: list[Sample] = []
        self.regions: list[Region] = []
        self.backgrounds: list[Path] = []
        self.names: Sequence[str] | None = None
        self.from_one = False  # whether the names are a table's own numbers
        self.mirror: tuple[int, ...] | None = None  # where the file pairs left and right
        self.edges: Sequence[tuple[str, str]] = ()
        self.scheme: str | None = None  # where the format itself settles it
        self.empty_is_hidden = False  # whether its labellers leave out what they cannot see
        self.problems: list[str] = []
        self.skipped: Counter[str] = Counter()
        self.counted: Counter[str] = Counter()  # records that were read in a way worth telling
        self.notes: list[str] = []
        self.doubt: str | None = None  # about its text, which may explain its problems too
        self.unread: dict[str, None] = {}  # what the file holds and a sample does not, in order
        self.missing: dict[Path, None] = {}  # photos that have labels and were not found
        self.files = [path]  # all that it rests on
        self.splits: dict[str, set[Path]] = {}
        self.frames: Counter[str] = Counter()  # of each video, that a table of tracks covers
        self.individuals: dict[str, None] = {}
        self.image_ids: dict[Path, int | str] = {}
        self.category_ids: dict[str, int | str] = {}
        self.stated: Lookup | None = None  # the origins that the file, or its record, gives
        self._search, self.home = search or PhotoSearch(), Path(options.images or path.parent)
        self._absent: set[Path] = set()
        self._videos: dict[str, tuple[Path, bool]] = {}
        self._resizings: dict[Path, Resizing | None] = {}
        self._placeholders = Placeholders()
        self._assumed = Origin()
        self._where = str(path)
        if path.stat().st_size > limits.LABEL_BYTES and path.suffix.lower() != ".slp":  # frames too
            raise ValueError(f"{path} is over {limits.LABEL_BYTES:,} bytes: split it")

    @functools.cached_property
    def text(self) -> str:
        return self.text_of(self.path)

    def text_of(self, file: Path) -> str:
        text, doubt = decoded(contents(file))
        self.doubt = self.doubt or (doubt and f"{file} {doubt}")
        return io.StringIO(text, newline=None).read()

    @contextlib.contextmanager
    def record(self, place: str = "", file: Path | None = None) -> Iterator[None]:
        """Note what goes wrong in one record, and go on to the next. It may be in another file."""
        self._where = f"{file or self.path}, {place}" if place else str(file or self.path)
        where = self._where
        try:
            yield
        except KeyError as error:
            self.problems.append(f"{where}: it has no {error}")
        except (ValueError, OSError) as error:
            self.problems.append(f"{where}: {error}")
        except RecursionError:
            self.problems.append(f"{where}: it nests too deeply to be a label file")
        except (TypeError, IndexError, AttributeError, OverflowError) as error:
            self.problems.append(f"{where}: it is not laid out as this format requires ({error})")

    def find(self, name: str) -> Path | None:
        """The photo of this name, if there is one. The name need not have a suffix."""
        return self._search.find(self.home, name)

    def photo_named(self, stem: str) -> str | None:
        """The name to give `image` for a photo with any suffix, if there is one."""
        return next((name for name in (f"{stem}.jpg", stem) if self.find(name)), None)

    def image(self, name: str, subset: str = "", size: Sequence[Any] = ()) -> Path:
        """The photo that a record names. `size` is the height and width that the file gives it."""
        frame = frame_names.parsed(name)
        if frame and (frame.file in self._videos or not self.find(name)):
            path, found = self._frame(frame)
        else:
            path, found = self._search.claim(self.home, name, subset)
        if not found:
            self._absent.add(path)
        elif size and path not in self._resizings and not self.options.ignore_sizes:
            self._resizings[path] = resizing = _resizing(path, size)
            if resizing and (resizing.rotated or not self.options.rescale):
                raise ValueError(resizing.complaint(path))
            if resizing:
                self.counted["photos whose labels were rescaled"] += 1
        return path

    def video_home(self, name: str) -> Path | None:
        """The folder from which a video is found. It may have been moved into `videos`."""
        homes = (self.home, self.home / "videos", self.home.parent / "videos")
        return next((home for home in homes if self._search.find(home, name)), None)

    def own_video(self) -> str:
        """That of a table of results: the images option, or else by its record or its name."""
        if self.options.images and os.path.isfile(self.options.images):
            return os.path.abspath(self.options.images)
        stem = _AFTER_VIDEO.sub("", self.path.stem) or self.path.stem
        names = [stem] * bool(Path(stem).suffix) + [stem + s for s in frame_names.VIDEO_SUFFIXES]
        recorded = origins.tracked_video(origins.read_record(origins.record_of(self.path)))
        names = [recorded, *names] if recorded else names
        files = {n: self._search.find(home, n) for n in names if (home := self.video_home(n))}
        plain = (name for name, file in files.items() if file and not is_drawn(file))
        if name := next(plain, None):
            return name
        name = recorded or next(iter(files), f"{stem}.mp4")
        if name in files:
            self.notes.append(
                f"{files[name]} has nforest's landmarks drawn on its frames: give the original "
                "video as --images"
            )
        return name

    def _frame(self, name: frame_names.FrameName) -> tuple[Path, bool]:
        if name.file not in self._videos:
            home = self.video_home(name.file) or self.home
            self._videos[name.file] = self._search.claim(home, name.file)
        file, found = self._videos[name.file]
        expect(name := name._replace(file=str(file)))
        return Path(str(name)), found

    def size(self, image: Path) -> tuple[int, int]:
        """The height and width of a photo, for labels that cannot be placed without them."""
        if image not in self._absent:
            return images.image_size(image)
        if self.options.skip_missing:
            return 1, 1
        raise missing_photo(image)

    @property
    def maker(self) -> str:
        """The teacher of predictions that name none."""
        return f"the model that made {printable(self.path.name)}"

    def note_predictions(self, unconfirmed: bool = True) -> None:
        """All that it holds are a model's, unless it states otherwise."""
        self._assumed = Origin(self.maker, unconfirmed=unconfirmed)

    def note_classes(self, names: Sequence[str]) -> None:
        if len(names) > 1:
            self.notes.append(
                f"read the classes {', '.join(names)} as one set, as they have the same "
                "landmarks: the label option picks one"
            )

    def covers(self, image: Path, *individuals: str) -> None:
        """A table of results has a place for these, whether or not they were found."""
        self.individuals |= dict.fromkeys(filter(None, individuals))
        if frame := frame_names.in_video(image):
            self.frames[frame.video] = max(self.frames[frame.video], frame.number + 1)

    def name_landmarks(self, names: Sequence[str]) -> None:
        """Numbers that count from 1 are the file's own, and are kept."""
        self.names = list(names) or None
        self.from_one = tuple(names) == numbered(len(names) + 1)[1:]

    def put_in_split(self, image: Path, *names: str) -> None:
        """The first of the names that is a split's counts. Other names divide nothing."""
        if split := next(filter(None, map(split_named, names)), None):
            self.splits.setdefault(split, set()).add(image)

    def flipped(self, points: Array, image: Path) -> Array:
        """Points whose y counts up from the photo's bottom row."""
        if image in self._absent:
            if self.options.skip_missing:
                return points
            raise missing_photo(image)
        resizing = self._resizings.get(image)
        return flip_y(points, (resizing.stated if resizing else images.image_size(image))[0])

    def add(
        self,
        image: Path,
        points: Any,
        box: Any = None,
        written: Any = None,
        named: Sequence[str] = (),
        **fields: Any,
    ) -> None:
        """A specimen. `written` are its points as the file has them, if they were converted.

        `named` are their names, if its class may have the file's landmarks in another order.
        """
        array = _checked_points(points)
        if np.isnan(array).all():
            origin = Origin(**{key: fields[key] for key in Origin._fields if key in fields})
            self.add_region(image, box, _NO_POINT, origin=origin, category=fields.get("category"))
            return
        box = None if box is None else _checked_box(box)
        if box is not None and _is_empty(box):
            self.counted["empty boxes, which give way to their points"] += 1
            box = None
        if not self._has_photo(image):
            return
        if named and len(named) == len(array) and list(named) != self.names:
            order = by_name(named, self.names or (), ("its class", "the file"))
            array = array[order]
            fields |= {k: fields[k][order] for k in PER_POINT if fields.get(k) is not None}
        written = array if written is None else np.reshape(written, (-1, 2))
        self._placeholders.note(len(self.samples), written)
        if resizing := self._resizings.get(image):
            array, box = resizing.points(array), None if box is None else resizing.box(box)
            fields["scale"] = fields.get("scale") and resizing.scale(fields["scale"])
            if [fields.pop(name) for name in ("depth", "surface") if name in fields]:
                self.counted["records that lost their depth in rescaling"] += 1
        fields["scale"] = fields.get("scale") or images.stated_scale(image)
        page = self.options.page
        self.samples.append(Sample(image, array, box, where=self._where, page=page, **fields))

    def add_region(
        self,
        image: Path,
        box: Any,
        kind: str,
        ignore: bool = False,
        roll: float | None = None,
        origin: Origin = Origin(),  # noqa: B008
        category: str | None = None,
    ) -> None:
        """A specimen with no points. Unless only boxes are wanted, it is a skipped `kind`."""
        corners = np.array(box if box is not None else [], float)
        usable = _is_box(corners) and not _is_empty(corners)
        if not self.options.boxes_only or not usable:
            self.skipped["records with no box" if self.options.boxes_only else kind] += 1
        if usable and self._has_photo(image):
            resizing = self._resizings.get(image)
            corners = resizing.box(corners) if resizing else corners
            region = Region(image, corners, ignore, roll, page=self.options.page, category=category)
            self.regions.append(origin.on(region))

    def add_background(self, image: Path) -> None:
        """A photo with no specimen. One that is missing has no labels to lose, and is left out."""
        if image not in self._absent:
            self.backgrounds.append(image)
        elif self.options.boxes_only:
            self.skipped["missing photos with nothing in them"] += 1

    def _has_photo(self, image: Path) -> bool:
        if image in self._absent and self.options.skip_missing:
            self.skipped["records whose photo is missing"] += 1
            return False
        if image in self._absent:
            self.missing[image] = None
        return True

    def finish(self) -> None:
        """Settle what only the whole file shows."""
        gone = self._placeholders.missing(self.samples, self.counted)
        for row in sorted(gone, reverse=True):
            self._unlabel(row, gone[row])
        wanted = self.options.unlabelled_hidden
        if wanted == "always" or (wanted and self.empty_is_hidden):
            self.samples = list(map(_with_empty_hidden, self.samples))
        self._settle_origins()
        self._to_pixels(origins.read_record(origins.record_of(self.path)))

    def _to_pixels(self, record: dict[str, Any]) -> None:
        """`track` can write millimetres, and its record then says how many pixels each was."""
        if gain := (record.get("settings") or {}).get("pixels_per_mm"):
            aspect = record.get("aspect") or 1
            gains, scale = np.array([gain / aspect, gain]), 1 / gain if aspect == 1 else None
            self.samples = [
                dataclasses.replace(s, points=s.points * gains, scale=scale) for s in self.samples
            ]
            self.notes.append(f"{self.path} is in millimetres, which were read as {gain:g} pixels")

    def _settle_origins(self) -> None:
        if not self.stated:
            self.stated, records = origins.beside(self.path)
            self.files += records
        self.samples = [self._with_origin(sample) for sample in self.samples]
        self.regions = [self._with_origin(region) for region in self.regions]

    def _with_origin(self, marked: Marked) -> Marked:
        if marked.teacher or marked.terms:
            return marked
        if self.stated:
            return self.stated(marked.image_path, self.path).on(marked)
        scored = isinstance(marked, Sample) and is_scored(marked)
        return self._assumed.merged(Origin(self.maker if scored else None)).on(marked)

    def _unlabel(self, row: int, gone: Array) -> None:
        sample = self.samples[row]
        sample.points[gone] = np.nan
        if not sample.labelled.any():
            del self.samples[row]
            self.skipped[_NO_POINT] += 1
            if sample.labelled_box is not None:
                self.regions.append(as_region(sample))
        elif sample.visible is not None:
            visible = np.where(gone & (sample.visible == 1), np.nan, sample.visible)
            self.samples[row] = dataclasses.replace(sample, visible=visible)


def split_named(name: str) -> str | None:
    """The split that a name such as Train, valid or val2017 stands for."""
    match = _SPLIT.fullmatch(name.strip().lower())
    return match[match.lastindex or 0] if match else None


def is_scored(sample: Sample) -> bool:
    """A person's points have likelihoods of 0 and 1, if any."""
    return sample.likelihood is not None and bool((sample.likelihood % 1 > 0).any())


def _with_empty_hidden(sample: Sample) -> Sample:
    """A model's points have their likelihoods to tell it."""
    if is_scored(sample):
        return sample
    return dataclasses.replace(sample, visible=1.0 * (sample.labelled & ~sample.hidden))


def flip_y(points: Array, height: int) -> Array:
    return points * (1, -1) + (0, height - 1)


def _resizing(image: Path, size: Sequence[Any]) -> Resizing | None:
    """None if the sizes agree, or if either is not known. Decoding reports a bad photo."""
    try:
        height, width = (round(number(str(side), decimal_comma=True)) for side in size)
        with images.open_photo(image) as photo:
            agree = min(height, width) <= 0 or (height, width) == photo.size
            return None if agree else Resizing((height, width), photo)
    except (OSError, ValueError, ModuleNotFoundError):
        return None


def _checked_points(points: Any) -> Array:
    array = np.array(points, float).reshape(-1, 2)
    check_count(len(array))
    missing = np.isnan(array)
    if (missing[:, 0] != missing[:, 1]).any():
        point = int((missing[:, 0] != missing[:, 1]).argmax()) + 1
        raise ValueError(f"point {point} has only one of x and y: fill both or empty both")
    if (np.abs(array) > limits.COORDINATE).any():
        raise ValueError(f"a coordinate is beyond {limits.COORDINATE:,}")
    return array


def _checked_box(box: Any) -> Array:
    if not _is_box(corners := np.array(box, float)):
        raise ValueError(f"its box is not four numbers within ±{limits.COORDINATE:,}")
    return corners


def _is_box(box: Array) -> bool:
    return box.shape == (4,) and bool(np.abs(box).max() < limits.COORDINATE)


def _is_empty(box: Array) -> bool:
    return bool((box[2:] <= box[:2]).any())
