"""The torch twin of `runtime.patch`, `runtime.canvas` and `runtime.orientations`."""

import torch
from torch import Tensor
from torch.nn import functional

from ...runtime.canvas import GAIN
from ...runtime.orientations import CONTRAST, FLOOR
from ...runtime.patch import COARSER_AT, LEVELS


def pyramid(images: Tensor) -> Tensor:
    """(B, S, S) to every level of each, flattened and joined: (B, pixels). S is a multiple of 8."""
    levels = [images[:, None].float()]
    for _ in range(LEVELS - 1):
        levels.append((functional.avg_pool2d(levels[-1], 2) + 0.5).floor())
    return torch.cat([level.flatten(1) for level in levels], dim=1)


def windows(
    levels: Tensor,
    side: int,
    owners: Tensor,
    centres: Tensor,
    pixels: Tensor,
    corners: Tensor,
    size: int,
) -> Tensor:
    """(N, L, size, size) canvases. Pixel (u, v) lies at `centre + pixel * (corner + u + iv)`."""
    level = sum((pixels.abs() >= COARSER_AT * 2**n).long() for n in range(LEVELS - 1))
    shrink = (2**level)[..., None, None]  # type: ignore[index]
    width = side // shrink
    first = owners[:, None, None, None] * levels.shape[1] + (side * side - width * width) * 4 // 3
    line = torch.arange(size, device=levels.device)
    places = centres[..., None, None] + pixels[..., None, None] * (
        corners[..., None, None] + line + 1j * line[:, None]
    )
    x, y = (
        ((v + 0.5) / shrink - 0.5).clamp_min(0).minimum(width - 1.004)
        for v in (places.real, places.imag)
    )
    index, flat = first + y.long() * width + x.long(), levels.flatten()
    rows = [torch.lerp(flat[index + down], flat[index + down + 1], x.frac()) for down in (0, width)]
    return (torch.lerp(*rows, y.frac()) * GAIN).floor()  # type: ignore[call-overload]


def describe(canvases: Tensor, fractions: Tensor, cells: int) -> Tensor:
    """(N, L, length) uint8, from canvases of 4 cells + 4 pixels and offsets (N, L, 2) into them."""
    x = canvases[..., 1:-1, 2:] - canvases[..., 1:-1, :-2]
    y = canvases[..., 2:, 1:-1] - canvases[..., :-2, 1:-1]
    axes = [x - y.abs(), y - x.abs(), -x - y.abs(), -y - x.abs()]
    diagonals = [x.minimum(y), (-x).minimum(y), (-x).minimum(-y), x.minimum(-y)]
    planes = torch.stack([p for pair in zip(axes, diagonals, strict=True) for p in pair], 2).relu_()
    blocks = torch.arange(4 * cells + 2, device=x.device) // 2
    gap = blocks - 2 * torch.arange(cells, device=x.device)[:, None] - 0.5
    across, down = (1.5 - (gap - fractions[..., None, None]).abs()).clamp(0, 1).unbind(2)
    sums = (down[:, :, None] @ planes @ across[:, :, None].mT).permute(0, 1, 3, 4, 2).flatten(2)
    sums = sums * CONTRAST / (sums.mean(2, keepdim=True) + FLOOR)
    return (sums.sqrt() + 0.5).clamp_max(255).byte()
