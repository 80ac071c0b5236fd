"""The tracker's time for a frame of many faces, beside predict's: python benchmarks/crowds.py"""

import time

import numpy as np
from tabulate import tabulate

import nforest
from nforest.data.synthetic import portrait


def milliseconds(job, *arguments):
    """The best of five rounds of three calls. The tracker searches on every third frame."""
    rounds = []
    for _ in range(5):
        began = time.process_time()
        for _ in range(3):
            job(*arguments)
        rounds.append(time.process_time() - began)
    return 1000 * min(rounds) / 3


def main():
    model, head, rows = nforest.load("face68"), portrait()[60:420:3, 110:410:3], []
    for side in (4, 8, 16):
        frame = np.tile(head, (side, side, 1))
        boxes = model.find(frame, smallest=40).boxes
        rows.append([len(boxes), milliseconds(model.predict, frame, boxes)])
        for options in ({"find": False}, {"find": True}, {"count": len(boxes)}):
            tracker = nforest.Tracker(model, **options)
            assert len(tracker.update(frame, boxes)) == len(boxes)
            rows[-1].append(milliseconds(tracker.update, frame))
    print(
        tabulate(rows, ["faces", "predict, ms", "from boxes", "finding", "count"], floatfmt=".1f")
    )


if __name__ == "__main__":
    main()
