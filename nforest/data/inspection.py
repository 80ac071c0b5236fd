"""Find labels that are probably wrong."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..runtime.frames import as_complex
from ..runtime.inputs import as_boxes
from .dataset import Dataset, Sample
from .frame_names import in_video
from .odd_shapes import odd_shapes
from .splits import for_training

_FEWEST = 5  # samples from which "usual" means something
_LONG = 1.5  # times the length that nine in ten of a video's specimens stay under


@dataclass
class Findings:
    errors: list[str] = field(default_factory=list)  # these would stop training
    warnings: list[str] = field(default_factory=list)
    suspects: list[int] = field(default_factory=list)  # samples to look at


def inspect(dataset: Dataset) -> Findings:
    findings = Findings()
    _check_photos(dataset, findings)
    try:
        for_training(dataset)
    except ValueError as error:
        findings.errors.append(str(error))
    unlabelled = ~np.isfinite(dataset.points[..., 0]).any(0)
    findings.errors += [
        f"landmark {dataset.scheme.names[i]} is never labelled" for i in np.flatnonzero(unlabelled)
    ]
    if len(dataset) >= _FEWEST and len(dataset.scheme) > 3:
        for row, problem in odd_shapes(as_complex(dataset.points), dataset.scheme.names):
            findings.warnings.append(f"{_named(dataset[row])}: {problem}")
            findings.suspects.append(row)
    _check_lengths(dataset, findings)
    findings.suspects = list(dict.fromkeys(findings.suspects))
    return findings


def _named(sample: Sample) -> str:
    """A frame may hold several animals."""
    return sample.where + (f" ({sample.individual})" if sample.individual else "")


def _check_lengths(dataset: Dataset, findings: Findings) -> None:
    """A point that slips along a long animal, as from its tail's base to the tip, hardly changes
    the shape. But within one video, it changes the size."""
    videos: dict[Path, list[int]] = defaultdict(list)
    for row, sample in enumerate(dataset):
        if sample.video is not None and sample.labelled.any():
            videos[sample.video].append(row)
    told = set(findings.suspects)
    for rows in (rows for rows in videos.values() if len(rows) >= _FEWEST):
        lengths = np.array([_length(dataset[row]) for row in rows])
        usual = np.quantile(lengths, 0.9, method="lower")
        for row, length in zip(rows, lengths.tolist(), strict=True):
            if length > _LONG * usual > 0 and row not in told:
                findings.warnings.append(
                    f"{_named(dataset[row])}: it is {length:.0f} pixels long, and most in its "
                    f"video are under {usual:.0f}: a point at one end may be astray"
                )
                findings.suspects.append(row)


def _length(sample: Sample) -> float:
    """From the point that is farthest out, to the one that is farthest from it."""
    shape = as_complex(sample.points[sample.labelled])
    return float(abs(shape - shape[abs(shape - shape.mean()).argmax()]).max())


def _check_photos(dataset: Dataset, findings: Findings) -> None:
    """A video that is missing is one error, however many of its frames are labelled."""
    missing: set[str] = set()
    for path, rows in dataset.by_image().items():
        if (frame := in_video(path)) and frame.file in missing:
            continue
        try:
            image = dataset[rows[0]].read_image()
        except (OSError, ValueError, ModuleNotFoundError) as error:
            findings.errors.append(f"{dataset[rows[0]].where}: {error}")
            if frame and isinstance(error, FileNotFoundError):
                missing.add(frame.file)
            continue
        height, width = image.shape[:2]
        for row in rows:
            sample = dataset[row]
            try:
                as_boxes([] if sample.labelled_box is None else sample.box, "xyxy", image)
            except ValueError as error:
                findings.errors.append(f"{sample.where}: {error}")
            outside = ((sample.points < -1) | (sample.points > (width, height))).any(1)
            outside &= sample.visible is None or sample.visible != 0  # else it is marked as such
            if outside.any():
                names = ", ".join(np.array(dataset.scheme.names)[outside][:12])
                findings.warnings.append(
                    f"{_named(sample)}: outside the {width} x {height} photo: landmarks {names}"
                )
                findings.suspects.append(row)
