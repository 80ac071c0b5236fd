"""The list of results that pycocotools scores against a COCO file, whose ids it must have."""

from pathlib import Path

import numpy as np

from ...runtime.atomic import replacing_text
from ..dataset import Dataset
from .coco_writer import category_ids, write_list
from .source import Source


def marked(source: Source) -> bool:
    return source.text[:4096].lstrip().startswith("[") and '"image_id"' in source.text[: 1 << 16]


def read(source: Source) -> None:
    raise ValueError(
        "it is a list of COCO results, which names no photos: write the predictions as COCO "
        "keypoints to read them again"
    )


def check(labels: Dataset) -> None:
    if not labels.image_ids:
        raise ValueError(
            "a list of results names photos by the ids of a COCO file: "
            "predict with that one file as --labels"
        )


def write(dataset: Dataset, path: Path) -> None:
    check(dataset)
    if unknown := [photo for photo, _ in dataset.photos() if photo not in dataset.image_ids]:
        raise ValueError(f"the COCO file has no id for {unknown[0]}: leave that photo out")
    category = category_ids(dataset)
    results = (
        {
            "image_id": dataset.image_ids[sample.image_path],
            "category_id": category(sample),
            "keypoints": np.nan_to_num(np.c_[sample.points, trust]).round(4).ravel().tolist(),
            "score": 1.0 if sample.confidence is None else sample.confidence,
        }
        for sample in dataset
        for trust in [sample.labelled if sample.likelihood is None else sample.likelihood]
    )
    with replacing_text(path) as file:
        write_list(file, "", results)
        file.write("\n")
