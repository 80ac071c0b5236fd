"""Products with a few rows of a large table, which never copy those rows out.

Each of N samples has K `places` in a table (L, C), a weight for each place, and a vector of C
values. Take the sum of `weight * vector @ table[place]` over them all. Its derivative by any one of
the three is a product of the other two, so one function gives each product and all its gradients.
"""

import functools
import warnings
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def dots(vectors: Tensor, table: Tensor, places: Tensor) -> Tensor:
    """Each vector times the rows at its places: (N, K)."""
    if is_symbolic():
        return _gathered_dots(vectors, table, places)
    found: Tensor = _Product.apply(None, vectors, table, places, len(table))
    return found


def weighted_sums(weights: Tensor, table: Tensor, places: Tensor) -> Tensor:
    """Of the rows at each sample's places: (N, C)."""
    if is_symbolic():
        return (weights[..., None] * functional.embedding(places, table)).sum(1)
    found: Tensor = _Product.apply(weights.to(table.dtype), None, table, places, len(table))
    return found


def is_symbolic() -> bool:
    """Whether tensors stand for others, as in a trace or `vmap`. Only plain operations work then,
    and Python can't read their values."""
    return (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch._C._are_functorch_transforms_active()
    )


class _Product(torch.autograd.Function):
    """Gives the derivative by whichever of the three is None."""

    @staticmethod
    def forward(ctx: Any, weights: Any, vectors: Any, table: Any, places: Any, size: int) -> Tensor:
        ctx.save_for_backward(weights, vectors, table, places)
        ctx.save_for_forward(weights, vectors, table, places)
        ctx.size = size
        if weights is None:
            return _dots(vectors, table, places)
        if vectors is None:
            return functional.embedding_bag(places, table, per_sample_weights=weights, mode="sum")
        order, counts = places.flatten().argsort(stable=True), places.flatten().bincount(None, size)
        samples, starts = order // places.shape[1], counts.cumsum(0) - counts
        return functional.embedding_bag(
            samples, vectors, starts, per_sample_weights=weights.flatten()[order], mode="sum"
        )

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        *given, places = ctx.saved_tensors
        known = [grad.contiguous() if factor is None else factor for factor in given]
        found = (
            _Product.apply(*known[:at], None, *known[at + 1 :], places, ctx.size) if need else None
            for at, need in enumerate(ctx.needs_input_grad[:3])
        )
        return *found, None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> Any:
        *given, places = ctx.saved_tensors
        return sum(
            _Product.apply(*given[:at], tangent, *given[at + 1 :], places, ctx.size)
            for at, tangent in enumerate(tangents[:3])
            if tangent is not None
        )


def _dots(vectors: Tensor, table: Tensor, places: Tensor) -> Tensor:
    if not (table.is_cpu and table.dtype in (torch.float32, torch.float64)):
        return _gathered_dots(vectors, table, places).to(table.dtype)
    _pass_the_beta_notice()
    (count, each), values = places.shape, vectors.new_zeros(places.numel())
    starts, shape = torch.arange(count + 1, device="cpu") * each, (count, len(table))
    wanted = torch.sparse_csr_tensor(
        starts, places.flatten(), values, shape, device="cpu", check_invariants=False
    )
    found: Tensor = torch.sparse.sampled_addmm(wanted, vectors, table.T, beta=0)
    return found.values().reshape(places.shape).clone()


def _gathered_dots(vectors: Tensor, table: Tensor, places: Tensor) -> Tensor:
    return (vectors[:, None] @ functional.embedding(places, table).transpose(1, 2))[:, 0]


@functools.cache
def _pass_the_beta_notice() -> None:
    """torch warns at a process's first CSR tensor, and our users have made none."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.eye(1, device="cpu").to_sparse_csr()
