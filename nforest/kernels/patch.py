"""The twin of `runtime.patch`: crop, grey and halve."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..runtime.patch import COARSER_AT, DENSE_STEP, LEVELS, TAP_PLACES, TAP_UNITS, TAPS
from .jit import helper
from .pointers import at, pointer, prefetch
from .vectors import load, pick, store


class Pyramid(NamedTuple):
    pixels: Any  # the levels, one after another
    pairs: Any  # int16 scratch, in which `canvas.warp` may pair up any level
    side: int
    step: int
    origin: complex


def patch_bytes(reach: float, zoom: float) -> int:
    """Room for the largest pyramid, its pairs, and the two rows that `build` works in."""
    side = int(4 * reach * zoom) + 48
    return (4 * side * side + 4 * DENSE_STEP * side) // 64 * 64 + 64


@helper
def magnitude(value: complex) -> float:
    return math.sqrt(value.real * value.real + value.imag * value.imag)


@helper
def fit_frame(mean: Any, shape: Any, count: int) -> tuple[complex, complex]:
    centre, axis, norm = 0j, 0j, 0.0
    for point in range(count):
        centre += shape[point]
    centre *= 1 / count
    for point in range(count):
        axis += (shape[point] - centre) * mean[point].conjugate()
        norm += mean[point].real * mean[point].real + mean[point].imag * mean[point].imag
    axis *= 1 / norm
    return centre, axis + 1e-6 if magnitude(axis) < 1e-7 else axis


@helper
def inverse(value: complex) -> complex:
    return value.conjugate() * (1 / (value.real * value.real + value.imag * value.imag))


@helper
def build(image: Any, centre: complex, axis: complex, reach: float, zoom: float, out: Any) -> Any:
    size = magnitude(axis)
    step = max(1, int(size / zoom + 1e-6))
    side = max(32, 8 * math.ceil(reach * size / step / 4 - 1e-6))
    left = math.floor(centre.real + 1e-6) - side * step // 2
    top = math.floor(centre.imag + 1e-6) - side * step // 2
    if step == 1:
        for row in range(side):
            _grey_row(image, top + row, left, side, at(out, row * side))
    elif step <= DENSE_STEP:
        _average_all(image, left, top, step, side, out)
    else:
        _average_taps(image, left, top, step, side, out)
    level, width = out, side
    for _ in range(LEVELS - 1):
        _halve(level, width, at(level, width * width))
        level, width = at(level, width * width), width // 2
    pairs = pointer(at(out, 2 * side * side), np.int16)
    return Pyramid(out, pairs, side, step, complex(left + (step - 1) / 2, top + (step - 1) / 2))


@helper
def view(pyramid: Any, centre: complex, pixel: complex) -> tuple[Any, int, complex, complex]:
    centre, pixel = (centre - pyramid.origin) * (1 / pyramid.step), pixel * (1 / pyramid.step)
    level, side = pyramid.pixels, pyramid.side
    for _ in range(LEVELS - 1):
        if magnitude(pixel) >= COARSER_AT:
            centre, pixel = centre * 0.5 - (0.25 + 0.25j), pixel * 0.5
            level, side = at(level, side * side), side // 2
    return level, side, centre, pixel


@helper
def _grey(pixel: Any, stride: int) -> Any:
    return (np.int32(pixel[0]) + 2 * np.int32(pixel[stride]) + np.int32(pixel[2 * stride]) + 2) >> 2


@helper
def _greys(pixels: Any) -> Any:
    """`_grey` of 32 pixels, in steps that each fit a byte."""
    red, green, blue = pick(pixels, 0, 3, 32), pick(pixels, 1, 3, 32), pick(pixels, 2, 3, 32)
    half = (red & blue) + ((red ^ blue) >> 1)
    return (half | green) - ((half ^ green) >> 1)


@helper
def _grey_row(image: Any, y: int, left: int, count: int, out: Any) -> None:
    width, across = image[2], image[5]
    colour = image[6] if image[3] >= 3 else 0
    row = pointer(image[0] + min(max(y, 0), image[1] - 1) * image[4], np.uint8)
    first, last = min(max(-left, 0), count), min(max(width - left, 0), count)
    source, target = at(row, (left + first) * across), at(out, first)
    if across == 1 and colour == 0:  # constant strides let LLVM vectorise the usual layouts
        for x in range(last - first):
            target[x] = source[x]
    elif across == 3 and abs(colour) == 1 and last - first >= 32:
        source = at(source, colour - 1)
        for x in range(0, last - first, 32):  # the last vector steps back to stay inside
            start = min(x, last - first - 32)
            prefetch(at(source, 3 * x + 4 * image[4]))
            prefetch(at(source, 3 * x + 4 * image[4] + 64))
            store(target, start, _greys(load(source, 3 * start, 96)))
    else:
        for x in range(last - first):
            target[x] = _grey(at(source, x * across), colour)
    before, after = _grey(row, colour), _grey(at(row, (width - 1) * across), colour)
    for x in range(first):
        out[x] = before
    for x in range(last, count):
        out[x] = after


@helper
def _average_all(image: Any, left: int, top: int, step: int, side: int, out: Any) -> None:
    span, area = side * step, step * step
    line, sums = at(out, side * side), pointer(at(out, side * side + span), np.uint16)
    reciprocal = (1 << 24) // area + 1  # exact for sums this small, and faster than dividing
    for row in range(side):
        for x in range(span):
            sums[x] = 0
        for offset in range(step):
            _grey_row(image, top + row * step + offset, left, span, line)
            for x in range(span):
                sums[x] += line[x]
        target = at(out, row * side)
        if step == 2:
            for x in range(side):
                target[x] = (sums[2 * x] + sums[2 * x + 1] + 2) >> 2
            continue
        for x in range(step - 1, 0, -1):  # gather each run's sum in its first place
            for cell in range(side):
                sums[cell * step] += sums[cell * step + x]
        for x in range(side):
            target[x] = (np.int64(sums[x * step]) + area // 2) * reciprocal >> 24


@helper
def _average_taps(image: Any, left: int, top: int, step: int, side: int, out: Any) -> None:
    """The taps' rows are read side by side, so that their waits for memory overlap."""
    lines = pointer(at(out, side * side), np.int64)
    firsts, last, across = at(lines, TAPS), image[2] - 1, image[5]
    colour = image[6] if image[3] >= 3 else 0
    for row in range(side):
        for tap in range(TAPS):
            y = top + row * step + TAP_PLACES[tap, 0] * step // TAP_UNITS
            lines[tap] = image[0] + min(max(y, 0), image[1] - 1) * image[4]
            firsts[tap] = left + TAP_PLACES[tap, 1] * step // TAP_UNITS
        for x in range(side):
            total = TAPS // 2
            for tap in range(TAPS):
                column = min(max(firsts[tap] + x * step, 0), last)
                total += _grey(pointer(lines[tap] + column * across, np.uint8), colour)
            out[row * side + x] = total // TAPS


@helper
def _halve(level: Any, side: int, out: Any) -> None:
    for row in range(side // 2):
        upper = pointer(at(level, 2 * row * side), np.uint16)
        lower, target = at(upper, side // 2), at(out, row * (side // 2))
        for x in range(side // 2):
            a, b = upper[x], lower[x]
            target[x] = ((a & 255) + (a >> 8) + (b & 255) + (b >> 8) + 2) >> 2
