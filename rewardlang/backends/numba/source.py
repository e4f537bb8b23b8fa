"""Writes a graph as one loop over the batch, each value in the outermost loop that can hold it.

Only numbered names, operation names and the `repr` of floats reach the code, never a spec's text.
"""

from collections.abc import Generator, Sequence
from itertools import count
from typing import Any

from rewardlang.backends.numba.layouts import Layout
from rewardlang.backends.numba.library import operation
from rewardlang.backends.numba.loops import Range, Reduction, Scope, Value, innermost
from rewardlang.backends.numba.memory import LoopIndices, Memory, loaded
from rewardlang.backends.program import Interface, Output
from rewardlang.ir import graph
from rewardlang.ir.graph import Axis, Node
from rewardlang.ir.operations import REDUCTIONS

# Graphs can be too deep to recurse over, so a method yields what it needs and is sent its value.
Steps = Generator[tuple[Node, LoopIndices], Value, Value]


class NumbaSource:
    """`lines` are the body of a function of `memory.arguments`."""

    def __init__(self, outputs: Sequence[Output], layouts: Sequence[Layout]) -> None:
        nodes = graph.walk(output.node for output in outputs)
        self._stages = _stages(nodes)
        self._setup = Scope()
        self._row = self._setup.loop(max(self._stages.values(), default=0) + 2, Range("batch"))
        self.memory = Memory(Interface.of(outputs), layouts, self._row.index)
        # Where a node belongs if no inner loop holds it: once a call, or once a transition.
        self._homes: dict[Node, Scope] = {}
        for node in nodes:
            own = self._row if node.op == "variable" else self._setup
            self._homes[node] = innermost(own, *(self._homes[arg] for arg in node.args))
        self._values: dict[tuple[Any, ...], Value] = {}
        self._scratch: dict[Node, str] = {}
        self._names = (f"t{i}" for i in count())

        names = [self.memory.new_output(output) for output in outputs]
        for name, (node, axes) in zip(names, outputs, strict=True):
            scope, place = self._loops(self._row, self._stages[node] + 1, axes)
            target = self.memory.element(name, axes, place, batched=True)
            value = self._value(node, place).code
            scope.add(self._stages[node], f"{target} = {value}")
            if not (axes or node.is_bool):
                scope.add(self._stages[node], f"is_finite &= abs({value}) < inf")
        body = ["is_finite = True", *self._setup.lines(), "return int(is_finite)"]
        self.lines = [*self.memory.prologue, *body]

    def _value(self, node: Node, place: LoopIndices) -> Value:
        pending = [self._once(node, place)]
        value: Any = None
        while pending:
            try:
                pending.append(self._once(*pending[-1].send(value)))
                value = None
            except StopIteration as finished:
                pending.pop()
                value = finished.value
        return value  # type: ignore[no-any-return]

    def _once(self, node: Node, place: LoopIndices) -> Steps:
        key = _key(node, place)
        if key not in self._values:
            self._values[key] = yield from self._compute(node, place)
        return self._values[key]

    def _compute(self, node: Node, place: LoopIndices) -> Steps:
        if node.op == "constant" and not node.axes:
            return Value(repr(node.data), self._setup)
        if node.op == "position":
            return self._assign(node, place, f"op_number({place[node.data].code})")
        if not node.args:
            return self._assign(node, place, self.memory.read(node, place))
        if node.op == "pick":
            return (yield from self._pick(node, place))
        # Inside a loop that it does not depend on, a reduction would be repeated on every pass.
        is_repeated = self._scope(node, place).depth > self._homes[node].depth + len(node.axes)
        if node.op == "stack" or (node.op in REDUCTIONS and is_repeated):
            return (yield from self._look_up(node, place))
        if node.op in REDUCTIONS:
            return (yield from self._reduce(node, place))
        args = []
        for arg in node.args:
            args.append((yield arg, place).code)
        if node.op == "gather":
            return self._assign(node, place, f"{self.memory.gathered[node.data]}[int({args[0]})]")
        return self._assign(node, place, operation(node.op, *args))

    def _reduce(self, node: Node, place: LoopIndices) -> Steps:
        axis, stage, ordering = node.data, self._stages[node], _ordering(node)
        size = self.memory.size(axis)
        over = Range(size)
        if ordering:
            low, high = (arg.data for arg in ordering.args)
            if axis == high:
                over = Range(size, start=f"{place[low].code} + 1", rows=size)
            else:
                over = Range(f"min({place[high].code}, {size})", rows=size)
        loop = self._scope(node, place).loop(stage, over, reduces=True)
        inside = {**place, axis: loop.index}
        if ordering:
            self._values[_key(ordering, inside)] = Value("True", self._setup)
        element = yield node.args[0], inside
        name, how = next(self._names), REDUCTIONS[node.op]
        loop.reductions.append(Reduction(name, how.repeats, repr(how.empty), element.code))
        return self._assign(node, place, name)

    def _pick(self, node: Node, place: LoopIndices) -> Steps:
        (body, index), axis = node.args, node.data
        size, found = self.memory.size(axis), None
        if index.op == "position":
            position = place[index.data]
        elif index.op == "constant" and not index.axes and graph.is_position(index.data, axis.size):
            position = Value(str(int(index.data) % axis.size), self._setup)
        else:
            given = yield index, place
            found = self._assign(index, place, f"locate({given.code}, {size})")
            position = self._assign(index, place, f"max({found.code}, 0)")
        there = {**place, axis: position}
        if _needs_scratch(node):
            value = yield from self._look_up(body, there)
        else:
            value = yield body, there
        if found is None:
            return value
        return self._assign(node, place, f"op_where({found.code} >= 0, {value.code}, nan)")

    def _look_up(self, node: Node, place: LoopIndices) -> Steps:
        """Read the node from a scratch array, which is filled once in loops of its own."""
        stage = self._stages[node] + (not _is_loop(node))
        if node not in self._scratch:
            name = self._scratch[node] = self.memory.new_scratch(node)
            is_stack = node.op == "stack"
            axes = [axis for axis in node.axes if not (is_stack and axis == node.data)]
            scope, everywhere = self._loops(self._homes[node], stage, axes)
            for i, part in enumerate(node.args if is_stack else [node]):
                value = yield part, everywhere
                there = {**everywhere, node.data: Value(str(i), scope)} if is_stack else everywhere
                scope.add(stage, f"{self.memory.element(name, node.axes, there)} = {value.code}")
        element = self.memory.element(self._scratch[node], node.axes, place)
        return self._assign(node, place, loaded(node, element), stage)

    def _loops(self, scope: Scope, stage: int, axes: Sequence[Axis]) -> tuple[Scope, LoopIndices]:
        place = {}
        for axis in axes:
            scope = scope.loop(stage, Range(self.memory.size(axis)))
            place[axis] = scope.index
        return scope, place

    def _scope(self, node: Node, place: LoopIndices) -> Scope:
        return innermost(self._homes[node], *(place[axis].scope for axis in node.axes))

    def _assign(self, node: Node, place: LoopIndices, code: str, stage: int = 0) -> Value:
        stage = max(stage, self._stages[node], *(place[axis].stage for axis in node.axes))
        value = Value(next(self._names), self._scope(node, place), stage)
        value.scope.add(stage, f"{value.code} = {code}")
        return value


