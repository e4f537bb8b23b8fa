"""`negative-margin` and `hidden-zero`: inputs at which a formula is finite but wrong."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rewardlang.analysis.lints.subject import WHOLE, Finding, Subject, figure, sampler_for
from rewardlang.analysis.lints.written import all_of
from rewardlang.analysis.sampling.sampler import Leaning
from rewardlang.analysis.sampling.values import within
from rewardlang.ir import graph
from rewardlang.ir.graph import ONE, ZERO, Node, apply
from rewardlang.ir.unrolling import static_value
from rewardlang.runtime.batch import Array

_LARGEST_EPSILON, _FEW_VALUES, _STEPS = 1e-2, 8, 3


def negative_margins(subject: Subject) -> Iterator[Finding]:
    written = subject.written
    for node in written.spans:
        if (arguments := _of_tolerance(subject, node)) is None:
            continue
        low, high, margin = arguments
        call = written.spans[node][0]
        if (least := _least(subject, node, margin)) is not None:
            span = next(filter(call.contains, written.spans.get(margin, ())), call)
            message = f"the margin can be {figure(least)}, and `tolerance` is then only 0 or 1"
            hint = (
                "give it a size that stays above 0, as `max(abs(…), 0.1)` does, or declare a range"
            )
            yield Finding(message, span, hint, written.terms(node))
        # Bounds that come from separate inputs are taken to be in order.
        elif {*graph.variables([low])} == {*graph.variables([high])} and (
            least := _least(subject, node, apply("sub", high, low))
        ):
            message = f"`high` can be {figure(-least)} below `low`, so no value is within them"
            hint = "order the two with `min` and `max`, or declare a range"
            yield Finding(message, call, hint, written.terms(node))


def _of_tolerance(subject: Subject, node: Node) -> tuple[Node, Node, Node] | None:
    """`low`, `high` and `margin`, if this is a call of the library's `tolerance`."""
    if node.op != "where" or node.args[1] is not ONE:
        return None
    inside, _, outside = node.args
    if (inside.op, outside.op) != ("and", "where") or outside in subject.written.spans:
        return None
    tests = *inside.args, outside.args[0]
    if any(test.op != "le" for test in tests) or tests[2].args[1] is not ZERO:
        return None
    return tests[0].args[0], tests[1].args[1], tests[2].args[0]


def _least(subject: Subject, call: Node, size: Node) -> float | None:
    """A negative value that it was seen to have where the call counts."""
    if not graph.variables([size]) or subject.ranges.of([size])[0].low >= 0:
        return None
    counted = apply("where", all_of(subject.written.conditions[call]), size, ZERO)
    evaluator = subject.computing({WHOLE: graph.reduced("least", counted, counted.axes)})
    values = evaluator.evaluate(sampler_for(evaluator.space).cases(_STEPS).moments).values[WHOLE]
    negative = values[values < -1e-9]
    return float(np.sort(negative)[len(negative) // 2]) if len(negative) else None


def hidden_zeros(subject: Subject) -> Iterator[Finding]:
    """A share of a total has no value at 0/0. An epsilon makes it 0, which may pay best."""
    written = subject.written
    for node in written.spans:
        if node.op != "div" or node.args[0] not in written.varying:
            continue
        share, [total] = node.args[0], graph.rewrite(node.args[1:], lambda n: _bare(subject, n))
        names = {leaf.data.name for leaf in graph.variables([total])}
        is_share = {leaf.data.name for leaf in graph.variables([share])} <= names
        if total is node.args[1] or not is_share or not names <= subject.model.inputs.keys():
            continue
        if subject.ranges.of([total])[0].gap:
            continue
        paths = [path for path in written.terms(node) if path in subject.paid]
        if paths and _is_scale_free(subject, apply("div", share, total), names):
            for path in _best_at_zero(subject, paths, names):
                zeros = " and ".join(f"`{name}`" for name in sorted(names))
                message = f"the epsilon hides 0/0: `{path}` is at its maximum with {zeros} at 0"
                hint = "handle that case explicitly, as in `a / b if b > 1 else WORST`"
                yield Finding(message, written.spans[node][0], hint, (path,))


def _bare(subject: Subject, node: Node) -> Node:
    for rest, floor in (node.args, node.args[::-1]) if node.op in ("add", "max") else ():
        value = static_value(floor, subject.model.param_values)
        if isinstance(value, float) and 0 < value <= _LARGEST_EPSILON:
            return rest
    return node


def _scaled(
    subject: Subject, nodes: dict[str, Node], names: set[str], by: float
) -> list[dict[str, Array]]:
    """The values in typical states, and in those with some inputs multiplied."""
    evaluator = subject.computing(nodes)
    inputs = evaluator.space.inputs
    state = replace(sampler_for(evaluator.space), leaning=Leaning.EVEN).moment()
    numbers = (name for name in names & state.keys() if inputs[name].type.kind == "number")
    scaled = state | {name: within(inputs[name], by * state[name]) for name in numbers}
    return [evaluator.evaluate([each] * 2).last for each in (state, scaled)]


def _is_scale_free(subject: Subject, ratio: Node, names: set[str]) -> bool:
    """So that it has no limit at 0, as `x ** 2 / abs(x)` has."""
    nodes = {WHOLE: graph.reduced("sum", apply("mul", ratio, ratio), ratio.axes)}
    whole, half = (values[WHOLE] for values in _scaled(subject, nodes, names, 0.5))
    return (
        len({*whole[np.isfinite(whole)].round(6)}) > _FEW_VALUES
        and np.isclose(whole, half).mean() > 0.5
    )


def _best_at_zero(subject: Subject, paths: list[str], names: set[str]) -> list[str]:
    """Unless another term charges for it."""
    nodes = {WHOLE: subject.unshaped} | {path: subject.paid[path] for path in paths}
    typical, zero = _scaled(subject, nodes, names, 0)
    gains = {path: zero[path] - typical[path] for path in nodes}
    gaining = [path for path in nodes if (gains[path] > 1e-9).mean() > 0.5]
    return [p for p in paths if {p, WHOLE} <= {*gaining} and not (gains[p] < -1e-9).any()]
