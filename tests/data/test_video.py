"""Videos as phones and screen recorders write them, whole and damaged."""

import contextlib
import csv
import errno
import json
import os
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile
from helpers import BOX
from job_samples import full_disk
from lab_samples import number_of, numbered_frame, write_video
from numpy.testing import assert_array_equal
from PIL import Image

import nforest
from nforest.data.video import VideoWriter, decoding, open_video, read_video

NOISE = np.random.default_rng(0).integers(0, 40, (48, 64, 3), dtype=np.uint8)


def record(name, times=range(0, 800, 40), codec="libx264", turn=0, sound=0, flip=False, **options):
    """Frame n is 8 n brighter than the first, and its top left corner is white."""
    with av.open(name, "w", options=options) as container:
        stream = container.add_stream(codec, 25, options={"g": "5"})
        stream.height, stream.width = NOISE.shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if not name.endswith(".avi"):
            stream.codec_context.time_base = Fraction(1, 1000)
        if turn or flip:
            stream.set_display_rotation(turn, hflip=flip)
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


def played(name, threads=None):
    with open_video(name, threads=threads) as video:
        return list(video.frames()), video.problems()


@pytest.mark.parametrize("turn, corner", [(90, (-2, 1)), (180, (-2, -2)), (-90, (1, -2))])
def test_a_turned_video_is_upright(folder, turn, corner):
    pixels = played(record("x.mp4", turn=turn))[0][0].pixels
    assert pixels.shape[:2] == ((48, 64) if turn == 180 else (64, 48))
    assert pixels[corner].min() > 200


def test_a_mirrored_video_is_read_as_players_show_it(folder):
    assert played(record("x.mp4", flip=True))[0][0].pixels[1, -2].min() > 200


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
@pytest.mark.parametrize("threads", [1, 8])
def test_lost_frames_are_reported_and_later_ones_keep_their_times(
    folder, name, codec, before, threads
):
    wipe(record(name, codec=codec), 8, 9, before)
    frames, (problem,) = played(name, threads)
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
    options = "--model face68 --box 42 35 89 84 --no-smooth --draw x.avi"
    out = cli("track", "x.tif", *options.split())[1]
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
    frames = played(record(name, range(0, 1200, 40), codec))[0]
    bookmark = json.loads(json.dumps(frames[21].bookmark()))
    bookmark["checksum"] += spoilt
    with open_video(name) as video:
        made, stamps = decoding.Decoded, []
        monkeypatch.setattr(decoding, "Decoded", lambda *a: stamps.append(a[0]) or made(*a))
        later = [(f.index, f.seconds, f.pixels.tobytes()) for f in video.frames(bookmark)]
    assert later == [(f.index, f.seconds, f.pixels.tobytes()) for f in frames[22:]]
    assert len(stamps) > 30 if spoilt else len(stamps) < 20


def numbered_video(name, codec="libx264", count=100):
    return str(write_video(Path(name), [numbered_frame(n) for n in range(count)], codec))


@pytest.mark.parametrize(
    "name, codec",
    [
        *((f"x.{suffix}", "libx264") for suffix in ("mp4", "mkv", "ts", "avi", "flv", "h264")),
        *((f"x.{suffix}", "mpeg4") for suffix in ("mov", "avi", "asf")),
        ("x.mpg", "mpeg2video"),
    ],
)
def test_frames_stored_out_of_order_are_numbered_and_reached_exactly(folder, name, codec):
    frames, problems = played(numbered_video(name, codec))
    assert [(f.index, number_of(f.pixels)) for f in frames] == [(n, n) for n in range(100)]
    assert [f.seconds for f in frames] == pytest.approx(np.arange(100) / 25) and not problems
    for number in (99, 70, 64, 61, 60, 59, 58, 3):
        with open_video(name) as video:
            onwards = list(video.frames_from(number, range(100)))
            assert [number_of(f.pixels) for f in onwards] == [*range(onwards[0].index, 100)]
            assert [f.index for f in onwards][number - 100] == number and not video.problems()
            assert video.can_jump == name.endswith((".mp4", ".mov"))


