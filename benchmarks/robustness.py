"""Boxes, confidence, video and pose: python benchmarks/robustness.py [MODEL] [--pose]"""

import argparse
from typing import Any

import cv2
import dlib
import dlib_peer
import numpy as np
from matplotlib.cbook import get_sample_data
from timing import DLIB_MODEL, data_folder, full_300w

import nforest
from nforest.data.dataset import Dataset
from nforest.evaluation.metrics import roc_area
from nforest.evaluation.scoring import score


def inter_ocular(found: Any, truth: Any) -> Any:
    eyes = np.linalg.norm(truth[..., 36, :] - truth[..., 45, :], axis=-1)
    return 100 * np.linalg.norm(found - truth, axis=-1).mean(-1) / eyes


def bounds(points: Any) -> Any:
    return np.concatenate([points.min(-2), points.max(-2)], axis=-1)


def moved(image: Any, points: Any, degrees: float, shift: float = 0.0) -> tuple[Any, Any]:
    matrix = cv2.getRotationMatrix2D(tuple(points.mean(0)), degrees, 1) + [
        [0, 0, 100 + shift],
        [0, 0, 100],
    ]
    size = (image.shape[1] + 200, image.shape[0] + 200)
    turned = cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    return turned, points @ matrix[:, :2].T + matrix[:, 2]


def boxes(model: nforest.Model, dataset: Dataset, images: list[Any]) -> None:
    truth = dataset.points
    tight = bounds(truth)
    sides = np.tile(tight[:, 2:] - tight[:, :2], 2)
    kinds = {
        "training boxes": dataset.boxes,
        "tight": tight,
        "45 % wider and taller": tight + sides * [-0.225, -0.225, 0.225, 0.225],
        "with the forehead (35 % taller)": tight - sides * [0, 0.35, 0, 0],
    }
    errors = {
        name: inter_ocular(
            nforest.Landmarks.join(model.predict_batch(images, given)).points, truth
        ).mean()
        for name, given in kinds.items()
    }
    rolled = (
        moved(i, t, 45 - 90 * (n % 2)) for n, (i, t) in enumerate(zip(images, truth, strict=True))
    )
    errors["rolled by 45°"] = np.mean(
        [inter_ocular(model.predict(i, bounds(t)).points, t) for i, t in rolled]
    )
    for name, error in errors.items():
        print(f"{name}: {error:.3f} % ({error / errors['training boxes'] - 1:+.1%})")


def backgrounds() -> list[tuple[Any, Any]]:
    """Boxes with no face: away from the faces in uncropped photos, on wings, on a logo."""
    random, cases = np.random.default_rng(0), []
    photos = nforest.read_dataset(data_folder() / "formats/imglab/testing_with_face_landmarks.xml")
    scenes = [(path, photos.take(rows).boxes) for path, rows in photos.by_image().items()]
    scenes += [(s.image_path, s.box[None]) for s in nforest.read_dataset(data_folder() / "photos")]
    others = [
        *sorted((data_folder() / "flywings").glob("*.jpg"))[:2],
        get_sample_data("logo2.png", False),
    ]
    for path, known in scenes + [(path, np.empty((0, 4))) for path in others]:
        image = nforest.read_image(path)
        side = random.uniform(0.1, 0.4, (200, 1)) * min(image.shape[:2])
        corner = random.random((200, 2)) * (image.shape[1::-1] - side)
        drawn = np.hstack([corner, corner + side])[:, None]
        touching = ((drawn[..., :2] < known[:, 2:]) & (drawn[..., 2:] > known[:, :2])).all(2).any(1)
        cases.append((image, drawn[~touching, 0]))
    return cases


def confidence(model: nforest.Model, dataset: Dataset) -> None:
    scores = score(model, dataset)
    good, stated = scores.errors["inter-ocular"] <= 8, scores.found.confidence
    print(
        f"confidence: ROC area {roc_area(stated, good):.3f}; mean {stated.mean():.3f}, "
        f"good {good.mean():.3f}"
    )
    correlation = np.corrcoef(scores.found.error.ravel(), scores.distances.ravel())[0, 1]
    print(
        f"error: stated {scores.found.error.mean():.2f} px, true {scores.distances.mean():.2f}, "
        f"r {correlation:.2f}"
    )
    empty = np.concatenate([model.predict(*case).confidence for case in backgrounds()])
    print(f"no face: {(empty > 0.5).mean():.2%} of {len(empty)} boxes score over 0.5")


