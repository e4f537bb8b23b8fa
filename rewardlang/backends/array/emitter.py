"""Writes a graph as straight-line calls to an array library.

Only numbered names, operation names and the `repr` of floats reach the code, never a spec's text.
A value that reads no input has no batch dimension, so dimensions are counted from the end.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from rewardlang.backends.program import Axes, Interface, Output
from rewardlang.ir import graph
from rewardlang.ir.graph import Axis, Node

# When a value is computed: once for the params, once for the tables' lengths, or on each call.
_BOUND, _SIZED, _RUN = range(3)
_TEMPORARY = re.compile(r"\bt\d+\b")
_MAY_BE_VIEWS = ("variable", "pick")
# `after` indexes the dimensions that follow `dimension`.
_TEMPLATES = {
    "number": "{0}.astype(dtype)",
    "expand": "{0}[..., None{after}]",
    "select": "{0}[..., {1}{after}]",
    # Round a value that is computed ahead of the calls.
    "ahead": "{0}",
}


class Library(NamedTuple):
    """An array library, to the emitter.

    It has a function for each operation, and `array`, `arange`, `gather`, `take`, `pick`, `stack`,
    `spread`, `moveaxis` and `fresh`. Its templates replace ours where it has a faster way.
    """

    functions: Mapping[str, Callable[..., Any]]
    templates: Mapping[str, str]
    # The operations that are faster if a constant second argument is a plain number.
    plain_operands: Collection[str]


def emit(outputs: Sequence[Output], interface: Interface, library: Library) -> Callable[..., Any]:
    """`bind(params, device, dtype)(*table lengths)(batch, *variables)` gives the outputs."""
    source = _Source(outputs, interface, library)
    names: dict[str, Any] = {"inf": math.inf, "nan": math.nan, "keys": source.params}
    names |= {f"op_{name}": function for name, function in library.functions.items()}
    exec(compile(source.text, "<rewardlang arrays>", "exec"), names)  # noqa: S102
    return names["bind"]  # type: ignore[no-any-return]


class _Source:
    def __init__(self, outputs: Sequence[Output], interface: Interface, library: Library) -> None:
        self._tables, self._plain = interface.tables, library.plain_operands
        self._templates = {**_TEMPLATES, **library.templates}
        self._slots = {variable: f"v{i}" for i, variable in enumerate(interface.variables)}
        self._names: dict[Node, str] = {}
        self._stages: dict[Node, int] = {}
        self._lines: dict[str, tuple[str, int]] = {}
        self.params: list[str] = []
        for node in graph.walk(output.node for output in outputs):
            self._add(node)
        self.text = self._function(self._results(outputs))

    def _add(self, node: Node) -> None:
        if node.op == "variable":
            self._names[node], self._stages[node] = self._slots[node.data], _RUN
            return
        is_sized = isinstance(node.data, Axis) and node.data.table
        stages = [_SIZED if is_sized else _BOUND, *map(self._stages.__getitem__, node.args)]
        stage = self._stages[node] = max(stages)
        code = self._code(node)
        is_ahead = node.args and stage != _RUN
        self._names[node] = self._line(self._filled("ahead", code) if is_ahead else code, stage)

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
        """Written backwards, to drop what nothing reads and free the rest after its last use.

        Freed at once, a large temporary's memory is still in cache when the next one takes it.
        """
        needed = set(_TEMPORARY.findall(results))
        stage_of = dict(self._lines.values())
        bound, sized, run = parts = ["return sized"], ["return run"], [results]
        for code, (name, stage) in reversed(self._lines.items()):
            if name in needed:
                last = [other for other in _TEMPORARY.findall(code) if other not in needed]
                needed.update(last)
                if spent := [other for other in dict.fromkeys(last) if stage_of[other] == _RUN]:
                    run.append(f"del {', '.join(spent)}")
                parts[stage].append(f"{name} = {code}")
        lengths = ", ".join(f"n{i}" for i in range(len(self._tables)))
        sized.insert(1, _defined(f"run(batch, {', '.join(self._slots.values())})", run))
        bound.insert(1, _defined(f"sized({lengths})", sized))
        return _defined("bind(params, device, dtype)", bound)

    def _code(self, node: Node) -> str:
        op, axis, args = node.op, node.data, node.args
        match op:
            case "constant":
                return f"op_array({node.data!r}, device, {None if node.is_bool else 'dtype'})"
            case "param":
                return self._param(node.data)
            case "gather":
                table = self._line(self._param(node.data), _BOUND)
                return f"op_gather({table}, {self._names[args[0]]})"
            case "position":
                return f"op_arange({self._size(axis)}, device, dtype)"
            case "stack":
                others = tuple(other for other in node.axes if other != axis)
                items = ", ".join(self._aligned(arg, others) for arg in args)
                return f"op_stack([{items}], {_dimension(axis, node.axes)})"
            case "pick":
                return self._pick(node)
        if axis:
            bodies, [axes, *_] = zip(*(self._spread(arg, axis) for arg in args), strict=True)
            return f"op_{op}({', '.join(bodies)}, {_dimension(axis, axes)})"
        operands = [self._aligned(arg, node.axes) for arg in args]
        if op in self._plain and args[1].op == "constant" and not args[1].axes:
            # Compared with an int, an enum's array of small integers is not widened to floats.
            is_option = node.is_bool and args[1].data in range(100)
            operands[1] = repr(int(args[1].data) if is_option else args[1].data)
        if op in self._templates:
            return self._filled(op, *operands)
        return f"op_{op}({', '.join(operands)})"

    def _param(self, name: str) -> str:
        if name not in self.params:
            self.params.append(name)
        return f"op_array(params[keys[{self.params.index(name)}]], device, dtype)"

    def _pick(self, node: Node) -> str:
        """By the library's own indexing, where the positions are known to exist."""
        axis, index = node.data, node.args[1]
        body, axes = self._spread(node.args[0], axis)
        dimension = _dimension(axis, axes)
        if index.op == "position" and index.data not in axes:
            return _moved(body, dimension, _dimension(index.data, node.axes))
        if index.op == "constant" and axis.size and (axis.is_lane or not index.axes):
            values = index.data if index.axes else (index.data,)
            if all(graph.is_position(value, axis.size) for value in values):
                first, *rest = positions = [int(value) % axis.size for value in values]
                if not index.axes:
                    return self._filled("select", body, first, dimension=dimension)
                stop, step = positions[-1] + 1, rest[0] - first if rest else 1
                if step > 0 and positions == list(range(first, stop, step)):
                    return f"{body}[..., {first}:{stop}:{step}]"
                chosen = self._line(f"op_array({positions}, device, None)", _BOUND)
                return f"op_take({body}, {chosen})"
        kept = "".join(
            ":, " if other in axes and other != axis else "None, " for other in node.axes
        )
        values = f"{_moved(body, dimension, -1)}[..., {kept}:]"
        code = f"op_pick({values}, {self._aligned(index, node.axes)})"
        if axis.table and index.op == "constant" and not index.axes and index.data % 1 == 0:
            place, size = int(index.data), self._size(axis)
            row = self._filled("select", body, place, dimension=dimension)
            return f"({row} if -{size} <= {place} < {size} else {code})"
        return code

    def _spread(self, node: Node, axis: Axis) -> tuple[str, Axes]:
        """The node's array with `axis` at full length, even if it does not vary along it."""
        if axis in node.axes:
            return self._names[node], node.axes
        axes = tuple(sorted([*node.axes, axis]))
        dimension = _dimension(axis, axes)
        body = self._filled("expand", self._names[node], dimension=dimension)
        return f"op_spread({body}, {dimension}, {self._size(axis)})", axes

    def _aligned(self, node: Node, axes: Axes) -> str:
        name, stage = self._names[node], self._stages[node]
        if node.axes == axes:
            return name
        while axes and stage != _RUN and axes[0] not in node.axes:
            axes = axes[1:]
        for axis in reversed(axes):
            if axis not in node.axes:
                wider = self._filled("expand", name, dimension=_dimension(axis, axes))
                name = self._line(wider, stage)
        return name

    def _filled(self, template: str, *args: object, dimension: int = -1) -> str:
        after = ", :" * (-1 - dimension)
        return self._templates[template].format(*args, dimension=dimension, after=after)

    def _size(self, axis: Axis) -> str:
        return f"n{self._tables.index(axis.table)}" if axis.table else str(axis.size)


def _dimension(axis: Axis, axes: Axes) -> int:
    return axes.index(axis) - len(axes)


def _moved(code: str, source: int, target: int) -> str:
    return code if source == target else f"op_moveaxis({code}, {source}, {target})"


def _defined(signature: str, backwards: list[str]) -> str:
    return "\n".join([f"def {signature}:", *reversed(backwards)]).replace("\n", "\n    ")
