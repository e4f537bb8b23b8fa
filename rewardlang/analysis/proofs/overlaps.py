"""Inputs that read the same part of an environment, and so cannot be varied separately."""

import itertools
from collections.abc import Iterable

from rewardlang import limits
from rewardlang.ir.components import Input, PathStep, Range


def overlapping(inputs: Iterable[Input]) -> str | None:
    """The first two that do, in words."""
    sourced = [(declared, declared.source) for declared in inputs if declared.source]
    for (first, one), (second, other) in itertools.combinations(sourced, 2):
        if one.root == other.root and all(map(_may_meet, one.steps, other.steps)):
            return f"`{first.name}` and `{second.name}` come from the same values"
    return None


def _may_meet(one: PathStep, other: PathStep) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    for pair in zip(one, other, strict=False):
        first, second = map(_positions, pair)
        if first is not None and second is not None:
            shorter, longer = sorted([first, second], key=len)
            if not any(position in longer for position in shorter):
                return False
    return True


def _positions(part: int | Range | tuple[int, ...]) -> range | tuple[int, ...] | None:
    """None if they count from the end, which could be anywhere."""
    numbers = (part,) if isinstance(part, int) else part
    if any(number is not None and number < 0 for number in numbers):
        return None
    if isinstance(part, Range):
        return range(limits.VECTOR_LENGTH)[slice(*part)]
    return (part,) if isinstance(part, int) else part
