"""The torch backend: generated code, with its constants kept on each device that it runs on."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from rewardlang.backends.gathering import with_gathers
from rewardlang.backends.program import Output
from rewardlang.backends.torch_fusion import fused
from rewardlang.backends.torch_gradients import GUARDED, is_tracked
from rewardlang.backends.torch_kernels import OPERATIONS
from rewardlang.backends.torch_source import TorchSource
from rewardlang.semantics import graph
from rewardlang.semantics.graph import Axis, Variable
from rewardlang.semantics.unrolling import Numbers

# On the CPU torch is slow along a last dimension this short, so each component gets its own tensor
# once there are enough elements to pay for the extra calls.
_SHORT_VECTOR = 3
_ELEMENTS_TO_UNROLL = 2_000
# Elements for each thread in the widest temporary of one block, so that a few fit the cache.
_BLOCK_ELEMENTS = 100_000

Run = Callable[..., list[Tensor]]


class TorchProgram:
    """Like a `Program`, but told where to compute. Tensors of any dtype may come in."""

    def __init__(self, outputs: Sequence[Output], params: Mapping[str, Numbers]) -> None:
        outputs, self._params = with_gathers(outputs, params)
        self._outputs = outputs
        nodes = graph.walk(output.node for output in outputs)
        leaves = {node.data: node.is_bool for node in nodes if node.op == "variable"}
        self.variables: list[Variable] = list(leaves)
        self._are_bools = list(leaves.values())
        self._shapes = {node.axes for node in nodes} | {output.axes for output in outputs}
        self._shapes |= {(node.data,) for node in nodes if isinstance(node.data, Axis)}
        self.tables = sorted({axis.table for shape in self._shapes for axis in shape} - {""})
        self._bound = lru_cache(maxsize=None)(self._bind)
        self._sized = lru_cache(maxsize=16)(self._size)
        self._widths = lru_cache(maxsize=16)(self._measure)

    def __call__(
        self,
        batch: int,
        rows: Mapping[str, int],
        tensors: Sequence[Tensor],
        device: torch.device,
        dtype: torch.dtype,
        is_fake: bool = False,
    ) -> list[Tensor]:
        sizes = tuple([rows[table] for table in self.tables])
        guarded = any([is_tracked(tensor) for tensor in tensors])  # noqa: C419
        if torch.compiler.is_dynamo_compiling():
            run: Run = getattr(self, _ready_to_trace(self, device, dtype, guarded))(*sizes)
        elif is_fake:
            # Constants made now are fake too, and must not be kept.
            run = self._bind(device, dtype, guarded, 0)(*sizes)
        elif device.type != "cpu":
            run = self._sized(device, dtype, guarded, 0, sizes)
        else:
            widest, widest_short = self._widths(sizes)
            width = _SHORT_VECTOR if batch * widest_short >= _ELEMENTS_TO_UNROLL else 0
            run = self._sized(device, dtype, guarded, width, sizes)
            block = max(1, _BLOCK_ELEMENTS * torch.get_num_threads() // widest)
            if batch > block and not guarded:
                return self._in_blocks(run, batch, block, tensors, dtype)
        if guarded:
            # The backward pass reads the inputs, perhaps after a simulator has overwritten them.
            tensors = [tensor.clone() for tensor in tensors]
        return run(batch, *self._converted(tensors, dtype))

    def _converted(self, tensors: Sequence[Tensor], number: torch.dtype) -> list[Tensor]:
        dtypes = [torch.bool if is_bool else number for is_bool in self._are_bools]
        return [t if t.dtype == d else t.to(dtype=d) for t, d in zip(tensors, dtypes, strict=True)]

    def _in_blocks(
        self, run: Run, batch: int, block: int, tensors: Sequence[Tensor], dtype: torch.dtype
    ) -> list[Tensor]:
        results: list[Tensor] = []
        block = math.ceil(batch / math.ceil(batch / block))
        for start in range(0, batch, block):
            size = min(block, batch - start)
            parts = [t if t.shape[0] == 1 else t.narrow(0, start, size) for t in tensors]
            values = run(size, *self._converted(parts, dtype))
            results = results or [value.new_empty((batch, *value.shape[1:])) for value in values]
            for result, value in zip(results, values, strict=True):
                result.narrow(0, start, size).copy_(value)
        return results

    def _measure(self, sizes: tuple[int, ...]) -> tuple[int, int]:
        """Elements a transition in the widest value, and in the widest table of short vectors."""
        rows = dict(zip(self.tables, sizes, strict=True))
        widths = {s: math.prod(axis.size or rows[axis.table] for axis in s) for s in self._shapes}
        short = [n for s, n in widths.items() if s[1:] and 0 < s[-1].size <= _SHORT_VECTOR]
        return max([1, *widths.values()]), max([0, *short])

    # What is made in inference mode could not be used for a gradient later.
    @torch.inference_mode(False)
    def _bind(
        self, device: torch.device, dtype: torch.dtype, guarded: bool, width: int
    ) -> Callable[..., Run]:
        roots = fused([output.node for output in self._outputs], self._params, width)
        outputs = list(map(Output, roots, (output.axes for output in self._outputs)))
        source = TorchSource(outputs, self.variables, self.tables)
        names: dict[str, Any] = {"inf": math.inf, "nan": math.nan}
        names |= {f"op_{name}": f for name, f in (GUARDED if guarded else OPERATIONS).items()}
        exec(compile(source.text, "<rewardlang torch>", "exec"), names)  # noqa: S102
        gathered = [self._params[name] for name in source.gathered]
        return names["bind"](device, dtype, gathered)  # type: ignore[no-any-return]

    @torch.inference_mode(False)
    def _size(
        self,
        device: torch.device,
        dtype: torch.dtype,
        guarded: bool,
        width: int,
        sizes: tuple[int, ...],
    ) -> Run:
        return self._bound(device, dtype, guarded, width)(*sizes)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _ready_to_trace(
    program: TorchProgram, device: torch.device, dtype: torch.dtype, guarded: bool
) -> str:
    """The name of an attribute that holds the bound code.

    `torch.compile` runs this instead of tracing it, so the constants are made outside the graph.
    It then watches that attribute alone; a dict that gained an entry would make it compile again.
    """
    name = f"_for_{device.type}_{device.index}_{dtype.itemsize}_{guarded}"
    setattr(program, name, program._bound(device, dtype, guarded, 0))
    return name
