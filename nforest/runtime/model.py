"""A loaded model. It checks what the caller gives, and hands the whole job to an engine."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from . import archive, limits
from .atomic import StrPath
from .engine import Engine
from .finder.finder import MIN_SCORE, Finder, Query
from .finder.frozen import FrozenFinder
from .frames import as_complex
from .inputs import as_boxes, as_image, as_starts
from .records import Array
from .result import Landmarks
from .spec import ModelSpec, whole_photo_box


class Model:
    """Finds landmarks. It never changes, so threads may share it; it also pickles and copies.

    Get one from `nforest.load` or `nforest.train`. Its `path` names its file, and its `backend` is
    "c" or "numpy".
    """

    def __init__(
        self,
        spec: ModelSpec,
        path: StrPath | None = None,
        make_engine: Callable[[ModelSpec, Finder | None], Engine] | None = None,
        finder_type: Callable[[FrozenFinder], Finder] = Finder,
    ) -> None:
        self.spec, self.path = spec, None if path is None else Path(path)
        self.scheme, self.info = spec.scheme, spec.info
        self.kind, self.whole_photo = spec.kind, spec.whole_photo
        self.finder = finder_type(spec.finder) if spec.finder else None
        self._makers = make_engine, finder_type
        self._engine = (make_engine or Engine)(spec, self.finder)
        self.backend = self._engine.backend

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.spec, self.path, *self._makers)

    def __repr__(self) -> str:
        return f"<nforest {self.kind} model of {len(self.scheme)} landmarks, on {self.backend}>"

    def save(self, path: StrPath) -> None:
        """Write the model, with its finder, as one file for `nforest.load`."""
        archive.write(path, self.kind, self.spec)

    def find(
        self,
        image: Any,
        *,
        smallest: float | None = None,
        most: int | None = None,
        min_score: float | None = None,
        rotated: bool = False,
        part: tuple[int, int] = (0, 1),
        known: Any = None,
    ) -> Landmarks:
        """Every specimen in a photo, best first, each with its `score`.

        A whole-photo model that has no finder gives one shape unless the photo is blank, and its
        score is its confidence. Only `most` and `min_score` apply to it.

        Args:
            image: Grey, RGB, BGR or RGBA; uint8, uint16 or floats.
            smallest: The width in pixels to search down to. By default it is the finder's own,
                28 for faces, and more in a photo of over a megapixel, but never over 80.
            most: The most specimens to give.
            min_score: The lowest score to give: by default 0.5, or 0 where there is no finder.
            rotated: Look at every angle, and not only within 45 degrees of upright. It takes four
                times as long. A model whose labels face every way always does.
            part: `(i, n)` does only the i-th of n shares of the search, counting from 0. Together
                they cover it, and a specimen may show in more than one. A piece of a specimen may
                show too, with a low score, where a whole search would drop it for the specimen.
            known: Specimens to pass over: an earlier result, or its (N, L, 2) points.

        Raises:
            ValueError: If the model needs boxes and has no finder, or an argument is unusable.
        """
        if min_score is None:
            min_score = MIN_SCORE if self.finder else 0
        query, pixels = Query.checked(smallest, most, min_score, rotated, part), as_image(image)
        if self.finder is None:
            return self._whole(pixels, min_score).take(slice(most))
        found = self._engine.find(pixels, query, None if known is None else self._shapes(known))
        return found.take(slice(0)) if most == 0 else found

    def _whole(self, pixels: Array, min_score: float) -> Landmarks:
        boxes = self._boxes(pixels, None, "xyxy")
        found = self.predict(pixels, [] if (pixels == pixels[0, 0]).all() else boxes)
        found.score = found.confidence
        return found.take(found.score >= min_score)

    def _shapes(self, points: Any) -> Array:
        array, count = np.asarray(getattr(points, "points", points), np.float64), len(self.scheme)
        if array.size and (array.shape[-2:] != (count, 2) or not np.isfinite(array).all()):
            raise ValueError(f"known must be finite points of shape (N, {count}, 2)")
        if array.size > 2 * count * limits.BOXES:
            raise ValueError(f"known has over {limits.BOXES:,} shapes, which is the limit")
        return as_complex(array.reshape(-1, count, 2))

    def predict(
        self, image: Any, boxes: Any = None, *, start: Any = None, box_format: str = "xyxy"
    ) -> Landmarks:
        """Fit a shape in each box, (4,) or (N, 4), or from each `start`, (L, 2) or (N, L, 2).

        `image` is grey, RGB, BGR or RGBA; uint8, uint16 or floats. With neither boxes nor a
        start this is `find`, except that a whole-photo model always gives one shape.
        """
        pixels = as_image(image)
        if start is not None:
            if boxes is not None:
                raise ValueError("give boxes or start, not both")
            starts = as_starts(start, self.spec.cascade.mean, pixels)
            return self._engine.fit([pixels] * len(starts), starts, False)
        if self._searches(pixels, boxes, box_format):
            return self._best(pixels) if self.whole_photo else self.find(pixels)
        rows = self._boxes(pixels, boxes, box_format)
        return self._engine.fit_boxes([pixels] * len(rows), rows)

    def _searches(self, pixels: Array, boxes: Any, box_format: str) -> bool:
        """Whether the finder is needed, as no box says where a specimen is."""
        if not self.whole_photo:
            return boxes is None and self.finder is not None
        whole = [whole_photo_box(*pixels.shape[:2])]
        return self.spec.any_pose and self._boxes(pixels, boxes, box_format) == whole

    def _best(self, pixels: Array) -> Landmarks:
        """Exactly one shape, however unlikely it is."""
        for min_score in (None, 0):
            if len(found := self.find(pixels, most=1, min_score=min_score)):
                return found
        found = self._engine.fit_boxes([pixels], [whole_photo_box(*pixels.shape[:2])])
        return dataclasses.replace(found, score=np.zeros(1, np.float32))

    def predict_batch(
        self, images: Sequence[Any], boxes: Any = None, threads: int = 1, box_format: str = "xyxy"
    ) -> list[Landmarks]:
        """One result for each image. `boxes[i]` holds the boxes of `images[i]`, or is None."""
        if not isinstance(threads, int | np.integer) or threads < 1:
            raise ValueError(f"threads is {threads!r}: use a whole number from 1 up")
        if isinstance(images, np.ndarray) and (
            images.ndim < 3 or images.shape[-1] <= 4 > images.ndim
        ):
            raise ValueError(
                f"images has shape {images.shape}, like one image: use predict for that"
            )
        boxes = [None] * len(images) if boxes is None else boxes
        if len(boxes) != len(images):
            raise ValueError(f"{len(images)} images but {len(boxes)} sets of boxes: give one each")
        owners, rows, ends, unboxed = [], [], [0], {}
        for index, (image, given) in enumerate(zip(images, boxes, strict=True)):
            try:
                pixels = as_image(image)
                if self._searches(pixels, given, box_format):
                    unboxed[index] = pixels
                else:
                    rows += self._boxes(pixels, given, box_format)
            except (TypeError, ValueError) as error:
                raise type(error)(f"image {index}: {error}") from None
            owners += [pixels] * (len(rows) - ends[-1])
            ends.append(len(rows))
        results = _split(self._fit_boxes(owners, rows, threads), ends)
        if unboxed:
            with ThreadPoolExecutor(threads) as pool:
                for index, found in zip(
                    unboxed, pool.map(self.predict, unboxed.values()), strict=True
                ):
                    results[index] = found
        return results

    def _fit_boxes(self, owners: list[Array], rows: list[list[float]], threads: int) -> Landmarks:
        def fit(part: slice) -> Landmarks:
            return self._engine.fit_boxes(owners[part], rows[part])

        if threads == 1 or len(rows) < 2:
            return fit(slice(None))
        with ThreadPoolExecutor(threads) as pool:
            return Landmarks.join(list(pool.map(fit, _shrinking_parts(len(rows), threads))))

    def _boxes(self, pixels: Array, boxes: Any, box_format: str) -> list[list[float]]:
        if boxes is not None:
            return as_boxes(boxes, box_format, pixels)
        if self.whole_photo:
            return [whole_photo_box(*pixels.shape[:2])]
        raise ValueError(
            "this model has no finder, so it needs boxes or start=. To get one, train it again "
            "with `nforest train data.train=LABELS finder.train=true`"
        )

    def fit(
        self,
        images: Sequence[Any],
        starts: Array,
        posed: bool = False,
        previous: Array | None = None,
    ) -> Landmarks:
        """Fit a shape to each of N images, from the pose of each of (N, L) complex shapes.

        This is a tracker's step: `predict` takes boxes, and `nforest.train` trains. If the starts
        are `posed` well enough, an unsure fit is not tried again at other headings. Where heat maps
        are torn between two places, they take the one near the point in `previous`.
        """
        count = len(images) if isinstance(images, list | tuple) else -1
        starts = self._complex_shapes(starts, count)
        previous = None if previous is None else self._complex_shapes(previous, count)
        return self._engine.fit(list(map(as_image, images)), starts, bool(posed), previous)

    def _complex_shapes(self, shapes: Any, count: int) -> Array:
        wanted = count, len(self.scheme)
        if not (
            isinstance(shapes, np.ndarray) and shapes.dtype.kind == "c" and shapes.shape == wanted
        ):
            raise TypeError(
                f"fit takes a list of N images and (N, {len(self.scheme)}) complex shapes. "
                "For boxes, use model.predict(image, boxes); to train, use nforest.train"
            )
        if count and not abs(shapes).max() < limits.COORDINATE:
            raise ValueError("a shape has NaN, infinite or huge values: give each landmark a place")
        return shapes.astype(complex, copy=False)


def _split(found: Landmarks, ends: list[int]) -> list[Landmarks]:
    """The rows between each pair of ends. No thread shares this work, and `take` is slower."""
    spans = list(itertools.starmap(slice, itertools.pairwise(ends)))
    arrays = found.points, found.confidence, found.error, found.visibility, found.composition
    columns = [[None if array is None else array[span] for span in spans] for array in arrays]
    parts = list(map(Landmarks, *columns, itertools.repeat(found.scheme)))
    assert found.likelihood is not None and found.photo_size is not None
    for part, span in zip(parts, spans, strict=True):
        part.likelihood, part.photo_size = found.likelihood[span], found.photo_size[span]
        part.depth_model = found.depth_model
    return parts


def _shrinking_parts(count: int, threads: int) -> list[slice]:
    """Large parts first, so that there are few; small ones last, so that threads end together."""
    ends, least = [0], min(4, -(-count // threads))
    while ends[-1] < count:
        ends.append(ends[-1] + max(least, (count - ends[-1]) // (2 * threads)))
    return [slice(*span) for span in itertools.pairwise(ends)]
