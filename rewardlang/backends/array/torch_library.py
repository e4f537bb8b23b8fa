"""torch, as the emitter's table. None of its functions reads a tensor's values."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from rewardlang.backends.array.emitter import Library
from rewardlang.backends.array.gradients import guarded
from rewardlang.ir.operations import OPERATIONS, REDUCTIONS


def fresh(values: Tensor, *shape: int) -> Tensor:
    return values.expand(shape).clone(memory_format=torch.contiguous_format)


def spread(values: Tensor, dimension: int, size: int) -> Tensor:
    """At full length along a dimension that it does not vary along."""
    shape = list(values.shape)
    shape[dimension] = size
    return values.expand(shape)


def stack(items: list[Tensor], dimension: int) -> Tensor:
    if all([item.shape == items[0].shape for item in items]):  # noqa: C419
        return torch.stack(items, dimension)
    return torch.stack(torch.broadcast_tensors(*items), dimension)  # type: ignore[no-untyped-call]


def pick(values: Tensor, index: Tensor) -> Tensor:
    """Along the last dimension; NaN where the index is not a position."""
    size = values.shape[-1]
    if size == 0:
        return torch.full_like(values.sum(-1) + index, math.nan)
    valid = (index == index.floor()) & (index >= -size) & (index < size)
    positions = torch.where(valid, index, 0).long().remainder(size).unsqueeze(-1)
    values, positions = torch.broadcast_tensors(values, positions)  # type: ignore[no-untyped-call]
    return torch.where(valid, values.gather(-1, positions[..., :1]).squeeze(-1), math.nan)


def least(values: Tensor, dimension: int) -> Tensor:
    return values.amin(dimension) if values.shape[dimension] else values.sum(dimension) + math.inf


def greatest(values: Tensor, dimension: int) -> Tensor:
    return values.amax(dimension) if values.shape[dimension] else values.sum(dimension) - math.inf


def norm(values: Tensor, dimension: int) -> Tensor:
    return torch.linalg.vector_norm(values, 2, dimension)  # type: ignore[no-any-return]


def _sign(values: Tensor) -> Tensor:
    """torch's own sign of NaN is 0, which would hide it."""
    return torch.where(values.isnan(), math.nan, values.sign())


def _floor_divide(left: Tensor, right: Tensor) -> Tensor:
    """Unlike `torch.floor_divide`, this has a gradient."""
    return torch.div(left, right, rounding_mode="floor")


def _remainder(left: Tensor, right: Tensor) -> Tensor:
    """torch's own is NaN where the quotient overflows, and gives a zero the sign of `left`."""
    small, divisor = left.detach(), right.detach()
    # Taking out multiples of the divisor by a power of two is exact.
    stride = 2.0**700 if left.dtype == torch.float64 else 2.0**100
    multiple = divisor * stride
    reduced = small.fmod(multiple * stride).fmod(multiple)
    rest = torch.remainder(torch.where((small / divisor).isinf(), reduced, left), right)
    return torch.where(divisor < 0, -(0.0 - rest), rest + 0.0)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{op: getattr(torch, op) for op in (*OPERATIONS, *REDUCTIONS, "clamp") if hasattr(torch, op)},
    **{f.__name__: f for f in (fresh, spread, stack, pick, least, greatest, norm)},
    "sign": _sign,
    "floordiv": _floor_divide,
    "mod": _remainder,
    "min": torch.minimum,
    "max": torch.maximum,
    "and": torch.logical_and,
    "or": torch.logical_or,
    "not": torch.logical_not,
    # A product with a finite constant, whose gradient needs no guard.
    "scale": torch.mul,
    "add_product": torch.addcmul,
    "sub_product": lambda total, a, b: torch.addcmul(total, a, b, value=-1),
    "finite_part": lambda values: values.nan_to_num(0.0, 0.0, 0.0),
    "array": lambda values, device, dtype: torch.tensor(values, device=device, dtype=dtype),
    "arange": lambda size, device, dtype: torch.arange(size, device=device, dtype=dtype),
    # The largest map has 2²⁴ half cells, so float32 holds every index exactly.
    "gather": lambda table, index: table.take(index.long()),
    "take": lambda values, positions: values.index_select(-1, positions),
    "moveaxis": torch.movedim,
}
_METHODS = {
    "number": "{0}.to(dtype=dtype)",
    "expand": "{0}.unsqueeze({dimension})",
    "select": "{0}.select({dimension}, {1})",
}


def is_tracked(values: Tensor) -> bool:
    """`requires_grad` is false in forward mode, and inside `torch.vmap` whatever lies outside."""
    if forward_ad._current_level >= 0:  # noqa: SLF001
        return True
    return torch.is_grad_enabled() and (
        values.requires_grad or torch._C._are_functorch_transforms_active()  # noqa: SLF001
    )


TORCH = Library(FUNCTIONS, _METHODS, ("pow",))
GUARDED = TORCH._replace(functions=guarded(FUNCTIONS, Tensor.detach, is_tracked))
