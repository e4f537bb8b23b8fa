"""What a transition or an episode can look like, given the declared types and ranges."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from rewardlang.backends.array.numpy_program import NumpyProgram
from rewardlang.backends.program import Output
from rewardlang.ir import graph
from rewardlang.ir.changes import row_order
from rewardlang.ir.components import Input, Model
from rewardlang.ir.graph import Axis, Node, Variable
from rewardlang.ir.unrolling import Numbers, static_value
from rewardlang.runtime.batch import Array

# A bound beyond this, such as float32's largest value in a Gymnasium space, only says "unbounded".
LARGEST_BOUND = 1e9
# The operations whose constant operand marks a place where a formula may turn.
_TURNING = frozenset({"lt", "le", "eq", "ne", "min", "max", "add", "sub", "div", "mod", "stack"})


@dataclass(frozen=True)
class Cases:
    """Each array is (case, moment, …). Moment 0 is before the first step.

    It is a reset in the cases where `step` is 0 there, and otherwise the middle of an episode.
    Where there is state, that episode has stood as it was at reset until then.
    """

    arrays: Mapping[str, Array]
    rows: Mapping[str, int]

    def __len__(self) -> int:
        return len(self.arrays["step"])

    @property
    def steps(self) -> int:
        return int(self.arrays["step"].shape[1]) - 1

    def select(self, chosen: Array | list[int]) -> "Cases":
        return replace(self, arrays={name: array[chosen] for name, array in self.arrays.items()})

    def at(self, moment: int) -> dict[str, Array]:
        return {name: array[:, moment] for name, array in self.arrays.items()}


def with_memories(model: Model, roots: Iterable[Node]) -> list[Node]:
    """Every node that the roots depend on, through memories too."""
    nodes = graph.walk(roots)
    while True:
        names = [node.data.name for node in nodes if node.op == "variable"]
        memories = [model.memories[name] for name in names if name in model.memories]
        more = graph.walk([*nodes, *(part for m in memories for part in (m.start, m.next))])
        if len(more) == len(nodes):
            return nodes
        nodes = more


class Space:
    """The cases that matter to some expressions: episodes if they need state, else transitions."""

    def __init__(self, model: Model, roots: Iterable[Node], episodic: bool | None = None) -> None:
        self.model, self.nodes = model, with_memories(model, roots)
        self.read: set[Variable] = {node.data for node in self.nodes if node.op == "variable"}
        needs_state = any(lag > 1 or name in model.memories for name, lag in self.read)
        self.episodic = needs_state if episodic is None else episodic
        axes = (axis for node in self.nodes for axis in (*node.axes, node.data))
        tables = {axis.table for axis in axes if isinstance(axis, Axis) and axis.table}
        # A column of each table, which gives its length even if only that is read.
        self.tables = {
            table: next(given for given in model.inputs.values() if given.table == table)
            for table in sorted(tables)
        }
        names = {"step", *(name for name, _ in self.read), *(c.name for c in self.tables.values())}
        self.inputs = {name: given for name, given in model.inputs.items() if name in names}
        self.orders = {order.name: order for order in map(row_order, self.tables)}
        self.orders = {name: order for name, order in self.orders.items() if name in names}

    @cached_property
    def landmarks(self) -> list[Numbers]:
        """The numbers and vectors that the formulas measure the inputs against."""
        return [v for v in self._operands(_TURNING) if np.all(np.abs(v) < LARGEST_BOUND)]

    @cached_property
    def magnitudes(self) -> list[float]:
        """The size of every constant that meets an input, factors too."""
        sizes = {abs(float(x)) for v in self._operands({*_TURNING, "mul"}) for x in np.ravel(v)}
        return sorted(size for size in sizes if 1e-100 < size < 1e100)

    def _operands(self, operations: Collection[str]) -> list[Numbers]:
        varying, operands = set[Node](), dict[Node, None]()
        for node in self.nodes:
            counts_rows = isinstance(node.data, Axis) and node.data.table
            if node.op == "variable" or counts_rows or not varying.isdisjoint(node.args):
                varying.add(node)
                operands |= dict.fromkeys(node.args if node.op in operations else ())
        params = self.model.param_values
        values = (static_value(node, params) for node in operands if node not in varying)
        return [value for value in values if value is not None]

    @cached_property
    def _stillness(self) -> NumpyProgram:
        """Whether a step that repeats the inputs at reset leaves nothing changed but `step`."""
        starts, tests = dict[str, Node](), [graph.TRUE]

        def held(node: Node) -> Node:
            is_variable = node.op == "variable"
            return starts.get(node.data.name, graph.with_lag(node, 0)) if is_variable else node

        for name, memory in self.model.memories.items():
            if any(variable.name == name for variable in self.read):
                [starts[name]] = graph.rewrite([memory.start], held)
                both = starts[name], *graph.rewrite([memory.next], held)
                same = graph.apply("eq", *map(graph.as_number, both))
                tests.append(reduce(lambda n, a: graph.apply("all", n, data=a), same.axes, same))
        test = reduce(lambda left, right: graph.apply("and", left, right), tests)
        clocks = [leaf.data for leaf in graph.variables([test])] + [v for v in self.read if v.lag]
        is_timed = any(name == "step" for name, _ in clocks)
        return NumpyProgram([Output(graph.FALSE if is_timed else test)], self.model.param_values)

    def _can_wait(self, cases: Cases) -> Array:
        reset, program = cases.at(0), self._stillness
        [can] = program(len(cases), cases.rows, [reset[name] for name, _ in program.variables])
        for name, given in self.inputs.items():
            if name != "step":
                is_within = np.clip(reset[name], *bounds(given)) == reset[name]
                can = can & is_within.all(axis=tuple(range(1, is_within.ndim)))
        return can

    def tidy(self, cases: Cases) -> Cases:
        """The nearest cases that respect the ranges, `constant`, `start` and the flow of time."""
        first = np.round(np.clip(cases.arrays["step"][:, :1], 0, 1e15))
        is_reset = (first[:, 0] == 0) | self.episodic
        arrays = {name: _tidy(given, cases, is_reset) for name, given in self.inputs.items()}
        if self.episodic and first.any():
            first = first * self._can_wait(replace(cases, arrays=arrays))[:, None]
        arrays["step"] = first + np.arange(cases.steps + 1.0)
        for name in self.orders:
            order = cases.arrays[name][:, :1].argsort(kind="stable").argsort()
            arrays[name] = order.repeat(cases.steps + 1, axis=1)
        return replace(cases, arrays=arrays)


def bounds(given: Input) -> tuple[Array, Array]:
    """The range, in which a bool or an enum counts as a whole number."""
    if given.type.kind != "number":
        return np.asarray(0.0), np.asarray((len(given.type.options) or 2) - 1.0)
    return np.asarray(given.low), np.asarray(given.high)


def simplest(given: Input) -> Array:
    return np.asarray(np.clip(0.0, *bounds(given)))


def _tidy(given: Input, cases: Cases, is_reset: Array) -> Array:
    values: Array = cases.arrays[given.name].astype(np.float64)
    is_whole = given.whole or given.type.kind != "number"
    values = np.clip(np.round(values) if is_whole else values, *bounds(given)) + 0.0
    if given.constant:
        values[:] = values[:, :1]
    if given.name in ("terminated", "truncated"):
        values[:, :-1] = 0
    elif given.name == "progress":
        values = np.maximum.accumulate(values, axis=1)
    elif given.start is not None or given.is_action:
        values[is_reset, 0] = given.start or 0.0
    return values.astype({"bool": np.bool_, "enum": np.int64}.get(given.type.kind, np.float64))
