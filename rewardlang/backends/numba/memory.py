"""A kernel's arguments, and where in them each element is."""

from collections.abc import Mapping, Sequence
from typing import Any

import numba

from rewardlang.backends.numba.layouts import Layout, plain_layout
from rewardlang.backends.numba.loops import Value
from rewardlang.backends.program import Interface, Output
from rewardlang.ir.graph import Axis, Node, Variable

LoopIndices = Mapping[Axis, Value]
# What a kernel returns, if not whether its results are finite.
UNFIT = -1


class Memory:
    """The arguments are `expected`, the batch size, each table's length, the numbers, the arrays to
    gather from, the variables, the outputs, and then `scratch`: a node's values for one transition.

    `expected` is empty, or has each variable's rows and options. The prologue then returns `UNFIT`
    unless every array has its shape, and no whole number is past its options.
    """

    def __init__(self, interface: Interface, layouts: Sequence[Layout], row: Value) -> None:
        self._tables, self._row = interface.tables, row.code
        self.arguments: dict[str, Any] = {
            "expected": numba.intp[::1],
            **dict.fromkeys(["batch", *(f"n{i}" for i in range(len(self._tables)))], numba.intp),
        }
        self.prologue: list[str] = []
        self.scratch: list[Node] = []
        self._numbers = self._array(numba.float64, 1, readonly=True)
        self._offsets, offset = {}, 0
        for node in interface.numbers:
            self._offsets[node] = offset
            offset += node.axes[0].size if node.axes else 1
        self.gathered = {
            name: self._array(numba.float64, 1, readonly=True) for name in interface.gathered
        }
        self._variables: dict[Variable, tuple[str, Layout]] = {}
        checks: list[str] = []
        for (variable, leaf), layout in zip(interface.variables.items(), layouts, strict=True):
            name = self._array(numba.from_dtype(layout.dtype), 1 + len(leaf.axes), readonly=True)
            self.prologue.append(f"{name}_rows = {name}_array.shape[{int(layout.planar)}]")
            self.prologue.append(f"{name}_step = int({name}_rows > 1)")
            checks += self._checks(name, leaf, layout)
            self._variables[variable] = name, layout
        checks = ["fits = True", *checks, "if not fits:", f"    return {UNFIT}"]
        self.prologue += ["if len(expected):", *(f"    {line}" for line in checks)]

    def _checks(self, name: str, leaf: Node, layout: Layout) -> list[str]:
        place = 2 * len(self._variables)
        shape = [f"expected[{place}]", *map(self.size, leaf.axes)]
        shape = [shape.pop(), *shape] if layout.planar else shape
        lines = [f"fits &= {name}_array.shape[{i}] == {size}" for i, size in enumerate(shape)]
        if layout.dtype.kind == "i":
            lines.append(f"fits &= are_options({name}, {name}_array.size, expected[{place + 1}])")
        return lines

    def size(self, axis: Axis) -> str:
        return f"n{self._tables.index(axis.table)}" if axis.table else str(axis.size)

    def new_output(self, output: Output) -> str:
        return self._array(numba.from_dtype(plain_layout(output.node).dtype), 1 + len(output.axes))

    def new_scratch(self, node: Node) -> str:
        self.scratch.append(node)
        return self._array(numba.from_dtype(plain_layout(node).dtype), len(node.axes))

    def element(
        self, name: str, axes: Sequence[Axis], place: LoopIndices, batched: bool = False
    ) -> str:
        row = [(self._row, "batch")] if batched else []
        return f"{name}[{_offset([*row, *self._dimensions(axes, place)])}]"

    def read(self, leaf: Node, place: LoopIndices) -> str:
        dimensions = self._dimensions(leaf.axes, place)
        if leaf.op != "variable":
            return f"{self._numbers}[{self._offsets[leaf]} + {_offset(dimensions)}]"
        name, layout = self._variables[leaf.data]
        dimensions.insert(0, (f"{self._row} * {name}_step", f"{name}_rows"))
        if layout.planar:
            dimensions.insert(0, dimensions.pop())
        element = f"{name}[{_offset(dimensions)}]"
        return f"op_number({element})" if layout.dtype.kind == "i" else loaded(leaf, element)

    def _dimensions(self, axes: Sequence[Axis], place: LoopIndices) -> list[tuple[str, str]]:
        return [(place[axis].code, self.size(axis)) for axis in axes]

    def _array(self, dtype: Any, ndim: int, readonly: bool = False) -> str:
        name = f"a{len(self.arguments)}"
        self.arguments[f"{name}_array"] = numba.types.Array(dtype, ndim, "C", readonly=readonly)
        self.prologue.append(f"{name} = pointer({name}_array)")
        return name


def loaded(node: Node, element: str) -> str:
    return f"{element} != 0" if node.is_bool else element


def _offset(dimensions: Sequence[tuple[str, str]]) -> str:
    """Of an element in C order, given its index and the length along each dimension."""
    offset = dimensions[0][0] if dimensions else "0"
    for index, size in dimensions[1:]:
        offset = f"({offset}) * {size} + {index}"
    return offset
