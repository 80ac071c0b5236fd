"""The twin of `Refiner.improve`."""

import math
from typing import Any

import numpy as np

from ..runtime.cascade import Cascade
from ..runtime.records import Array
from ..runtime.refiner import CELL, JUDGED, PER_PASS, SHIFT, SIDE, SPREAD, WEIGHT, FrozenRefiner
from ..runtime.refining import AGREEMENT, FAINT, LONGEST, MIDDLES, SUREST, Refiner
from .convnet import CompiledConvNet, layer_table, run, start_of
from .jit import helper, kernel
from .patch import fit_frame
from .pointers import at, pointer
from .resampling import SCRATCH, layout, sample, standardise

_PITCH = 16  # floats from one cell's outputs to the next


class CompiledRefiner(Refiner):
    def __init__(self, frozen: FrozenRefiner, cascade: Cascade) -> None:
        super().__init__(frozen, cascade)
        self._first = CompiledConvNet(frozen.networks[0][0])
        self._heads = layer_table([head for one in frozen.passes for head in one.heads])
        layers = np.tile(self._first.layers, (len(self._heads.records), 1))
        layers[:, -1] = self._heads.records
        steps = np.array([one.steps for one in frozen.passes])
        trusts = np.array([one.trust for one in frozen.passes], float)
        sizes = float(frozen.near), self._first.room(SIDE, SIDE)
        self._model = layers, steps, trusts, cascade.mean, *sizes

    def improve(self, image: Array, shape: Array, clues: Array) -> None:
        _improve(*self._model, layout(image), shape, clues)


@kernel
def _improve(
    layers: Array,
    steps: Array,
    trusts: Array,
    mean: Array,
    near: float,
    room: int,
    image: Any,
    shape: Array,
    clues: Array,
) -> Array:
    memory, count, side = np.empty(4 * room + SCRATCH + 64, np.uint8), len(shape), np.int64(SIDE)
    work = start_of(memory)
    grey = pointer(work + 3 * room, np.uint8)
    shapes = np.int64(mean.ctypes.data), np.int64(shape.ctypes.data)
    _, axis = fit_frame(pointer(shapes[0], np.complex128), pointer(shapes[1], np.complex128), count)
    for index in range(len(steps)):
        for point in range(count):
            step = axis * steps[index, point]
            origin = shape[point] - step * ((SIDE - 1) / 2 * (1 + 1j))
            sample(image, origin, step, side, side, work + 4 * room, grey)
            standardise(grey, side * side)
            view = grey, np.int64(1), side, side, side
            cells = run(layers[index * count + point], view, work, room)
            place, present, support, spread = _tally(cells)
            far = _squared(place * (CELL * steps[index, point] / (2 * near)))
            shape[point] += step * CELL * place * (present * (1 - (1 - trusts[index]) / (1 + far)))
            clues[point, JUDGED + PER_PASS * index] = math.log(support + FAINT)
            clues[point, JUDGED + PER_PASS * index + 1] = spread + math.log(steps[index, point])
    return memory  # numba frees an array after its last use, and pointers do not count as one


@helper
def _squared(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@helper
def _within(value: float, bound: float) -> float:
    return min(max(value * 1.0, -bound), bound)


@helper
def _vote(cells: Any, cell: int) -> Any:
    shift = at(cells, cell * _PITCH + SHIFT)
    return MIDDLES[cell] + complex(_within(shift[0], LONGEST), _within(shift[1], LONGEST))


@helper
def _tally(cells: Any) -> Any:
    first = 0
    for cell in range(len(MIDDLES)):
        if cells[cell * _PITCH + WEIGHT] > cells[first * _PITCH + WEIGHT]:
            first = cell
    top, best = cells[first * _PITCH + WEIGHT] * 1.0, _vote(cells, first)
    place, spread, backed, cast = 0j, 0.0, 0.0, 0.0
    for cell in range(len(MIDDLES)):
        vote, weight = _vote(cells, cell), math.exp(cells[cell * _PITCH + WEIGHT] - top)
        backing = weight * math.exp(-0.5 * _squared(vote - best) / AGREEMENT**2)
        place, backed, cast = place + backing * vote, backed + backing, cast + weight
        spread += backing * _within(cells[cell * _PITCH + SPREAD], SUREST)
    total = cast + math.exp(min(-top, 50.0))
    return place * (1 / backed), cast / total, backed / total, spread / backed