def video(model: nforest.Model, dataset: Dataset, images: list[Any]) -> None:
    random, jitter, motion, followed = np.random.default_rng(0), [], [], []
    for sample, image in list(zip(dataset, images, strict=True))[::35]:
        tracker = nforest.Tracker(model)
        frames = [
            np.clip(image + random.normal(0, 5, image.shape), 0, 255).astype("u1")
            for _ in range(40)
        ]
        tracked = [
            tracker.update(f, sample.box if n == 0 else None).points for n, f in enumerate(frames)
        ]
        if all(len(points) for points in tracked):
            alone = [model.predict(frame, sample.box).points for frame in frames]
            jitter.append(
                [np.linalg.norm(np.diff(x[10:], axis=0), axis=-1).mean() for x in (tracked, alone)]
            )
        for path, out in (
            ([(0, 70 * np.sin(n / 4)) for n in range(30)], motion),
            ([(3 * n, 0) for n in range(31)], followed),
        ):
            tracker, errors = nforest.Tracker(model), []
            for n, step in enumerate(path):
                frame, truth = moved(image, sample.points, *step)
                found = tracker.update(frame, bounds(truth) if n == 0 else None).points
                alone = model.predict(frame, bounds(truth)).points
                errors.append(
                    [inter_ocular(x[0], truth) if len(x) else np.nan for x in (found, alone)]
                )
            out.append(errors)
    tracked, alone = np.mean(jitter, axis=0)
    print(
        f"jitter: {tracked:.3f} px a frame, "
        f"{tracked / alone:.2f} of frame-by-frame's ({len(jitter)} faces)"
    )
    for name, errors in (
        ("up to 17 px a frame", np.array(motion)),
        ("90° of roll", np.array(followed)),
    ):
        kept = np.isfinite(errors).all((1, 2))
        ours, theirs = errors[kept].mean((0, 1))
        print(
            f"{name}: {kept.sum()} of {len(kept)} followed, "
            f"{ours:.2f} % against {theirs:.2f} % frame by frame"
        )


def pose(model: nforest.Model) -> None:
    """AFLW2000's first 300 faces are left out, as settings are chosen on them."""
    for name, first in (("aflw2000", 300), ("aflw", 0)):
        faces = nforest.read_dataset(data_folder() / name / "test.json")
        faces = faces.take(range(first, len(faces)))
        read = [nforest.head_pose(model.predict(x.read_image(), x.box)[0])[0] for x in faces]
        yaw = np.array([x.yaw for x in faces])
        gaps = [abs(read - yaw)[np.digitize(abs(yaw), [30, 60]) == part] for part in range(3)]
        cells = (f"{np.nanmean(x):.1f}° ({np.isnan(x).mean():.0%} NaN)" for x in gaps)
        print(f"yaw error on {name}, at 0-30°, 30-60° and 60-90°:", *cells)


def against_stock_dlib(
    model: nforest.Model, dataset: Dataset, images: list[Any], name: str
) -> None:
    detector, stock, errors = dlib.get_frontal_face_detector(), dlib.shape_predictor(DLIB_MODEL), []
    for sample, image in zip(dataset, images, strict=True):
        middle = dlib.point(*sample.points.mean(0).astype(int).tolist())
        for box in [box for box in detector(image, 0) if box.contains(middle)][:1]:
            theirs = dlib_peer.points(
                stock, image, [box.left(), box.top(), box.right(), box.bottom()]
            )
            errors.append(
                [
                    inter_ocular(x, sample.points)
                    for x in (model.predict(image, box).points[0], theirs)
                ]
            )
    ours, theirs = np.mean(errors, axis=0)
    print(
        f"dlib's boxes, {name} ({len(errors)} faces): "
        f"{ours:.2f} % against its {theirs:.2f} % ({ours / theirs - 1:+.0%})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", nargs="?", default="face68", help="a shipped name, a file or a run folder"
    )
    parser.add_argument("--pose", action="store_true", help="measure only yaw, in any face scheme")
    options = parser.parse_args()
    model = nforest.load(options.model)
    pose(model)
    if options.pose:
        return
    dataset = full_300w()
    images = [nforest.read_image(sample.image_path) for sample in dataset]
    boxes(model, dataset, images)
    confidence(model, dataset)
    video(model, dataset, images)
    against_stock_dlib(model, dataset, images, "300-W full")
    unseen = nforest.read_dataset(data_folder() / "aflw2000/test.json")
    against_stock_dlib(
        model, unseen, [nforest.read_image(s.image_path) for s in unseen], "AFLW2000"
    )


if __name__ == "__main__":
    main()
