"""Check a frozen network against the torch modules that it came from."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import nn

from ..runtime.records import Array

_ROWS = 96
_OF_RANGE, _OF_SIZE = 1e-2, 1e-4  # by how much of each an output may differ
_AGREEING = 0.9  # the share of rows that must agree. Rounding tips a split in a few


@torch.no_grad()
def check_frozen(
    frozen: Callable[[Array], Array], modules: Sequence[nn.Module], features: int
) -> None:
    """Freezing reads layers' weights. A `forward` or a hook that does more would be lost."""
    scales = np.geomspace(0.1, 10, _ROWS)[:, None]
    rows = (np.random.default_rng(0).normal(size=(_ROWS, features)) * scales).astype(np.float32)
    device = next(parameter for module in modules for parameter in module.parameters()).device
    values = torch.tensor(rows, device=device)
    with _as_frozen(modules), torch.autocast(device.type, enabled=False):
        for module in modules:
            values = torch.func.functional_call(module, _in_float32(module), (values,))
    if not _agree(values, frozen(rows)):
        names = ", ".join(type(module).__name__ for module in modules)
        raise TypeError(
            f"cannot freeze {names}: it computes more than its layers do, as by a forward of its "
            "own or a hook. Freeze the layers, and do the rest in numpy"
        )


def _agree(theirs: object, ours: Array) -> bool:
    if not isinstance(theirs, torch.Tensor) or theirs.shape != ours.shape:
        return False
    bound = _OF_RANGE * np.ptp(ours, 0) + _OF_SIZE * np.abs(ours).max(0) + 1e-6
    return bool((abs(theirs.float().cpu().numpy() - ours) <= bound).all(1).mean() >= _AGREEING)


def _in_float32(module: nn.Module) -> dict[str, torch.Tensor]:
    """Its tensors as the frozen copy has them. Half precision would hide a difference."""
    tensors = (*module.named_parameters(), *module.named_buffers())
    return {name: tensor.float() for name, tensor in tensors if tensor.is_floating_point()}


@contextlib.contextmanager
def _as_frozen(modules: Sequence[nn.Module]) -> Iterator[None]:
    """In evaluation mode and with hard routing, for a while."""
    with contextlib.ExitStack() as stack:
        for layer in (layer for module in modules for layer in module.modules()):
            stack.callback(setattr, layer, "training", layer.training)
            layer.training = False
            if isinstance(hard := getattr(layer, "hard", None), torch.Tensor):
                stack.callback(setattr, layer, "hard", hard)
                layer.hard = torch.ones_like(hard)
        yield
