"""Check a frozen network against the torch modules that it came from."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import nn

from ..runtime.records import Array

_ROWS = 96
_AGREEING = 0.9  # the share of rows that must agree. Rounding tips a split in a few


@torch.no_grad()
def check_frozen(
    frozen: Callable[[Array], Array], modules: Sequence[nn.Module], features: int
) -> None:
    """Freezing reads layers' weights. A `forward` or a hook that does more would be lost."""
    weight = next(parameter for module in modules for parameter in module.parameters())
    if weight.dtype.itemsize < 4:  # its own rounding would hide any difference
        return
    scales = np.geomspace(0.1, 10, _ROWS)[:, None]
    rows = (np.random.default_rng(0).normal(size=(_ROWS, features)) * scales).astype(np.float32)
    values = torch.tensor(rows).to(weight)
    with _as_frozen(modules), torch.autocast(weight.device.type, enabled=False):
        for module in modules:
            values = module(values)
    theirs, ours = values.cpu().numpy(), frozen(rows)
    bound = 1e-2 * np.abs(ours).max() + 1e-6
    if theirs.shape != ours.shape or (abs(theirs - ours) <= bound).all(1).mean() < _AGREEING:
        names = ", ".join(type(module).__name__ for module in modules)
        raise TypeError(
            f"cannot freeze {names}: it computes more than its layers do, as by a forward of its "
            "own. Freeze the layers, and do the rest in numpy"
        )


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
