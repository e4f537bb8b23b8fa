"""Any node of a spec as a term for z3, at some step of some episode."""

import math
from collections.abc import Collection, Generator, Hashable, Mapping
from fractions import Fraction
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from rewardlang.analysis.sampling.values import bounds, is_whole
from rewardlang.analysis.smt import numbers
from rewardlang.analysis.smt.numbers import NAN, Number, constant, where
from rewardlang.analysis.smt.operations import Operations
from rewardlang.analysis.smt.problem import (
    Effort,
    Problem,
    Real,
    Solution,
    Truth,
    all_of,
    any_of,
    choose,
    decimal,
    floor,
    identity,
    is_known,
    no,
    value_in,
)
from rewardlang.analysis.smt.tables import Table
from rewardlang.ir import graph
from rewardlang.ir.changes import row_order
from rewardlang.ir.components import FLAGS, Input, Model
from rewardlang.ir.graph import Axis, Node
from rewardlang.ir.operations import REDUCTIONS

# The lag that is the reset, however long the episode.
_RESET = 10**9
# Up to this many whole numbers are listed, which z3 finds easier than integers.
_FEW = 16

# A position along each axis: an int, or a term for a row of a table of any length.
Place = Mapping[Axis, Any]
_Request = tuple[Node, int, Place]
_Computation = Generator[_Request, Any, Any]


class Scope(NamedTuple):
    """Memories follow their updates over the last `steps` steps, and are unknown before.

    A table has any number of rows unless it is in `rows` or its type says. If it is `loose`, that
    number may change with each step.
    """

    steps: int = 1
    rows: Mapping[str, int] = {}
    loose: Collection[str] = ()