def _key(node: Node, place: LoopIndices) -> tuple[Any, ...]:
    return node, *(place[axis] for axis in node.axes)


def _ordering(reduction: Node) -> Node | None:
    """A filter `a < b` between the reduction's row and another, which its loop need not pass."""
    body = reduction.args[0]
    nothing = graph.constant(REDUCTIONS[reduction.op].empty)
    is_filtered = body.op == "where" and body.args[2] is nothing
    is_count = body.op == "number" and reduction.op == "sum"
    conditions = [body.args[0]] if is_filtered or is_count else []
    seen = set(conditions)
    for condition in conditions:
        if condition.op == "and":
            conditions += [arg for arg in condition.args if arg not in seen]
            seen.update(condition.args)
        elif condition.op == "lt" and all(arg.op == "position" for arg in condition.args):
            is_pair = len(condition.axes) == 2
            if is_pair and reduction.data in condition.axes:
                return condition
    return None


def _is_loop(node: Node) -> bool:
    return node.op in REDUCTIONS or node.op == "stack"


def _needs_scratch(pick: Node) -> bool:
    """Computing its body afresh for each pick would double the code with each level of them."""
    body = pick.args[0]
    while body.op == "pick" and body.args[1].op == "constant":
        body = body.args[0]
    return bool(body.args) and pick.data in pick.args[0].axes


def _stages(nodes: Sequence[Node]) -> dict[Node, int]:
    """How many loops must finish, one after another, before each node is known."""
    stages: dict[Node, int] = {}
    for node in nodes:
        waits = _is_loop(node) or (node.op == "pick" and _needs_scratch(node))
        stages[node] = max((stages[arg] for arg in node.args), default=0) + waits
    return stages
