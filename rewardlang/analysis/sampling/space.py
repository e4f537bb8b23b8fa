"""What a transition or an episode can look like, given the declared types and ranges."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np

from rewardlang.analysis.sampling.assumptions import Assumptions
from rewardlang.analysis.sampling.cases import Cases, Moment, throughout
from rewardlang.analysis.sampling.values import bounds, is_bound, shape_of, within
from rewardlang.backends.array.numpy_program import NumpyProgram
from rewardlang.backends.program import Output
from rewardlang.ir import graph
from rewardlang.ir.assumptions import names_read, with_memories
from rewardlang.ir.changes import row_order
from rewardlang.ir.components import BUILT_IN_INPUTS, FLAGS, Input, Model
from rewardlang.ir.graph import Axis, Node, Variable
from rewardlang.ir.operations import REDUCTIONS
from rewardlang.ir.unrolling import Numbers, static_value
from rewardlang.runtime.batch import Array

# The numbers in one moment of a batch, and the most that one transition may have to be tried.
BATCH_ELEMENTS, _MOST_ELEMENTS = 500_000, 5_000_000
# The operations whose constant operand marks a place where a formula may turn.
_TURNING = frozenset({"lt", "le", "eq", "ne", "min", "max", "add", "sub", "div", "mod", "stack"})


class TooWide(Exception):
    """A single transition holds too many numbers to try a batch of them."""


class Space:
    """The cases that matter to some expressions: episodes if they need state, else transitions."""

    def __init__(self, model: Model, roots: Iterable[Node], episodic: bool | None = None) -> None:
        self.model, own = model, with_memories(model, roots)
        self.read: set[Variable] = {node.data for node in own if node.op == "variable"}
        self.assumptions = Assumptions(
            model, names_read(model, own) if model.assumptions else set()
        )
        # The inputs that an assumption ties to those that are read are drawn and shown too.
        self.nodes = with_memories(model, [*own, *self.assumptions.nodes])
        read = {node.data for node in self.nodes if node.op == "variable"}
        needs_state = any(lag > 1 or name in model.memories for name, lag in read)
        self.episodic = needs_state if episodic is None else episodic
        axes = (axis for node in self.nodes for axis in (*node.axes, node.data))
        tables = {axis.table for axis in axes if isinstance(axis, Axis) and axis.table}
        names = {name for name, _ in read}
        # A column of each table, which gives its length even if only that is read.
        columns = sorted(model.inputs.values(), key=lambda given: given.name not in names)
        self.tables = {t: next(c for c in columns if c.table == t) for t in sorted(tables)}
        self.orders = {o.name: o for o in map(row_order, self.tables) if o.name in names}
        names |= {column.name for column in self.tables.values() if not column.rows}
        # What a compiled reward must be given. Cases also have `step`, and every table.
        self.needed = {name: given for name, given in model.inputs.items() if name in names}
        names |= {"step", *(column.name for column in self.tables.values())}
        self.inputs = {name: given for name, given in model.inputs.items() if name in names}
        # What the environment or the agent can change, and of that what is state.
        fixed = {"step", "progress", *FLAGS}
        self.varying = [n for n, i in self.needed.items() if not (i.constant or n in fixed)]
        self.state = [
            n for n in self.varying if not (self.inputs[n].is_action or n in BUILT_IN_INPUTS)
        ]

    def rows(self, length: int) -> dict[str, int]:
        """With this length for each table that has none of its own."""
        return {table: column.rows or length for table, column in self.tables.items()}

    def rows_in(self, moment: Moment) -> dict[str, int]:
        return {table: c.rows or moment[c.name].shape[1] for table, c in self.tables.items()}

    def widest(self, rows: Mapping[str, int]) -> int:
        """The elements of one transition's largest value or loop."""
        return max(math.prod(a.size or rows[a.table] for a in axes) for axes in self._shapes) or 1

    def width(self, rows: Mapping[str, int]) -> int:
        """What one transition costs: the numbers in its inputs, and in the widest value."""
        shapes = (shape_of(given, rows.get(given.table, 0)) for given in self.inputs.values())
        return self.widest(rows) + sum(map(math.prod, shapes))

    def affordable(self, most: int, rows: Mapping[str, int], elements: int = BATCH_ELEMENTS) -> int:
        """How many transitions, from 1 to `most`, fit in so many elements."""
        if (width := self.width(rows)) > _MOST_ELEMENTS:
            raise TooWide
        return max(1, min(most, elements // width))

    @cached_property
    def _shapes(self) -> set[tuple[Axis, ...]]:
        loops = {(*node.axes, node.data) for node in self.nodes if node.op in REDUCTIONS}
        return {(), *loops, *(node.axes for node in self.nodes)}

    @cached_property
    def landmarks(self) -> list[Numbers]:
        """The numbers and vectors that the formulas measure the inputs against."""
        return [value for value in self._operands(_TURNING) if is_bound(value).all()]

    @cached_property
    def thresholds(self) -> Array:
        """Numbers worth hitting: the landmarks above all, one between each two, any constant."""
        marks = sorted({abs(float(x)) for value in self.landmarks for x in np.ravel(value)})
        between = [float(f"{(low + high) / 2:.12g}") for low, high in pairwise(marks)]
        written = [node.data for node in self.nodes if node.op == "constant"]
        written += [self.model.params[node.data].value for node in self.nodes if node.op == "param"]
        constants = np.array(sorted({*np.abs(np.hstack([1.0, *written])).tolist()}))
        sizes = np.array([0.0, *marks, *between, *constants[is_bound(constants)]])
        return np.concatenate([sizes, -sizes])

    @cached_property
    def magnitudes(self) -> list[float]:
        """The size of every constant that meets an input, factors too."""
        sizes = {abs(float(x)) for v in self._operands({*_TURNING, "mul"}) for x in np.ravel(v)}
        return sorted(size for size in sizes if 1e-100 < size < 1e100)

    def sizes(self, rng: np.random.Generator) -> list[float]:
        """The magnitudes, and where two of them meet, as `x / 500` meets 1."""
        some = [1.0, *rng.permutation(self.magnitudes)[:10].tolist()]
        met = {float(f"{size:.12g}") for a in some for b in some for size in (a * b, a / b)}
        return sorted({*self.magnitudes, *met})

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
                tests.append(graph.reduced("all", same, same.axes))
        test = reduce(lambda left, right: graph.apply("and", left, right), tests)
        clocks = [leaf.data for leaf in graph.variables([test])] + [v for v in self.read if v.lag]
        is_timed = any(name == "step" for name, _ in clocks)
        return NumpyProgram([Output(graph.FALSE if is_timed else test)], self.model.param_values)

    def _can_wait(self, cases: Cases) -> Array:
        reset, program = cases.at(0), self._stillness
        [can] = program(len(cases), cases.rows, [reset[name] for name, _ in program.variables])
        for name, given in self.inputs.items():
            if name != "step":
                can = can & throughout(np.clip(reset[name], *bounds(given)) == reset[name])
        return can

    def tidy(self, cases: Cases) -> Cases:
        """The nearest cases that respect the ranges, `constant`, `start` and the flow of time.

        They are also moved towards the assumptions; `allows` says whether that was enough.
        """
        tidied = self._declared(cases)
        if self.assumptions.nodes:
            return self._declared(self.assumptions.mended(tidied, endings=True))
        return tidied

    def allows(self, cases: Cases) -> Array:
        return np.asarray(self.assumptions.hold(cases).all(axis=1))

    def episodes(self, moments: Sequence[Moment]) -> Cases:
        """The first moment is the reset, unless it has a `step`."""
        size = max(len(values) for moment in moments for values in moment.values())
        timed = [{"step": np.full(1, 1.0 * k)} | moment for k, moment in enumerate(moments)]
        arrays = {
            name: np.stack([m[name].repeat(size // len(m[name]), axis=0) for m in timed], axis=1)
            for name in self.inputs
            if name in timed[0]
        }
        return Cases(arrays, self.rows_in(moments[0]))

    def at_reset(self, cases: Cases) -> Cases:
        """With its `start` for each input that has one, in the cases that begin at a reset."""
        is_reset, arrays = (cases.arrays["step"][:, 0] == 0) | self.episodic, dict(cases.arrays)
        for name, given in self.inputs.items():
            if name in arrays and name != "step" and (given.start is not None or given.is_action):
                arrays[name] = arrays[name].copy()
                arrays[name][is_reset, 0] = given.start or 0.0
        return replace(cases, arrays=arrays)

    def _declared(self, cases: Cases) -> Cases:
        first = np.round(np.clip(cases.arrays["step"][:, :1], 0, 1e15))
        arrays = {name: _tidy(given, cases) for name, given in self.inputs.items()}
        arrays = dict(self.at_reset(replace(cases, arrays=arrays | {"step": first})).arrays)
        if self.episodic and first.any():
            first = first * self._can_wait(replace(cases, arrays=arrays))[:, None]
        arrays["step"] = first + np.arange(cases.steps + 1.0)
        for name in self.orders:
            order = cases.arrays[name][:, :1].argsort(kind="stable").argsort()
            arrays[name] = order.repeat(cases.steps + 1, axis=1)
        return replace(cases, arrays=arrays)


def _tidy(given: Input, cases: Cases) -> Array:
    values = within(given, cases.arrays[given.name].astype(np.float64))
    if given.constant:
        values[:] = values[:, :1]
    if given.name in FLAGS:
        values[:, :-1] = 0
    elif given.name == "progress":
        values = np.maximum.accumulate(values, axis=1)
    return values
