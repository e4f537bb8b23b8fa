"""The torch backend: generated code, with its constants kept on each device that it runs on."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from rewardlang.backends.array.emitter import emit
from rewardlang.backends.array.torch_fusion import fused
from rewardlang.backends.array.torch_library import GUARDED, TORCH, is_tracked
from rewardlang.backends.blocks import in_blocks
from rewardlang.backends.gathering import with_gathers
from rewardlang.backends.program import Axes, Interface, Output, replaced
from rewardlang.ir import graph
from rewardlang.ir.unrolling import Numbers

# On the CPU torch is slow along a last dimension this short, so each component gets its own tensor
# once there are enough elements to pay for the extra calls.
_SHORT_VECTOR = 3
_ELEMENTS_TO_UNROLL = 2_000
# They must also be this much of all the elements, or of all the operations, as rotations are.
_SHORT_SHARE = 0.2
# `torch.compile` fuses the components of a vector this short into one loop over the batch.
_FUSED_VECTOR = 4
# A block is sized for this many times the mean value, and for no less than this part of the widest.
_PEAK, _MOST_PEAK = 2, 16
# Elements for each thread in the widest temporary of one block, so that a few fit the cache.
_BLOCK_ELEMENTS = 100_000

_Code = Callable[..., list[Tensor]]


class TorchProgram:
    """Like a `Program`, but told where to compute. Tensors of any dtype may come in."""

    def __init__(self, outputs: Sequence[Output], params: Mapping[str, Numbers]) -> None:
        self._outputs, self._params = with_gathers(outputs, params)
        self._interface = Interface.of(self._outputs)
        self.variables, self.tables = list(self._interface.variables), self._interface.tables
        self._are_bools = [leaf.is_bool for leaf in self._interface.variables.values()]
        self.bound = lru_cache(maxsize=None)(self._bind)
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
            run: _Code = getattr(self, _ready_to_trace(self, device, dtype, guarded))(*sizes)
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

                def part(size: int, parts: Sequence[Tensor]) -> list[Tensor]:
                    return run(size, *self._converted(parts, dtype))

                block = math.ceil(batch / math.ceil(batch / block))
                return list(in_blocks(part, batch, block, tensors, Tensor.new_empty))
        if guarded:
            # The backward pass reads the inputs, perhaps after a simulator has overwritten them.
            tensors = [tensor.clone() for tensor in tensors]
        return run(batch, *self._converted(tensors, dtype))

    def _converted(self, tensors: Sequence[Tensor], number: torch.dtype) -> list[Tensor]:
        dtypes = [torch.bool if is_bool else number for is_bool in self._are_bools]
        return [t if t.dtype == d else t.to(dtype=d) for t, d in zip(tensors, dtypes, strict=True)]

    def _measure(self, sizes: tuple[int, ...]) -> tuple[int, int]:
        """Elements a transition in a usual value, and in the widest table of short vectors.

        Blocks and components multiply the calls for every value, so one wide input decides neither.
        """
        widths = self._interface.widths(sizes)
        nodes = graph.walk(output.node for output in self._outputs)
        shapes = [node.axes for node in nodes if node.args] or [()]
        usual = sum(widths.get(shape, 1) for shape in shapes) // len(shapes)
        in_tables = [widths[s] for s in shapes if s[1:] and _is_short(s)]
        block_width = max(1, _PEAK * usual, max([0, *widths.values()]) // _MOST_PEAK)
        if sum(in_tables) > _SHORT_SHARE * usual * len(shapes):
            return block_width, max(in_tables)
        on_short = sum(any(_is_short(arg.axes) for arg in node.args) for node in nodes)
        return block_width, int(on_short > _SHORT_SHARE * len(shapes))

    # What is made in inference mode could not be used for a gradient later.
    @torch.inference_mode(False)
    def _bind(
        self, device: torch.device, dtype: torch.dtype, guarded: bool, width: int
    ) -> Callable[..., _Code]:
        roots = fused([output.node for output in self._outputs], self._params, width, guarded)
        bind = emit(replaced(self._outputs, roots), self._interface, GUARDED if guarded else TORCH)
        return bind(self._params, device, dtype)  # type: ignore[no-any-return]

    @torch.inference_mode(False)
    def _size(
        self,
        device: torch.device,
        dtype: torch.dtype,
        guarded: bool,
        width: int,
        sizes: tuple[int, ...],
    ) -> _Code:
        return self.bound(device, dtype, guarded, width)(*sizes)


def _is_short(axes: Axes) -> bool:
    return bool(axes) and 0 < axes[-1].size <= _SHORT_VECTOR


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _ready_to_trace(
    program: TorchProgram, device: torch.device, dtype: torch.dtype, guarded: bool
) -> str:
    """The name of an attribute that holds the bound code.

    `torch.compile` runs this instead of tracing it, so the constants are made outside the graph.
    It then watches that attribute alone; a dict that gained an entry would make it compile again.
    """
    name = f"_for_{device.type}_{device.index}_{dtype.itemsize}_{guarded}"
    setattr(program, name, program.bound(device, dtype, guarded, _FUSED_VECTOR))
    return name
