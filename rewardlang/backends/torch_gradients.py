"""The operations again, for when a gradient is wanted: a slope that is not finite counts as 0.

A branch not taken is sent a gradient of 0, and 0 times an infinite or undefined slope is NaN. So
each operation cuts the gradient to its arguments wherever its own slope is not finite. That needs
no knowledge of which branches are taken, so it also holds for a value that only a later step, or
the caller, passes over. Values are unchanged, and only plain torch operations are used.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from rewardlang.backends.torch_kernels import OPERATIONS

Operation = Callable[..., Tensor]


def _finite(values: Tensor) -> Tensor:
    return values.abs() < math.inf


def _only_where(smooth: Tensor, values: Tensor) -> Tensor:
    # This broadcasts too, so a NaN is dropped before it is summed with the gradients of other rows.
    return torch.where(smooth, values, values.detach()) if values.requires_grad else values


def _unary(operation: Operation, is_smooth: Operation) -> Operation:
    def guarded(x: Tensor) -> Tensor:
        return operation(_only_where(is_smooth(x.detach()), x) if x.requires_grad else x)

    return guarded


def _binary(operation: Operation, witness: Operation) -> Operation:
    """`witness` is finite where both slopes are."""

    def guarded(a: Tensor, b: Tensor) -> Tensor:
        if not (a.requires_grad or b.requires_grad):
            return operation(a, b)
        smooth = _finite(witness(a.detach(), b.detach()))
        left = _only_where(smooth, a)
        return operation(left, left if b is a else _only_where(smooth, b))

    return guarded


def _reduction(operation: Operation) -> Operation:
    def guarded(x: Tensor, dimension: int) -> Tensor:
        if x.requires_grad:
            x = _only_where(_finite(operation(x.detach(), dimension)).unsqueeze(dimension), x)
        return operation(x, dimension)

    return guarded


def _power(base: Tensor, exponent: Any) -> Tensor:
    a, b = base.detach(), exponent.detach() if isinstance(exponent, Tensor) else exponent
    if base.requires_grad:
        base = _only_where(_finite(b * a ** (b - 1)), base)
    if isinstance(exponent, Tensor) and exponent.requires_grad:
        exponent = _only_where(_finite(a**b * a.log()), exponent)
    return torch.pow(base, exponent)


def _atan2_witness(a: Tensor, b: Tensor) -> Tensor:
    square = a * a + b * b
    return square + square.reciprocal()


GUARDED: dict[str, Callable[..., Any]] = {
    **OPERATIONS,
    **{name: _unary(OPERATIONS[name], _finite) for name in ("sin", "cos", "tanh")},
    **{name: _unary(OPERATIONS[name], lambda x: x > 0) for name in ("sqrt", "log")},
    **{name: _reduction(OPERATIONS[name]) for name in ("least", "greatest", "norm")},
    "exp": _unary(torch.exp, lambda x: x.exp() < math.inf),
    "mul": _binary(torch.mul, torch.mul),
    "div": _binary(torch.div, lambda a, b: a / b / b),
    "mod": _binary(torch.remainder, torch.div),
    "atan2": _binary(torch.atan2, _atan2_witness),
    "pow": _power,
}
