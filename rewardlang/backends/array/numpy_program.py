"""The numpy backend: optimise the graph, generate code once, run it on cache-sized blocks."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from rewardlang.backends.array.emitter import emit
from rewardlang.backends.array.numpy_library import NUMPY, Array
from rewardlang.backends.blocks import in_blocks
from rewardlang.backends.gathering import with_gathers
from rewardlang.backends.program import Compute, Interface, Output, Program, replaced
from rewardlang.ir.folding import fold
from rewardlang.ir.graph import ZERO, Node, apply, as_number
from rewardlang.ir.unrolling import Numbers, unroll_if_small

# numpy is slow along a last axis this short, so each component gets an array of its own.
_SHORT_VECTOR = 4
# Elements in the widest temporary of one block. A few of them fit the processor's cache together.
_BLOCK_ELEMENTS = 16_000


def _simplify(node: Node) -> Node:
    """Fold, and bring in the operations `filtered_sum` and `square`."""
    if node.op == "sum" and node.args[0].op == "where":
        kept, values, otherwise = node.args[0].args
        if otherwise is ZERO and kept.axes == values.axes and kept.axes[-1:] == (node.data,):
            return apply("filtered_sum", values, as_number(kept), data=node.data)
    node = fold(node)
    is_square = node.op == "mul" and node.args[0] is node.args[1]
    return apply("square", node.args[0]) if is_square else node


@lru_cache(maxsize=256)
def _generate(outputs: tuple[Output, ...], optimise: bool) -> tuple[Interface, Callable[..., Any]]:
    """The code depends on the graph alone, so specs that differ in params share it."""
    if optimise:
        roots = unroll_if_small([output.node for output in outputs], _SHORT_VECTOR, _simplify)
        outputs = tuple(replaced(outputs, roots))
    interface = Interface.of(outputs)
    return interface, emit(outputs, interface, NUMPY)


class NumpyProgram(Program):
    """A branch not taken may divide by zero, so nothing warns: the caller checks the results."""

    @np.errstate(all="ignore")
    def __init__(
        self, outputs: Sequence[Output], params: Mapping[str, Numbers], optimise: bool = True
    ) -> None:
        outputs, params = with_gathers(outputs, params)
        interface, bind = _generate(tuple(outputs), optimise)
        self.variables, self.tables = list(interface.variables), interface.tables
        bound = bind(params, None, np.float64)

        @lru_cache(maxsize=16)
        @np.errstate(all="ignore")
        def sized(*lengths: int) -> tuple[Callable[..., list[Array]], int]:
            widest = max([1, *interface.widths(lengths).values()])
            return bound(*lengths), max(1, _BLOCK_ELEMENTS // widest)

        self._sized = sized

    def __call__(self, batch: int, rows: Mapping[str, int], arrays: Sequence[Array]) -> list[Array]:
        return list(self.prepared(batch, rows, arrays)(arrays))

    def prepared(self, batch: int, rows: Mapping[str, int], arrays: Sequence[Array]) -> Compute:
        compute, block = self._sized(*map(rows.__getitem__, self.tables))
        narrow = {i for i, a in enumerate(arrays) if a.dtype.kind == "f" and a.dtype != np.float64}

        @np.errstate(all="ignore")
        def run(size: int, parts: Sequence[Array]) -> Sequence[Array]:
            if narrow:
                parts = [p.astype(np.float64) if i in narrow else p for i, p in enumerate(parts)]
            return compute(size, *parts)

        return partial(run, batch) if batch <= block else partial(in_blocks, run, batch, block)
