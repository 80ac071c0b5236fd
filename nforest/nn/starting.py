"""Start a forest's thresholds from data, so that each split halves the rows that reach it."""

import torch
from torch import Tensor, distributed, nn
from torch._subclasses.fake_tensor import is_fake
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.nn.parallel import DistributedDataParallel

from .routing import Splits

_ROWS_A_LEAF, _FEWEST, _MOST = 4, 1024, 8192
_BLEND = 0.5  # the most that a made row takes of a second one, as an angle


def can_start(threshold: Tensor, inputs: Tensor) -> bool:
    """Whether this is a real step on thresholds that train. `torch.compile` makes real steps. An
    export, a trace and `torch.func` do not, and must leave the module as it is. Nor does a
    checkpoint's second run, in the backward pass, which must take the paths that its first took."""
    if not (isinstance(threshold, nn.Parameter) and threshold.requires_grad):
        return False
    if torch.compiler.is_exporting() or torch._C._are_functorch_transforms_active():
        return False
    if torch.compiler.is_compiling():
        return True
    if torch._C._current_graph_task_id() != -1:
        return False
    return not (torch.jit.is_tracing() or get_proxy_mode() or inputs.is_meta or is_fake(inputs))


@torch.library.custom_op("nforest::first_thresholds", mutates_args=())
def first_thresholds(weight: Tensor, inputs: Tensor, depth: int) -> Tensor:
    """`halving_thresholds` for a training step, as one call that `torch.compile` leaves whole.

    Under DDP, every rank gets those of the first. Processes that are joined in another way get
    zeros: not all of them may be here, so they can't be asked, and they must not drift apart.
    """
    if not (distributed.is_available() and distributed.is_initialized()):
        return halving_thresholds(weight, inputs, depth)
    wrapper = DistributedDataParallel._get_active_ddp_module()
    if wrapper is None and distributed.get_world_size() > 1:
        return weight.new_zeros(weight.shape[:2])
    found = halving_thresholds(weight, inputs, depth)
    if wrapper is not None:
        distributed.broadcast(found, group=wrapper.process_group, group_src=0)
    return found


@first_thresholds.register_fake
def _(weight: Tensor, inputs: Tensor, depth: int) -> Tensor:
    return weight.new_empty(weight.shape[:2])


def halving_thresholds(weight: Tensor, inputs: Tensor, depth: int) -> Tensor:
    """(splits, trees), from the root down. They are all 0 unless two finite rows differ."""
    exact = torch.promote_types(weight.dtype, torch.float32)
    rows = inputs.reshape(-1, weight.shape[2]).to(exact)
    rows = rows[rows.isfinite().all(1)]
    if not (rows != rows[:1]).any():
        return weight.new_zeros(weight.shape[:2])
    with torch.autocast(rows.device.type, enabled=False):
        rows = _blended(rows, min(max(_ROWS_A_LEAF * 2**depth, _FEWEST, len(rows)), _MOST))
        splits = Splits(weight.to(exact), rows.new_zeros(weight.shape[:2]), depth)
        central = splits.weight @ rows.median(0).values  # for a node that hardly a row reaches
        place = rows.new_zeros(len(rows), weight.shape[1], dtype=torch.long)
        for level in range(depth):
            nodes = splits.node_at(level, place)
            parts = (x.split(splits.rows_at_once) for x in (rows, nodes[:, None]))
            scores = torch.cat([splits.scores(*part)[:, 0] for part in zip(*parts, strict=True)])
            first, count = (level, 1) if splits.oblivious else (2**level - 1, 2**level)
            own = slice(first, first + count)
            splits.threshold[own] = _medians(scores, nodes - first, central[own])
            place = 2 * place + (scores > splits.threshold.gather(0, nodes))
    return splits.threshold.to(weight.dtype)


def _blended(rows: Tensor, count: int) -> Tensor:
    """Rows of the same centre and spread, each mostly one of those given. A batch has too few for
    a deep tree, and its own rows would lie exactly on thresholds. It leaves torch's seed alone."""
    random = torch.Generator().manual_seed(0)
    own, other = (
        torch.randperm(max(count, len(rows)), generator=random, device="cpu")[:count] % len(rows)
        for _ in range(2)
    )
    angle = (2 * torch.rand(count, 1, generator=random, device="cpu") - 1).to(rows) * _BLEND
    centre = rows.median(0).values
    return centre + (rows[own] - centre) * angle.cos() + (rows[other] - centre) * angle.sin()


def _medians(scores: Tensor, groups: Tensor, otherwise: Tensor) -> Tensor:
    """For each tree's scores (N, trees), the middle of each group's: (groups, trees)."""
    scores, order = scores.sort(0)
    scores = scores.gather(0, groups.gather(0, order).argsort(dim=0, stable=True))
    counts = groups.new_zeros(otherwise.shape).scatter_add_(0, groups, torch.ones_like(groups))
    upper = (counts.cumsum(0) - counts + counts // 2).clamp(1, len(scores) - 1)
    middle = (scores.gather(0, upper - 1) + scores.gather(0, upper)) / 2
    return torch.where(counts > 1, middle, otherwise)
