"""A loaded model: check the input, fit, and report."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from . import archive
from .atomic import StrPath
from .blueprint import Blueprint, place, whole_photo_box
from .cascade import Cascade, Fit
from .inputs import as_boxes, as_image, as_starts
from .records import Array
from .reporter import Reporter
from .result import Landmarks
from .search import Engine, search


class Model:
    """Finds landmarks. It never changes, so threads may share it; it also pickles and copies."""

    def __init__(
        self,
        blueprint: Blueprint,
        path: StrPath | None = None,
        make_engine: Callable[[Cascade], Engine] | None = None,
    ) -> None:
        self.blueprint, self.path = blueprint, None if path is None else Path(path)
        self.scheme, self.info = blueprint.scheme, blueprint.info
        self.kind = blueprint.cascade.variant
        self.whole_photo = blueprint.whole_photo
        self._make_engine = make_engine
        self.engine = make_engine(blueprint.cascade) if make_engine else blueprint.cascade
        self.backend = "numpy" if isinstance(self.engine, Cascade) else "numba"
        self._offset = complex(*blueprint.offset)
        self._reporter = getattr(self.engine, "reporter", Reporter)(blueprint)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.blueprint, self.path, self._make_engine)

    def __repr__(self) -> str:
        return f"<nforest {self.kind} model of {len(self.scheme)} landmarks, on {self.backend}>"

    def save(self, path: StrPath) -> None:
        archive.write(path, self.kind, self.blueprint)

    def predict(
        self, image: Any, boxes: Any = None, *, start: Any = None, box_format: str = "xyxy"
    ) -> Landmarks:
        """Fit a shape in each box, (4,) or (N, 4), or from each `start`, (L, 2) or (N, L, 2).

        `image` is grey, RGB, BGR or RGBA; uint8, uint16 or floats. Only a model trained on whole
        photos needs neither boxes nor a start.
        """
        pixels = as_image(image)
        if start is None:
            starts = place(
                self.blueprint.cascade.mean, self._offset, self._boxes(pixels, boxes, box_format)
            )
        elif boxes is None:
            starts = as_starts(start, self.blueprint.cascade.mean, pixels)
        else:
            raise ValueError("give boxes or start, not both")
        return self._fit([pixels] * len(starts), starts)

    def predict_batch(
        self, images: Sequence[Any], boxes: Any = None, threads: int = 1, box_format: str = "xyxy"
    ) -> list[Landmarks]:
        """One result for each image. `boxes[i]` holds the boxes of `images[i]`."""
        if not isinstance(threads, int | np.integer) or threads < 1:
            raise ValueError(f"threads is {threads!r}: use a whole number from 1 up")
        boxes = [None] * len(images) if boxes is None else boxes
        if len(boxes) != len(images):
            raise ValueError(f"{len(images)} images but {len(boxes)} sets of boxes: give one each")
        owners, rows, ends = [], [], [0]
        for index, (image, given) in enumerate(zip(images, boxes, strict=True)):
            try:
                pixels = as_image(image)
                rows += self._boxes(pixels, given, box_format)
            except (TypeError, ValueError) as error:
                raise type(error)(f"image {index}: {error}") from None
            owners += [pixels] * (len(rows) - ends[-1])
            ends.append(len(rows))

        def fit(part: slice) -> Landmarks:
            starts = place(self.blueprint.cascade.mean, self._offset, rows[part])
            return self._fit(owners[part], starts)

        if threads == 1 or len(rows) < 2:
            return _split(fit(slice(None)), ends)
        with ThreadPoolExecutor(threads) as pool:
            parts = list(pool.map(fit, _shrinking_parts(len(rows), threads)))
        return _split(Landmarks.join(parts), ends)

    def _boxes(self, pixels: Array, boxes: Any, box_format: str) -> list[list[float]]:
        if boxes is not None:
            return as_boxes(boxes, box_format, pixels)
        if self.whole_photo:
            return [whole_photo_box(*pixels.shape[:2])]
        raise ValueError("this model needs boxes (for faces, nforest.detect finds them) or start=")

    def _fit(self, images: list[Array], starts: Array) -> Landmarks:
        if len(starts) == 0:
            verdicts = np.empty((0, 1 + 2 * len(self.scheme)), np.float32)
            composition = np.empty((0, self.blueprint.cascade.domains), np.float32)
            return self._result(Fit(starts, verdicts, composition))
        return self._result(search(self.blueprint, self.engine, images, starts))

    def _result(self, fit: Fit) -> Landmarks:
        found: Landmarks | None = self._reporter(fit)
        if found is None:
            raise ValueError(f"the model {self.path} gave non-finite points: its file is damaged")
        return found


def _split(found: Landmarks, ends: list[int]) -> list[Landmarks]:
    """The rows between each pair of ends. No thread shares this work, and `take` is slower."""
    spans = list(itertools.starmap(slice, itertools.pairwise(ends)))
    arrays = found.points, found.confidence, found.error, found.visibility, found.composition
    columns = [[None if array is None else array[span] for span in spans] for array in arrays]
    return list(map(Landmarks, *columns, itertools.repeat(found.scheme)))


def _shrinking_parts(count: int, threads: int) -> list[slice]:
    """Large parts first, so that there are few; small ones last, so that threads end together."""
    ends, least = [0], min(4, -(-count // threads))
    while ends[-1] < count:
        ends.append(ends[-1] + max(least, (count - ends[-1]) // (2 * threads)))
    return [slice(*span) for span in itertools.pairwise(ends)]
