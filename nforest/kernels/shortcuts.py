"""Twins of the small numpy steps round a fit of one shape.

A fit leaves the caches cold. Each kind of numpy step that runs between two fits then costs
microseconds, and together they would take half as long as the fit.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from ..runtime.blueprint import Blueprint
from ..runtime.cascade import Fit
from ..runtime.records import Array
from ..runtime.search import FAR, Engine, further_passes, retry_logit
from .jit import kernel


class OneBox:
    """`place` and `search`, for one box in a uint8 image and a model that does not mirror."""

    def __init__(self, blueprint: Blueprint, engine: Engine) -> None:
        self._blueprint, self._engine = blueprint, engine
        self._mean, self._offset = blueprint.cascade.mean, complex(*blueprint.offset)
        self._lowest = retry_logit(blueprint) if blueprint.retry_below else None

    def __call__(self, images: list[Array], box: list[float]) -> Fit:
        mean, lowest = self._mean, self._lowest
        starts = np.empty((1, len(mean)), np.complex128)
        _place(mean, self._offset, *box, starts)
        fit = self._engine.run(images, starts)
        if lowest is not None and not _all_easy(mean, starts, fit.shapes, fit.verdicts, lowest):
            further_passes(self._blueprint, self._engine, images, starts, fit, lowest)
        return fit


@kernel
def _place(
    mean: Array, offset: complex, x0: float, y0: float, x1: float, y1: float, out: Array
) -> None:
    size = math.sqrt((x1 - x0) * (y1 - y0))
    x, y = (x0 + x1) / 2 + size * offset.real, (y0 + y1) / 2 + size * offset.imag
    for point in range(len(mean)):
        out[0, point] = complex(x + size * mean[point].real, y + size * mean[point].imag)


def image_table(images: Sequence[Array]) -> Array:
    """A row for each (H, W, C) uint8 image: its address, shape and strides."""
    if len(images) != 1 or images[0].ndim != 3:
        return np.array([(i.ctypes.data, *i.shape, *i.strides) for i in images], np.int64)
    table = np.empty((1, 7), np.int64)
    _locate_any_layout()(images[0], table)
    return table


@functools.cache
def _locate_any_layout() -> Any:
    """Left to choose, numba would compile it again for each memory layout."""
    return _locate.compile((types.Array(types.uint8, 3, "A", readonly=True), types.int64[:, ::1]))


@kernel
def _locate(image: Array, table: Array) -> None:
    table[0, 0] = image.ctypes.data
    table[0, 1], table[0, 2], table[0, 3] = image.shape
    table[0, 4], table[0, 5], table[0, 6] = image.strides


def all_easy(mean: Array, starts: Array, fit: Fit, lowest: float) -> bool:
    """Whether no fit ended far from its start, and none has a verdict under `lowest`."""
    return bool(_all_easy(mean, starts, fit.shapes, fit.verdicts, lowest))


@kernel
def _all_easy(mean: Array, starts: Array, shapes: Array, verdicts: Array, lowest: float) -> bool:
    for face in range(len(shapes)):
        moved = ended = 0j
        for point in range(len(mean)):
            moved += mean[point].conjugate() * (shapes[face, point] - starts[face, point])
            ended += mean[point].conjugate() * shapes[face, point]
        far = (moved * moved.conjugate()).real > FAR * FAR * (ended * ended.conjugate()).real
        if far or verdicts[face, 0] < lowest:
            return False
    return True
