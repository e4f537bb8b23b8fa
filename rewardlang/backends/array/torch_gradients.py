"""The operations again, for when a gradient is wanted: a slope that is not finite counts as 0.

A branch not taken is sent a gradient of 0, and 0 times an infinite or undefined slope is NaN. So
wherever its own slope is not finite, each operation is cut off from its arguments, for reverse
mode, and from its result, for forward mode. That needs no knowledge of which branches are taken,
so it also holds for a value that only a later step, or the caller, passes over. Values are
unchanged, and only plain torch operations are used.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from rewardlang.backends.array.torch_library import FUNCTIONS, norm
from rewardlang.ir.operations import OPERATIONS

_Function = Callable[..., Tensor]


def is_tracked(values: Tensor) -> bool:
    """`requires_grad` is false in forward mode, and inside `torch.vmap` whatever lies outside."""
    if forward_ad._current_level >= 0:  # noqa: SLF001
        return True
    return torch.is_grad_enabled() and (
        values.requires_grad or torch._C._are_functorch_transforms_active()  # noqa: SLF001
    )


def _finite(values: Tensor) -> Tensor:
    return values.abs() < math.inf


def _inside(low: float, high: float) -> _Function:
    """A function's slope is finite within its domain, but not at the ends."""
    if high == math.inf:
        return _finite if low == -math.inf else lambda x: x > low
    return lambda x: (x > low) & (x < high)


def _only_where(smooth: Tensor, values: Tensor) -> Tensor:
    # This broadcasts too, so a NaN is dropped before it is summed with the gradients of other rows.
    return torch.where(smooth, values, values.detach()) if is_tracked(values) else values


def _unary(operation: _Function, is_smooth: _Function) -> _Function:
    def guarded(x: Tensor) -> Tensor:
        if not is_tracked(x):
            return operation(x)
        smooth = is_smooth(x.detach())
        return _only_where(smooth, operation(_only_where(smooth, x)))

    return guarded


def _binary(operation: _Function, witness: _Function) -> _Function:
    """`witness` is finite where both slopes are."""

    def guarded(a: Tensor, b: Tensor) -> Tensor:
        if not (is_tracked(a) or is_tracked(b)):
            return operation(a, b)
        smooth = _finite(witness(a.detach(), b.detach()))
        left = _only_where(smooth, a)
        return _only_where(smooth, operation(left, left if b is a else _only_where(smooth, b)))

    return guarded


def _reduction(operation: _Function) -> _Function:
    def guarded(x: Tensor, dimension: int) -> Tensor:
        if not is_tracked(x):
            return operation(x, dimension)
        result = operation(x.detach(), dimension)
        smooth = _finite(result) & (result != 0) if operation is norm else _finite(result)
        kept = _only_where(smooth.unsqueeze(dimension), x)
        return _only_where(smooth, operation(kept, dimension))

    return guarded


def _power(base: Tensor, exponent: Any) -> Tensor:
    if not isinstance(exponent, Tensor):
        b = exponent
        return _unary(lambda x: x**b, lambda x: _finite(b * x ** (b - 1)))(base)
    a, b = base.detach(), exponent.detach()
    value = a**b
    smooth = _finite(a) & _finite(value) & _finite(b * a ** (b - 1))
    # A negative base has a slope of its own, though the exponent has none. torch takes its log
    # all the same, so it is given the base's size.
    size = torch.where(smooth, torch.where(a < 0, -base, base), 1)
    power = size ** torch.where(smooth, _only_where(_finite(value * a.log()), exponent), 1)
    return torch.where(smooth, torch.where(value < 0, -power, power), value)


def _atan2_witness(a: Tensor, b: Tensor) -> Tensor:
    square = a * a + b * b
    return square + square.reciprocal()


GUARDED: dict[str, Callable[..., Any]] = {
    **FUNCTIONS,
    **{
        name: _unary(FUNCTIONS[name], _inside(*operation.domain))
        for name, operation in OPERATIONS.items()
        if len(operation.parameters) == 1 and not (operation.is_bool or operation.whole)
    },
    **{name: _reduction(FUNCTIONS[name]) for name in ("prod", "least", "greatest", "norm")},
    **{name: _unary(FUNCTIONS[name], lambda x: x.exp() < math.inf) for name in ("exp", "expm1")},
    "mul": _binary(torch.mul, torch.mul),
    "div": _binary(torch.div, lambda a, b: a / b / b),
    "mod": _binary(FUNCTIONS["mod"], torch.div),
    "atan2": _binary(torch.atan2, _atan2_witness),
    "pow": _power,
}
