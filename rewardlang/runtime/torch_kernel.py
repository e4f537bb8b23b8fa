"""One plan, compiled for torch."""

from typing import Any

import torch
from torch import Tensor

from rewardlang.backends.array.torch_program import TorchProgram
from rewardlang.runtime.batch import Inputs
from rewardlang.runtime.kernel import Kernel, require_mapping
from rewardlang.runtime.plans import Plan
from rewardlang.runtime.state import State
from rewardlang.runtime.torch_batch import TensorBatch, as_array
from rewardlang.semantics.checker import Checked


class TorchKernel(Kernel):
    def __init__(self, checked: Checked, plan: Plan, backend: str, check_finite: bool) -> None:
        super().__init__(checked, plan, backend, check_finite)
        self._program = TorchProgram(plan.outputs, checked.model.param_values)
        self._order = [self._variables.index(variable) for variable in self._program.variables]

    def __call__(
        self,
        inputs: Inputs,
        prev: Inputs | None = None,
        state: State | None = None,
        steps: Any = None,
        mask: Any = None,
    ) -> tuple[list[Tensor], TensorBatch]:
        """The results are in the working dtype."""
        require_mapping(inputs)
        batch = TensorBatch(state, mask, self._check_finite)
        values = self._read(batch, inputs, prev, state, steps)
        if state is not None and batch.dtype is None:
            batch.dtype = state.dtype
        self._settle(batch, inputs)
        device, dtype = batch.working()
        values = [v if isinstance(v, Tensor) else _placed(v, device, dtype) for v in values]
        tensors = [values[position] for position in self._order]
        results = self._program(batch.length, batch.rows, tensors, device, dtype, batch.is_fake)
        for index in self._checks:
            result = batch.paid(results[index])
            broken = ~result.isfinite() if mask is None else ~result.isfinite() & mask
            if broken.any():
                row, arrays = int(broken.nonzero()[0]), [*map(as_array, values)]
                raise self._blame(index, row, arrays, batch, result.dtype)
        return results, batch


def _placed(value: Any, device: torch.device, dtype: torch.dtype) -> Tensor:
    if not isinstance(value, (int, float)):
        return torch.tensor(value, device=device, dtype=dtype)
    # Neither copies from the host, and `torch.compile` takes a factor as a variable.
    if torch.compiler.is_compiling():
        return torch.ones(1, device=device, dtype=dtype) * value
    return torch.full((1,), value, device=device, dtype=dtype)
