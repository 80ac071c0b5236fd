"""Track the rat's frames beside a ResNet-50 with DeepLabCut's head, both on one core.

python benchmarks/resnet_peer.py RUN

The peer's weights are random, which changes nothing of its time. It has DeepLabCut's output stride
of 16, and one transposed convolution each for the score maps and the offsets. Its normalisations
are folded into its convolutions, and it takes the whole frame.
"""

import argparse
import os

import numpy as np
import torch
import torchvision
from timing import data_folder, one_by_one, race
from torch import nn
from torch.fx.experimental.optimization import fuse

import nforest
from nforest.drawing import to_colour


class DeepLabCut(nn.Module):
    def __init__(self, landmarks: int) -> None:
        super().__init__()
        resnet = torchvision.models.resnet50(replace_stride_with_dilation=[False, False, True])
        self.trunk = fuse(nn.Sequential(*list(resnet.children())[:-2]).eval())
        self.maps = nn.ConvTranspose2d(2048, landmarks, 3, 2)
        self.offsets = nn.ConvTranspose2d(2048, 2 * landmarks, 3, 2)

    @torch.inference_mode()
    def forward(self, image: np.ndarray) -> torch.Tensor:
        features = self.trunk(torch.tensor(to_colour(image))[None].permute(0, 3, 1, 2) / 255)
        cells = self.maps(features).flatten(2).argmax(2, keepdim=True)
        return self.offsets(features).flatten(2).gather(2, cells.repeat_interleave(2, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a model of the rat")
    model = nforest.load(parser.parse_args().run)
    torch.set_num_threads(1)
    labels = nforest.read_dataset(data_folder() / "rat/CollectedData_test.csv")
    photos = [labels[row].read_image() for row in range(0, len(labels), len(labels) // 6)]
    peer = DeepLabCut(len(model.scheme)).to(memory_format=torch.channels_last)

    def track() -> None:
        """The labelled frames are far apart, so each becomes a clip in which the rat drifts."""
        for clip in clips:
            tracker = nforest.Tracker(model)
            for frame in clip:
                tracker.update(frame)

    clips = [[np.roll(photo, 2 * time, 1) for time in range(30)] for photo in photos]
    jobs = {"track": track, "photo": one_by_one(model.predict, photos)}
    times = race(jobs | {"peer": one_by_one(peer, photos)}, len(photos), 3)
    times["track"] /= len(clips[0])
    print("frames of {1} by {0} pixels".format(*photos[0].shape))
    for name, title in ("track", "tracking"), ("photo", "each by itself"), ("peer", "ResNet-50"):
        print(
            f"{title}: {times[name] / 1000:.2f} ms, {times['peer'] / times[name]:.0f} times as fast"
        )
    print(f"the model has {os.path.getsize(model.path) / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
