"""A loaded model: check the input, find, fit, and report."""

import dataclasses
import functools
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
from .finding import MIN_SCORE, Finder, check_search, logit
from .frames import as_complex
from .inputs import as_boxes, as_image, as_starts
from .records import Array
from .refining import Refiner
from .reporter import Reporter
from .result import Landmarks
from .search import Engine, search
from .specimens import NONE, Specimens, distinct, probability

SWAY = 4.0  # a fit's confidence counts towards its score up to this logit, for or against
SAME = 0.33  # of a box's sides: two fits whose centres are closer are of one specimen


class Model:
    """Finds landmarks. It never changes, so threads may share it; it also pickles and copies."""

    def __init__(
        self,
        blueprint: Blueprint,
        path: StrPath | None = None,
        make_engine: Callable[[Cascade], Engine] | None = None,
        finder_type: type[Finder] = Finder,
    ) -> None:
        self.blueprint, self.path = blueprint, None if path is None else Path(path)
        self.scheme, self.info = blueprint.scheme, blueprint.info
        self.kind = blueprint.cascade.variant
        self.whole_photo = blueprint.whole_photo
        self._make_engine, self._finder_type = make_engine, finder_type
        self.finder = finder_type(blueprint.finder) if blueprint.finder else None
        self.engine = make_engine(blueprint.cascade) if make_engine else blueprint.cascade
        self.backend = "numpy" if isinstance(self.engine, Cascade) else "numba"
        self._finds = self.finder is not None and not self.whole_photo
        self._offset = complex(*blueprint.offset)
        plain = not (blueprint.mirrored or blueprint.refiner or blueprint.whole_photo)
        one_box = getattr(self.engine, "one_box", None) if plain else None
        self._one_box = one_box and one_box(blueprint, self.engine)
        self._reporter = getattr(self.engine, "reporter", Reporter)(blueprint)
        self._refiner = None
        if blueprint.refiner:
            kind = getattr(self.engine, "refiner", Refiner)
            self._refiner = kind(blueprint.refiner, blueprint.cascade)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.blueprint, self.path, self._make_engine, self._finder_type)

    def __repr__(self) -> str:
        return f"<nforest {self.kind} model of {len(self.scheme)} landmarks, on {self.backend}>"

    def save(self, path: StrPath) -> None:
        """Write the model, with its finder, as one file for `nforest.load`."""
        archive.write(path, self.kind, self.blueprint)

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
                28 for faces, and more in a photo of over a megapixel.
            most: The most specimens to give.
            min_score: The lowest score to give: by default 0.5, or 0 where there is no finder.
            rotated: Look at every angle, and not only within 45 degrees of upright. It takes four
                times as long. A model whose labels face every way always does.
            part: `(i, n)` does only the i-th of n shares of the search, counting from 0. Together
                they cover it, and a specimen may show in more than one.
            known: Specimens to pass over: an earlier result, or its (N, L, 2) points.

        Raises:
            ValueError: If the model needs boxes and has no finder, or an argument is unusable.
        """
        if min_score is None:
            min_score = MIN_SCORE if self.finder else 0
        check_search(smallest, most, min_score, part)
        pixels, finder, framing = as_image(image), self.finder, self.blueprint.framing
        if finder is None or framing is None:
            return self._whole(pixels, min_score).take(slice(most))
        bar, weight = logit(min_score), finder.frozen.evidence.landmarks
        shapes = None if known is None else self._shapes(known)
        passed = None if shapes is None else lambda: self._specimens(shapes)
        likely = finder.search(pixels, smallest, bar - weight * SWAY, rotated, part, passed)
        if most and len(likely) > most:  # first fit only those that can end among the best
            contenders = likely.logits >= likely.logits[most - 1] - 2 * weight * SWAY
            found = self._fit_found(pixels, likely.take(contenders), bar, passed)
            if len(found) >= most or contenders.all():
                return found.take(slice(most))
        found = self._fit_found(pixels, likely, bar, passed)
        return found if most is None else found.take(slice(most))

    @functools.cached_property
    def _nothing(self) -> Landmarks:
        found = self.fit([], np.empty((0, len(self.scheme)), complex))
        return dataclasses.replace(found, score=np.empty(0, np.float32))

    def _whole(self, pixels: Array, min_score: float) -> Landmarks:
        boxes = self._boxes(pixels, None, "xyxy")
        found = self.predict(pixels, [] if (pixels == pixels[0, 0]).all() else boxes)
        found.score = found.confidence
        return found.take(found.score >= min_score)

    def _shapes(self, points: Any) -> Array:
        array, count = np.asarray(getattr(points, "points", points), np.float64), len(self.scheme)
        if array.size and (array.shape[-2:] != (count, 2) or not np.isfinite(array).all()):
            raise ValueError(f"known must be finite points of shape (N, {count}, 2)")
        return as_complex(array.reshape(-1, count, 2))

    def _specimens(self, shapes: Array) -> Specimens:
        """The frames that a faultless finder would have given for (N, L) shapes."""
        blueprint = self.blueprint
        assert blueprint.finder and blueprint.framing
        centres, axes = blueprint.framing.frames(blueprint.cascade.mean, shapes)
        aspects = np.full(len(axes), blueprint.finder.aspect)
        return Specimens(centres, axes, aspects, np.zeros(len(axes)))

    def _fit_found(
        self, pixels: Array, likely: Specimens, bar: float, known: Callable[[], Specimens] | None
    ) -> Landmarks:
        blueprint, calibration = self.blueprint, self.blueprint.calibration
        assert blueprint.finder and blueprint.framing
        if not len(likely):
            return dataclasses.replace(self._nothing)
        starts = blueprint.framing.starts(blueprint.cascade.mean, likely)
        posed = not blueprint.roams  # else the finder may have taken a tail for a head
        fit = self._fitted([pixels] * len(starts), starts, posed)
        found, confidence = (
            self._result(fit, [pixels] * len(starts)),
            fit.verdicts[:, 0] * calibration.slope,
        )
        sway = np.minimum(np.maximum(confidence + calibration.intercept, -SWAY), SWAY)
        logits = likely.logits + blueprint.finder.evidence.landmarks * sway
        found.score, rows, passed = probability(logits), [0], known() if known else NONE
        if len(likely) > 1 or len(passed):  # fits from two frames may end on one specimen
            ended = Specimens.join([passed, self._specimens(fit.shapes)])
            order = distinct(ended, np.append(np.full(len(passed), np.inf), logits), SAME)
            rows = [row - len(passed) for row in order if row >= len(passed)]
        if len(likely) == len(rows) == 1 and logits[0] >= bar:
            return found
        return found.take([row for row in rows if logits[row] >= bar])

    def predict(
        self, image: Any, boxes: Any = None, *, start: Any = None, box_format: str = "xyxy"
    ) -> Landmarks:
        """Fit a shape in each box, (4,) or (N, 4), or from each `start`, (L, 2) or (N, L, 2).

        `image` is grey, RGB, BGR or RGBA; uint8, uint16 or floats. With neither boxes nor a
        start this is `find`, except that a whole-photo model always gives one shape.
        """
        if boxes is None and start is None and self._finds:
            return self.find(image)
        pixels = as_image(image)
        if start is None:
            rows = self._boxes(pixels, boxes, box_format)
            if self._one_box and len(rows) == 1 and pixels.dtype.char == "B":
                return self._result(self._one_box([pixels], rows[0]), [pixels])
            if self._looks_for_one(pixels, boxes, box_format):
                return self._best(pixels)
            starts = place(self.blueprint.cascade.mean, self._offset, rows)
        elif boxes is None:
            starts = as_starts(start, self.blueprint.cascade.mean, pixels)
        else:
            raise ValueError("give boxes or start, not both")
        return self.fit([pixels] * len(starts), starts)

    def _looks_for_one(self, pixels: Array, boxes: Any, box_format: str) -> bool:
        """Whether a whole-photo model is to find its specimen, as no box says where that is."""
        if not (self.whole_photo and self.blueprint.roams):
            return False
        return self._boxes(pixels, boxes, box_format) == [whole_photo_box(*pixels.shape[:2])]

    def _best(self, pixels: Array) -> Landmarks:
        """Exactly one shape, however unlikely it is."""
        for min_score in (None, 0):
            if len(found := self.find(pixels, most=1, min_score=min_score)):
                return found
        found = self._fit_boxes([pixels], [whole_photo_box(*pixels.shape[:2])], 1)
        return dataclasses.replace(found, score=np.zeros(1, np.float32))

    def predict_batch(
        self, images: Sequence[Any], boxes: Any = None, threads: int = 1, box_format: str = "xyxy"
    ) -> list[Landmarks]:
        """One result for each image. `boxes[i]` holds the boxes of `images[i]`, or is None."""
        if not isinstance(threads, int | np.integer) or threads < 1:
            raise ValueError(f"threads is {threads!r}: use a whole number from 1 up")
        boxes = [None] * len(images) if boxes is None else boxes
        if len(boxes) != len(images):
            raise ValueError(f"{len(images)} images but {len(boxes)} sets of boxes: give one each")
        owners, rows, ends, unboxed = [], [], [0], {}
        for index, (image, given) in enumerate(zip(images, boxes, strict=True)):
            try:
                pixels = as_image(image)
                if (given is None and self._finds) or self._looks_for_one(
                    pixels, given, box_format
                ):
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
            starts = place(self.blueprint.cascade.mean, self._offset, rows[part])
            return self.fit(owners[part], starts)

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

    def fit(self, images: list[Array], starts: Array, posed: bool = False) -> Landmarks:
        """`predict` on checked input: (H, W, C) arrays, and a complex mean shape posed on each.

        If the starts are `posed` well enough, an unsure fit is not tried again at other headings.
        """
        if len(starts) == 0:
            verdicts = np.empty((0, 1 + 2 * len(self.scheme)), np.float32)
            composition = np.empty((0, self.blueprint.cascade.domains), np.float32)
            return self._result(Fit(starts, verdicts, composition), [])
        return self._result(self._fitted(images, starts, posed), images)

    def _fitted(self, images: list[Array], starts: Array, posed: bool = False) -> Fit:
        fit = search(self.blueprint, self.engine, images, starts, posed)
        return self._refiner(images, fit) if self._refiner else fit

    def _result(self, fit: Fit, images: Sequence[Array]) -> Landmarks:
        found: Landmarks | None = self._reporter(fit, images)
        if found is None:
            raise ValueError(f"the model {self.path} gave non-finite points: its file is damaged")
        return found


def _split(found: Landmarks, ends: list[int]) -> list[Landmarks]:
    """The rows between each pair of ends. No thread shares this work, and `take` is slower."""
    spans = list(itertools.starmap(slice, itertools.pairwise(ends)))
    arrays = found.points, found.confidence, found.error, found.visibility, found.composition
    columns = [[None if array is None else array[span] for span in spans] for array in arrays]
    parts = list(map(Landmarks, *columns, itertools.repeat(found.scheme)))
    if found.likelihood is not None:
        for part, span in zip(parts, spans, strict=True):
            part.likelihood = found.likelihood[span]
    return parts


def _shrinking_parts(count: int, threads: int) -> list[slice]:
    """Large parts first, so that there are few; small ones last, so that threads end together."""
    ends, least = [0], min(4, -(-count // threads))
    while ends[-1] < count:
        ends.append(ends[-1] + max(least, (count - ends[-1]) // (2 * threads)))
    return [slice(*span) for span in itertools.pairwise(ends)]
