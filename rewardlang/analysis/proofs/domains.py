"""Whether two formulas are finite on the same steps. Algebra cancels what may be NaN."""

from collections.abc import Callable, Hashable
from functools import reduce

from sympy import Expr

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.intervals.arithmetic import operate
from rewardlang.analysis.intervals.interval import FINITE, Interval
from rewardlang.analysis.intervals.ranges import Ranges
from rewardlang.analysis.proofs.algebra import factors
from rewardlang.ir import graph
from rewardlang.ir.folding import fold
from rewardlang.ir.graph import ZERO, Node, apply
from rewardlang.ir.operations import OPERATIONS

# An operation that may make something infinite or NaN, and the conditions under which it counts.
Hazard = tuple[Node, frozenset[Node]]

_DIVISIONS = ("div", "mod", "floordiv")


class Domains:
    def __init__(self, ranges: Ranges, form: Callable[[Node], Expr], deadline: Deadline) -> None:
        self._ranges, self._form, self._deadline = ranges, form, deadline

    def differ(self, a: Node, b: Node, but_for_potentials: bool = False) -> bool:
        """False only if, within the ranges, both fail by the same operations on the same steps."""
        if a is b:
            return False
        first, second = self._hazards(a), self._hazards(b)
        if first == second:
            return False
        if but_for_potentials:
            shaping = self._of_potentials(first | second)
            first, second = first - shaping, second - shaping
        return self._keys(first) != self._keys(second)

    def _hazards(self, root: Node) -> set[Hazard]:
        self._deadline.enforce()
        nodes = graph.walk([root])
        bounds = dict(zip(nodes, self._ranges.of(nodes), strict=True))
        seen: set[Hazard] = set()
        pending: list[Hazard] = [(root, frozenset())]
        while pending:
            self._deadline.enforce()
            node, guards = here = pending.pop()
            if here in seen or bounds[node].is_finite:
                continue
            seen.add(here)
            if node.op == "where":
                condition, then, otherwise = node.args
                pending.append((then, guards | {condition}))
                pending.append((otherwise, guards | {apply("not", condition)}))
            else:
                pending += [(arg, guards) for arg in node.args]
        return {(n, guards) for n, guards in seen if _can_fail(n, [bounds[a] for a in n.args])}

    def _of_potentials(self, hazards: set[Hazard]) -> set[Hazard]:
        """What belongs to a Φ is there twice, for this step and for the one before."""
        causes = {node: self._causes(node) for node, _ in hazards}
        every = set[Hashable]().union(*causes.values())
        twice = set[Hashable]()
        for node, own in causes.items():
            if (earlier := self._causes(graph.previous(node))) <= every:
                twice |= own | earlier
        return {(node, guards) for node, guards in hazards if causes[node] <= twice}

    def _keys(self, hazards: set[Hazard]) -> set[Hashable]:
        found = {
            (cause, frozenset(map(self._form, guards)) - {1})
            for node, guards in hazards
            for cause in self._causes(node, guards)
        }
        # One that always counts covers the same one under a guard.
        return {(c, guards) for c, guards in found if not guards or (c, frozenset()) not in found}

    def _causes(self, node: Node, guards: frozenset[Node] = frozenset()) -> set[Hashable]:
        """As conditions where that can be done, since rounding decides those."""
        node = fold(node)
        if node.op in _DIVISIONS:
            tests = [apply("eq", factor, ZERO) for factor in factors(node.args[1])]
        elif node.op == "pow" and (power := self._form(node.args[1])).is_Integer and power < 0:
            tests = [apply("eq", factor, ZERO) for factor in factors(node.args[0])]
        elif node.op in ("sqrt", "log"):
            tests = [apply("lt" if node.op == "sqrt" else "le", node.args[0], ZERO)]
        else:
            return {self._form(node)}
        guarded = (reduce(lambda n, guard: apply("and", guard, n), guards, t) for t in tests)
        bounds = zip(tests, self._ranges.of(guarded), strict=True)
        return {self._form(test) for test, bound in bounds if bound.holds(1)} - {0}


def _can_fail(node: Node, args: list[Interval]) -> bool:
    """Given finite arguments."""
    if node.op in _DIVISIONS:
        return args[1].holds(0)
    if node.op in OPERATIONS and OPERATIONS[node.op].can_fail:
        return not operate(node.op, *(arg.meet(FINITE) for arg in args)).is_finite
    if node.op in ("least", "greatest"):
        return bool(node.data.table)
    if node.op == "pick":
        index = node.args[1].op
        return index != "position" and (index != "constant" or bool(node.data.table))
    return node.op in ("constant", "variable", "lookup")
