"""`[1, 1, 0.1] * 4`, which repeats a list in Python and scales a vector here."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import Diagnostic
from rewardlang.syntax.source import Span


class Repeat(NamedTuple):
    span: Span
    vector: tree.Vector
    times: int

    @property
    def advice(self) -> str:
        items, times = self.vector.span.excerpt, self.times
        return f"to repeat it, write `[x for i in range({times}) for x in {items}]`"


def repeats(roots: Iterable[tree.Syntax]) -> Iterator[Repeat]:
    """Each vector in brackets that is multiplied by an integer from 2 up, written as one."""
    pending = [*roots][::-1]
    while pending:
        syntax = pending.pop()
        pending += [*syntax.children()][::-1]
        if not isinstance(syntax, tree.Chain):
            continue
        for symbol, (left, right) in zip(syntax.operators, pairwise(syntax.operands), strict=True):
            for vector, times in ((left, right), (right, left)):
                is_count = isinstance(times, tree.Number) and times.span.text.isdigit()
                if symbol == "*" and isinstance(vector, tree.Vector) and is_count:
                    count = int(times.span.text[:9])
                    yield from [Repeat(left.span.to(right.span), vector, count)] * (count > 1)


def with_repeats(errors: list[Diagnostic], roots: Iterable[tree.Syntax]) -> list[Diagnostic]:
    """Where a length is wrong and a repeat may be why, with a hint that says so."""
    written = [*repeats(roots)]

    def explained(found: Diagnostic) -> Diagnostic:
        for repeat in written if found.code in ("shape", "index") else ():
            length = len(repeat.vector.items)
            if any(form.format(length) in f"{found.message} " for form in _LENGTHS):
                hint = f"`{repeat.span.excerpt}` scales the vector; {repeat.advice}"
                return replace(found, hint=hint)
        return found

    return [*map(explained, errors)]


# How messages give the length of a vector.
_LENGTHS = ("vector[{}]", "length of {} ", "not {} ", "has {} ")
