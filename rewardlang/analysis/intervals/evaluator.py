"""Evaluates a graph on intervals.

One pass, arguments first, bounds every node. A branch is then looked at again knowing its
condition, and a short vector element by element. Those second looks have a budget in proportion to
the graph and a fixed depth; beyond either, the first bound stands, which is looser but still true.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce

from rewardlang.analysis.intervals import arithmetic, conditions, idioms
from rewardlang.analysis.intervals.arithmetic import operate
from rewardlang.analysis.intervals.interval import (
    ANYTHING,
    EMPTY,
    FALSE,
    INF,
    LARGE,
    TRUE,
    Interval,
    between,
    hull,
    point,
)
from rewardlang.analysis.intervals.lookups import looked_up
from rewardlang.ir import graph
from rewardlang.ir.components import Input
from rewardlang.ir.graph import Axis, Node
from rewardlang.ir.operations import REDUCTIONS

# One interval for a whole leaf, or one for each element of its vector.
LeafRanges = Callable[[Node], list[Interval]]

_DEPTH, _CASES, _ELEMENTS = 40, 6, 64
_STEPS_AT_FIRST, _STEPS_PER_NODE, _STEPS_AT_ONCE = 20_000, 4, 3_000


@dataclass
class _Case:
    """What is known at one place in the graph. `mask` marks the leaves and axes it bears on."""

    facts: dict[Node, Interval] = field(default_factory=dict)
    place: dict[Axis, int] = field(default_factory=dict)
    mask: int = 0
    values: dict[Node, Interval] = field(default_factory=dict)


class IntervalEvaluator:
    def __init__(self, leaf_ranges: LeafRanges, inputs: Mapping[str, Input]) -> None:
        self._leaf_ranges, self._inputs = leaf_ranges, inputs
        self._rows = {given.table: given.rows for given in inputs.values()}
        self._leaves: dict[Node, list[Interval]] = {}
        self._bounds: dict[Node, Interval] = {}
        self._masks: dict[Node, int] = {}
        self._bits: dict[Node | Axis, int] = {}
        self._cases: dict[Node, list[_Case]] = {}
        self._budget, self._steps, self._depth = _STEPS_AT_FIRST, 0, 0

    def bound(self, roots: Iterable[Node]) -> dict[Node, Interval]:
        """The interval of every node met so far, now including all under `roots`."""
        for node in graph.walk(root for root in roots if root not in self._bounds):
            if node not in self._bounds:
                self._masks[node] = self._mask(node)
                self._budget += _STEPS_PER_NODE
                allowed = self._steps = min(self._budget, _STEPS_AT_ONCE)
                self._bounds[node] = self._compute(node, _Case())
                self._budget -= allowed - self._steps
        return self._bounds

    def forget(self, name: str) -> None:
        """Drop what follows from the range of this variable, which has changed."""
        leaves = (leaf for leaf in self._leaves if leaf.op == "variable" and leaf.data.name == name)
        if mask := sum(map(self._bit, leaves)):
            self._bounds = {
                n: each for n, each in self._bounds.items() if not self._masks[n] & mask
            }
            self._cases.clear()

    def given(self, condition: Node, root: Node) -> Interval:
        """Where the condition holds; or anywhere, if it never does."""
        bounds = self.bound([condition, root])
        if not self._masks[condition] & self._masks[root]:
            return bounds[root]
        self._steps = _STEPS_AT_ONCE
        if condition not in self._cases:
            self._cases[condition] = self._assume(_Case(), condition, TRUE)
        found = hull(self._value(case, root) for case in self._cases[condition])
        return bounds[root] if found.is_empty else found

    def allows(self, condition: Node) -> bool:
        """False only if it never holds."""
        if not self.bound([condition])[condition].holds(1):
            return False
        self._steps = _STEPS_AT_ONCE
        return bool(self._assume(_Case(), condition, TRUE))

    def _bit(self, key: Node | Axis) -> int:
        return 1 << self._bits.setdefault(key, len(self._bits))

    def _mask(self, node: Node) -> int:
        mask = reduce(int.__or__, map(self._masks.__getitem__, node.args), 0)
        if node.op in ("position", "stack") or (node.op in REDUCTIONS and node.data.table):
            return mask | self._bit(node.data)
        if not node.args:
            self._leaves[node] = self._leaf_ranges(node)
            mask = self._bit(node.axes[-1]) if len(self._leaves[node]) > 1 else 0
        return mask | self._bit(node) if node.op == "variable" else mask

    def _value(self, case: _Case, node: Node) -> Interval:
        if not self._masks[node] & case.mask:
            return self._bounds[node]
        if node not in case.values:
            value = self._bounds[node].meet(case.facts.get(node, ANYTHING))
            if self._steps > 0 and self._depth < _DEPTH and not value.is_point:
                self._steps -= 1
                self._depth += 1
                value = value.meet(self._compute(node, case))
                self._depth -= 1
            case.values[node] = value
        return case.values[node]

    def _compute(self, node: Node, case: _Case) -> Interval:
        op, args, look = node.op, node.args, partial(self._value, case)
        if op == "position":
            size = self._size(node.data) or LARGE
            at = case.place.get(node.data)
            return between(0.0, size - 1.0, whole=True) if at is None else point(at)
        if not args:
            ranges = self._leaves[node]
            at = case.place.get(node.axes[-1]) if len(ranges) > 1 else 0
            return hull(ranges) if at is None else ranges[at]
        if op == "stack":
            at = case.place.get(node.data)
            return hull(map(look, args)) if at is None else look(args[at])
        if op == "pick":
            return self._pick(node, case)
        if op == "lookup":
            row, column = map(look, args)
            return looked_up(node.data.values, row, column, case.facts.get(node, ANYTHING))
        if op in REDUCTIONS:
            return self._reduce(node, case).meet(idioms.unit_length(node, self._inputs))
        if op in ("where", "and", "or"):
            return self._choose(node, case)
        if base := conditions.square_base(node):
            return arithmetic.square(look(base))
        if op == "div" and look(args[0]).has_numbers and look(args[1]).has_numbers:
            is_positive = idioms.zero_is_positive(args[1], self._bounds.__getitem__)
            value = arithmetic.divide(look(args[0]), look(args[1]), is_positive)
            value = value.meet(self._mean(node, case))
        else:
            value = operate(op, *map(look, args))
        if op == "atan2":
            value = value.meet(idioms.in_right_half(node, look))
        if op == "sub":
            value = value.meet(FALSE.or_nan() if args[0] is args[1] else idioms.wrapped(node, look))
        if op in ("sub", "lt", "le", "eq", "ne"):
            value = value.meet(idioms.ordered(node, case.facts, look))
        if op in ("sub", "div") and case.facts:
            value = value.meet(idioms.compared(node, case.facts, look))
        return value

    def _choose(self, node: Node, case: _Case) -> Interval:
        condition, then, otherwise = node.args[0], node.args[1], node.args[-1]
        parts = []
        for outcome, branch, deciding in ((TRUE, then, "or"), (FALSE, otherwise, "and")):
            if not self._value(case, condition).holds(outcome.low):
                continue
            if node.op == deciding:
                parts.append(outcome)
            elif not self._masks[branch] & self._masks[condition]:
                parts.append(self._value(case, branch))
            else:
                parts += [self._value(c, branch) for c in self._assume(case, condition, outcome)]
        return hull(parts)

    def _assume(self, case: _Case, condition: Node, outcome: Interval) -> list[_Case]:
        """Cases that together cover every way in which `condition` can have this outcome."""
        cases: list[_Case] = []
        pending = [(dict(case.facts), [(condition, outcome)])]
        while pending:
            facts, unread = pending.pop()
            look = partial(self._narrowed, case, facts)
            while unread and self._steps > 0:
                self._steps -= 1
                node, claimed = unread.pop()
                before = look(node)
                value = before.meet(claimed)
                if value.is_empty:
                    break
                if value == before:
                    continue
                facts[node] = value
                unread += conditions.consequences(node, value, look)
                choices = conditions.alternatives(node, value)
                if choices and len(cases) + len(pending) + 1 < _CASES:
                    pending.append((dict(facts), [*unread, choices[1]]))
                    unread.append(choices[0])
            else:
                cases.append(_Case(facts, case.place, case.mask | self._masks[condition]))
        return cases

    def _narrowed(self, case: _Case, facts: dict[Node, Interval], node: Node) -> Interval:
        return self._value(case, node).meet(facts.get(node, ANYTHING))

    def _enter(self, case: _Case, axis: Axis, at: int | None = None) -> _Case:
        """Inside a loop over `axis`, what was known of one position along it no longer holds."""
        facts = {node: value for node, value in case.facts.items() if axis not in node.axes}
        place = {other: index for other, index in case.place.items() if other != axis}
        inner = _Case(facts, place, case.mask)
        if at is not None:
            place[axis] = at
            inner.mask |= self._bit(axis)
        for node, value in facts.items():
            is_universal = (node.op, value) in (("all", TRUE), ("any", FALSE))
            if is_universal and node.data == axis:
                cases = self._assume(inner, node.args[0], value)
                inner = cases[0] if len(cases) == 1 else inner
        return inner

    def _size(self, axis: Axis) -> int | None:
        return self._rows[axis.table] if axis.table else axis.size

    def _varies(self, body: Node, axis: Axis) -> bool:
        return not axis.table and axis in body.axes and bool(self._masks[body] & self._bit(axis))

    def _pick(self, node: Node, case: _Case) -> Interval:
        body, axis, size = node.args[0], node.data, self._size(node.data)
        index = self._value(case, node.args[1])
        valid = index.meet(between(-float(size or LARGE), (size or LARGE) - 1.0, whole=True))
        places: list[int | None] = [None] * valid.has_numbers
        if places and self._varies(body, axis) and valid.high - valid.low < _ELEMENTS:
            places = [at % axis.size for at in range(int(valid.low), int(valid.high) + 1)]
        value = hull(self._value(self._enter(case, axis, at), body) for at in places)
        return value.or_nan(size is None or valid != index)

    def _reduce(self, node: Node, case: _Case) -> Interval:
        op, body, axis, size = node.op, node.args[0], node.data, self._size(node.data)
        if op in ("least", "greatest"):
            for generator in idioms.generators(node):
                if case.facts.get(generator.over_kept("any")) == TRUE:
                    return self._elements(generator, case)
        if self._varies(body, axis) and axis.size <= _ELEMENTS:
            parts = [self._value(self._enter(case, axis, at), body) for at in range(axis.size)]
        else:
            parts = [self._value(self._enter(case, axis), body)]
        if op == "sum" and size:
            return arithmetic.repeated_sum(parts, size // len(parts))
        if op == "prod" and (size is None or size > _ELEMENTS):
            [row] = parts
            most = 1.0 if row.magnitude <= 1 else INF
            return between(0.0 if row.low >= 0 else -most, most, row.nan or most > 1, row.whole)
        if op == "prod" and size:
            parts *= size // len(parts)
        if op == "sum":
            [row] = parts
            low = min(row.low, -LARGE) if row.low < 0 else 0.0
            high = max(row.high, LARGE) if row.high > 0 else 0.0
            return between(low, high, row.nan or (low, high) == (-INF, INF), row.whole)
        repeated = {"any": "max", "all": "min"}.get(op, REDUCTIONS[op].repeats)
        nothing = EMPTY if size else point(REDUCTIONS[op].empty)
        return hull([reduce(partial(operate, repeated), parts), nothing])

    def _elements(self, generator: idioms.Generator, case: _Case) -> Interval:
        case = reduce(self._enter, generator.axes, case)
        cases = [case] if generator.kept is graph.TRUE else self._assume(case, generator.kept, TRUE)
        return hull(self._value(inner, generator.element) for inner in cases)

    def _mean(self, ratio: Node, case: _Case) -> Interval:
        """A sum divided by the number of its elements lies among them."""
        total, count = ratio.args
        for generator in idioms.generators(total) if total.op == count.op == "sum" else ():
            if generator.over_kept("sum") is count:
                low, high, nan, *_ = elements = self._elements(generator, case)
                # Whole ends add up exactly; others round, by this much over a million rows.
                low, high = (
                    end + side * abs(end) * 1e-9 if end % 1 > 0 or 1e9 < abs(end) < 1e308 else end
                    for end, side in ((low, -1), (high, 1))
                )
                has_rows = case.facts.get(generator.over_kept("any")) == TRUE
                return between(low, high, nan or elements.has_infinity or not has_rows)
        return ANYTHING
