"""The numba backend: the whole graph as one compiled loop over the batch."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import starmap
from typing import Any

import numba
import numpy as np

from rewardlang.backends.array.numpy_library import Array
from rewardlang.backends.array.numpy_program import NumpyProgram
from rewardlang.backends.blocks import MOST_COPIED, in_blocks
from rewardlang.backends.gathering import with_gathers
from rewardlang.backends.numba.cache import compiled
from rewardlang.backends.numba.layouts import (
    Layout,
    arranged,
    needs_copy,
    own_layout,
    plain_layout,
)
from rewardlang.backends.numba.memory import UNFIT
from rewardlang.backends.numba.source import NumbaSource
from rewardlang.backends.program import Compute, Guarded, Interface, Output, Program, replaced
from rewardlang.ir import graph
from rewardlang.ir.folding import fold
from rewardlang.ir.graph import ZERO, Axis, Node, apply, as_number
from rewardlang.ir.unrolling import Numbers, TooLarge, static_value, unroll

# The components of a vector this short stay in registers.
_SHORT_VECTOR = 4
# Compile time grows faster than the code does, and is some seconds at either of these.
_MOST_LINES, _MOST_LOOPS = 1_000, 80
# Inputs in yet another layout are copied into the plain one.
_MOST_LAYOUTS = 3
# A call to `pow` keeps a loop scalar; folding turns these into something cheaper.
_CHEAP_EXPONENTS = (0.5, 1.0, 2.0)

Kernel = tuple[Callable[..., int], list[Node]]


def numba_program(
    outputs: Sequence[Output], params: Mapping[str, Numbers], lengths: Mapping[str, int]
) -> Program:
    """numpy computes what is not worth compiling: nothing, or more than LLVM can in seconds.

    `lengths` are those of the tables that declare one.
    """
    outputs, params = with_gathers(outputs, params)
    roots = [output.node for output in outputs]
    if roots and len(graph.walk(roots)) <= 2 * _MOST_LINES and not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        roots = graph.rewrite(roots, lambda node: _specialised(node, params))
        if family := _family(tuple(replaced(outputs, roots)), tuple(lengths.items())):
            return NumbaProgram(family, params)
    return NumpyProgram(outputs, params)


def _specialised(node: Node, params: Mapping[str, Numbers]) -> Node:
    if node.op == "pow" and (exponent := static_value(node.args[1], params)) in _CHEAP_EXPONENTS:
        return apply("pow", node.args[0], graph.constant(exponent))
    return node


def _simplify(node: Node) -> Node:
    """Fold, and count in place of `any` and `all`, so that every reduction is of numbers."""
    if node.op == "any":
        return apply("lt", ZERO, apply("sum", as_number(node.args[0]), data=node.data))
    if node.op == "all":
        failures = as_number(apply("not", node.args[0]))
        return apply("eq", ZERO, apply("sum", failures, data=node.data))
    return fold(node)


class _Family:
    """The kernels of one graph: one for each layout of inputs, all giving the same bits."""

    def __init__(self, outputs: Sequence[Output], lengths: Mapping[str, int]) -> None:
        self.outputs, self.lengths = outputs, lengths
        self.interface = Interface.of(outputs)
        self.plain = tuple(map(plain_layout, self.interface.variables.values()))
        self._kernels: dict[tuple[Layout, ...], Kernel] = {}

    def kernel(self, layouts: tuple[Layout, ...]) -> tuple[Kernel, tuple[Layout, ...]]:
        """A kernel with its scratch nodes, and the layouts that it reads: these, or plain ones."""
        if kernel := self._kernels.get(layouts):
            return kernel, layouts
        if len(self._kernels) >= _MOST_LAYOUTS and layouts != self.plain:
            return self.kernel(self.plain)
        source = NumbaSource(self.outputs, layouts)
        # LLVM unrolls a short loop whose length it knows.
        tables = enumerate(self.interface.tables)
        known = [f"n{i} = {self.lengths[table]:d}" for i, table in tables if table in self.lengths]
        kernel = compiled(source.memory.arguments, known + source.lines), source.memory.scratch
        return self._kernels.setdefault(layouts, kernel), layouts


@lru_cache(maxsize=256)
def _family(outputs: tuple[Output, ...], lengths: tuple[tuple[str, int], ...]) -> _Family | None:
    """The code depends on the graph alone, so specs that differ in params share it."""
    try:
        roots = unroll([output.node for output in outputs], _SHORT_VECTOR, _simplify)
    except TooLarge:
        return None
    family = _Family(replaced(outputs, roots), dict(lengths))
    lines = NumbaSource(family.outputs, family.plain).lines
    loops = sum(line.lstrip().startswith("for ") for line in lines)
    return family if len(lines) <= _MOST_LINES and loops <= _MOST_LOOPS else None


class NumbaProgram:
    def __init__(self, family: _Family, params: Mapping[str, Numbers]) -> None:
        self._family = family
        self.tables, leaves, numbers, gathered, _ = family.interface
        self.variables = list(leaves)
        values = (params[node.data] if node.op == "param" else node.data for node in numbers)
        self._fixed = [np.hstack([np.empty(0), *values]), *map(params.__getitem__, gathered)]
        self._axes = [leaf.axes for leaf in leaves.values()]
        # Those that are worth a kernel for their own layout: columns, and what may be an enum.
        self._columns = [i for i, axes in enumerate(self._axes) if not axes or axes[0].table]
        self._dtypes = [plain_layout(output.node).dtype for output in family.outputs]

    def prepared(self, batch: int, rows: Mapping[str, int], arrays: Sequence[Array]) -> Compute:
        rows = {**rows, **self._family.lengths}
        self._check_shapes(batch, rows, arrays)
        kernel, layouts = self._kernel(arrays)
        awkward = [i for i, array in enumerate(arrays) if needs_copy(array, layouts[i])]
        copied = sum(arrays[i].size for i in awkward)
        awkward += [i for i, layout in enumerate(layouts) if layout.planar and i not in awkward]
        if copied > 2 * MOST_COPIED and batch > 1:
            block = max(1, batch * MOST_COPIED // copied)
            return partial(in_blocks, lambda n, a: self.prepared(n, rows, a)(a), batch, block)
        call = self._bound(kernel, batch, rows, [])

        def run(arrays: Sequence[Array]) -> Sequence[Array]:
            if awkward:
                arrays = list(arrays)
                for i in awkward:
                    arrays[i] = arranged(arrays[i], layouts[i])
            return call(arrays)[0]

        return run

    def guarded(
        self, batch: int, rows: Mapping[str, int], arrays: Sequence[Array], options: Sequence[int]
    ) -> Guarded | None:
        kernel, layouts = self._kernel(arrays)
        for array, layout, count in zip(arrays, layouts, options, strict=True):
            if layout.planar or needs_copy(array, layout) or (count and layout.dtype.kind != "i"):
                return None
        expected = [n for pair in zip(map(len, arrays), options, strict=True) for n in pair]
        return self._bound(kernel, batch, {**rows, **self._family.lengths}, expected)

    def _kernel(self, arrays: Sequence[Array]) -> tuple[Kernel, tuple[Layout, ...]]:
        wanted = list(self._family.plain)
        for i in self._columns:
            wanted[i] = own_layout(arrays[i], wanted[i])
        return self._family.kernel(tuple(wanted))

    def _bound(
        self, kernel: Kernel, batch: int, rows: Mapping[str, int], expected: list[int]
    ) -> Guarded:
        (function, scratch), dtypes = kernel, self._dtypes
        lengths = map(rows.__getitem__, self.tables)
        run = partial(function, np.array(expected, np.intp), batch, *lengths, *self._fixed)
        shapes = [(batch, *_shape(output.axes, rows)) for output in self._family.outputs]
        rooms = [([n or 1 for n in _shape(s.axes, rows)], plain_layout(s).dtype) for s in scratch]

        def call(arrays: Sequence[Any]) -> tuple[list[Array], bool]:
            results = [*map(np.empty, shapes, dtypes)]
            status = run(*arrays, *results, *starmap(np.zeros, rooms) if rooms else ())
            if status == UNFIT:
                raise ValueError
            return results, status == 1

        return call

    def _check_shapes(self, batch: int, rows: Mapping[str, int], arrays: Sequence[Array]) -> None:
        """A kernel checks no bounds."""
        for (name, _), axes, array in zip(self.variables, self._axes, arrays, strict=True):
            expected = (batch, *_shape(axes, rows))
            if array.shape not in (expected, (1, *expected[1:])):
                raise ValueError(f"`{name}` has shape {array.shape}; expected {expected}")


def _shape(axes: Sequence[Axis], rows: Mapping[str, int]) -> list[int]:
    return [axis.size or rows[axis.table] for axis in axes]
