"""The twin of `Finder.verify`."""

import math
from typing import Any

import numpy as np

from ..runtime.finder import ASPECT, CROP, THERE, UPRIGHT, VERIFIER_OUTPUTS, VIEW
from ..runtime.finding import MIRRORED, SECOND_CHANCE
from ..runtime.records import Array
from .convnet import run, start_of
from .jit import kernel
from .pointers import at, pointer
from .resampling import SCRATCH, sample, standardise
from .scanning import corrected


@kernel
def verify(layers: Array, image: Any, rule: Any, room: int, found: Array, upright: Array) -> Any:
    """Moves the rows of `found` that pass to its top, as two looks leave them, and counts them."""
    memory = np.empty(4 * room + SCRATCH + 64, np.uint8)
    scanner, verifier, bias, bar, symmetric = rule
    work, side, count = start_of(memory), np.int64(CROP), 0
    grey = pointer(work + 3 * room, np.uint8)
    for index in range(len(found)):
        centre, axis = found[index, 0], found[index, 1]
        prior, total = scanner * found[index, 2].real + bias, 0.0
        for look in range(2):
            step, mirrored = axis * (1 / VIEW), look == 1 and symmetric
            origin = centre - step * ((CROP - 1) / 2 * (1 + 1j))
            sample(image, origin, step, side, side, work + 4 * room, grey)
            standardise(grey, side * side)
            view = at(grey, mirrored * (side - 1)), 1 - 2 * mirrored, side, side, side
            outputs = run(layers, view, work, room)
            for output in range(VERIFIER_OUTPUTS * mirrored):
                outputs[output] *= MIRRORED[output]
            centre, axis = corrected(centre, axis, outputs)
            total += outputs[THERE]
            logit = prior + verifier * total / (look + 1)
            if logit < bar - SECOND_CHANCE:
                break
            if look == 1 and logit >= bar:
                aspect = math.exp(min(max(outputs[ASPECT] * 1.0, -4.0), 4.0))
                found[count, 0], found[count, 1], found[count, 2] = (
                    centre,
                    axis,
                    logit + 1j * aspect,
                )
                upright[count] = -np.logaddexp(0.0, -np.float64(outputs[UPRIGHT]))
                count += 1
    return count, memory  # numba frees an array after its last use, and pointers do not count
