"""Where a GNF model's time goes, and how near that is to what the core could do."""

import dataclasses
from typing import Any

import numpy as np
from tabulate import tabulate
from timing import one_by_one, race

from nforest import Model
from nforest.native import stages_for
from nforest.runtime.cascade.stage import Stage
from nforest.runtime.inputs import as_image
from nforest.runtime.spec import place


def work(stage: Stage, mean: Any) -> tuple[int, int, int]:
    """Canvas pixels, weight bytes read, and multiplications, for a face of the mean shape."""
    encoder, forest, descriptor = stage.encoder, stage.forest, stage.encoder.descriptor
    cells = descriptor.cells  # type: ignore[attr-defined]
    pixels = int(np.prod(np.ptp([mean.real, mean.imag], axis=1) * descriptor.zoom + 4 * cells + 5))
    trees, _, units = forest.splits.shape
    integers = encoder.projection.weights.size + trees * forest.depth * units + stage.linear.size
    floats = encoder.modes.size + encoder.context.size + stage.basis.size
    pooling = (
        len(descriptor.watched(len(mean))) * 8 * (2 * cells * (2 * cells + 1) + 3 * cells * cells)
    )
    return (
        pixels,
        integers + trees * forest.out_features + 2 * floats,
        integers + floats + pooling + 4 * pixels,
    )


def profile(model: Model, images: list[Any], boxes: list[Any]) -> None:
    """Steps are timed as differences between cascades cut short."""
    cascade, pixels = model.spec.cascade, [as_image(image) for image in images]
    starts = place(cascade.mean, complex(*model.spec.offset), boxes)
    names = ["crop, grey, pyramid", *(f"stage {n + 1}" for n in range(len(cascade.stages)))]
    cuts = [
        dataclasses.replace(cascade, stages=cascade.stages[:n], confidence_head=None)
        for n in range(len(names))
    ]
    engines = dict(zip([*names, "confidence head"], map(stages_for, [*cuts, cascade]), strict=True))
    jobs: dict[str, Any] = {
        n: lambda e=engine: e.run(pixels, starts) for n, engine in engines.items()
    }
    jobs["Python, and restarts"] = one_by_one(model.predict, images, boxes)
    times = race(jobs, len(images), rounds=15)
    assert cascade.confidence_head
    counts = [work(stage, cascade.mean) for stage in (*cascade.stages, cascade.confidence_head)]
    patch = int(np.mean([cascade.window(start).side ** 2 for start in starts]))
    counts = [(patch, 3 * patch, 0), *counts, (0, 0, 0)]
    steps = np.diff([0, *times.values()]).round()
    rows = [[name, step, *count] for name, step, count in zip(times, steps, counts, strict=True)]
    _, read, products = totals = np.sum(counts, axis=0)
    print(
        tabulate(
            [*rows, ["all", steps.sum(), *totals]],
            ["step", "µs", "pixels", "bytes read", "multiplications"],
        )
    )
    buffer, square = np.ones(read // 4, np.int32), np.ones((512, 512), np.float32)
    peak = race({"read": buffer.max, "multiply": lambda: square @ square}, 1, rounds=30)
    print(
        f"At this core's best, reading those bytes takes {peak['read']:.0f} µs (numpy's max), and "
        f"those multiplications {peak['multiply'] * products / 512**3:.0f} µs (float32 BLAS)."
    )
