"""Summaries of tracking, on tables whose faults were planted."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from lab_samples import numbered_frame, write_video

from nforest.data.video import open_video
from nforest.evaluation import review, review_pages
from nforest.runtime.scheme import Scheme

SCHEME = Scheme("rat", ("nose", "back", "tail"))
BODY = np.array([[20.0, 0], [0, 0], [-20, 0]])  # 40 pixels long


def row(frame, track, x, y, likelihood=0.9, nose=0):
    points = BODY + (x, y) + [[0, nose], [0, 0], [0, 0]]
    values = [*points.ravel(), 1, 1, 1, *np.broadcast_to(likelihood, 3)]
    text = f"{frame},{frame / 25:.3f},{track},1," + ",".join(f"{value:.3f}" for value in values)
    return text.replace("nan", "NaN") + ",0\r\n"


class Unseen:
    name, patched = "folder/clip.mp4", ()


def summed(frames, count=None, video=Unseen, scheme=SCHEME):
    tally = review.Tally(scheme, count)
    for index, rows in frames:
        tally.add(index, rows)
    return tally.summary(video)


def marked(summary, kind):
    return np.flatnonzero(summary.marked(kind)).tolist()


def test_a_clean_run_has_nothing_to_check():
    summary = summed((n, [row(n, 0, 5 * n, 50), row(n, 1, 5 * n, 90)]) for n in range(250))
    assert summary.line() == (
        "250 frames: 0 % lost, mean likelihood 0.90, 2 ids, 0 jumps, 0 possible swaps"
    )
    assert not summary.flags.any() and [moment.kind for moment in summary.moments] == ["doubt"]


@pytest.mark.parametrize("count", [None, 2])
def test_frames_are_lost_if_undecoded_or_short_of_an_animal(count):
    def rows(n):
        second = (
            [row(n, 1, np.nan, np.nan, 0)] * bool(count) if 95 <= n < 105 else [row(n, 1, 0, 99)]
        )
        return [row(n, 0, 0, 0), *second]

    summary = summed(((n, rows(n)) for n in range(200) if n not in (7, 8)), count)
    assert marked(summary, "lost") == [7, 8, *range(95, 105)]
    assert "6.0 % lost" in summary.line() and not marked(summary, "swap")
    assert (summary.moments[0].frame, summary.moments[0].severity) == (95, 10)


def test_only_a_trusted_point_jumps():
    def rows(n):
        return [
            row(n, 0, 70 * (n >= 180), 0, [0.9 - 0.8 * (n == 150), 1, 1], 30 * (n in (99, 150)))
        ]

    summary = summed((n, rows(n)) for n in range(200))
    assert marked(summary, "jump") == [99, 100, 180] and summary.jumps.tolist() == [3, 1, 1]
    assert summary.low.tolist() == [0.5, 0, 0]
    assert summary.likelihood[:, 150] == pytest.approx([0.1, 1, 1])


def test_ids_are_in_doubt_where_they_trade_places_cross_or_change():
    traded = summed(
        (n, [row(n, 0, 0, 99 * (n >= 100)), row(n, 1, 0, 99 * (n < 100))]) for n in range(150)
    )
    crossed = summed((n, [row(n, 0, 0, 5 * n), row(n, 1, 0, 200 - 5 * n)]) for n in range(40))
    renamed = summed((n, [row(n, int(n >= 30), 0, 0)]) for n in range(60))
    assert (marked(traded, "swap"), marked(renamed, "swap")) == ([100], [30])
    assert marked(crossed, "swap") == [19, 20, 21] and crossed.figures()["swap"] == 1


def test_memory_hardly_grows_with_the_video():
    tally, rest = review.Tally(SCHEME), row(0, 0, 9, 9)[1:]
    held = []
    for start in (0, 20_000):
        for n in range(start, start + 20_000):
            if n == 10_000:
                tracemalloc.start()
            tally.add(n, [f"{n}{rest}"])
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    summary = tally.summary(Unseen)
    assert held[1] - held[0] < 20_000 * 4 and summary.likelihood.shape[1] <= 240
    assert np.allclose(summary.likelihood, 0.9) and 1500 < len(summary.path) <= 3100


def page(name, lost, scheme=SCHEME, at_hand=False):
    Path(name).parent.mkdir(exist_ok=True)
    write_video(Path(name), [numbered_frame(n) for n in range(40)], "libx264")
    tally = review.Tally(scheme)
    with open_video(name) as video:
        for frame in video.frames():
            n = frame.index
            rows = [row(n, 0, 30, 20, 0.9 - 0.2 * (n == 33))] * (n >= lost)
            tally.add(n, rows, frame if at_hand else None)
        home = Path(name).with_suffix(".csv")
        review_pages.write_video_page(home, tally.summary(video), video)
    return home


def test_a_page_is_the_same_whether_its_frames_were_at_hand(folder):
    first, second = (
        review_pages.page_of(page(name, 5, at_hand=name < "b")).read_text()
        for name in ("a/x.mkv", "b/x.mkv")
    )
    assert first == second and "frame 33, at 0:01.3" in first and "for 5 frames" in first


def test_the_worst_video_is_first_and_the_rest_are_linked(folder, monkeypatch):
    monkeypatch.setattr(review_pages, "_SHOWN", 2)
    homes = [page(*given) for given in {"a/#1.mp4": 0, "b.mp4": 4, "c.mp4": 40}.items()]
    failures = {Path("d.csv"): "it is <damaged>"}
    text = review_pages.write_folder_page(Path(), [*homes, *failures], failures).read_text()
    assert re.findall('<a href="(.*?)">(.*?)<', text) == [
        ("#video-1", "c.mp4"),
        ("#video-2", "b.mp4"),
        ("./a/%231.csv.summary.html", "a/#1.mp4"),
    ]
    assert "36.7 %" in text and "it is &lt;damaged&gt;" in text and text.count("<article") == 2


def test_another_programs_page_is_not_replaced(folder):
    Path("summary.html").write_text("mine")
    with pytest.raises(FileExistsError, match="rename it"):
        review_pages.write_folder_page(Path(), [])
    assert Path("summary.html").read_text() == "mine"
