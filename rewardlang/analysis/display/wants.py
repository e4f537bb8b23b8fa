"""What each term wants of each input, and what it pays for doing nothing."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rewardlang.analysis.deadline import Deadline, OutOfTime
from rewardlang.analysis.display.trends import BESIDE, Trend, trend
from rewardlang.analysis.evaluation import Evaluator, Variables
from rewardlang.analysis.sampling.sampler import Leaning, Sampler
from rewardlang.analysis.sampling.space import TooWide
from rewardlang.analysis.sampling.values import bounds, is_typical, is_whole, within
from rewardlang.ir import graph
from rewardlang.ir.components import Input
from rewardlang.ir.formulas import assemble
from rewardlang.ir.graph import Node, Variable
from rewardlang.ir.unrolling import unroll_if_small
from rewardlang.runtime.batch import Array
from rewardlang.semantics.checker import Checked

SECONDS = 5
_SAMPLES, _ROWS, _HISTORY, _SETTLING = 48, 2, 3, 6
_EVEN_POINTS, _MOST_MARKS, _MOST_OTHERS, MOST_ELEMENTS = 25, 24, 12, 16
_SIZES = np.outer([0.01, 0.1, 1, 10], [1, 2, 5]).ravel()
_TERM = "term"


@dataclass(frozen=True)
class Wants:
    """`trends` is by input, such as `prev(v)`, and by element. A table's first row stands for all.

    Doing nothing, the actions are at rest and no input changes. `idle` is the least and the most
    that this pays, and `idle_at_zero` what it pays with every input as near to 0 as it can be.
    """

    trends: dict[str, dict[int | None, Trend]]
    idle: tuple[float, float] | None
    idle_at_zero: float | None


def wants(checked: Checked) -> tuple[dict[str, Wants], bool]:
    """For each term, and whether there was time for all. A potential has the trends of its Φ."""
    formulas, deadline, found = assemble(checked.model), Deadline(SECONDS), {}
    with suppress(OutOfTime):
        for path, term in formulas.terms.items():
            if path in checked.model.dropped or not graph.variables([term]):
                continue
            with suppress(TooWide):
                swept = _Sweeps(checked, formulas.potentials.get(path, term), deadline)
                paid = _Sweeps(checked, term, deadline) if path in formulas.potentials else swept
                found[path] = Wants(swept.trends(), *paid.idle())
        return found, True
    return found, False


class _Sweeps:
    def __init__(self, checked: Checked, node: Node, deadline: Deadline) -> None:
        self._evaluator = Evaluator(checked, {_TERM: node}, deadline)
        self._space = space = self._evaluator.space
        self._deadline, self._rows = deadline, space.rows(_ROWS)
        size = space.affordable(100 * _SAMPLES, self._rows) // 100 or 1
        self._sampler = Sampler(space, size, self._rows, Leaning.THRESHOLDS)

    def idle(self) -> tuple[tuple[float, float] | None, float | None]:
        inputs, state = self._space.inputs, replace(self._sampler, leaning=Leaning.WIDE).moment()
        for name, values in state.items():
            if name in inputs:
                values[: len(values) if inputs[name].is_action else 1] = 0
                state[name] = within(inputs[name], values)
        # Long enough for whatever looks back to have settled.
        steps = _SETTLING + self._evaluator.depth + self._evaluator.window
        paid = (
            self._evaluator.evaluate([self._sampler.after(None, state)] * steps).last[_TERM] + 0.0
        )
        finite = paid[np.isfinite(paid)]
        span = (float(finite.min()), float(finite.max())) if len(finite) else None
        return span, float(paid[0]) if np.isfinite(paid[0]) else None

    def trends(self) -> dict[str, dict[int | None, Trend]]:
        cases = self._sampler.cases(_HISTORY if self._space.episodic else 1)
        played, inputs = self._evaluator.evaluate(cases.moments), self._space.inputs
        leaves = graph.variables([self._evaluator.roots[_TERM]])
        read = played.read[-1]
        trends = {}
        for variable in sorted({leaf.data for leaf in leaves}):
            if variable.name in inputs and not inputs[variable.name].constant:
                found = {
                    element: self._trend(read, variable, element, leaves)
                    for element in self._elements(variable)
                }
                trends[_label(variable)] = {key: each for key, each in found.items() if each}
        return {name: found for name, found in trends.items() if found}

    def _elements(self, variable: Variable) -> Sequence[int | None]:
        """Those that are read, or some of them."""
        kind = self._space.inputs[variable.name].type
        if kind.length is None or kind.is_quaternion:
            return [None]
        picks = (node for node in self._parts if node.op == "pick" and node.data.is_lane)
        own = (node.args[1] for node in picks if node.args[0].data == variable)
        read = sorted({int(index.data) % kind.length for index in own if _is_number(index)})
        read = read or list(range(kind.length))
        return [*dict.fromkeys([*read[:: math.ceil(len(read) / MOST_ELEMENTS)], read[-1]])]

    @cached_property
    def _parts(self) -> list[Node]:
        return graph.walk(unroll_if_small([self._evaluator.roots[_TERM]], math.inf))

    def _trend(
        self, read: Variables, variable: Variable, element: int | None, leaves: list[Node]
    ) -> Trend | None:
        self._deadline.enforce()
        given = self._space.inputs[variable.name]
        if given.type.is_quaternion:
            return Trend("varies")
        place = _place(given, element)

        def curves(points: Array) -> Array:
            varied = {key: values.repeat(points.shape[1], axis=0) for key, values in read.items()}
            varied[variable][place] = points.ravel()
            return self._evaluator.step(varied, self._rows)[_TERM].reshape(points.shape)

        low, high = (float(np.resize(end, (element or 0) + 1)[-1]) for end in bounds(given))
        marks = np.unique(self._space.thresholds)
        marks = marks[(low <= marks) & (marks <= high)]
        marks = marks[np.argsort(abs(marks), kind="stable")[:_MOST_MARKS]]
        others = {} if is_whole(given) else dict(self._others(read, variable, element, leaves))
        shared = np.unique([*_spread(low, high), *marks, *marks - BESIDE, *marks + BESIDE])
        shared = np.unique(shared.round()) if is_whole(given) else shared
        columns = [np.broadcast_to(shared, (self._sampler.size, len(shared))), *others.values()]
        points = np.sort(np.column_stack(columns).clip(low, high), axis=1)
        if given.type.kind == "enum":
            return _best_option(given, curves(points))
        return trend(
            lambda at: curves(at.round() if is_whole(given) else at), points, marks, others
        )

    def _others(
        self, read: Variables, variable: Variable, element: int | None, leaves: list[Node]
    ) -> Iterator[tuple[str, Array]]:
        """The inputs at which it could peak: numbers, and the same element of vectors."""
        inputs = self._space.inputs
        for other in sorted({leaf.data for leaf in leaves} - {variable})[:_MOST_OTHERS]:
            given = inputs.get(other.name)
            if (
                given
                and given.type.kind == "number"
                and not given.type.is_quaternion
                and (given.type.length or 1) > (element or 0)
            ):
                own = None if given.type.length is None else element or 0
                is_alike = given.type.length == inputs[variable.name].type.length
                name = _label(other) + f"[{own}]" * (own is not None and not is_alike)
                yield name, read[other][_place(given, own)]


def _label(variable: Variable) -> str:
    name, lag = variable
    return name if not lag else f"prev({name})" if lag == 1 else f"prev({name}, {lag})"


def _place(given: Input, element: int | None) -> tuple[slice | int, ...]:
    return slice(None), *[0] * bool(given.table), *([] if element is None else [element])


def _is_number(node: Node) -> bool:
    return node.op == "constant" and not node.axes


def _spread(low: float, high: float) -> Array:
    """Evenly over a range, or at every size where that is open."""
    if is_typical(high - low):
        return np.linspace(low, high, _EVEN_POINTS)
    points: Array = min(max(0.0, low), high) + np.array([0, *_SIZES, *-_SIZES])
    return points.clip(low, high)


def _best_option(given: Input, values: Array) -> Trend | None:
    values = values[np.isfinite(values).all(axis=1)]
    if not (values := values[np.ptp(values, axis=1) > 0]).size:
        return None
    tops, bottoms = (values == end(values, axis=1, keepdims=True) for end in (np.max, np.min))
    found = [
        (kind, np.flatnonzero(at.all(axis=0))) for kind, at in (("peaks", tops), ("dips", bottoms))
    ]
    if not (found := [pair for pair in found if len(pair[1])]):
        return Trend("varies")
    kind, options = min(found, key=lambda pair: len(pair[1]))
    text = " or ".join(f'"{given.type.options[option]}"' for option in options)
    return Trend(kind, (text, text))  # type: ignore[arg-type]
