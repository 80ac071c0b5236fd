"""Train dlib's predictor on our labels, to compare with."""

import dataclasses
from pathlib import Path
from typing import Any

import dlib
import numpy as np

import nforest
from nforest.data.dataset import Dataset


def train(dataset: Dataset, path: Path, **settings: Any) -> Any:
    labels, options = path.with_suffix(".xml"), dlib.shape_predictor_training_options()
    nforest.write_dataset(dataset, labels, overwrite=True)
    for name, value in settings.items():
        setattr(options, name, value)
    dlib.train_shape_predictor(str(labels), str(path), options)
    return dlib.shape_predictor(str(path))


def points(predictor: Any, image: Any, box: Any) -> Any:
    found = predictor(image, dlib.rectangle(*np.rint(box).astype(int).tolist()))
    return np.array([(part.x, part.y) for part in found.parts()], float)


def boxed_whole(dataset: Dataset) -> Dataset:
    samples = []
    for sample in dataset:
        height, width = nforest.read_image(sample.image_path).shape[:2]
        samples.append(
            dataclasses.replace(sample, labelled_box=np.array([0, 0, width - 1, height - 1]))
        )
    return dataclasses.replace(dataset, samples=samples)
