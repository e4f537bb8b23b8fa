"""Reductions over any number of rows.

Each is a symbol, tied to its body at a few rows that are known to exist, such as the one at which
it is greatest. The facts hold at every length, so no proof rests on a bound.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any, NamedTuple

from rewardlang.analysis.smt import numbers
from rewardlang.analysis.smt.numbers import ZERO, Number
from rewardlang.analysis.smt.problem import (
    Problem,
    Real,
    Truth,
    all_of,
    any_of,
    choose,
    floor,
    identity,
    no,
)
from rewardlang.ir import graph
from rewardlang.ir.changes import row_order
from rewardlang.ir.graph import Node
from rewardlang.ir.operations import REDUCTIONS

# A reduction's body at a row.
Body = Callable[[Real], Any]


class _Sum(NamedTuple):
    total: Number
    body: Body
    is_count: bool


class Table:
    def __init__(self, problem: Problem) -> None:
        self._problem, self.length = problem, problem.real(whole=True)
        problem.know(self.length >= 0)
        # Each row that has been named, and whether it exists.
        self._rows: dict[Hashable, tuple[Real, Truth]] = {}
        # What holds of every row, and the rows of which that has been said.
        self._laws: list[tuple[Callable[[Real], Truth], set[Hashable]]] = []
        self._sums: dict[Hashable, list[_Sum]] = {}
        # Facts that are still to be stated, since a body cannot be evaluated in the midst of one.
        self.pending: list[Callable[[], None]] = []

    def row_at(self, index: Number) -> tuple[Real, Truth]:
        """The row that an index picks, and whether there is one."""
        at, length = index.value, self.length
        row = choose(at < 0, at + length, at)
        exists = all_of(floor(at) == at, at >= -length, at < length)
        self._rows.setdefault(identity(row), (row, exists))
        return row, all_of(index.finite, exists)

    def reduce(self, node: Node, body: Body, place: Hashable) -> Any:
        """`place` tells apart the positions of the loops around it."""
        problem = self._problem
        result = problem.truth() if node.is_bool else numbers.anything(problem)
        empty = REDUCTIONS[node.op].empty
        is_empty = (
            result == empty if node.is_bool else numbers.equal(result, numbers.constant(empty))
        )
        problem.know(is_empty, self.length == 0)
        if node.is_bool:
            self.pending.append(partial(self._quantify, result, body, node.op == "any"))
        elif node.op in ("least", "greatest"):
            self.pending.append(partial(self._bound, result, body, node.op == "least"))
        elif node.op == "sum":
            this = _Sum(result, body, node.args[0].op == "number" and node.args[0].args[0].is_bool)
            others = self._sums.setdefault(place, [])
            self.pending.append(partial(self._add_up, this))
            self.pending += [partial(self._compare, this, other) for other in others]
            others.append(this)
        return result

    def unsaid(self) -> Iterator[Callable[[], None]]:
        """Each states a law at a row, for the first time."""
        for law, said in self._laws:
            for key, (row, exists) in self._rows.items():
                if key not in said:
                    said.add(key)
                    yield partial(self._state, law, row, exists)

    def _state(self, law: Callable[[Real], Truth], row: Real, exists: Truth) -> None:
        self._problem.know(law(row), exists)

    def _some_row(self) -> Real:
        row, exists = self._problem.real(whole=True), self.length > 0
        self._problem.know(all_of(row >= 0, row < self.length), exists)
        self._rows[identity(row)] = row, exists
        return row

    def _quantify(self, result: Truth, body: Body, deciding: bool) -> None:
        self._problem.know(body(self._some_row()) == result, self.length > 0)
        self._laws.append((lambda row: any_of(body(row) != deciding, result == deciding), set()))

    def _bound(self, result: Number, body: Body, is_least: bool) -> None:
        def law(row: Real) -> Truth:
            return any_of(
                result.nan, numbers.at_most(*[result, body(row)][:: 1 if is_least else -1])
            )

        found = body(self._some_row())
        is_same = any_of(numbers.equal(result, found), all_of(result.nan, found.nan))
        self._problem.know(is_same, self.length > 0)
        self._laws.append((law, set()))

    def _add_up(self, this: _Sum) -> None:
        """By its least and its greatest addend; or else by one that is not finite."""
        problem, (total, body, is_count), length = self._problem, this, self.length
        low, high = body(self._some_row()), body(self._some_row())
        facts = (
            high.finite,
            low.value <= high.value,
            problem.product(length - 1, low.value) + high.value <= total.value,
            problem.product(length - 1, high.value) + low.value >= total.value,
            any_of(low.value < 0, total.value >= high.value),
            any_of(high.value > 0, total.value <= low.value),
        )
        problem.know(total.finite == low.finite, length > 0)
        problem.know(all_of(*facts), all_of(length > 0, total.finite))
        if is_count:
            problem.know(all_of(total.value == problem.real(whole=True), total.value <= length))

        def law(row: Real) -> Truth:
            between = numbers.at_most(low, body(row)), numbers.at_most(body(row), high)
            return any_of(no(total.finite), all_of(*between))

        self._laws.append((law, set()))

    def _compare(self, one: _Sum, other: _Sum) -> None:
        """The smaller sum is smaller at some row. A mean lies among the rows that are counted."""
        problem, row = self._problem, self._some_row()
        a, b, both = one.body(row), other.body(row), all_of(one.total.finite, other.total.finite)
        problem.know(numbers.less(a, b), all_of(both, one.total.value < other.total.value))
        problem.know(numbers.less(b, a), all_of(both, one.total.value > other.total.value))
        if one.is_count == other.is_count:
            return
        count, added = (one, other) if one.is_count else (other, one)
        for side in (1, -1):
            row = self._some_row()
            addend, is_counted = added.body(row), numbers.less(ZERO, count.body(row))
            is_beyond = (
                side * (problem.product(addend.value, count.total.value) - added.total.value) >= 0
            )
            fact = all_of(addend.finite, choose(is_counted, is_beyond, addend.value != 0))
            problem.know(fact, all_of(both, count.total.value > 0))


def unshuffled(node: Node) -> Node:
    """A reduction that reads its rows only through `shuffled` is the same without it."""
    if node.op not in REDUCTIONS or not node.data.table:
        return node
    [body], axis = node.args, node.data
    order, plain = row_order(axis.table).leaf(axis), dict[Node, Node]()
    for part in graph.walk([body]):
        if axis not in part.axes:
            plain[part] = part
        elif part.op == "pick" and part.data == axis and part.args[1] is order:
            plain[part] = part.args[0]
        elif part.args and part.data != axis and all(arg in plain for arg in part.args):
            plain[part] = graph.apply(part.op, *(plain[arg] for arg in part.args), data=part.data)
    return graph.apply(node.op, plain[body], data=axis) if body in plain else node
