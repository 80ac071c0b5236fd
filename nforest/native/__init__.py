"""The C engine, behind the interfaces of its numpy twins in `runtime`.

Each function here gives the numpy twin where no library loads, or where C lacks a part of the
model, such as a learned descriptor.
"""

import functools
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ..runtime import limits, resampling
from ..runtime.cascade.cascade import Cascade, Fit
from ..runtime.cascade.descriptor import Descriptor
from ..runtime.cascade.refiner import FrozenRefiner, Refiner
from ..runtime.engine import Engine
from ..runtime.finder.finder import Finder, Query
from ..runtime.finder.frozen import CELL, VERIFIER_OUTPUTS, FrozenFinder
from ..runtime.finder.specimens import NONE, Specimens
from ..runtime.finder.tiles import Tile
from ..runtime.records import Array
from ..runtime.result import Landmarks, photo_sizes
from ..runtime.spec import ModelSpec
from . import packing
from .library import FINDER, MODEL, STAGES, Handle, check, counted, into, loaded, view, views

_Twin = TypeVar("_Twin")
_FROM_BOXES, _FROM_SHAPES, _FROM_POSED_SHAPES = range(3)
_USUAL_ROOM = 512  # shapes in one photo. A search that fills its room is done again with more
_QUERY = struct.Struct("@2d5i").pack
_BOX = struct.Struct("@4d").pack


def engine_for(spec: ModelSpec, finder: Finder | None) -> Engine:
    return _either(NativeEngine, Engine, spec, finder)


def finder_for(frozen: FrozenFinder) -> Finder:
    return _either(NativeFinder, Finder, frozen)


def refiner_for(frozen: FrozenRefiner, cascade: Cascade) -> Refiner:
    return _either(NativeRefiner, Refiner, frozen, cascade)


def stages_for(cascade: Cascade) -> "NativeStages | Cascade":
    """What has a cascade's `run` and `describe`. It may be unfinished."""
    return _either(NativeStages, lambda same: same, cascade)


def _either(native: Callable[..., _Twin], numpy: Callable[..., _Twin], *parts: Any) -> _Twin:
    try:
        return native(*parts) if loaded() else numpy(*parts)
    except ValueError:
        return numpy(*parts)


def resample(image: Array, origins: Array, steps: Array, height: int, width: int) -> Array:
    """The twin of `runtime.resampling.resample`."""
    if not loaded():
        return resampling.resample(image, origins, steps, height, width)
    grids = _frames(origins, steps)
    out = np.empty((len(grids), height, width), np.uint8)
    check(loaded().nf_py_resample(view(image), grids.ctypes.data, *out.shape, into(out)))
    return out


class NativeEngine(Engine):
    backend = "c"

    def __init__(self, spec: ModelSpec, finder: Finder | None) -> None:
        super().__init__(spec, finder)
        self._handle, self._domains = (
            Handle(MODEL, packing.model(spec)),
            spec.cascade.domains,
        )
        self._width = 5 * len(self.mean) + self._domains + 2  # floats in one shape's result

    def find(self, pixels: Array, query: Query, known: Array | None) -> Landmarks:
        passed, handle = 0 if known is None else len(known), self._handle

        def find_up_to(most: int) -> Array:
            out = np.empty((most, self._width), np.float32)
            asked = _QUERY(
                query.smallest or 0, query.min_score, most, query.rotated, *query.part, passed
            )
            shapes = None if known is None else known.tobytes()
            with handle.borrow(max(most, passed, _USUAL_ROOM)) as context:
                count = handle.functions.nf_py_find(context, view(pixels), asked, shapes, into(out))
            return out[: counted(count)].copy()

        out = _all_found(find_up_to, query.most)
        return self._landmarks(out, [pixels] * len(out), True)

    def fit_boxes(self, images: Sequence[Array], boxes: Sequence[Sequence[float]]) -> Landmarks:
        return self._fit(images, b"".join([_BOX(*box) for box in boxes]), _FROM_BOXES)

    def fit(
        self, images: Sequence[Array], starts: Array, posed: bool, previous: Array | None = None
    ) -> Landmarks:
        kind, last = (
            _FROM_POSED_SHAPES if posed else _FROM_SHAPES,
            None if previous is None else previous.tobytes(),
        )
        return self._fit(images, starts.tobytes(), kind, last)

    def _fit(
        self, images: Sequence[Array], starts: bytes, kind: int, previous: bytes | None = None
    ) -> Landmarks:
        handle, out = self._handle, np.empty((len(images), self._width), np.float32)
        with handle.borrow() as context:
            check(
                handle.functions.nf_py_fit(
                    context, views(images), starts, previous, kind, len(out), into(out)
                )
            )
        return self._landmarks(out, images, False)

    def _landmarks(self, out: Array, images: Sequence[Array], scored: bool) -> Landmarks:
        """`out` has the size of a row for each shape, and holds one whole field after another."""
        rows, count, values = len(out), len(self.mean), out.ravel()
        size, end = rows * count, len(values) - 2 * rows
        error, visibility, likelihood = values[2 * size : 5 * size].reshape(3, rows, count)
        return Landmarks(
            values[: 2 * size].reshape(rows, count, 2),
            values[end : end + rows],
            error,
            visibility if self.spec.calibration.visibility else None,
            values[5 * size : end].reshape(rows, self._domains) if self._domains else None,
            self.spec.scheme,
            score=values[end + rows :] if scored else None,
            likelihood=likelihood,
            photo_size=photo_sizes(images),
            depth_model=self.spec.depth,
        )


