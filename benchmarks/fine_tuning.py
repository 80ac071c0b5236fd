"""Fine-tune face68 on 100 AFLW2000 faces, and score the other 1,900."""

import tempfile
from pathlib import Path

import numpy as np
from timing import data_folder

import nforest
from nforest import train
from nforest.evaluation.scoring import score


def main() -> None:
    faces = nforest.read_dataset(data_folder() / "aflw2000/test.json")
    with tempfile.TemporaryDirectory() as scratch:
        labels = Path(scratch) / "hundred.json"
        nforest.write_dataset(faces.take(np.arange(100)), labels)
        models = {
            "face68": nforest.load("face68"),
            "fine-tuned": train(labels, Path(scratch) / "tuned", "init=face68"),
            "from scratch": train(labels, Path(scratch) / "fresh"),
        }
    for name, model in models.items():
        summary = score(model, faces.take(np.arange(100, 2000))).summary()
        print(f"{name}: {summary['error']['box']:.2f} % of the box")


if __name__ == "__main__":
    main()
