"""Tells a defensive test from a mistaken one. A spec may restate a range, to be safe."""

from rewardlang.analysis.intervals.conditions import square_base
from rewardlang.analysis.lints.subject import Subject
from rewardlang.ir import graph
from rewardlang.ir.graph import Node

_COMPARISONS = ("lt", "le", "eq", "ne")
# Which operand must keep clear of some values.
_RISKY = {"div": 1, "floordiv": 1, "mod": 1, "pick": 1, "lookup": 0} | dict.fromkeys(
    ("log", "log1p", "sqrt", "pow", "asin", "acos"), 0
)


def is_guard(subject: Subject, test: Node, outcome: bool) -> bool:
    """Of a test that always has this outcome."""
    written = subject.written
    parts = [test]
    while parts[0].op in ("and", "or", "not", "any", "all"):
        parts = [*parts[0].args, *parts[1:]]
    tested = {a for p in parts if p.op in _COMPARISONS for a in p.args if a in written.varying}
    if test.op in ("eq", "ne") and test.args[0] is test.args[1]:
        # The test for NaN, which no whole number is.
        is_choice = any(up.op == "where" for up in written.parents[test])
        return (test.op == "ne" or is_choice) and not subject.ranges.declared(test.args)[0].whole
    pending, seen = [(test, outcome, True)], {test}
    while pending:
        node, holds, is_whole = pending.pop()
        for up in written.parents[node]:
            others = [arg for arg in up.args if arg is not node]
            if up.op in ("where", "mul", "and", "or") and _protects(tested, others):
                return True
            if up.op == ("and" if holds else "or") and _is_band(tested, others):
                return True
            if up.op == "mul" and is_whole and holds and not tested.isdisjoint(others):
                return True
            if up.op == "where" and up.args[0] is node and is_whole:
                live, dead = up.args[1:] if holds else up.args[:0:-1]
                if _is_clip(tested, live, dead, parts[0]):
                    return True
            if up.op in ("not", "and", "or", "any", "all", "number") and up not in seen:
                seen.add(up)
                pending.append((up, holds != (up.op == "not"), is_whole and not others))
    return False


def _protects(tested: set[Node], formulas: list[Node]) -> bool:
    """As in `1 / d if d > 0 else 0`."""
    sized = {node.args[0] for node in tested if node.op == "abs"}
    for node in graph.walk(formulas):
        is_length = node.op == "sqrt" and node.args[0].op == "sum"
        if node.op not in _RISKY or is_length or square_base(node):
            continue
        if not (tested | sized).isdisjoint(graph.walk([node.args[_RISKY[node.op]]])):
            return True
    return False


def _is_band(tested: set[Node], others: list[Node]) -> bool:
    """As in `x >= 0 and x < 0.5`, of which one end is that of the range."""
    sides = (node.args for node in graph.walk(others) if node.op in _COMPARISONS)
    return any(not tested.isdisjoint(pair) for pair in sides)


def _is_clip(tested: set[Node], live: Node, dead: Node, test: Node) -> bool:
    """As in `x if x < 100 else 100`, or in `f(x) if x >= 0 else 0` of an input."""
    if test.op not in ("lt", "le"):
        return False
    read = set(graph.walk([live]))
    inputs = {node.args[0] if node.op == "abs" else node for node in tested}
    inputs = {node for node in inputs if node.op in ("variable", "pick")}
    if live in tested | inputs and not graph.variables([dead]):
        return True
    return (dead is graph.ZERO or dead in test.args) and not read.isdisjoint(inputs)