def remux(source, target, shift=0, first=0, as_stored=False):
    with av.open(source) as old, av.open(target, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in [packet for packet in old.demux() if packet.size][first:]:
            step = round(shift / 25 / packet.time_base)
            packet.pts = (packet.dts + 2 * packet.duration if as_stored else packet.pts) - step
            packet.dts, packet.stream = packet.pts if as_stored else packet.dts - step, stream
            new.mux(packet)
    return target


def test_trimmed_joined_and_rewrapped_videos_are_not_damaged(folder):
    whole, joined = numbered_video("x.mp4"), Path(numbered_video("x.ts"))
    Path("late.ts").write_bytes(joined.read_bytes()[188 * 20 :])
    joined.write_bytes(2 * joined.read_bytes())
    for name, numbers in {
        remux(whole, "trimmed.mp4", shift=10): range(10, 100),
        remux(whole, "wrapped.mp4", as_stored=True): range(100),
        "late.ts": range(60, 100),
        "x.ts": [*range(100)] * 2,
    }.items():
        frames, problems = played(name)
        assert [(f.index, number_of(f.pixels)) for f in frames] == [*enumerate(numbers)], name
        assert [f.seconds for f in frames] == pytest.approx(np.arange(len(numbers)) / 25), name
        assert not problems, name
    assert number_of(nforest.read_image("trimmed.mp4#70")) == 80


def test_damage_that_the_demuxer_skips_is_reported(folder):
    wipe(record("x.mkv", codec="mjpeg", cluster_time_limit="190"), 8, 9, 8)
    frames, (problem, _) = played("x.mkv")
    assert [frame.index for frame in frames if frame.patched] == [7]  # the hole may begin in it
    again = frames[8].index  # it goes on from the next cluster
    assert [frame.index for frame in frames] == [*range(8), *range(again, 20)]
    assert problem.endswith(f"left out: 8 to {again - 1}")
    assert frames[8].pixels[8:].mean() == pytest.approx(18 + 8 * again, abs=3.9)


@pytest.mark.parametrize("threads", [1, 8])
def test_patched_frames_are_marked_up_to_the_next_key_frame(folder, threads):
    with av.open(record("x.mp4", codec="mpeg4")) as container:
        packet = list(container.demux())[10]
    with open("x.mp4", "r+b") as file:
        file.seek(packet.pos + packet.size // 2)
        file.write(bytes(packet.size // 2))
    frames, (problem,) = played("x.mp4", threads)
    assert [frame.patched for frame in frames] == [10 <= n < 15 for n in range(20)]
    assert "patched up" in problem and problem.endswith("10 to 14")
    taken = []
    with pytest.raises(OSError, match="patched up"):
        taken.extend(read_video("x.mp4"))
    assert len(taken) == 20


def noisy(name, codec, **options):
    """Sixty frames, each with a packet of its own that is large enough to damage."""
    scene = (
        np.random.default_rng(0).integers(0, 255, (16, 60, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    )
    with av.open(name, "w") as container:
        stream = container.add_stream(codec, 25, options={"g": "12", "sc_threshold": "0"} | options)
        stream.height, stream.width, stream.thread_count = 64, 96, 1
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for n in range(60):
            pixels = scene[:, n : n + 96].copy()
            pixels[16:48, 16:80] += np.random.default_rng(n).integers(0, 60, (32, 64, 1), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    with av.open(name) as container:
        packets = [packet for packet in container.demux() if packet.size]
    return bytearray(Path(name).read_bytes()), packets, played(name)[0]


def changed(frames, whole):
    return {f.index for f in frames if not np.array_equal(f.pixels, whole[f.index].pixels)}


@pytest.mark.parametrize("threads", [1, 8])
def test_frames_that_are_shown_before_the_damaged_one_are_marked_too(folder, threads):
    data, packets, whole = noisy("x.mp4", "libx264", bf="2", b_strategy="0")
    packet = packets[13]  # frame 15, on which 13 and 14 rest
    data[packet.pos + 20 : packet.pos + packet.size] = bytes(packet.size - 20)
    Path("x.mp4").write_bytes(data)
    frames, _ = played("x.mp4", threads)
    assert {f.index for f in frames if f.patched} == changed(frames, whole) == {*range(13, 24)}


def test_damage_inside_a_motion_jpeg_frame_is_marked(folder):
    data, packets, whole = noisy("x.avi", "mjpeg")
    start = packets[20].pos + packets[20].size // 2
    data[start : start + 40] = b"\xff\0" * 20
    Path("x.avi").write_bytes(data)
    frames, _ = played("x.avi")
    assert len(frames) == 60
    assert {f.index for f in frames if f.patched} == changed(frames, whole) == {20}


@pytest.mark.parametrize("gone", range(25, 30))
@pytest.mark.parametrize("wiped", [False, True])
def test_a_transport_stream_that_lacks_a_frame_keeps_its_numbers(folder, gone, wiped):
    data, packets, whole = noisy("x.ts", "libx264", bf="2", b_strategy="0")
    start, stop = packets[gone].pos, packets[gone + 1].pos
    data[start:stop] = bytes((stop - start) * wiped)
    Path("x.ts").write_bytes(data)
    frames, problems = played("x.ts")
    assert (len(frames), frames[-1].index) == (59, 59) and "left out" in problems[0]
    assert changed(frames, whole) <= {f.index for f in frames if f.patched}


def test_a_transport_stream_with_a_pause_is_whole(folder):
    frames, problems = played(record("x.ts", [*range(0, 400, 40), *range(1000, 1400, 40)]))
    assert [frame.index for frame in frames] == [*range(20)] and not problems


def test_damage_in_a_bare_stream_puts_later_numbers_in_doubt(folder):
    data, packets, _ = noisy("x.h264", "libx264")
    data[packets[20].pos + 20 : packets[24].pos] = b""
    Path("x.h264").write_bytes(data)
    assert "may have the wrong numbers" in played("x.h264")[1][-1]


@pytest.mark.parametrize("name", ["x.mp4", "x.mkv", "x.h264"])
def test_pictures_can_be_had_again(folder, name):
    with open_video(numbered_video(name, count=250)) as video:
        assert len(list(video.frames())) == 250
        again = [(f.index, number_of(f.pixels)) for f in video.pictures({249, 3, 130, 131, 400})]
    assert again == [(n, n) for n in (3, 130, 131, 249)]


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_a_path_through_a_link_names_the_file_that_the_system_opens(folder):
    Path("far/sub").mkdir(parents=True)
    Path("link").symlink_to("far/sub")
    record("far/x.mp4"), record("x.mp4", [0])
    assert len(played("link/../x.mp4")[0]) == 20


@pytest.mark.parametrize("name", ["x.mp4", "x.mkv", "x.avi", "x.ts"])
def test_a_video_that_lacks_only_its_last_bytes_is_not_whole(folder, name):
    options = {"movflags": "faststart"} if name == "x.mp4" else {}
    record(name, codec="libx264" if name == "x.ts" else "mjpeg", **options)
    os.truncate(name, os.path.getsize(name) - 30)
    assert played(name)[1]


def encode(name, frames, codec, layout, aspect=1):
    with av.open(name, "w") as container:
        stream = container.add_stream(codec, 25)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt, stream.codec_context.sample_aspect_ratio = layout, Fraction(aspect)
        for pixels in frames:
            kind = "gray16le" if pixels.dtype == np.uint16 else "rgb24"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, kind)))
        container.mux(stream.encode())
    return name


def test_deep_frames_keep_their_bits(folder):
    dim = NOISE[..., 0].astype(np.uint16) * 9
    encode("x.mkv", [dim, dim + 1], "ffv1", "gray16le")
    assert_array_equal(list(read_video("x.mkv")), [dim, dim + 1])
    for _ in range(2):  # decoded, and then kept
        assert_array_equal(nforest.read_image("x.mkv#1"), dim + 1)
    (frame,) = read_video(encode("dim.mkv", [dim * 4], "ffv1", "yuv420p10le"))
    assert np.abs(frame[..., 1] - 4.0 * dim).max() < 80  # a step of 8 bits is 257


@pytest.mark.parametrize("layout", ["yuv420p", "yuv420p10le"])
def test_av1(folder, layout):
    flat = np.full((64, 64, 3), (200, 120, 40), np.uint8)
    frames = list(read_video(encode("x.mp4", [flat] * 3, "libsvtav1", layout)))
    assert len(frames) == 3 and np.abs(np.subtract(frames, flat, dtype=int)).max() < 6


def test_each_frame_has_its_own_size(folder):
    parts = [encode(f"{n}.h264", [NOISE[:, :n]] * 2, "libx264", "yuv420p") for n in (32, 64)]
    Path("x.h264").write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    assert [frame.shape[1] for frame in read_video("x.h264")] == [32, 32, 64, 64]


@pytest.mark.parametrize("name, codec", [("x.h264", "libx264"), ("x.mjpeg", "mjpeg")])
def test_a_bare_stream_has_no_rate_unless_it_is_given(folder, cli, name, codec):
    status, _, err = cli("track", record(name, codec=codec), "--frames", 2)
    assert status == 0 and "--rate" in err
    with open_video(name, rate=50) as video:
        assert video.rate_known and [f.seconds for f in video.frames()][-1] == 19 / 50


@pytest.mark.parametrize("box", [None, (BOX + 0.5) / (4, 2, 4, 2) - 0.5])
def test_wide_pixels_are_stretched_for_a_face_model_and_its_points_are_not(
    folder, shipped, face, box
):
    narrow = np.array(Image.fromarray(face).reduce((4, 2)))
    (frame,), _ = played(encode("x.mp4", [narrow], "libx264", "yuv420p", aspect=2))
    found = frame.tracked(nforest.Tracker(shipped, find=box is None), box)
    expected = (shipped.predict(face, BOX).points + 0.5) / (4, 2) - 0.5
    assert frame.pixels.shape == narrow.shape and np.abs(found.points - expected).mean() < 0.5


def test_what_is_no_video_is_refused(folder):
    Path("x.txt").write_text("some words\n" * 200)
    Path("x.mp4").touch()
    for name in ("x.txt", "x.mp4"):
        with pytest.raises(OSError, match="is not a video"):
            next(read_video(name))


def test_a_camera_names_what_it_needs(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(ModuleNotFoundError, match="pip install opencv"):
        next(read_video(0))


def write(name, frames, times=None):
    with contextlib.closing(VideoWriter(Path(name), 25)) as writer:
        for index, pixels in enumerate(frames):
            writer.write(pixels, times and times[index])


@pytest.mark.parametrize("name", ["x.mp4", "x.mov", "x.avi"])
def test_a_written_video_keeps_its_colours_times_and_odd_size(folder, name):
    flat, times = np.full((33, 45, 3), (200, 120, 40), np.uint8), [0, 0.04, 1, 1.04]
    write(name, [flat, flat, flat, flat.repeat(2, 0).repeat(2, 1)], times)
    frames, problems = played(name)
    assert [frame.seconds for frame in frames] == pytest.approx(times) and not problems
    assert all(np.abs(f.pixels[:33, :45] - flat.astype(int)).max() < 6 for f in frames)
    with av.open(name) as container:
        codec = container.streams.video[0].codec_context
        assert name == "x.avi" or (codec.name, codec.pix_fmt) == ("h264", "yuv420p")


@pytest.mark.parametrize("name", ["x.mp4", "x.avi"])
def test_a_video_that_does_not_fit_on_the_disk_is_an_error(folder, name):
    frames = [np.roll(NOISE * 6, n * n, 1) for n in range(20)]
    write(name, frames)
    whole = os.path.getsize(name)
    for room in (0, 100, whole // 2, whole - 200, whole - 1):
        with pytest.raises(OSError) as raised, full_disk(room):
            write(name, frames)
        assert raised.value.errno == errno.EFBIG


@pytest.mark.parametrize("options", [{}, {"duration": 40}])
def test_a_gif_gives_every_frame_with_or_without_delays(tmp_path, options):
    greys = np.random.default_rng(0).integers(256, size=(5, 64, 64), dtype=np.uint8)
    first, *rest = map(Image.fromarray, greys)
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, optimize=False, **options)
    frames = list(nforest.read_video(tmp_path / "a.gif"))
    assert np.array_equal([np.atleast_3d(frame)[..., 0] for frame in frames], greys)
