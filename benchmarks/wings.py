"""dlib on the folds of a cross-validated run: python benchmarks/wings.py RUN"""

import csv
import sys
import tempfile
from pathlib import Path

import dlib_peer
import numpy as np
from timing import data_folder

import nforest

SETTINGS = {"cascade_depth": 15, "tree_depth": 3, "nu": 0.1, "oversampling_amount": 30}
SETTINGS |= {"feature_pool_size": 500, "oversampling_translation_jitter": 0.02}


def main() -> None:
    wings = dlib_peer.boxed_whole(nforest.read_dataset(data_folder() / "flywings/tps-example.tps"))
    with open(Path(sys.argv[1]) / "held_out.csv", newline="", encoding="utf-8") as file:
        rows = {row["image"]: row for row in csv.DictReader(file)}
    folds, errors = np.array([rows[sample.image_path.name]["fold"] for sample in wings]), []
    for fold in np.unique(folds):
        with tempfile.TemporaryDirectory() as scratch:
            training = wings.take(np.flatnonzero(folds != fold))
            predictor = dlib_peer.train(training, Path(scratch) / "wings.dat", **SETTINGS)
        for sample in wings.take(np.flatnonzero(folds == fold)):
            found = dlib_peer.points(predictor, nforest.read_image(sample.image_path), sample.box)
            errors.append(np.linalg.norm(found - sample.points, axis=1).mean())
    ours = np.mean([float(row["mean_px"]) for row in rows.values()])
    print(
        f"nforest {ours:.2f} px, dlib {np.mean(errors):.2f} px: "
        f"{1 - ours / np.mean(errors):.0%} lower"
    )


if __name__ == "__main__":
    main()
