"""`non-finite`: inputs within their ranges that make the reward or a cost NaN or infinite.

The bounds say where that cannot happen. Elsewhere, only a step on which it does happen counts.
"""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from rewardlang.analysis.lints.failures import Failure, failures
from rewardlang.analysis.lints.subject import (
    WHOLE,
    Finding,
    Subject,
    figure,
)
from rewardlang.analysis.sampling.values import plain
from rewardlang.ir import graph
from rewardlang.ir.graph import Node
from rewardlang.ir.operations import OPERATIONS, REDUCTIONS
from rewardlang.runtime.blame import Indices, Trace
from rewardlang.syntax import tree
from rewardlang.syntax.source import Span

# No hint offers a floor such as 1e-8: that pays a vast amount, or makes 0/0 a perfect score.
_GUARD = "handle that case with `if … else`, or declare a range that rules it out"
_CLEAR = "handle values near 0, as in `… if {0} > 0.1 else …`, or declare a range that rules it out"


def non_finite(subject: Subject) -> Iterator[Finding]:
    formulas = subject.formulas
    yield from _of(subject, formulas.reward, formulas.terms)
    for statement in subject.checked.statements:
        if isinstance(statement, tree.Cost):
            yield from _of(subject, formulas.costs[statement.name.value], {}, statement.span)


def _of(
    subject: Subject, whole: Node, terms: Mapping[str, Node], written: Span | None = None
) -> Iterator[Finding]:
    if subject.ranges.of([whole])[0].is_finite:
        return
    bounds = dict(zip(terms, subject.ranges.of(terms.values()), strict=True))
    suspects = {path: term for path, term in terms.items() if not bounds[path].is_finite}
    evaluator, seen = subject.computing({WHOLE: whole, **suspects}), set()
    for failure in failures(subject, evaluator):
        subject.deadline.enforce()
        path, root = failure.name, evaluator.roots[failure.name]
        trace = Trace(subject.checked, root, failure.rows, failure.arrays)
        chain: list[tuple[Node, Indices]] = [(root, {})]
        while deeper := trace.cause(*chain[-1]):
            chain.append(deeper)
        culprit, place = chain[-1]
        fault = _fault(subject, culprit, [trace.value(arg, place) for arg in _read(culprit, place)])
        if fault is None:
            continue
        statement = subject.checked.terms[path].span if path else written or subject.place(WHOLE)
        origins = subject.checked.origins
        spans = next((origins[node] for node, _ in chain[::-1] if node in origins), [])
        span = next(
            filter(statement.contains, spans), spans[0] if spans else written or subject.place(path)
        )
        if culprit is graph.NAN and len(chain) > 1:
            culprit = chain[-2][0].args[2]
            span, path = _weight_place(subject, culprit) or span, WHOLE
        if (span, path) not in seen:
            seen.add((span, path))
            witness = _witness(subject, root if culprit.op == "constant" else culprit, failure)
            message = f"`{span.excerpt}` {fault[0]}{witness}"
            yield Finding(message, span, fault[1], (path,) if path else ())


def _weight_place(subject: Subject, weight: Node) -> Span | None:
    written = (
        subject.checked.terms[p].weight for p, c in subject.parts.items() if c.weight is weight
    )
    return next((expression.span for expression in written if expression), None)


def _read(node: Node, place: Indices) -> list[Node]:
    return [arg for arg in node.args if place.keys() >= set(arg.axes)]


def _fault(subject: Subject, node: Node, operands: list[float]) -> tuple[str, str] | None:
    """What went wrong and how to mend it; None if it takes values too odd to count as evidence."""
    match node.op, operands:
        case (("div" | "floordiv" | "mod"), [_, 0]):
            return "can divide by 0", _clear_of_zero(subject, node.args[1])
        case "log", [x]:
            what = "0" if x == 0 else "a negative number"
            return f"can take the log of {what}", _CLEAR.format("x")
        case "log1p", _:
            return "can take `log1p` of -1 or less", _GUARD
        case "sqrt", _:
            return "can take the root of a negative number", _if_rounding("sqrt(max(…, 0))")
        case op, [x] if op in OPERATIONS and math.isfinite(high := OPERATIONS[op].domain[1]):
            ends = f"{OPERATIONS[op].domain[0]:g}, {high:g}"
            fault = f"can take `{op}` of a number outside [{ends}]"
            return fault, _if_rounding(f"{op}(clip(…, {ends}))")
        case "pow", [0, _]:
            return "can raise 0 to a negative power", _clear_of_zero(subject, node.args[0])
        case "pow", [base, exponent] if base < 0 and not exponent.is_integer():
            return "can take a root of a negative number", _if_rounding("max(…, 0) ** …")
        case (("exp" | "expm1" | "pow"), _) if all(
            x.is_bounded for x in subject.ranges.of(node.args)
        ):
            return "can overflow", "cap the exponent with `min`, or narrow the range"
        case "pick", [*_, index] if node.data.size and subject.ranges.of(node.args)[1].whole:
            return f"can take element {index:g} of {node.data.size}", _GUARD
        case "lookup", _:
            return "is infinite where walls cut off the goal", "cap it with `min`, or open the wall"
        case "constant", _ if node is graph.NAN:
            return "can be a negative weight in a blend", "write the weight as `max(…, 0)`"
        case "constant", _:
            return "can be infinite", "use a large finite value instead"
    return None


def _clear_of_zero(subject: Subject, operand: Node) -> str:
    """The negative values are sound, and must stay."""
    return _CLEAR.format("abs(x)" if subject.ranges.of([operand])[0].low < 0 else "x")


def _if_rounding(clipped: str) -> str:
    """A clip would also hide a wrong sign or unit."""
    return f"{_GUARD}; if only rounding leads there, write `{clipped}`"


def _witness(subject: Subject, node: Node, failure: Failure) -> str:
    operands = node.args[1:] if node.op in ("div", "floordiv", "mod") else [node]
    clauses = []
    for leaf in graph.walk(operands):
        if leaf.op == "param":
            clauses.append(f"`{leaf.data}` is {figure(subject.model.params[leaf.data].value)}")
        elif leaf.op in REDUCTIONS and failure.rows.get(leaf.data.table) == 0:
            clauses.append(f"`{leaf.data.table}` has no rows")
        elif leaf.op == "variable" and not leaf.data.name.startswith("("):
            (name, lag), [value] = leaf.data, failure.arrays[leaf.data]
            given = subject.model.inputs.get(name)
            if given and given.type.options:
                value = plain(given, value)
            if np.size(value):
                text = repr(value).replace("'", '"') if isinstance(value, str | list) else None
                clauses.append(f"`{'prev(' * lag}{name}{')' * lag}` is {text or figure(value)}")
    clauses = list(dict.fromkeys(clauses))
    return f", as when {' and '.join(clauses[:3])}{' and …' * (len(clauses) > 3)}" * bool(clauses)
