"""Writes a graph as straight-line torch calls, which `torch.compile` can trace as one graph.

Only numbered names, operation names and the `repr` of floats reach the code, never a spec's text.
A value that reads no input has no batch dimension, so dimensions are counted from the end.
"""

import re
from collections.abc import Sequence

from rewardlang.backends.program import Output
from rewardlang.backends.torch_fusion import squared_vector
from rewardlang.semantics import graph
from rewardlang.semantics.graph import REDUCTIONS, Axis, Node, Variable

Axes = tuple[Axis, ...]
# When a value is computed: once for a device and dtype, once for the tables' lengths, or each call.
_BOUND, _SIZED, _RUN = range(3)
_TEMPORARY = re.compile(r"\bt\d+\b")
_MAY_BE_VIEWS = ("variable", "pick")


class TorchSource:
    """`text` defines `bind(device, dtype, gathered)(*table lengths)(batch, *variables)`."""

    def __init__(
        self, outputs: Sequence[Output], variables: Sequence[Variable], tables: Sequence[str]
    ) -> None:
        self._tables = tables
        self._slots = {variable: f"v{i}" for i, variable in enumerate(variables)}
        self._names: dict[Node, str] = {}
        self._stages: dict[Node, int] = {}
        self._lines: dict[str, tuple[str, int]] = {}
        nodes = graph.walk(output.node for output in outputs)
        # The params that are arrays to gather from.
        self.gathered = list(dict.fromkeys(node.data for node in nodes if node.op == "gather"))
        for node in nodes:
            self._add(node)
        self.text = self._function(self._results(outputs))

    def _add(self, node: Node) -> None:
        if node.op == "variable":
            self._names[node], self._stages[node] = self._slots[node.data], _RUN
            return
        is_sized = isinstance(node.data, Axis) and node.data.table
        stages = [_SIZED if is_sized else _BOUND, *(self._stages[arg] for arg in node.args)]
        self._stages[node] = max(stages)
        self._names[node] = self._line(self._code(node), self._stages[node])

    def _line(self, code: str, stage: int) -> str:
        return self._lines.setdefault(code, (f"t{len(self._lines)}", stage))[0]

    def _results(self, outputs: Sequence[Output]) -> str:
        results: list[str] = []
        returned: set[str] = set()
        for node, axes in outputs:
            name, sizes = self._names[node], ", ".join(map(self._size, axes))
            copy = f"op_fresh({self._aligned(node, axes)}, batch, {sizes})"
            is_new = self._stages[node] == _RUN and node.op not in _MAY_BE_VIEWS
            is_whole = is_new and node.axes == axes and name not in returned
            results.append(f"{name} if {name}.shape[0] == batch else {copy}" if is_whole else copy)
            returned.add(name)
        return f"return [{', '.join(results)}]"

    def _function(self, results: str) -> str:
        """Written backwards, to drop what nothing reads and free the rest after its last use."""
        needed = set(_TEMPORARY.findall(results))
        stage_of = dict(self._lines.values())
        bound, sized, run = parts = ["return sized"], ["return run"], [results]
        for code, (name, stage) in reversed(self._lines.items()):
            if name in needed:
                last = sorted(set(_TEMPORARY.findall(code)) - needed)
                needed.update(last)
                if spent := [other for other in last if stage_of[other] == _RUN]:
                    run.append(f"del {', '.join(spent)}")
                parts[stage].append(f"{name} = {code}")
        lengths = ", ".join(f"n{i}" for i in range(len(self._tables)))
        sized.insert(1, _defined(f"run(batch, {', '.join(self._slots.values())})", run))
        bound.insert(1, _defined(f"sized({lengths})", sized))
        return _defined("bind(device, dtype, gathered)", bound)

    def _code(self, node: Node) -> str:
        axis, args = node.data, node.args
        match node.op:
            case "constant":
                dtype = "None" if node.is_bool else "dtype"
                return f"op_tensor({node.data!r}, device=device, dtype={dtype})"
            case "position":
                return f"op_arange({self._size(axis)}, device=device, dtype=dtype)"
            case "gather":
                array = f"gathered[{self.gathered.index(node.data)}]"
                table = self._line(f"op_tensor({array}, device=device, dtype=dtype)", _BOUND)
                # The largest map has 2²⁴ half cells, so float32 holds every index exactly.
                return f"{table}.take({self._names[args[0]]}.long())"
            case "number":
                return f"{self._names[args[0]]}.to(dtype=dtype)"
            case "stack":
                others = tuple(other for other in node.axes if other != axis)
                items = ", ".join(self._aligned(arg, others) for arg in args)
                return f"op_stack([{items}], {_dimension(axis, node.axes)})"
            case "pick":
                return self._pick(node)
            case "pow" if args[1].op == "constant" and not args[1].axes:
                # torch has fast paths for an exponent that is a plain number.
                return f"op_pow({self._names[args[0]]}, {args[1].data!r})"
            case "sqrt" if vector := squared_vector(node):
                return f"op_norm({self._names[vector]}, {_dimension(args[0].data, vector.axes)})"
            case op if op in REDUCTIONS:
                body, axes = self._spread(args[0], axis)
                return f"op_{op}({body}, {_dimension(axis, axes)})"
        return f"op_{node.op}({', '.join(self._aligned(arg, node.axes) for arg in args)})"

    def _pick(self, node: Node) -> str:
        axis, index = node.data, node.args[1]
        body, axes = self._spread(node.args[0], axis)
        dimension = _dimension(axis, axes)
        if index.op == "position" and index.data not in axes and index.data[1:] == axis[1:]:
            return f"{body}.movedim({dimension}, {_dimension(index.data, node.axes)})"
        if index.op == "constant" and axis.size and (axis.is_lane or not index.axes):
            values = index.data if index.axes else (index.data,)
            if all(value.is_integer() and -axis.size <= value < axis.size for value in values):
                first, *_ = positions = [int(value) % axis.size for value in values]
                if not index.axes:
                    return f"{body}.select({dimension}, {first})"
                if positions == list(range(first, first + len(positions))):
                    return f"{body}.narrow(-1, {first}, {len(positions)})"
                chosen = self._line(f"op_tensor({positions}, device=device)", _BOUND)
                return f"{body}.index_select(-1, {chosen})"
        kept = "".join(
            ":, " if other in axes and other != axis else "None, " for other in node.axes
        )
        values = f"{body}.movedim({dimension}, -1)[..., {kept}:]"
        return f"op_pick({values}, {self._aligned(index, node.axes)})"

    def _spread(self, node: Node, axis: Axis) -> tuple[str, Axes]:
        """The node's tensor with `axis` at full length, even if it does not vary along it."""
        if axis in node.axes:
            return self._names[node], node.axes
        axes = tuple(sorted([*node.axes, axis]))
        dimension = _dimension(axis, axes)
        body = f"{self._names[node]}.unsqueeze({dimension})"
        return f"op_spread({body}, {dimension}, {self._size(axis)})", axes

    def _aligned(self, node: Node, axes: Axes) -> str:
        name = self._names[node]
        while axes and self._stages[node] != _RUN and axes[0] not in node.axes:
            axes = axes[1:]
        for axis in reversed(axes):
            if axis not in node.axes:
                name = self._line(f"{name}.unsqueeze({_dimension(axis, axes)})", self._stages[node])
        return name

    def _size(self, axis: Axis) -> str:
        return f"n{self._tables.index(axis.table)}" if axis.table else str(axis.size)


def _dimension(axis: Axis, axes: Axes) -> int:
    return axes.index(axis) - len(axes)


def _defined(signature: str, backwards: list[str]) -> str:
    return "\n".join([f"def {signature}:", *reversed(backwards)]).replace("\n", "\n    ")
