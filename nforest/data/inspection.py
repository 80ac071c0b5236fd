"""Find labels that are probably wrong."""

from dataclasses import dataclass, field

import numpy as np

from ..runtime.frames import as_complex
from ..runtime.inputs import as_boxes
from .dataset import Dataset, Sample
from .odd_shapes import odd_shapes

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
        for row, problem in odd_shapes(as_complex(dataset.points), dataset.scheme.names):
            findings.warnings.append(f"{_named(dataset[row])}: {problem}")
            findings.suspects.append(row)
    findings.suspects = list(dict.fromkeys(findings.suspects))
    return findings


def _named(sample: Sample) -> str:
    """A frame may hold several animals."""
    return sample.where + (f" ({sample.individual})" if sample.individual else "")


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
            outside &= sample.visible is None or sample.visible != 0  # else it is marked as such
            if outside.any():
                names = ", ".join(np.array(dataset.scheme.names)[outside][:12])
                findings.warnings.append(
                    f"{_named(sample)}: outside the {width} x {height} photo: landmarks {names}"
                )
                findings.suspects.append(row)
