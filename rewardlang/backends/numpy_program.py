"""The numpy backend: optimise the graph, generate code once, run it on cache-sized blocks."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from rewardlang.backends.blocks import in_blocks
from rewardlang.backends.gathering import with_gathers
from rewardlang.backends.numpy_kernels import NAMESPACE, Array
from rewardlang.backends.numpy_source import NumpySource
from rewardlang.backends.program import Output, Run
from rewardlang.semantics.folding import fold
from rewardlang.semantics.graph import ZERO, Node, apply, as_number
from rewardlang.semantics.unrolling import Numbers, TooLarge, unroll

# numpy is slow along a last axis this short, so each component gets an array of its own.
_SHORT_VECTOR = 4
# Elements in the widest temporary of one block. A few of them fit the processor's cache together.
_BLOCK_ELEMENTS = 16_000


def _simplify(node: Node) -> Node:
    """Fold, and give a filtered sum its filter as a second argument."""
    if node.op == "sum" and node.args[0].op == "where":
        kept, values, otherwise = node.args[0].args
        if otherwise is ZERO and kept.axes == values.axes and kept.axes[-1:] == (node.data,):
            return apply("sum", values, as_number(kept), data=node.data)
    return fold(node)


@lru_cache(maxsize=256)
def _generate(
    outputs: tuple[Output, ...], optimise: bool
) -> tuple[NumpySource, Callable[..., Any]]:
    """The code depends on the graph alone, so specs that differ in params share it."""
    if optimise:
        roots = [output.node for output in outputs]
        try:
            roots = unroll(roots, _SHORT_VECTOR, _simplify)
        except TooLarge:
            roots = unroll(roots, 0, _simplify)
        outputs = tuple(map(Output, roots, (output.axes for output in outputs)))
    source = NumpySource(outputs)
    namespace = dict(NAMESPACE)
    exec(compile(source.text, "<rewardlang numpy>", "exec"), namespace)  # noqa: S102
    return source, namespace["bind"]


class NumpyProgram:
    def __init__(
        self, outputs: Sequence[Output], params: Mapping[str, Numbers], optimise: bool = True
    ) -> None:
        outputs, params = with_gathers(outputs, params)
        source, bind = _generate(tuple(outputs), optimise)
        self.variables, self.tables, self._shapes = source.variables, source.tables, source.shapes
        with np.errstate(all="ignore"):
            self._run = bind([params[name] for name in source.params])
        self._blocks: dict[tuple[int, ...], int] = {}

    def __call__(self, batch: int, rows: Mapping[str, int], arrays: Sequence[Array]) -> list[Array]:
        return list(self.prepared(batch, rows, arrays)(arrays))

    def prepared(self, batch: int, rows: Mapping[str, int], arrays: Sequence[Array]) -> Run:
        sizes = tuple(map(rows.__getitem__, self.tables))
        block = self._blocks.get(sizes) or self._blocks.setdefault(sizes, self._block(rows))
        narrow = {i for i, a in enumerate(arrays) if a.dtype.kind == "f" and a.dtype != np.float64}

        # A branch not taken may divide by zero; the caller checks the results instead.
        @np.errstate(all="ignore")
        def run(size: int, parts: Sequence[Array]) -> Sequence[Array]:
            if narrow:
                parts = [p.astype(np.float64) if i in narrow else p for i, p in enumerate(parts)]
            return self._run(size, *sizes, *parts)  # type: ignore[no-any-return]

        return partial(run, batch) if batch <= block else partial(in_blocks, run, batch, block)

    def _block(self, rows: Mapping[str, int]) -> int:
        widths = (math.prod(axis.size or rows[axis.table] for axis in s) for s in self._shapes)
        return max(1, _BLOCK_ELEMENTS // max([1, *widths]))