class NativeFinder(Finder):
    def __reduce__(self) -> tuple[Any, ...]:
        return finder_for, (self.frozen,)

    @functools.cached_property
    def _handle(self) -> Handle:
        return Handle(FINDER, packing.finder(self.frozen))

    def _search(
        self,
        pixels: Array,
        smallest: float | None,
        bar: float,
        rotated: bool,
        part: tuple[int, int],
        known: Specimens,
    ) -> Specimens:
        def search_up_to(most: int) -> Array:
            out, asked = (
                np.empty((most, 3), complex),
                _QUERY(smallest or 0, bar, 0, rotated, *part, 0),
            )
            with self._handle.borrow(most) as context:
                count = loaded().nf_py_search(context, view(pixels), asked, most, into(out))
            return out[: counted(count)].copy()

        found = _specimens(_all_found(search_up_to, None))
        return found.take(~known.hold(found.centres).any(0)) if len(known) else found

    def _scan(self, pixels: Array, tiles: Sequence[Tile], turns: range, *_: Any) -> Specimens:
        rows = np.array([(t.origin.real, t.origin.imag, *t[1:]) for t in tiles], float)
        out = np.empty((4 * sum(t.height * t.width for t in tiles) // CELL**2, 3), complex)
        with self._handle.borrow() as context:
            run = rows.ctypes.data, len(rows), turns.start, turns.stop
            count = loaded().nf_py_scan(context, view(pixels), *run, into(out))
        return _specimens(out[: counted(count)].copy())

    def _look(self, pixels: Array, centres: Array, axes: Array, mirrored: bool, *_: Any) -> Array:
        frames = _frames(centres, axes)
        out = np.empty((len(frames), VERIFIER_OUTPUTS), np.float32)
        with self._handle.borrow() as context:
            looks = frames.ctypes.data, len(frames), mirrored
            check(loaded().nf_py_look(context, view(pixels), *looks, into(out)))
        return out


class NativeStages:
    """The twin of a `Cascade`, for training."""

    def __init__(self, cascade: Cascade) -> None:
        self.cascade, self._handle = cascade, Handle(STAGES, packing.stages(cascade))

    def run(self, images: Sequence[Array], starts: Array) -> Fit:
        fit = self.cascade.unfitted(_shapes(starts, self.cascade, images))
        with self._handle.borrow() as context:
            outs = [array.ctypes.data for array in fit]
            check(loaded().nf_py_run(context, views(images), len(images), *outs))
        return fit

    def describe(
        self, images: Sequence[Array], starts: Array, shapes: Array, descriptor: Descriptor
    ) -> Array:
        count = len(self.cascade.mean)
        if not (packed := packing.descriptor(descriptor, count)):
            return self.cascade.describe(images, starts, shapes, descriptor)
        starts, shapes = (_shapes(each, self.cascade, images) for each in (starts, shapes))
        out = np.zeros(
            (*shapes.shape[:-1], len(descriptor.watched(count)), descriptor.length), "u1"
        )
        what = packed, len(packed), descriptor.variant == "pixels"
        where = starts.ctypes.data, math.prod(shapes.shape[1:-1]), shapes.ctypes.data
        with self._handle.borrow() as context:
            check(
                loaded().nf_py_describe(
                    context, *what, views(images), len(images), *where, into(out)
                )
            )
        return out


class NativeRefiner(Refiner):
    def __init__(self, frozen: FrozenRefiner, cascade: Cascade) -> None:
        super().__init__(frozen, cascade)
        self._handle = Handle(STAGES, packing.stages(cascade, frozen))

    def run(self, images: Sequence[Array], fit: Fit) -> tuple[Array, Array]:
        shapes = _shapes(fit.shapes, self.cascade, images)
        scores = np.zeros((len(shapes), 1 + 3 * shapes.shape[1]), np.float32)
        scores[:, : -shapes.shape[1]] = fit.scores
        clues = np.zeros((*shapes.shape, len(self.frozen.mix)), np.float32)
        with self._handle.borrow() as context:
            outs = [array.ctypes.data for array in (shapes, scores, clues)]
            check(loaded().nf_py_refine(context, views(images), len(images), *outs))
        return shapes, clues


def _all_found(find_up_to: Callable[[int], Array], most: int | None) -> Array:
    """Search with more room, until it is not filled or holds the `most` that are wanted."""
    most, room = min(most or limits.BOXES, limits.BOXES), _USUAL_ROOM
    while len(found := find_up_to(min(room, most))) == room < most:
        room *= 16
    return found


def _frames(centres: Array, axes: Array) -> Array:
    frames = np.empty((len(centres), 2), complex)
    frames[:, 0], frames[:, 1] = centres, axes
    return frames


def _specimens(rows: Array) -> Specimens:
    """From C's rows: a centre, an axis, and an aspect + i * logit."""
    return (
        Specimens(rows[:, 0], rows[:, 1], rows.real[:, 2], rows.imag[:, 2]) if len(rows) else NONE
    )


def _shapes(shapes: Array, cascade: Cascade, images: Sequence[Array]) -> Array:
    """A copy that C may read to its end."""
    if shapes.ndim < 2 or (len(shapes), shapes.shape[-1]) != (len(images), len(cascade.mean)):
        raise ValueError(f"shapes of {shapes.shape} do not fit the images and the landmarks")
    return np.array(shapes, complex, order="C")
