"""From a photo or a video to points, beside dlib and MediaPipe: python benchmarks/whole_job.py"""

import argparse
import contextlib
import itertools
import time

import cv2
import dlib
import numpy as np
from finding import fddb_photos
from tabulate import tabulate
from timing import DLIB_MODEL, data_folder, mediapipe_job, one_by_one, race

import nforest
from nforest.drawing import to_colour

FRAMES = 40


def frames():
    """FDDB photos with one face, 1.2 to 1.5 times as wide as high, at 640 by 480."""
    photos = (image for image, faces in fddb_photos(tune=False) if len(faces) == 1)
    wide = (image for image in photos if 1.2 <= image.shape[1] / image.shape[0] <= 1.5)
    return [cv2.resize(to_colour(image), (640, 480)) for image in itertools.islice(wide, FRAMES)]


def photos(model, peer, rounds):
    images, detector = frames(), dlib.get_frontal_face_detector()
    predictor, plain = dlib.shape_predictor(DLIB_MODEL), nforest.load("face68", "numpy")
    finders = {
        "dlib": lambda image: [predictor(image, box) for box in detector(image, 0)],
        "nforest": model.find,
        "nforest, the finder alone": model.finder.find,
        "nforest, on numpy": plain.find,
    }
    jobs = {name: one_by_one(find, images) for name, find in finders.items()}
    found = {name: sum(len(shapes) > 0 for shapes in job()) for name, job in jobs.items()}
    if peer:
        jobs["MediaPipe"] = peer("photos", images)
        found["MediaPipe"] = jobs["MediaPipe"]()
    times = race(jobs, len(images), rounds)
    rows = [[name, t / 1000, times["dlib"] / t, found[name]] for name, t in times.items()]
    heading = [
        "A 640 by 480 photo to its points",
        "ms",
        "× dlib's speed",
        f"found, of {len(images)}",
    ]
    print(tabulate(rows, heading, floatfmt=".2f"), end="\n\n")


def video(model, peer, rounds):
    capture, film = cv2.VideoCapture(str(data_folder() / "videos/talk1.mp4")), []
    while (frame := capture.read()[1]) is not None:
        film.append(np.ascontiguousarray(frame[..., ::-1]))
    each = []

    def track():
        tracker, seen = nforest.Tracker(model), 0
        each.append([])
        for frame in film:
            began = time.perf_counter()
            seen += len(tracker.update(frame)) == 1
            each[-1].append(1000 * (time.perf_counter() - began))
        return seen

    jobs = {"nforest": track} | ({"MediaPipe, 478 points": peer("video", film)} if peer else {})
    found, times = {name: job() for name, job in jobs.items()}, race(jobs, len(film), rounds)
    rows = [[name, t / 1000, t / times["nforest"], found[name]] for name, t in times.items()]
    heading = ["Tracking, decoding aside", "ms a frame", "× our time", f"found, of {len(film)}"]
    print(tabulate(rows, heading, floatfmt=".2f"))
    first, *later = np.median(each, 0)
    print(f"our first frame takes {first:.2f} ms, and the slowest after it {max(later):.2f} ms\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mediapipe", metavar="PYTHON", help="an interpreter that has mediapipe")
    parser.add_argument("--rounds", type=int, default=9)
    options, model = parser.parse_args(), nforest.load("face68")
    with contextlib.ExitStack() as stack:

        def peer(task, images):
            return mediapipe_job(options.mediapipe, task, images, stack)

        for job in (photos, video):
            job(model, options.mediapipe and peer, options.rounds)


if __name__ == "__main__":
    main()
