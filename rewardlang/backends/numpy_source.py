"""Writes a graph as one straight-line Python function of numpy calls.

Only numbered names, operation names and the `repr` of floats reach the code, never a spec's text.
"""

from collections import Counter
from collections.abc import Sequence

from rewardlang.backends.program import Output
from rewardlang.semantics import graph
from rewardlang.semantics.graph import REDUCTIONS, Axis, Node, Variable
from rewardlang.semantics.primitives import PRIMITIVES


class NumpySource:
    """`text` defines `bind(params)`, which does what depends on params alone and returns `run`."""

    def __init__(self, outputs: Sequence[Output]) -> None:
        nodes = graph.walk(output.node for output in outputs)
        self.params: list[str] = list(
            dict.fromkeys(node.data for node in nodes if node.op in ("param", "gather"))
        )
        self.variables: list[Variable] = list(
            dict.fromkeys(node.data for node in nodes if node.op == "variable")
        )
        self.shapes = {node.axes for node in nodes} | {output.axes for output in outputs}
        bound = (node.data for node in nodes if isinstance(node.data, Axis))
        axes = {*bound, *(axis for shape in self.shapes for axis in shape)}
        self.tables = sorted({axis.table for axis in axes} - {""})

        self._names: dict[Node, str] = {}
        self._operands: dict[Node, str] = {}
        self._scalars: set[Node] = set()
        self._static: set[Node] = set()
        self._setup: list[str] = []
        self._steps: list[str] = []
        self._uses = Counter(arg for node in nodes for arg in node.args)
        self._uses.update(output.node for output in outputs)
        self._slots = {variable: f"v{i}" for i, variable in enumerate(self.variables)}
        for node in nodes:
            self._add(node)
        self.text = self._function(outputs)

    def _function(self, outputs: Sequence[Output]) -> str:
        arguments = ["batch", *(f"n{i}" for i in range(len(self.tables))), *self._slots.values()]
        returned: set[Node] = set()
        results = []
        for node, axes in outputs:
            copy = f"fresh({self._aligned(node, axes)}, batch, {self._sizes(axes)})"
            is_new = node.op in PRIMITIVES and node not in self._static and node not in returned
            name = self._names[node]
            results.append(
                f"{name} if len({name}) == batch else {copy}"
                if is_new and node.axes == axes
                else copy
            )
            returned.add(node)
        body = [*self._steps, f"return [{', '.join(results)}]"]
        lines = [*self._setup, f"def run({', '.join(arguments)}):"]
        lines += [*(f"    {line}" for line in body), "return run"]
        return "\n    ".join(["def bind(params):", *lines])

    def _add(self, node: Node) -> None:
        over_table = any(axis.table for axis in (*node.axes, node.data) if isinstance(axis, Axis))
        if node.op != "variable" and not over_table and self._static.issuperset(node.args):
            self._static.add(node)
        is_elementwise = node.op in PRIMITIVES or node.op in ("constant", "param", "gather")
        if is_elementwise and not node.axes and self._scalars.issuperset(node.args):
            self._scalars.add(node)
        if node.op == "variable":
            self._names[node] = self._slots[node.data]
            return
        if node.op == "constant" and not node.axes:
            self._names[node] = repr(node.data)
            return
        name = self._names[node] = f"t{len(self._names)}"
        (self._setup if node in self._static else self._steps).append(
            f"{name} = {self._code(node)}"
        )
        # Freed at once, a large temporary's memory is still in cache when the next one takes it.
        for arg in node.args:
            self._uses[arg] -= 1
            if not self._uses[arg] and arg.args and arg.axes and arg not in self._static:
                self._steps.append(f"del {self._names[arg]}")

    def _code(self, node: Node) -> str:
        axis = node.data
        match node.op:
            case "constant":
                return f"array([{node.data!r}])"
            case "param":
                value = f"params[{self.params.index(node.data)}]"
                return f"array([{value}])" if node.axes else value
            case "gather":
                table = f"params[{self.params.index(node.data)}]"
                return f"op_gather({table}, {self._names[node.args[0]]})"
            case "position":
                return f"arange({self._sizes([axis])}, dtype=float)[None]"
            case "stack":
                others = tuple(other for other in node.axes if other != axis)
                items = "".join(f"{self._aligned(arg, others)}, " for arg in node.args)
                return f"stack(({items}), {1 + node.axes.index(axis)}, {1 + len(node.axes)})"
            case "pick":
                return self._pick(node)
            case "sum" if len(node.args) == 2:
                return f"filtered_sum({', '.join(self._names[arg] for arg in node.args)})"
            case op if op in REDUCTIONS:
                body, axes = self._spread(node.args[0], axis)
                if op == "sum" and axis == axes[-1]:
                    # einsum has far less overhead for each short row than add.reduce.
                    return f"einsum('...i->...', {body})"
                return f"op_{op}({body}, {1 + axes.index(axis)})"
        args = [self._aligned(arg, node.axes) for arg in node.args]
        if node.op in ("eq", "ne"):
            # Compared with an int, an enum's array of small integers is not widened to floats.
            args = [arg.removesuffix(".0") if len(arg) < 5 else arg for arg in args]
        elif node.op == "mul" and args[0] == args[1]:
            return f"square({args[0]})"
        elif node not in self._static and node.op != "pow":
            args = list(map(self._operand, node.args, args))
        return f"op_{node.op}({', '.join(args)})"

    def _operand(self, node: Node, code: str) -> str:
        """numpy would turn a plain number into an array on every call."""
        if node not in self._scalars:
            return code
        if node not in self._operands:
            self._operands[node] = f"s{len(self._operands)}"
            self._setup.append(f"{self._operands[node]} = array({code})")
        return self._operands[node]

    def _pick(self, node: Node) -> str:
        axis, index = node.data, node.args[1]
        body, axes = self._spread(node.args[0], axis)
        if axis.is_lane and (subscript := _plain_subscript(index, axis, node)):
            return f"{body}[..., {subscript}]"
        if axis != axes[-1]:
            body = f"moveaxis({body}, {1 + axes.index(axis)}, -1)"
        kept = ", ".join(":" if other in axes and other != axis else "None" for other in node.axes)
        return f"pick({body}[:, {kept + ', ' if kept else ''}:], {self._aligned(index, node.axes)})"

    def _spread(self, node: Node, axis: Axis) -> tuple[str, tuple[Axis, ...]]:
        """The node's array with `axis` at full length, even if it does not vary along it."""
        if axis in node.axes:
            return self._names[node], node.axes
        axes = tuple(sorted([*node.axes, axis]))
        return f"spread({self._aligned(node, axes)}, {self._sizes(axes)})", axes

    def _aligned(self, node: Node, axes: tuple[Axis, ...]) -> str:
        if node in self._scalars or node.axes == axes:
            return self._names[node]
        dimensions = ", ".join(":" if axis in node.axes else "None" for axis in axes)
        return f"{self._names[node]}[:, {dimensions}]"

    def _sizes(self, axes: Sequence[Axis]) -> str:
        return ", ".join(
            f"n{self.tables.index(axis.table)}" if axis.table else str(axis.size) for axis in axes
        )


def _plain_subscript(index: Node, axis: Axis, picked: Node) -> str | None:
    """numpy's own indexing, where the positions are known to exist."""
    if index.op == "position":
        is_last = picked.axes[-1] == index.data and index.data not in picked.args[0].axes
        return ":" if is_last and index.data.size == axis.size else None
    if index.op != "constant":
        return None
    values = index.data if index.axes else (index.data,)
    if not all(value.is_integer() and -axis.size <= value < axis.size for value in values):
        return None
    positions = [int(value) % axis.size for value in values]
    if not index.axes:
        return str(positions[0])
    step = positions[1] - positions[0] if positions[1:] else 1
    if step > 0 and positions == list(range(positions[0], positions[-1] + 1, step)):
        return f"{positions[0]}:{positions[-1] + 1}:{step}"
    return str(positions)
