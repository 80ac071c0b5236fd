"""Find labels that are probably wrong."""

from dataclasses import dataclass, field

import numpy as np

from ..runtime.frames import as_complex
from ..runtime.inputs import as_boxes
from ..runtime.records import Array
from .dataset import Dataset

_FAR = 6.0  # times a landmark's usual distance from its mean place
_FEWEST = 5  # samples from which "usual" means something


@dataclass
class Findings:
    errors: list[str] = field(default_factory=list)  # these would stop training
    warnings: list[str] = field(default_factory=list)
    suspects: list[int] = field(default_factory=list)  # samples to look at


def inspect(dataset: Dataset) -> Findings:
    findings = Findings()
    _check_photos(dataset, findings)
    unlabelled = ~np.isfinite(dataset.points[..., 0]).any(0)
    findings.errors += [
        f"landmark {dataset.scheme.names[i]} is never labelled" for i in np.flatnonzero(unlabelled)
    ]
    if len(dataset) >= _FEWEST and len(dataset.scheme) > 3:
        _check_shapes(dataset, findings)
    findings.suspects = list(dict.fromkeys(findings.suspects))
    return findings


def _check_photos(dataset: Dataset, findings: Findings) -> None:
    for rows in dataset.by_image().values():
        try:
            image = dataset[rows[0]].read_image()
        except (OSError, ValueError, ModuleNotFoundError) as error:
            findings.errors.append(f"{dataset[rows[0]].where}: {error}")
            continue
        height, width = image.shape[:2]
        for row in rows:
            sample = dataset[row]
            try:
                as_boxes([] if sample.labelled_box is None else sample.box, "xyxy", image)
            except ValueError as error:
                findings.errors.append(f"{sample.where}: {error}")
            outside = ((sample.points < -1) | (sample.points > (width, height))).any(1)
            if outside.any():
                names = ", ".join(np.array(dataset.scheme.names)[outside][:12])
                findings.warnings.append(
                    f"{sample.where}: outside the {width} x {height} photo: landmarks {names}"
                )
                findings.suspects.append(row)


def _aligned(shapes: Array, mean: Array) -> Array:
    """Each shape moved onto the mean by a similarity that stray points do not sway."""
    known = np.isfinite(shapes) & np.isfinite(mean)
    points, target, weights = np.where(known, shapes, 0), np.where(known, mean, 0), known * 1.0
    for _ in range(12):
        weights = weights / (weights.sum(1, keepdims=True) + 1e-300)
        middle, goal = ((weights * x).sum(1, keepdims=True) for x in (points, target))
        spread = (weights * abs(points - middle) ** 2).sum(1, keepdims=True) + 1e-12
        turn = (weights * (points - middle).conj() * (target - goal)).sum(1, keepdims=True) / spread
        moved = goal + turn * (points - middle)
        weights = known / (abs(moved - target) + 0.01)
    return np.where(known, moved, np.nan)


def _median(values: Array) -> Array:
    return np.asarray(np.ma.median(np.ma.masked_invalid(values), axis=0).filled(np.nan))


def _check_shapes(dataset: Dataset, findings: Findings) -> None:
    shapes = as_complex(dataset.points)
    fullest = shapes[np.isfinite(shapes).sum(1).argmax()]
    mean = fullest - np.nanmean(fullest)
    for _ in range(3):
        aligned = _aligned(shapes, mean / (np.nanmean(abs(mean)) + 1e-12))
        mean = _median(aligned.real) + 1j * _median(aligned.imag)
    usual = _median(abs(aligned - mean))
    usual = np.maximum(usual, 0.5 * np.nanmedian(usual) + 1e-3)
    mirrored = np.nan_to_num(abs(_aligned(shapes.conj(), mean) - mean)).sum(1)
    for row in np.flatnonzero((abs(aligned - mean) > _FAR * usual).any(1)):
        if mirrored[row] < 0.3 * np.nansum(abs(aligned[row] - mean)):
            problem = (
                "it is a mirror image of the others: the other side, or left and right swapped"
            )
        else:
            problem = _strays(aligned[row], mean, usual, dataset.scheme.names)
        findings.warnings.append(f"{dataset[row].where}: {problem}")
        findings.suspects.append(int(row))


def _strays(shape: Array, mean: Array, usual: Array, names: tuple[str, ...]) -> str:
    gaps = abs(shape[:, None] - mean) / usual  # from each point to each landmark's usual place
    own = gaps.diagonal()
    swapped = np.triu(
        (gaps + gaps.T < 0.3 * (own[:, None] + own)) & (np.minimum(own[:, None], own) > 3)
    )
    swapped &= np.maximum(gaps, gaps.T) < _FAR
    if pairs := [f"{names[i]} and {names[j]}" for i, j in np.argwhere(swapped)[:5]]:
        return f"landmarks {', '.join(pairs)} look swapped"
    return f"landmarks {', '.join(np.array(names)[own > _FAR][:12])} are far from their usual place"
