"""One plan, compiled for torch."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from rewardlang.backends.torch_program import TorchProgram
from rewardlang.runtime.batch import Inputs
from rewardlang.runtime.blame import Trace, blame
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.plans import Plan
from rewardlang.runtime.reader import Reader
from rewardlang.runtime.torch_batch import TensorBatch, as_array
from rewardlang.semantics.checker import Checked
from rewardlang.semantics.graph import Variable


class TorchKernel(Reader):
    def __init__(self, checked: Checked, plan: Plan, check_finite: bool) -> None:
        super().__init__(checked, plan)
        self._program = TorchProgram(plan.outputs, checked.model.param_values)
        self._checks = plan.checked if check_finite else 0

    def settle(self, inputs: Inputs, batch: TensorBatch) -> None:
        """Take what the inputs that are read have not shown from those that are not."""
        self._count_rows(inputs, batch)
        if batch.size is None or batch.device is None or batch.dtype is None:
            batch.fall_back_on([inputs[name] for name in self._declared if name in inputs])

    def run(
        self,
        values: Mapping[Variable, Any],
        inputs: Inputs,
        batch: TensorBatch,
        mask: Tensor | None = None,
    ) -> list[Tensor]:
        """`values` are tensors and plain numbers. The results are in the working dtype."""
        self.settle(inputs, batch)
        device, dtype = batch.working()
        size = 1 if batch.size is None else batch.size
        given = [values[variable] for variable in self._program.variables]
        # `full` fills on the device, where `tensor` would copy from the host.
        tensors = [
            value
            if isinstance(value, Tensor)
            else torch.full((1,), value, device=device, dtype=dtype)
            for value in given
        ]
        results = self._program(size, batch.rows, tensors, device, dtype, batch.is_fake)
        for index, result in enumerate(batch.paid(results[: self._checks]) if self._checks else ()):
            broken = ~result.isfinite() if mask is None else ~result.isfinite() & mask
            if broken.any():
                raise self._blame(index, int(broken.nonzero()[0]), tensors, batch, result.dtype)
        return results

    def _blame(
        self, index: int, row: int, tensors: list[Tensor], batch: TensorBatch, dtype: torch.dtype
    ) -> RewardError:
        """numpy explains the row, unless it is only the precision that fails."""
        leaves = {leaf.data: leaf for leaf in self._plan.leaves}
        one = {
            variable: as_array(tensor[row : row + 1] if len(tensor) > 1 else tensor).astype(
                bool if leaves[variable].is_bool else float
            )
            for variable, tensor in zip(self._program.variables, tensors, strict=True)
        }
        root = self._plan.outputs[index].node
        if math.isfinite(value := Trace(self._checked, root, batch.rows, one).value(root, {})):
            subject = (
                f"term `{self._plan.terms[root]}`" if root in self._plan.terms else "the reward"
            )
            return RewardError(
                f"{subject} is not finite in row {row} in {dtype}, but is {value:g} in float64"
            )
        return blame(self._checked, root, self._plan.terms, row, batch.rows, one)
