"""Blinks, speech and glances beside MediaPipe: python benchmarks/expressions.py PYTHON [MODEL ...]

Both track the talking heads in `videos/`. A slope of 1 means that a movement is as large in our
points as in MediaPipe's, and under 1 that it is muted. MediaPipe is a peer here, not the truth.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from tabulate import tabulate
from timing import data_folder

import nforest
from nforest.runtime.frames import as_complex

VIDEOS = ("talk1.mp4", "talk2.mp4")
# By the number of points. Each eye's six and the mouth's eight run clockwise from the left corner.
EYES = {
    68: np.arange(36, 48).reshape(2, 6),
    478: np.array([[33, 160, 158, 133, 153, 144], [362, 385, 387, 263, 373, 380]]),
}
LIPS = {68: np.arange(60, 68), 478: np.array([78, 82, 13, 312, 308, 317, 14, 87])}
IRISES = [468, 473]


def signals(points):
    """Each frame's openings and gaze, in widths of the eye or the mouth."""
    shapes, count = as_complex(points), points.shape[1]
    eyes, lips = shapes[:, EYES[count]], shapes[:, LIPS[count]]
    across = eyes[..., 3] - eyes[..., 0]
    found = {
        "eye opening": (abs(eyes[..., [1, 2]] - eyes[..., [5, 4]]).mean(2) / abs(across)).mean(1),
        "mouth opening": abs(lips[:, 1:4] - lips[:, :4:-1]).mean(1) / abs(lips[:, 4] - lips[:, 0]),
    }
    if count == 478:
        with np.errstate(invalid="ignore"):
            gaze = ((shapes[:, IRISES] - eyes[..., [0, 3]].mean(2)) / across).mean(1)
        found |= {"iris, across": gaze.real, "iris, down": gaze.imag}
    return found


def read_frames(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return np.array(frames)


def peer_points(python, frames):
    with tempfile.TemporaryDirectory() as scratch:
        files = Path(scratch, "frames.npy"), Path(scratch, "points.npy")
        np.save(files[0], frames)
        script = Path(__file__).with_name("mediapipe_points.py")
        subprocess.run([python, script, *files], check=True, capture_output=True)
        return np.load(files[1])


def our_points(model, frames, smooth):
    tracker = nforest.Tracker(model, count=1, smooth=smooth)
    return np.array([tracker.update(frame).points[0] for frame in frames])


def agreement(ours, theirs):
    """Frames that both have, the peer's range over them, and our correlation and slope."""
    both = np.isfinite(ours + theirs)
    ours, theirs = ours[both], theirs[both]
    fit = np.corrcoef(theirs, ours)[0, 1], np.polyfit(theirs, ours, 1)[0]
    return f"{both.sum()} of {len(both)}", np.ptp(theirs), *fit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has mediapipe")
    parser.add_argument("models", nargs="*", default=["face478-open", "face68-open", "face68"])
    parser.add_argument("--smooth", action="store_true", help="with the tracker's smoothing")
    parser.add_argument("--plot", metavar="FILE", help="also draw each signal against time")
    options, rows = parser.parse_args(), []
    figure = Figure(figsize=(16, 9), layout="constrained")
    for video, column in zip(VIDEOS, figure.subplots(4, len(VIDEOS)).T, strict=True):
        frames = read_frames(data_folder() / "videos" / video)
        theirs = signals(peer_points(options.python, frames))
        panels = dict(zip(theirs, column, strict=True))
        for name, axes in panels.items():
            axes.plot(theirs[name], color="black", label="MediaPipe")
            axes.set_title(f"{video}: {name}")
        for model in options.models:
            points = our_points(nforest.load(model), frames, options.smooth)
            for name, ours in signals(points).items():
                rows.append([Path(model).stem, video, name, *agreement(ours, theirs[name])])
                panels[name].plot(ours, label=Path(model).stem)
        column[0].legend()
    heading = ["Model", "Video", "Signal", "Frames", "MediaPipe's range", "Correlation", "Slope"]
    print(tabulate(sorted(rows), heading, "github", floatfmt=".2f"))
    if options.plot:
        figure.savefig(options.plot, dpi=90)


if __name__ == "__main__":
    main()
