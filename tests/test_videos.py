"""Videos as phones and screen recorders write them, whole and damaged."""

import csv
import json
import os
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile

from nforest.data.video import open_video, recording

NOISE = np.random.default_rng(0).integers(0, 40, (48, 64, 3), dtype=np.uint8)


def record(name, times=range(0, 800, 40), codec="libx264", turn=0, sound=0, **options):
    """Frame n is 8 n brighter than the first, and its top left corner is white."""
    with av.open(name, "w", options=options) as container:
        stream = container.add_stream(codec, 25, options={"g": "5"})
        stream.height, stream.width = NOISE.shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if not name.endswith(".avi"):
            stream.codec_context.time_base = Fraction(1, 1000)
        if turn:
            stream.set_display_rotation(turn)
        audio = container.add_stream("aac", 8000, layout="mono") if sound else None
        for index, milliseconds in enumerate(times):
            pixels = NOISE + np.uint8(8 * index)
            pixels[:4, :4] = 255
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = milliseconds, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), "f4"), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(audio.encode(silence) + audio.encode())
    return name


def played(name):
    with open_video(name) as video:
        return list(video.frames()), video.problems()


@pytest.mark.parametrize("turn, corner", [(90, (-2, 1)), (180, (-2, -2)), (-90, (1, -2))])
def test_a_turned_video_is_upright(folder, turn, corner):
    pixels = played(record("x.mp4", turn=turn))[0][0].pixels
    assert pixels.shape[:2] == ((48, 64) if turn == 180 else (64, 48))
    assert pixels[corner].min() > 200


@pytest.mark.parametrize("name", ["x.mp4", "x.mkv", "x.avi"])
def test_uneven_frames_keep_their_times(folder, name):
    times = [0, 40, 80, 120, 1000, 1040, 2000, 2040]
    frames, problems = played(record(name, times, "mpeg4" if name == "x.avi" else "libx264"))
    assert [(f.index, round(1000 * f.seconds)) for f in frames] == list(enumerate(times))
    assert not problems


@pytest.mark.parametrize("name", ["x.mkv", "x.mp4", "x.ts"])
def test_sound_that_outlasts_the_pictures_is_no_damage(folder, name):
    frames, problems = played(record(name, sound=4))
    assert len(frames) == 20 and not problems


def wipe(name, first, last, before=0):
    with av.open(name) as container:
        packets = [bytes(packet) for packet in container.demux(video=0) if packet.size]
    data = bytearray(Path(name).read_bytes())
    for packet in packets[first : last + 1]:
        start = data.index(packet)
        data[start - before : start + len(packet)] = bytes(before + len(packet))
    Path(name).write_bytes(data)


@pytest.mark.parametrize(
    "name, codec, before",
    [
        ("x.avi", "mjpeg", 0),
        ("x.avi", "mjpeg", 8),
        ("x.avi", "mpeg4", 8),
        ("x.mp4", "mpeg4", 0),
        ("x.mkv", "mjpeg", 0),
    ],
)
def test_lost_frames_are_reported_and_later_ones_keep_their_times(folder, name, codec, before):
    wipe(record(name, codec=codec), 8, 9, before)
    frames, (problem,) = played(name)
    assert [frame.index for frame in frames] == [*range(8), *range(10, 20)]
    assert problem.endswith("left out: 8 to 9")
    for frame in frames:
        assert frame.seconds == pytest.approx(frame.index / 25)
        assert frame.pixels[8:].mean() == pytest.approx(18 + 8 * frame.index, abs=3.9)


@pytest.mark.parametrize("name", ["x.mp4", "x.mkv", "x.avi"])
def test_a_video_cut_short_keeps_its_table_and_fails(folder, cli, name):
    record(name, codec="mjpeg", **({"movflags": "faststart"} if name == "x.mp4" else {}))
    os.truncate(name, os.path.getsize(name) * 8 // 10)
    status, _, err = cli("track", name, "--output", "out.csv")
    assert status == 1 and "of its 20 frames were read" in err and "nothing was found" in err
    assert Path("out.csv").exists()


def test_a_stack_is_tracked_as_a_video(folder, cli, face):
    pages = np.stack([np.roll(face[::4, ::4, 1], 2 * n, 1) for n in range(3)]).astype(np.uint16)
    tifffile.imwrite("x.tif", 16 * pages, imagej=True, metadata={"axes": "TYX", "finterval": 0.5})
    out = cli("track", "x.tif", "--box", 42, 35, 89, 84, "--no-smooth", "--draw", "x.avi")[1]
    rows = list(csv.DictReader(out.splitlines()))
    assert [row["seconds"] for row in rows] == ["0.000", "0.500", "1.000"]
    assert [float(row["X31"]) for row in rows] == pytest.approx([67.3, 69.3, 71.3], abs=1)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8(folder):
    os.rename(record("x.mp4"), name := os.fsdecode(b"caf\xe9.mp4"))
    assert len(played(name)[0]) == 20


@pytest.mark.parametrize(
    "name, codec", [("x.mp4", "libx264"), ("x.mkv", "libx264"), ("x.avi", "mpeg4")]
)
@pytest.mark.parametrize("spoilt", [False, True])
def test_going_on_after_a_bookmark(folder, monkeypatch, name, codec, spoilt):
    monkeypatch.setattr(recording, "_RUN_UP", 0.1)
    frames = played(record(name, range(0, 1200, 40), codec))[0]
    bookmark = json.loads(json.dumps(frames[21].bookmark()))
    bookmark["checksum"] += spoilt
    with open_video(name) as video:
        grab, grabs = video._grab, []
        monkeypatch.setattr(video, "_grab", lambda index: grabs.append(index) or grab(index))
        later = [(f.index, f.seconds, f.pixels.tobytes()) for f in video.frames(bookmark)]
    assert later == [(f.index, f.seconds, f.pixels.tobytes()) for f in frames[22:]]
    assert grabs[0] == (-1 if spoilt else 21)
