"""Inputs that read the same part of an environment, and so cannot be varied separately."""

import itertools
from collections.abc import Iterable
from dataclasses import astuple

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
    listed = (part,) if isinstance(part, int) else part
    numbers = astuple(listed) if isinstance(listed, Range) else listed
    if any(number is not None and number < 0 for number in numbers):
        return None
    return range(limits.VECTOR_LENGTH)[slice(*numbers)] if isinstance(listed, Range) else listed
