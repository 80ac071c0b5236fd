"""Small videos and projects, made as the field's own libraries make them."""

import av
import numpy as np

NAMES = ["snout", "earL", "earR", "tail"]
SHAPE = np.array([[20.5, 10.25], [15, 18], [26, 18], [21, 40]])


def numbered_frame(number):
    """Eight bars, which spell the number in binary."""
    bits = (number >> np.arange(8)) & 1
    return np.tile(np.repeat(40 + 170 * bits, 8).astype(np.uint8), (48, 1))


def number_of(pixels):
    bits = np.atleast_3d(pixels)[24, 4::8, 0] > 128
    return int(bits @ (1 << np.arange(8)))


def write_video(path, frames, codec="libx264", times=None):
    """With few key frames, and with frames that are stored out of order."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, 25, {"g": "60", "bf": "2", "sc_threshold": "0"})
        stream.height, stream.width = frames[0].shape[:2]
        stream.thread_count = 1
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "gray" if pixels.ndim == 2 else "rgb24")
            frame.pts = times[index] if times else index
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def sleap_labels(video, numbers=(3, 70, 200)):
    """Two animals in each frame. The second lies 30 pixels to the right, with its tail hidden."""
    import sleap_io  # which is slow to import

    skeleton = sleap_io.Skeleton([*NAMES], [("snout", "tail")], [("earL", "earR")], name="mouse")
    tracks = [sleap_io.Track("ann"), sleap_io.Track("bob")]
    source, frames = sleap_io.Video.from_filename(video), []
    for number in numbers:
        instances = [
            sleap_io.Instance.from_numpy(SHAPE + (30 * place, 0), skeleton, track=track)
            for place, track in enumerate(tracks)
        ]
        instances[1].points["visible"][3] = False
        frames.append(sleap_io.LabeledFrame(source, number, instances))
    return sleap_io.Labels(frames)
