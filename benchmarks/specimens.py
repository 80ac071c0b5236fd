"""Train on animals and specimens with default settings, and measure each model.

python benchmarks/specimens.py FOLDER [SET ...] [--folds N] [SETTING=VALUE ...]

The sets are rat, rat_all, mirror, bee, mouse, flies, skulls and wings.

Runs go in FOLDER. One that is finished is only measured again, and one that is not goes on.
"""

import argparse
import itertools
import json
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from timing import data_folder

import nforest
from nforest.data import splits
from nforest.data.dataset import Dataset
from nforest.evaluation.wording import headline

FOUND = 0.5  # of a specimen's length: a shape whose mean error is more has missed it


class Runs:
    def __init__(self, folder: Path, settings: list[str], folds: int) -> None:
        self.folder, self.settings, self.folds = folder, settings, folds

    def model(self, name: str, labels: Path | Dataset) -> nforest.Model:
        run = self.folder / name
        if not (run / "metrics.json").exists():
            began = time.process_time()
            nforest.train(labels, run, *self.settings, f"resume={(run / 'run.json').exists()}")
            print(f"{name}: {(time.process_time() - began) / 60:.1f} minutes of processor time")
        print(f"{name}: trained in {json.loads((run / 'metrics.json').read_text())['seconds']} s")
        return nforest.load(run)


def frames(path: Path) -> Iterator[np.ndarray]:
    video = cv2.VideoCapture(str(path))
    decoded = (video.retrieve()[1] for _ in iter(video.grab, False))
    while block := list(itertools.islice(decoded, 100)):  # so that decoding leaves the caches alone
        yield from block


def distances(points: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.norm(points - truth, axis=-1))


def is_missed(errors: np.ndarray, truth: np.ndarray) -> bool:
    length = np.nanmax(distances(truth[:, None], truth))
    return not np.mean(errors[np.isfinite(truth[:, 0])]) < FOUND * length


def photo_errors(model: nforest.Model, dataset: Dataset, turned: bool = False) -> np.ndarray:
    """(N, L) in pixels, from whole photos that show one specimen each. Says how many it missed."""
    rows, missed = [], 0
    for sample in dataset:
        image, truth = sample.read_image(), sample.points
        if turned:
            image, truth = image[::-1, ::-1], np.array(image.shape[1::-1]) - 1 - truth
        rows.append(distances(model.predict(image).points[0], truth))
        missed += is_missed(rows[-1], truth) or not len(model.find(image))
    print(f"  {missed} of {len(dataset)} missed")
    return np.array(rows)


def as_labs_publish(model: nforest.Model, labels: Path) -> None:
    """From whole photos, over all labelled points. A specimen with no shape counts as 1,000 px."""
    scores = nforest.evaluate(model, nforest.read_dataset(labels))
    summary, share = scores.summary(), scores.missed.mean()
    print(f"  {(1 - share) * summary['pixels'] + 1000 * share:.2f} px, with {model.kind}")
    print(f"  {headline(summary)}")


def rat(runs: Runs) -> None:
    model = runs.model("rat", data_folder() / "rat/CollectedData_few.csv")
    as_labs_publish(model, data_folder() / "rat/CollectedData_test.csv")


def rat_all(runs: Runs) -> None:
    model = runs.model("rat_all", data_folder() / "rat/CollectedData_train.csv")
    as_labs_publish(model, data_folder() / "rat/CollectedData_test.csv")


def bee(runs: Runs) -> None:
    model = runs.model("bee", data_folder() / "bee/CollectedData_train.csv")
    as_labs_publish(model, data_folder() / "bee/CollectedData_test.csv")


def mirror(runs: Runs) -> None:
    """A jump is a likely point that moves over 20 pixels, and is back by the next frame."""
    folder = data_folder() / "mirror"
    model = runs.model("mirror", folder / "CollectedData_train.csv")
    as_labs_publish(model, folder / "CollectedData_test.csv")
    for name, job in ("tracked", nforest.Tracker(model).update), ("each by itself", model.predict):
        found = list(map(job, frames(folder / "video.mp4")))
        seen = nforest.Landmarks.join([shapes for shapes in found if len(shapes)])
        before, now, after = seen.points[:-2], seen.points[1:-1], seen.points[2:]
        away = np.minimum(distances(now, before), distances(now, after)) - distances(before, after)
        jumps = ((away > 20) & (seen.likelihood[1:-1] > 0.5)).sum()
        print(
            f"  video, {name}: {len(found) - len(seen)} of {len(found)} frames lost, {jumps} jumps"
        )


