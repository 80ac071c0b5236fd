"""Where CCL's domains gain on AFLW: python benchmarks/domain_gain.py RUN RIVAL

Errors are in percent of the box, over the labelled points. A ratio's 95 % interval is from
resampling the faces, so it does not cover other seeds.
"""

import argparse
import dataclasses
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from tabulate import tabulate
from timing import data_folder

import nforest
from nforest.data.dataset import Dataset
from nforest.loading import from_spec
from nforest.runtime.frames import as_complex, fit_frame
from nforest.runtime.records import Array

GROSS = 15  # percent of the box
_YAWS, _ROLLS, _COPIES = (0, 30, 60, 90), (0, 15, 30, 180), (15, 30, 45)


@dataclasses.dataclass(frozen=True)
class Faces:
    images: list[Array]
    boxes: Array
    shapes: Array  # (N, L) complex, and NaN where a point has no label

    @classmethod
    def of(cls, dataset: Dataset) -> "Faces":
        shapes = [np.where(face.labelled, as_complex(face.points), np.nan) for face in dataset]
        return cls([face.read_image() for face in dataset], dataset.boxes, np.array(shapes))

    def rolled(self, degrees: float) -> "Faces":
        """Each photo turned about its box's centre, each way in turn. The boxes stay upright."""
        images, shapes = [], []
        for row, (image, box) in enumerate(zip(self.images, self.boxes, strict=True)):
            turn = cv2.getRotationMatrix2D((box[:2] + box[2:]) / 2, degrees * (-1) ** row, 1)
            size = image.shape[1::-1]
            images.append(cv2.warpAffine(image, turn, size, borderMode=cv2.BORDER_REPLICATE))
            x, y, shift = turn[0] + 1j * turn[1]
            shapes.append(x * self.shapes[row].real + y * self.shapes[row].imag + shift)
        return Faces(images, self.boxes, np.array(shapes))

    def rolls(self, mean: Array) -> Array:
        """In degrees: the turn that best fits the `mean` shape to each face's labelled points."""
        axes = [
            fit_frame(mean[known] - mean[known].mean(), shape[known])[1][0]
            for shape, known in zip(self.shapes, np.isfinite(self.shapes), strict=True)
        ]
        return np.angle(axes, deg=True)

    def errors(self, model: nforest.Model) -> Array:
        found = [model.predict(*x).points[0] for x in zip(self.images, self.boxes, strict=True)]
        sizes = np.sqrt((self.boxes[:, 2:] - self.boxes[:, :2]).prod(1))
        return 100 * np.nanmean(abs(as_complex(found) - self.shapes), 1) / sizes


def first_stages(model: nforest.Model, count: int) -> nforest.Model:
    cascade = dataclasses.replace(model.spec.cascade, stages=model.spec.cascade.stages[:count])
    return from_spec(dataclasses.replace(model.spec, cascade=cascade))


def comparisons(models: list[nforest.Model], test: Dataset) -> Iterator[tuple[str, Array]]:
    """Titles, each with both models' errors (2, N) on some faces."""
    faces = Faces.of(test)
    errors = np.array([faces.errors(model) for model in models])
    yield "All", errors
    yaws, rolls = np.array([face.yaw for face in test]), faces.rolls(models[0].spec.cascade.mean)
    for name, angles, edges in (("Yaw", yaws, _YAWS), ("Roll", rolls, _ROLLS)):
        ranges = np.digitize(abs(angles), edges[1:-1])
        for index in np.unique(ranges):
            yield f"{name} {edges[index]}–{edges[index + 1]}°", errors[:, ranges == index]
    for degrees in _COPIES:
        copies = faces.rolled(degrees)
        yield f"Copies rolled by {degrees}°", np.array([copies.errors(model) for model in models])
    for count in range(1, min(len(model.spec.cascade.stages) for model in models)):
        shortened = (first_stages(model, count) for model in models)
        yield f"After stage {count}", np.array([faces.errors(model) for model in shortened])


def row_of(title: str, errors: Array) -> dict[str, str]:
    count = errors.shape[1]
    means = errors[:, np.random.default_rng(0).integers(count, size=(1000, count))].mean(2)
    low, high = np.quantile(means[0] / means[1], [0.025, 0.975])
    return {
        "Faces": title,
        "Number": f"{count:,}",
        "Mean": "{:.2f} / {:.2f}".format(*errors.mean(1)),
        "Ratio": f"{errors[0].mean() / errors[1].mean():.3f}",
        "95 % interval": f"{low:.2f} to {high:.2f}",
        "Median": "{:.2f} / {:.2f}".format(*np.median(errors, 1)),
        "Gross failures, %": "{:.1f} / {:.1f}".format(*100 * (errors > GROSS).mean(1)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a model of AFLW, such as one with 16 domains")
    parser.add_argument("rival", help="such as the same with model.domains=1")
    parser.add_argument("--test", type=Path, help="labels with yaws, in place of aflw/test.json")
    options = parser.parse_args()
    models = [nforest.load(options.run), nforest.load(options.rival)]
    test = nforest.read_dataset(options.test or data_folder() / "aflw/test.json")
    rows = [row_of(*comparison) for comparison in comparisons(models, test)]
    print(f"Each pair is {options.run} / {options.rival}.\n")
    print(tabulate(rows, "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
