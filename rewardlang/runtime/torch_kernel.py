"""One plan, compiled for torch."""

import math
from typing import Any

import torch
from torch import Tensor

from rewardlang.backends.array.torch_program import TorchProgram
from rewardlang.runtime.batch import Inputs
from rewardlang.runtime.blame import Trace, blame
from rewardlang.runtime.errors import RewardError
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
        given = [values[position] for position in self._order]
        # `full` fills on the device, where `tensor` would copy from the host.
        tensors = [
            value
            if isinstance(value, Tensor)
            else torch.full((1,), value, device=device, dtype=dtype)
            for value in given
        ]
        results = self._program(batch.length, batch.rows, tensors, device, dtype, batch.is_fake)
        for index in self._checks:
            result = batch.paid(results[index])
            broken = ~result.isfinite() if mask is None else ~result.isfinite() & mask
            if broken.any():
                raise self._blame(index, int(broken.nonzero()[0]), tensors, batch, result.dtype)
        return results, batch

    def _blame(
        self, index: int, row: int, tensors: list[Tensor], batch: TensorBatch, dtype: torch.dtype
    ) -> RewardError:
        """numpy explains the row, unless it is only the precision that fails."""
        leaves = self.plan.interface.variables
        one = {
            variable: as_array(tensor[row : row + 1] if len(tensor) > 1 else tensor).astype(
                bool if leaves[variable].is_bool else float
            )
            for variable, tensor in zip(self._program.variables, tensors, strict=True)
        }
        root = self.plan.outputs[index].node
        if math.isfinite(value := Trace(self._checked, root, batch.rows, one).value(root, {})):
            term = self.plan.terms.get(root)
            subject = f"term `{term}`" if term else self.plan.finite[index]
            return RewardError(
                f"{subject} is not finite in row {row} in {dtype}, but is {value:g} in float64",
                row,
            )
        return blame(self._checked, self.plan, index, row, batch.rows, one)
