"""One labelled specimen, or one box with no points, in one photo."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

import numpy as np

from ..runtime.records import Array
from . import images as files
from .frame_names import in_video, video_and_frame

PER_POINT = ("points", "visible", "likelihood", "depth")  # the fields with a row for each landmark


@dataclass(frozen=True, eq=False)
class Sample:
    """One specimen in one photo. Points are (x, y), 0-based, with y down.

    Attributes:
        image_path: The photo's file. For a photo in memory, a made-up name that no other has.
            Frame 12 of a video is `clip.mp4#12`, which `read_image` opens as a photo.
        points: (L, 2), NaN where a landmark is unlabelled.
        labelled_box: x0, y0, x1, y1, if the labels give a box.
        visible: (L,) 1 or 0, and NaN where that is not known. None if the labels do not say.
        id: The specimen's name. Samples that share one stay on one side of a split.
        scale: The user's units per pixel.
        yaw: In degrees, positive when a face looks to the image's left.
        source: The photo that this one was made from, if that is known.
        where: The file and the line or record that it came from, for messages.
        confidence: Of a prediction, the probability that it fits well.
        pixels: The photo, if it is in memory and not in a file.
        page: Which page to read, from 0, if the file has several.
        size: The photo's height and width, if they are known without opening it.
        individual: Which of the animals in a video this is, as DeepLabCut names them.
        comment: Free text, as in a TPS file.
        curves: The number of points in each TPS curve. They are the last of `points`.
        likelihood: (L,) of a prediction, how far to trust each point, from 0 to 1.
        depth: (L,) how far each point lies from the camera, in pixels, from any one plane.
        surface: (K, 3) x, y and such a depth, of places on the specimen that the camera sees.
        teacher: The model that made these labels, if they are model-labelled.
        terms: The terms of use of these labels, which pass to a model that learns from them.
        unconfirmed: Whether they are predictions that wait for a person to check them. Training
            and scoring refuse those, unless `accept_predictions` is set.
        category: The specimen's class, where the labels name one, as COCO's and YOLO's do.
    """

    image_path: Path
    points: Array
    labelled_box: Array | None = None
    visible: Array | None = None
    id: str | None = None
    scale: float | None = None
    yaw: float | None = None
    source: str | None = None
    where: str = ""
    confidence: float | None = None
    _: KW_ONLY
    pixels: Array | None = field(default=None, repr=False)
    page: int | None = None
    size: tuple[int, int] | None = None
    individual: str | None = None
    comment: str | None = None
    curves: tuple[int, ...] | None = None
    likelihood: Array | None = None
    depth: Array | None = field(default=None, repr=False)
    surface: Array | None = field(default=None, repr=False)
    teacher: str | None = None
    terms: str | None = field(default=None, repr=False)
    unconfirmed: bool = False
    category: str | None = None

    @property
    def video(self) -> Path | None:
        """The video that the photo comes from, if its name tells it.

        For DeepLabCut's `labeled-data/VIDEO/img0012.png`, the folder stands for the video.
        """
        return video_and_frame(self.image_path)[0]

    @property
    def frame(self) -> int | None:
        """The photo's number in `video`, from 0."""
        return video_and_frame(self.image_path)[1]

    @property
    def labelled(self) -> Array:
        """(L,) whether each landmark has a place."""
        return np.asarray(np.isfinite(self.points).all(1))

    @property
    def hidden(self) -> Array:
        """(L,) whether each landmark is known to be covered, or is predicted outside the photo."""
        marks = [values == 0 for values in (self.visible, self.likelihood) if values is not None]
        return np.asarray(np.any([np.zeros(len(self.points), bool), *marks], axis=0))

    @property
    def box(self) -> Array:
        """x0, y0, x1, y1: the labels' box, or else one tight round the labelled points.

        Points that lie in one row or column of pixels get the square round them.
        """
        if self.labelled_box is not None:
            return self.labelled_box
        known = self.points[self.labelled]
        low, high = known.min(0), known.max(0)
        sides = high - low
        room = (sides.max() - sides) / 2 if sides.min() < 1 else 0
        return np.concatenate([low - room, high + room])

    def read_image(self) -> Array:
        """The photo's pixels, (H, W) or (H, W, C), whether they are in memory or in a file."""
        return _pixels(self)

    def image_size(self) -> tuple[int, int]:
        """The photo's height and width. Its pixels are not decoded."""
        if self.pixels is not None:
            return self.pixels.shape[0], self.pixels.shape[1]
        try:
            return self.size or files.image_size(self.image_path)
        except FileNotFoundError:
            raise missing_photo(self.image_path) from None


@dataclass(frozen=True, eq=False)
class Region:
    """A box that has no points. It shows a finder where a specimen is.

    Attributes:
        image_path: The photo's file, or its made-up name if it is in memory.
        box: x0, y0, x1, y1.
        ignore: Whether what is in it counts neither as found nor as missed, as a crowd does.
        roll: The specimen's turn in degrees, clockwise in the image, if the labels give it.
        pixels: The photo, if it is in memory and not in a file.
        page: Which page to read, from 0, if the file has several.
        teacher: The model that made it, if it is model-labelled.
        terms: Its terms of use, which pass to a finder that learns from it.
        unconfirmed: Whether it is a prediction that waits for a person to check it.
        category: The specimen's class, where the labels name one.
    """

    image_path: Path
    box: Array
    ignore: bool = False
    roll: float | None = None
    _: KW_ONLY
    pixels: Array | None = field(default=None, repr=False)
    page: int | None = None
    teacher: str | None = None
    terms: str | None = field(default=None, repr=False)
    unconfirmed: bool = False
    category: str | None = None

    def read_image(self) -> Array:
        """The photo's pixels, (H, W) or (H, W, C), whether they are in memory or in a file."""
        return _pixels(self)


def _pixels(marked: Sample | Region) -> Array:
    if marked.pixels is not None:
        return marked.pixels
    try:
        return files.read_image(marked.image_path, marked.page)
    except FileNotFoundError:
        raise missing_photo(marked.image_path) from None


def missing_photo(path: Path) -> FileNotFoundError:
    frame = in_video(path)
    what, whose = (f"video {frame.file}", "its") if frame else (f"image {path}", "the photos'")
    return FileNotFoundError(
        f"the {what} is missing: name {whose} folder with --images, or leave its labels "
        "out with --skip-missing (data.images and data.skip_missing in training)"
    )


def with_landmarks(sample: Sample, order: list[int]) -> Sample:
    """A sample with some of its landmarks, or with all of them in another order."""
    fields = {name: getattr(sample, name) for name in PER_POINT}
    chosen = {name: values[order] for name, values in fields.items() if values is not None}
    return dataclasses.replace(sample, **chosen, curves=None)


def as_region(sample: Sample) -> Region:
    shared = ("pixels", "page", "teacher", "terms", "unconfirmed", "category")
    return Region(sample.image_path, sample.box, **{name: getattr(sample, name) for name in shared})


def joined_terms(texts: Iterable[str | None]) -> str | None:
    """Each line of some terms of use, once."""
    lines = (line for text in dict.fromkeys(texts) if text for line in text.splitlines())
    return "\n".join(dict.fromkeys(lines)) or None


class Problems(ValueError):
    """Every bad record of a file at once, one to a line."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = list(lines)
        heading = [f"{len(lines)} problems:"] if len(lines) > 1 else []
        super().__init__("\n  ".join(heading + self.lines))

    def __reduce__(self) -> tuple[type, tuple[list[str]]]:
        return Problems, (self.lines,)
