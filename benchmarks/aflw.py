"""Models trained on AFLW, beside dlib on 21 points: python benchmarks/aflw.py RUNS..."""

import dataclasses
import sys
import tempfile
from pathlib import Path

import dlib_peer
import numpy as np
from tabulate import tabulate
from timing import STEADY_ROUNDS, data_folder, dlib_job, faces, one_by_one, race

import nforest
from nforest.evaluation.scoring import score
from nforest.loading import from_spec


def timing_peer() -> str:
    """A dlib model of the usual size. Its time does not depend on how many faces it saw."""
    path = Path(tempfile.gettempdir()) / "nforest_dlib21.dat"
    if not path.exists():
        training = nforest.read_dataset(data_folder() / "aflw/train.json")
        whole = np.flatnonzero([sample.labelled.all() for sample in training])[:400]
        dlib_peer.train(training.take(whole), path, cascade_depth=15, oversampling_amount=2)
    return str(path)


def main() -> None:
    test = nforest.read_dataset(data_folder() / "aflw/test.json")
    models = {Path(run).name: nforest.load(run) for run in sys.argv[1:]}
    for name, model in list(models.items()):
        spec = model.spec
        if spec.cascade.domains > 1 and getattr(spec.cascade, "exclusion", False):
            cascade = dataclasses.replace(spec.cascade, exclusion=False)  # type: ignore[call-arg]
            models[f"{name}, no exclusion"] = from_spec(dataclasses.replace(spec, cascade=cascade))
    images, boxes = faces(test, 400)
    jobs = {name: one_by_one(model.predict, images, boxes) for name, model in models.items()}
    jobs["dlib"] = dlib_job(timing_peer(), images, boxes)
    times = race(jobs, len(images), STEADY_ROUNDS)
    rows = [["dlib", times["dlib"], 1.0]]
    for name, model in models.items():
        summary = score(model, test).summary()
        figures = [summary["error"]["box"], *list(summary["by_yaw"].values())[:3]]
        rows.append(
            [name, times[name], times["dlib"] / times[name], *figures, summary["visibility_auc"]]
        )
    headings = ["", "µs", "× dlib", "error", "0-30°", "30-60°", "60-90°", "visibility"]
    print(tabulate(rows, headings, floatfmt=".4g"))


if __name__ == "__main__":
    main()
