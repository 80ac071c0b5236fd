"""The torch twin of `runtime.patch`, `runtime.canvas` and `runtime.orientations`."""

import functools

import torch
from torch import Tensor
from torch.nn import functional

from ....runtime.canvas import GAIN
from ....runtime.orientations import CONTRAST, FLOOR
from ....runtime.patch import COARSER_AT, LEVELS

# A channel is the lesser of two sums of the gradient's x and y, or zero: (2, xy, channel).
_CHANNELS = [
    [[1, 1, -1, -1, -1, -1, -1, 1], [-1, 0, 1, 0, -1, 0, -1, 0]],
    [[1, 0, 1, 0, -1, 0, 1, 0], [1, 1, 1, 1, 1, -1, -1, -1]],
]


def pyramids(images: Tensor, owners: Tensor) -> Tensor:
    """(N, 1, S, 2S): the levels of each start's image, side by side. S is a multiple of 8."""
    level, side = images[:, None].float(), images.shape[1]
    atlas = functional.pad(level, (0, side))
    for _ in range(LEVELS - 1):
        level = functional.avg_pool2d(level, 2).add_(0.5).floor_()
        width = level.shape[2]
        atlas[..., :width, 2 * (side - width) : 2 * side - width] = level
    return atlas[owners]


def windows(atlas: Tensor, centres: Tensor, pixels: Tensor, corners: Tensor, size: int) -> Tensor:
    """(N, L, size, size) canvases. Pixel (u, v) lies at `centre + pixel * (corner + u + iv)`."""
    bounds, levels, mesh = _levels(atlas.shape[2], size, atlas.device)
    level = levels[torch.bucketize(pixels.abs(), bounds, right=True)]  # (N, 1, 4)
    scale, shift, low, high = level[..., None].unbind(2)
    steps = pixels[..., None] * scale
    firsts = (centres[..., None] * scale + shift).addcmul(corners[..., None], steps)
    x, y = torch.view_as_real(firsts.addcmul(mesh, steps)).unbind(-1)
    grid = torch.stack([x.clamp(low.real, high.real), 2 * y.clamp(low.imag, high.imag) + 1], -1)
    greys = functional.grid_sample(atlas, grid, align_corners=False)
    return greys.mul_(GAIN).add_(1e-2).floor_().view(*corners.shape, size, size)


@functools.lru_cache(32)
def _levels(side: int, size: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The spacings at which each level begins. For each level, the map from the image to the atlas
    and its first and last pixel there, where the atlas is 2 wide. And a window's pixels."""
    rows, half = [], 0.5 + 0.5j
    for shrink in (2**level for level in range(LEVELS)):
        corner = (2 * side - 2 * side / shrink) / side - (1 + 1j)
        last = corner + (side / shrink * (1 + 1j) - half) / side
        rows.append([1 / shrink / side, corner + half / shrink / side, corner + half / side, last])
    line = torch.arange(size, device=device)
    bounds = torch.tensor([COARSER_AT * 2**level for level in range(LEVELS - 1)], device=device)
    return bounds, torch.tensor(rows, device=device), (line + 1j * line[:, None]).flatten()


def describe(canvases: Tensor, fractions: Tensor, cells: int) -> Tensor:
    """(N, L, length) uint8, from canvases of 4 cells + 4 pixels and offsets (N, L, 2) into them."""
    x = canvases[..., 1:-1, 2:] - canvases[..., 1:-1, :-2]
    y = canvases[..., 2:, 1:-1] - canvases[..., :-2, 1:-1]
    gradients, (channels, gaps) = torch.stack([x, y], -1), _pooling(cells, x.device)
    planes = (gradients @ channels[0]).clamp_max_(gradients @ channels[1]).relu_()
    across, down = (1.5 - (gaps - fractions[..., None, None]).abs_()).clamp_(0, 1).unbind(2)
    rows = (down @ planes.flatten(3)).unflatten(3, planes.shape[3:])
    sums = (across[:, :, None] @ rows).flatten(2)
    sums *= CONTRAST / sums.mean(2, keepdim=True).add_(FLOOR)
    return sums.sqrt_().add_(0.5).clamp_max_(255).byte()


@functools.lru_cache(32)
def _pooling(cells: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The channels' sums, and how far each pixel's block is from each cell's middle."""
    blocks = torch.arange(4 * cells + 2, device=device) // 2
    gaps = blocks - 2 * torch.arange(cells, device=device)[:, None] - 0.5
    return torch.tensor(_CHANNELS, dtype=torch.float32, device=device), gaps
