"""Terms and facts for z3, and a bounded effort to satisfy them.

A term that is known stays a Python `bool` or `Fraction`, so that constants fold for nothing.
"""

import itertools
import math
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import z3

from rewardlang.analysis.deadline import Deadline

Truth = Any
Real = Any
Solution = Any

# Work is counted in z3's own steps, so that answers repeat. The clock is only a backstop.
_BACKSTOP_MILLISECONDS = 5_000
# Building one value takes about as long as this many steps.
_STEPS_PER_VALUE = 400
# A step is so much slower in arithmetic that is not linear.
_PRICE_IF_HARD = 3


class GaveUp(Exception):
    """The question is too large or too hard for the effort allowed."""


class Effort:
    """The steps that are left for one question, over all the problems that it takes."""

    def __init__(self, steps: int, deadline: Deadline) -> None:
        self.steps, self.deadline = steps, deadline

    def spend(self, steps: int = _STEPS_PER_VALUE) -> None:
        self.deadline.enforce()
        self.steps -= steps
        if self.steps <= 0:
            raise GaveUp


class Problem:
    """It has a context of its own, so that no earlier problem changes how z3 goes about it."""

    def __init__(self, effort: Effort) -> None:
        self.effort, self._context = effort, z3.Context()
        self._facts: list[Truth] = []
        # What is not linear, and linear facts that follow from it, which z3 finds far easier.
        self.hard: list[Truth] = []
        self._easy: list[Truth] = []
        self._products: dict[Hashable, Real] = {}
        self._numbers, self._counted = itertools.count(), 0
        self._functions: dict[Hashable, Any] = {}

    def real(self, whole: bool = False) -> Real:
        name = next(self._numbers)
        return z3.ToReal(z3.Int(name, self._context)) if whole else z3.Real(name, self._context)

    def truth(self) -> Truth:
        return z3.Bool(next(self._numbers), self._context)

    def function(self, key: Hashable, *args: Real, is_bool: bool = False) -> Any:
        """Nothing is known of it but that equal keys and arguments give equal values."""
        if key not in self._functions:
            real = z3.RealSort(self._context)
            sorts = *[real] * len(args), z3.BoolSort(self._context) if is_bool else real
            self._functions[key] = z3.Function(next(self._numbers), *sorts)
        return self._functions[key](*(_lifted(arg, self._context) for arg in args))

    def know(self, fact: Truth, given: Truth = True) -> None:
        if (fact := implies(given, fact)) is not True:
            self._facts.append(fact)

    def product(self, a: Real, b: Real) -> Real:
        if is_known(a) or is_known(b):
            return a * b
        if (key := frozenset(map(identity, (a, b)))) not in self._products:
            self.effort.spend(5 * _STEPS_PER_VALUE)
            c = self._products[key] = self.real()
            self.hard.append(c == a * b)
            self._easy += _of_product(a, b, c, self.function("*", a, b), self.function("*", b, a))
        return self._products[key]

    def quotient(self, a: Real, b: Real) -> Real:
        """Anything, if b is 0."""
        if is_known(b):
            return a / b if b else b
        self.effort.spend(5 * _STEPS_PER_VALUE)
        a, c = _lifted(a, self._context), self.real()
        self.hard.append(c == a / b)
        self._easy.append(c == self.function("/", a, b))
        self._easy += [implies(b != 0, fact) for fact in _of_product(b, c, a)]
        return c

    def solve(self, *wishes: Truth, roughly: bool = False, parts: int = 1) -> Solution | None:
        """A way for the facts and the wishes to hold, or None if there is provably none.

        `roughly` leaves out what is hard. It may spend one of so many `parts` of the effort.
        """
        self.effort.deadline.enforce()
        rest = self._easy if roughly else self.hard
        goal = _lifted(all_of(*self._facts, *rest, *wishes), self._context)
        is_hard = bool(self.hard) and not roughly
        engines, price = (("smt", "qfnra-nlsat"), _PRICE_IF_HARD) if is_hard else (("smt",), 1)
        for engine in engines:
            steps = z3.Then("simplify", "propagate-values", "solve-eqs", engine, ctx=self._context)
            solver = steps.solver()
            limit = max(1, self.effort.steps // parts // len(engines) // price)
            solver.set(rlimit=limit, timeout=_BACKSTOP_MILLISECONDS, ctrl_c=False)
            solver.add(goal)
            with self._watched():
                answer = solver.check()
            counted = int(getattr(solver.statistics(), "rlimit_count", self._counted))
            self.effort.steps -= price * (counted - self._counted)
            self._counted = counted
            if answer != z3.unknown:
                return solver.model() if answer == z3.sat else None
            if solver.reason_unknown() == "timeout":
                break
            self.effort.spend()
        raise GaveUp

    @contextmanager
    def _watched(self) -> Iterator[None]:
        done, deadline = threading.Event(), self.effort.deadline

        def watch() -> None:
            while not done.wait(0.1):
                if deadline.has_passed:
                    self._context.interrupt()

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
        deadline.enforce()


def _of_product(a: Real, b: Real, c: Real, *same: Real) -> list[Truth]:
    """The sign of c = ab, and on which side of each factor it lies."""
    facts = [c == each for each in same]
    for x, y in ((a, b), (b, a)):
        above, below = [y > 0, y < 0, y > 1, y < 1], [c > 0, c < 0, c > x, c < x]
        facts.append(z3.Implies(x == 0, c == 0))
        for side, order in ((x > 0, (0, 1, 2, 3)), (x < 0, (1, 0, 3, 2))):
            facts.append(
                z3.Implies(side, z3.And([above[i] == below[j] for i, j in enumerate(order)]))
            )
    return facts


def is_known(term: Any) -> bool:
    return isinstance(term, bool | int | Fraction)


def identity(term: Any) -> Hashable:
    """Equal for equal terms, for as long as they live."""
    return term if is_known(term) else ("term", term.get_id())


def value_in(solution: Solution, term: Any) -> Any:
    if is_known(term):
        return term
    value = solution.eval(term, model_completion=True)
    if z3.is_bool(value):
        return z3.is_true(value)
    value = value.approx(20) if z3.is_algebraic_value(value) else value
    if not z3.is_rational_value(value) or len(value.as_string()) > 600:
        raise GaveUp
    return value.as_fraction()


def decimal(number: float) -> Fraction:
    """A float stands for its shortest decimal, so 0.1 + 0.2 is 0.3."""
    return Fraction(repr(float(number)))


def no(a: Truth) -> Truth:
    return not a if isinstance(a, bool) else z3.Not(a)


def all_of(*parts: Truth) -> Truth:
    return _joined(z3.And, False, parts)


def any_of(*parts: Truth) -> Truth:
    return _joined(z3.Or, True, parts)


def implies(a: Truth, b: Truth) -> Truth:
    return b is True or any_of(no(a), b)


def choose(condition: Truth, a: Any, b: Any) -> Any:
    if isinstance(condition, bool):
        return a if condition else b
    if identity(a) == identity(b):
        return a
    return z3.If(condition, _lifted(a, condition.ctx), _lifted(b, condition.ctx))


def floor(x: Real) -> Real:
    return Fraction(math.floor(x)) if is_known(x) else z3.ToReal(z3.ToInt(x))


def _joined(join: Any, deciding: bool, parts: tuple[Truth, ...]) -> Truth:
    if any(part is deciding for part in parts):
        return deciding
    rest = [part for part in parts if not isinstance(part, bool)]
    return join(rest) if len(rest) > 1 else rest[0] if rest else not deciding


def _lifted(term: Any, context: Any) -> Any:
    if isinstance(term, bool):
        return z3.BoolVal(term, context)
    return z3.RealVal(str(term), context) if is_known(term) else term