class Encoding:
    """The inputs keep to their declarations. A name that the model lacks may be anything."""

    def __init__(self, model: Model, effort: Effort, scope: Scope) -> None:
        self._model, self._scope = model, scope
        self.problem = problem = Problem(effort)
        self.operations = Operations(problem)
        self._rows = {i.table: i.rows for i in model.inputs.values() if i.rows} | {**scope.rows}
        self._orders = {row_order(i.table).name: row_order(i.table) for i in model.inputs.values()}
        self._tables: dict[Hashable, Table] = {}
        # Each with its place, which keeps alive the terms that its key names.
        self._values: dict[Hashable, tuple[Any, Any]] = {}
        self._given: dict[Hashable, tuple[Any, Any]] = {}
        # The terms that stand for inputs which need not be whole.
        self.reals: list[Real] = []
        self.step = problem.real()
        problem.know(self.step >= 1)

    def __call__(self, node: Node, lag: int = 0) -> Any:
        """A `Number` or a `Truth`: a node with no axes, so many steps ago."""
        value = self._evaluate((node, lag, {}))
        self._settle()
        return value

    def is_reset(self, lag: int) -> Truth:
        """Whether the episode has had no more than so many steps."""
        return lag >= _RESET or (lag > 0 and self.step <= lag)

    def refine(self, solution: Solution) -> bool:
        """Adds facts that may rule the solution out. Whether there were any left to add."""
        is_wrong = self.operations.correct(solution)
        statements = [each for table in self._tables.values() for each in table.unsaid()]
        for state in statements:
            state()
        self._settle()
        return is_wrong or bool(statements)

    def solved(self, solution: Solution, given: Input, lag: int, indices: tuple[int, ...]) -> Any:
        """One element of an input in a solution, and 0 if no formula has read it."""
        lag = 0 if given.constant else _RESET if value_in(solution, self.step) <= lag else lag
        known = self._given.get((given.name, lag, indices))
        return value_in(solution, known[0]) if known else 0

    def _input(self, given: Input, lag: int, indices: tuple[Any, ...]) -> Any:
        """One element of an input, as a `Real` or a `Truth`."""
        is_bool, is_reset = given.type.kind == "bool", self.is_reset(lag)
        if given.name == "step":
            self.problem.know(self.step == self._element(given, 0, ()))
            return choose(is_reset, Fraction(0), self.step - lag)
        if given.name in FLAGS and lag:
            return False
        own = self._element(given, 0 if given.constant else lag, indices)
        if is_reset is False:
            return own
        if given.start is None and not given.is_action:
            return (
                own
                if given.constant
                else choose(is_reset, self._element(given, _RESET, indices), own)
            )
        start = _at(given.start or 0.0, indices)
        return choose(is_reset, bool(start) if is_bool else decimal(start), own)

    def _settle(self) -> None:
        while waiting := [table for table in self._tables.values() if table.pending]:
            waiting[0].pending.pop(0)()

    def _evaluate(self, request: _Request) -> Any:
        """Each computation yields what it needs, since graphs are too deep to recurse over."""
        stack: list[tuple[Hashable, Place, _Computation]] = []
        while True:
            node, lag, place = request
            lag = min(lag, _RESET)
            key = node, lag, tuple(identity(place[axis]) for axis in node.axes)
            value = self._values.get(key, (None,))[0]
            if value is None:
                self.problem.effort.spend()
                stack.append((key, place, self._compute(node, lag, place)))
            while stack:
                try:
                    request = stack[-1][2].send(value)
                    break
                except StopIteration as done:
                    finished, place, _ = stack.pop()
                    value = done.value
                    self._values[finished] = value, place
            else:
                return value

    def _compute(self, node: Node, lag: int, place: Place) -> _Computation:
        op, args, indices = node.op, node.args, tuple(place[axis] for axis in node.axes)
        if op in ("constant", "param"):
            data = self._model.params[node.data].value if op == "param" else node.data
            return data if node.is_bool else constant(_at(data, indices))
        if op == "position":
            return Number(Fraction(indices[0]) if is_known(indices[0]) else indices[0])
        if op == "variable":
            return (yield from self._variable(node, min(lag + node.data.lag, _RESET), indices))
        if op == "stack":
            return (yield args[place[node.data]], lag, place)
        if op == "pick":
            return (yield from self._pick(node, lag, place))
        if op in REDUCTIONS:
            return (yield from self._reduce(node, lag, place))
        values = [(yield args[0], lag, place)]
        if op == "where" and is_known(values[0]):
            return (yield args[1 if values[0] else 2], lag, place)
        for arg in args[1:]:
            values.append((yield arg, lag, place))
        if op == "lookup":
            return self.operations.lookup(node.data.values, *values)
        return self.operations.apply(op, *values)

    def _size(self, axis: Axis) -> int | None:
        return self._rows.get(axis.table) if axis.table else axis.size

    def _table(self, name: str, lag: int) -> Table:
        key = name, lag * (name in self._scope.loose)
        if key not in self._tables:
            self._tables[key] = Table(self.problem)
        return self._tables[key]

    def _reduce(self, node: Node, lag: int, place: Place) -> _Computation:
        [body], axis, how = node.args, node.data, REDUCTIONS[node.op]
        if (size := self._size(axis)) is None:

            def at(row: Real) -> Any:
                return self._evaluate((body, lag, {**place, axis: row}))

            around = frozenset(identity(place[outer]) for outer in node.axes)
            return self._table(axis.table, lag).reduce(node, at, around)
        parts = []
        for index in range(size):
            self.problem.effort.spend()
            parts.append((yield body, lag, {**place, axis: index}))
        if not parts:
            return how.empty if node.is_bool else constant(how.empty)
        return reduce(partial(self.operations.apply, how.repeats), parts)

    def _pick(self, node: Node, lag: int, place: Place) -> _Computation:
        (body, chosen), axis, size = node.args, node.data, self._size(node.data)
        if size is None and chosen.op == "position" and chosen.data.table == axis.table:
            return (yield body, lag, {**place, axis: place[chosen.data]})
        index: Number = yield chosen, lag, place
        if size is None:
            row, exists = self._table(axis.table, lag).row_at(index)
            return where(exists, (yield body, lag, {**place, axis: row}), NAN)
        if (known := index.known) is not None:
            if known.denominator > 1 or not -size <= known < size:
                return NAN
            return (yield body, lag, {**place, axis: int(known) % size})
        picked = NAN
        for at in range(size):
            self.problem.effort.spend()
            is_here = all_of(index.finite, any_of(index.value == at, index.value == at - size))
            picked = where(is_here, (yield body, lag, {**place, axis: at}), picked)
        return picked

    def _variable(self, leaf: Node, lag: int, indices: tuple[Any, ...]) -> _Computation:
        name, model = leaf.data.name, self._model
        if given := model.inputs.get(name) or self._orders.get(name):
            value = self._input(given, lag, indices)
            return value if leaf.is_bool else Number(value)
        key = name, lag, tuple(map(identity, indices))
        if key not in self._given:
            unknown = self.problem.truth() if leaf.is_bool else numbers.anything(self.problem)
            self._given[key] = unknown, indices
        value = self._given[key][0]
        if memory := model.memories.get(name):
            place = dict(zip(memory.leaf.axes, indices, strict=True))
            cast = (lambda node: node) if leaf.is_bool else graph.as_number
            if lag < self._scope.steps:
                value = yield cast(memory.next), lag, place
            if lag:
                start = yield cast(memory.start), _RESET, place
                value = self.operations.apply("where", self.is_reset(lag), start, value)
        return value

    def _element(self, given: Input, lag: int, indices: tuple[Any, ...]) -> Any:
        key = given.name, lag, tuple(map(identity, indices))
        if key in self._given:
            return self._given[key][0]
        problem, is_bool = self.problem, given.type.kind == "bool"
        problem.effort.spend()
        if given.table and given.table not in self._rows:
            value = problem.function((*key[:2], indices[1:]), indices[0], is_bool=is_bool)
        else:
            value = problem.truth() if is_bool else problem.real()
        self._given[key] = value, indices
        if given.type.is_quaternion:
            parts = [self._element(given, lag, (*indices[:-1], i)) for i in range(4)]
            problem.know(sum(problem.product(part, part) for part in parts) == 1)
        elif given.name in self._orders:
            self._permute(given, value, indices[0])
        elif not is_bool:
            self._confine(given, value, indices)
        for earlier in range(1, _FEW) if given.name == "progress" and lag < _RESET else ():
            for other, side in ((lag + earlier, 1), (lag - earlier, -1)):
                if known := self._given.get((given.name, other, ())):
                    problem.know(side * (value - known[0]) >= 0)
        if given.name == "progress" and lag < _RESET:
            problem.know(self._element(given, _RESET, ()) <= value)
        return value

    def _confine(self, given: Input, value: Real, indices: tuple[Any, ...]) -> None:
        low, high = (_at(end, indices) for end in bounds(given))
        number, know = Number(value), self.problem.know
        know(
            all_of(numbers.at_most(constant(low), number), numbers.at_most(number, constant(high)))
        )
        if not is_whole(given):
            self.reals.append(value)
        elif high - low < _FEW:
            know(any_of(*(value == n for n in range(math.floor(low), math.ceil(high) + 1))))
        else:
            know(floor(value) == value)

    def _permute(self, order: Input, value: Real, row: Any) -> None:
        if size := self._rows.get(order.table):
            self.problem.know(any_of(*(value == n for n in range(size))))
            for other in range(size):
                if other != row and (known := self._given.get((order.name, 0, (other,)))):
                    self.problem.effort.spend()
                    self.problem.know(no(value == known[0]))


def _at(data: Any, indices: tuple[Any, ...]) -> float:
    """One number, or a vector's at the last index, which is the lane's."""
    return float(data[indices[-1]] if isinstance(data, tuple) or np.ndim(data) else data)