def mouse(runs: Runs) -> None:
    folder = data_folder() / "mouse"
    model = runs.model("mouse", folder / "CollectedData_train.csv")
    test = nforest.read_dataset(folder / "CollectedData_test.csv")
    for turned in (False, True):
        print("mouse, turned by 180 degrees:" if turned else "mouse, as photographed:")
        print(f"  {np.nanmean(photo_errors(model, test, turned)):.2f} px")
    for name, options in (("find=True", {"find": True}), ("count=1", {"count": 1})):
        tracker, ids, lost, seconds = nforest.Tracker(model, **options), set(), [], 0.0
        for frame in frames(folder / "video.mp4"):
            began = time.thread_time()
            tracked = tracker.update(frame)
            seconds += time.thread_time() - began
            ids |= set(tracked.ids.tolist())
            lost.append(not np.isfinite(tracked.points).any())
        print(
            f"mouse video, {name}: {100 * np.mean(lost):.2f} % of frames lost, {len(ids)} ids, "
            f"{len(lost) / seconds:.0f} frames a second"
        )


def flies(runs: Runs) -> None:
    """The whole video is tracked. Ids are paired with the labels' once, at the first test frame."""
    folder = data_folder() / "flies"
    model = runs.model("flies", folder / "train.slp")
    labels: dict[int | None, list[np.ndarray]] = {}
    for sample in sorted(
        nforest.read_dataset(folder / "test.slp"), key=lambda s: str(s.individual)
    ):
        labels.setdefault(sample.frame, []).append(sample.points)
    tracker, errors, orders, missed = nforest.Tracker(model, count=2), [], [], 0
    for index, frame in enumerate(frames(folder / "clip.mp4")):
        points = tracker.update(frame).points
        if truth := labels.get(index):
            apart = {o: distances(points[list(o)], np.array(truth)) for o in ((0, 1), (1, 0))}
            orders.append(min(apart, key=lambda order: np.nansum(apart[order])))
            errors.append(apart[orders[0]])
            missed += sum(map(is_missed, errors[-1], truth))
    switches = sum(first != second for first, second in itertools.pairwise(orders))
    print(
        f"flies, tracked: {np.nanmean(errors):.2f} px, 95th percentile "
        f"{np.nanpercentile(errors, 95):.1f}, {switches} identity switches, "
        f"{missed} of {2 * len(errors)} missed"
    )


def skulls(runs: Runs) -> None:
    folder = data_folder() / "skulls"
    model, test = (
        runs.model("skulls", folder / "train.csv"),
        nforest.read_dataset(folder / "test.csv"),
    )
    learnt = {path.read_bytes() for path in (folder / "train").iterdir()}
    test = test.take([row for row, x in enumerate(test) if x.image_path.read_bytes() not in learnt])
    print(f"skulls, on the {len(test)} that are no copies of training photos:")
    errors = photo_errors(model, test) * np.array([[sample.scale] for sample in test])
    print(f"  {np.nanmean(errors):.3f} mm, {100 * np.mean(errors <= 2):.1f} % within 2 mm")


def wings(runs: Runs) -> None:
    """The folds are those of `data.folds=5`."""
    labels = nforest.read_dataset(data_folder() / "flywings/tps-example.tps")
    folds, errors = splits.folds(splits.groups(labels), 5, 0), []
    for fold in range(runs.folds):
        model = runs.model(f"wings{fold + 1}", labels.take(np.flatnonzero(folds != fold)))
        errors += list(photo_errors(model, labels.take(np.flatnonzero(folds == fold))))
    print(f"wings, {runs.folds} of 5 folds: {np.nanmean(errors):.2f} px")


def main() -> None:
    sets = {
        task.__name__: task for task in (rat, rat_all, mirror, bee, mouse, flies, skulls, wings)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("words", nargs="*", help="data sets, and settings for training")
    parser.add_argument("--folds", type=int, default=5, choices=range(1, 6), help="of the wings")
    options = parser.parse_intermixed_args()
    names = [word for word in options.words if "=" not in word] or list(sets)
    if odd := set(names) - set(sets):
        parser.error(f"no data set {min(odd)}: use {', '.join(sets)}")
    runs = Runs(options.folder, [word for word in options.words if "=" in word], options.folds)
    for name in names:
        sets[name](runs)


if __name__ == "__main__":
    main()
