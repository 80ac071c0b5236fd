"""Where a search spends its time, and how near its kernels come to the core's peak.

Usage: python benchmarks/finder_steps.py
"""

import time
import timeit
from collections import Counter

import cv2
import numba
import numpy as np
from finding import fddb_photos

import nforest
from nforest.kernels.pointers import pointer
from nforest.kernels.vectors import convert, load, pair_sums, reinterpret, total
from nforest.runtime.finder import CROP, THERE
from nforest.runtime.finding import SECOND_CHANCE

ROUNDS = 15


@numba.njit
def grown(values, weights):
    return values + pair_sums(convert(reinterpret(values, np.int16), np.int32) * weights)


@numba.njit
def multiply(address, count):
    """192 multiplications with their sums, `count` times, and nothing to load or to wait for."""
    start = pointer(address, np.int32)
    weights = convert(load(pointer(address, np.int16), 0, 16), np.int32)
    a, b, c, d = load(start, 1, 8), load(start, 2, 8), load(start, 3, 8), load(start, 4, 8)
    e, f, g, h = load(start, 5, 8), load(start, 6, 8), load(start, 7, 8), load(start, 8, 8)
    i, j, k, m = load(start, 9, 8), load(start, 10, 8), load(start, 11, 8), load(start, 12, 8)
    for _ in range(count):  # each sum feeds itself, so that none can be worked out in advance
        a, b, c, d = grown(a, weights), grown(b, weights), grown(c, weights), grown(d, weights)
        e, f, g, h = grown(e, weights), grown(f, weights), grown(g, weights), grown(h, weights)
        i, j, k, m = grown(i, weights), grown(j, weights), grown(k, weights), grown(m, weights)
    return total(a + b + c + d + e + f + g + h + i + j + k + m)


def quickest(function, *arguments):
    return min(timeit.repeat(lambda: function(*arguments), number=1, repeat=400))


def peak():
    """Multiplications a second, of 16-bit integers in vectors of 256 bits."""
    values = np.arange(32, dtype=np.int32)
    return 192 * 100_000 / quickest(multiply, values.ctypes.data, 100_000)


def frames():
    """FDDB's photos of one face that are about as wide as a 640 by 480 frame, at that size."""
    photos = [image for image, boxes in fddb_photos(tune=True) if len(boxes) == 1]
    return [cv2.resize(i, (640, 480)) for i in photos if 1.2 <= i.shape[1] / i.shape[0] <= 1.5]


def multiplications(finder, step, pixels, given, *rest):
    """In one call of a finder's `scan` or `verify`."""
    if step == "scanning":
        return sum(finder.frozen.scanner.multiplications(t.height, t.width) for t in given)
    weights, first = (
        finder.frozen.evidence,
        finder.look(pixels, given.centres, given.axes)[:, THERE],
    )
    logits = weights.scanner * given.logits + weights.verifier * first + weights.bias
    return (
        len(given) + sum(logits >= rest[0] - SECOND_CHANCE)
    ) * finder.frozen.verifier.multiplications(CROP, CROP)


def main():
    model, images, spent, calls = nforest.load(), frames(), Counter(), []
    finder = model.finder

    def timed(step, function):
        def call(*arguments):
            began = time.perf_counter()
            result = function(*arguments)
            spent[step] += time.perf_counter() - began
            calls.append((step, *arguments))
            return result

        return call

    finder.scan, finder.verify = timed("scanning", finder.scan), timed("verifying", finder.verify)
    model.engine.run, find = timed("landmarks", model.engine.run), timed("all", model.find)
    best, work = [Counter(all=np.inf) for _ in images], Counter()
    for _ in range(ROUNDS):  # each frame's quickest round is the least disturbed
        calls.clear()
        for index, image in enumerate(images):
            spent.clear()
            find(image)
            best[index] = min(best[index], spent.copy(), key=lambda times: times["all"])
    for call in calls:
        work[call[0]] += multiplications(finder, *call) if call[0].endswith("ing") else 0
    times, fastest = sum(best, Counter()), peak()
    times["the rest, in numpy"] = 2 * times["all"] - times.total()
    for step, seconds in times.most_common():
        print(f"{step}: {1e3 * seconds / len(images):.2f} ms", rate(work[step] / seconds, fastest))
    looks = work["verifying"] / finder.frozen.verifier.multiplications(CROP, CROP) / len(images)
    print(f"{len(images)} frames, {looks:.1f} looks each; the peak is {fastest / 1e9:.0f} G")
    for name, size in (("scanner", (1, 240, 320)), ("verifier", (8, CROP, CROP))):
        network = getattr(finder, name)
        seconds = quickest(network, np.zeros(size, np.uint8))
        count = size[0] * network.network.multiplications(*size[1:])
        print(f"the {name} alone:", rate(count / seconds, fastest))


def rate(reached, fastest):
    share = f"({reached / 1e9:.0f} G multiplications a second, {reached / fastest:.0%} of the peak)"
    return share if reached else ""


if __name__ == "__main__":
    main()
