"""How often a cascade runs on a face: once, again if the box was hard, and on its mirror image."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from .blueprint import Blueprint
from .cascade import Fit
from .frames import fit_frame
from .patch import crop
from .records import Array

FAR = 0.35  # a start this far from its fit, in relative size or in radians, was a hard one
TURNS = (0.6, -0.6)  # radians, for further starts
HEADINGS = tuple(eighth * math.pi / 4 for eighth in range(1, 8))  # the same, for what roams
MARGIN = 1.0  # in logits. The best of several tries flatters a box with nothing in it
_BYTES = np.dtype(np.uint8)


class Engine(Protocol):
    def run(self, images: Sequence[Array], starts: Array) -> Fit: ...


def search(
    blueprint: Blueprint,
    engine: Engine,
    images: Sequence[Array],
    starts: Array,
    posed: bool = False,
) -> Fit:
    """Starts that a finder or a tracker has `posed` have their roll, so no other is tried."""
    fit = _run(blueprint, engine, images, starts)
    if blueprint.retry_below:
        lowest = -math.inf if posed else retry_logit(blueprint)
        all_easy = getattr(engine, "all_easy", None)  # a compiled engine's quick look
        if not (all_easy and all_easy(blueprint.cascade.mean, starts, fit, lowest)):
            further_passes(blueprint, engine, images, starts, fit, lowest)
    if blueprint.mirrored:
        _average_with_mirror(blueprint, engine, images, fit)
    return fit


def further_passes(
    blueprint: Blueprint,
    engine: Engine,
    images: Sequence[Array],
    starts: Array,
    fit: Fit,
    lowest: float,
) -> None:
    """Improve, in place, fits that ended far from their starts or with verdicts under `lowest`."""
    _settle(blueprint, engine, images, starts, fit)
    for face, logit in enumerate(fit.verdicts[:, 0].tolist()):
        if logit < lowest:
            _retry(blueprint, engine, images[face], starts[face], fit, face)


def retry_logit(blueprint: Blueprint) -> float:
    """The judge's verdict under which a fit gets further starts."""
    calibration, bar = blueprint.calibration, blueprint.retry_below
    return (math.log(bar / (1 - bar)) - calibration.intercept) / calibration.slope


def further_turns(blueprint: Blueprint) -> tuple[tuple[float, ...], complex]:
    """The turns of further starts, and the point of the mean shape's frame that they go round."""
    return (HEADINGS, -complex(*blueprint.offset)) if blueprint.roams else (TURNS, 0j)


def _run(blueprint: Blueprint, engine: Engine, images: Sequence[Array], starts: Array) -> Fit:
    """Engines read bytes. Of a deeper image, they get the patch, converted."""
    if all(image.dtype == _BYTES for image in images):
        return engine.run(images, starts)
    patches, origins, steps = list(images), np.zeros_like(starts), np.ones(starts.shape)
    for face, image in enumerate(images):
        if image.dtype != np.uint8:
            window = blueprint.cascade.window(starts[face])
            patches[face] = crop(image, window)[:, :, None]
            origins[face], steps[face] = window.origin, window.step
    fit = engine.run(patches, (starts - origins) / steps)
    return fit._replace(shapes=fit.shapes * steps + origins)


def _settle(
    blueprint: Blueprint, engine: Engine, images: Sequence[Array], starts: Array, fit: Fit
) -> None:
    """A fit that had far to go has spent its stages on the way. Run it again from its pose."""
    mean, far = blueprint.cascade.mean, []
    for face in range(len(starts)):  # for few faces, this is several times as fast as arrays
        began, ended = (
            complex(np.vdot(mean, starts[face])),
            complex(np.vdot(mean, fit.shapes[face])),
        )
        if abs(ended - began) > FAR * abs(ended):
            far.append(face)
    if far:
        centres, axes = fit_frame(mean, _bounded(fit.shapes[far], starts[far]))
        again = _run(blueprint, engine, [images[face] for face in far], centres + axes * mean)
        for kept, found in zip(fit, again, strict=True):
            kept[far] = found


def _retry(
    blueprint: Blueprint, engine: Engine, image: Array, start: Array, fit: Fit, face: int
) -> None:
    """Start again from where the fit ended, and from the start turned each way. Keep the best."""
    mean, (turns, pivot) = blueprint.cascade.mean, further_turns(blueprint)
    centre, axis = fit_frame(mean, start)
    middle = centre + axis * pivot
    turned = [middle + (start - middle) * np.exp(1j * turn) for turn in turns]
    centre, axis = fit_frame(mean, _bounded(fit.shapes[face], start))
    starts = np.array([centre + axis * mean, *turned])
    others = _run(blueprint, engine, [image] * len(starts), starts)
    others.verdicts[:, 0] -= MARGIN / blueprint.calibration.slope
    best = int(others.verdicts[:, 0].argmax())
    if others.verdicts[best, 0] > fit.verdicts[face, 0]:
        for kept, found in zip(fit, others, strict=True):
            kept[face] = found[best]


def _bounded(shapes: Array, fallback: Array | float) -> Array:
    """Shapes that are safe to start from, whatever a model made of them."""
    return np.where(np.abs(shapes) < 1e8, shapes, fallback)


def _average_with_mirror(
    blueprint: Blueprint, engine: Engine, images: Sequence[Array], fit: Fit
) -> None:
    """Fit the mirrored photo from the pose just found, and weigh the two by expected error."""
    mean, order = blueprint.cascade.mean, list(blueprint.scheme.mirror or ())
    edges = np.array([[image.shape[1] - 1] for image in images])
    centres, axes = fit_frame(mean, edges - _bounded(fit.shapes, 0)[:, order].conj())
    other = _run(blueprint, engine, [image[:, ::-1] for image in images], centres + axes * mean)
    errors = slice(1, 1 + len(mean))
    gap = other.verdicts[:, errors][:, order] - fit.verdicts[:, errors]
    share = 0.5 - 0.5 * np.tanh(gap)
    fit.shapes[:] += share * (edges - other.shapes[:, order].conj() - fit.shapes)
