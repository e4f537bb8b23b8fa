"""Finds the sub-expression that first made a result NaN or infinite. Runs only after a failure."""

import math
from collections.abc import Mapping

from rewardlang.backends.array.numpy_program import NumpyProgram
from rewardlang.backends.program import Output
from rewardlang.ir import graph
from rewardlang.ir.components import maker_of
from rewardlang.ir.graph import Axis, Node, Variable
from rewardlang.ir.operations import REDUCTIONS
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.plans import Plan
from rewardlang.semantics.checker import Checked
from rewardlang.syntax.diagnostics import Diagnostic

Indices = dict[Axis, int]


def blame(
    checked: Checked,
    plan: Plan,
    output: int,
    row: int,
    rows: Mapping[str, int],
    arrays: Mapping[Variable, Array],
) -> RewardError:
    """`arrays` holds the failing row alone."""
    root, terms = plan.outputs[output].node, plan.terms
    trace = Trace(checked, root, rows, arrays)
    path: list[tuple[Node, Indices]] = [(root, {})]
    while deeper := trace.cause(*path[-1]):
        path.append(deeper)
    nodes = [node for node, _ in path]
    culprit, place = path[-1]
    term = next((node for node in nodes if node in terms), None)
    subject = f"term `{terms[term]}`" if term else plan.finite[output]

    hint = trace.detail(culprit, place)
    if culprit is graph.NAN:
        weight = nodes[-2].args[2]
        nodes.append(weight)
        hint = f"this weight is {trace.value(weight, place):g}, but a blend's cannot be negative"
    spans = next((checked.origins[n] for n in reversed(nodes) if n in checked.origins), [])
    own = [span for span in spans if term and checked.terms[terms[term]].span.contains(span)]
    span = next(iter(own or spans), None)
    message = f"{subject} is {trace.value(term or root, {})} in row {row}"
    if span:
        message += f"; it first goes wrong at `{span.excerpt}`"
    if within := [f"row {i} of `{axis.table}`" for axis, i in place.items() if axis.table]:
        message += f", for {' and '.join(within)}"
    return RewardError(str(Diagnostic("non-finite", message, span, hint)), row)


class Trace:
    """The value of every node under a root, for one transition."""

    def __init__(
        self,
        checked: Checked,
        root: Node,
        rows: Mapping[str, int],
        arrays: Mapping[Variable, Array],
    ) -> None:
        nodes = graph.walk([root])
        outputs = [Output(node, node.axes) for node in nodes]
        program = NumpyProgram(outputs, checked.model.param_values, optimise=False)
        values = program(1, rows, [arrays[variable] for variable in program.variables])
        self._values, self._rows = dict(zip(nodes, values, strict=True)), rows
        self._inputs = checked.model.inputs

    def value(self, node: Node, place: Indices) -> float:
        return float(self._values[node][(0, *(place[axis] for axis in node.axes))])

    def cause(self, node: Node, place: Indices) -> tuple[Node, Indices] | None:
        """The argument that passed its non-finite value on to `node`, if one did."""
        candidates = [(arg, place) for arg in node.args]
        if node.op == "where":
            candidates = [candidates[1 if self.value(node.args[0], place) else 2]]
        elif node.op == "stack":
            candidates = [candidates[place[node.data]]]
        elif node.op in REDUCTIONS:
            size = self._size(node.data)
            candidates = [(node.args[0], place | {node.data: i}) for i in range(size)]
        elif node.op == "pick":
            index, size = self.value(node.args[1], place), self._size(node.data)
            candidates = candidates[1:]
            if graph.is_position(index, size):
                candidates = [(node.args[0], place | {node.data: int(index) % size})]
        broken = [pair for pair in candidates if not math.isfinite(self.value(*pair))]
        # An infinity beside a NaN may be harmless, as in min(inf, nan).
        return max(broken, key=lambda pair: math.isnan(self.value(*pair)), default=None)

    def detail(self, node: Node, place: Indices) -> str:
        value = self.value(node, place)
        if node.op == "variable":
            name, lag = node.data
            kind = "input" if name in self._inputs else "memory"
            element = "".join(f"[{place[axis]}]" for axis in node.axes)
            what = f"a value in a `{maker}`" if (maker := maker_of(name)) else ""
            what = what or f"the {kind} `{name}{element}`"
            return f"{what} {'was' if lag else 'is'} {value}" + (" before this step" if lag else "")
        if node.op == "pick":
            index = self.value(node.args[1], place)
            return f"the index is {index:g}, and the length is {self._size(node.data)}"
        if node.op == "lookup":
            position = ", ".join(f"{self.value(arg, place):g}" for arg in node.args)
            return f"no goal of the field `{node.data.name}` can be reached from [{position}]"
        if node.op in REDUCTIONS or not node.args:
            return f"it is {value}"
        operands = ", ".join(f"{self.value(arg, place):g}" for arg in node.args)
        return f"it computes {node.op}({operands}) = {value}"

    def _size(self, axis: Axis) -> int:
        return axis.size or self._rows[axis.table]
