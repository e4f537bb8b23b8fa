"""The compiled reward on tensors. Every call here must stay traceable by `torch.compile`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rewardlang.ir.formulas import KINDS
from rewardlang.runtime.batch import Inputs
from rewardlang.runtime.kernel import Kernel
from rewardlang.runtime.plans import REWARD
from rewardlang.runtime.reward import Reward
from rewardlang.runtime.state import State
from rewardlang.runtime.torch_batch import TensorBatch
from rewardlang.runtime.torch_kernel import TorchKernel
from rewardlang.semantics.checker import Checked


class TorchState(State):
    def detach(self) -> "TorchState":
        """The same state, through which no gradient flows back to earlier steps."""
        kept = {variable: value.detach() for variable, value in self.kept.items()}
        reported = {
            kind: {name: value.detach() for name, value in values.items()}
            for kind, values in self.reported.items()
        }
        return TorchState(self.size, self.steps, kept, reported, self.device, self.dtype)


class TorchReward(Reward):
    """A spec as a pure, differentiable function of tensors. Made by `Spec.compile`."""

    _kernel_type, _state_type = TorchKernel, TorchState

    def __init__(self, checked: Checked, backend: str, metrics: bool, check_finite: bool) -> None:
        super().__init__(checked, backend, metrics, check_finite)
        # Built at once, because `torch.compile` cannot trace the building. The code is still lazy.
        for call in (REWARD, *KINDS, "start", "step"):
            self._kernel(call)

    def _resumed(self, kernel: Kernel, inputs: Inputs, state: Any, mask: Any) -> tuple[State, Any]:
        """A state that was started from no tensor goes to the first device that it meets."""
        old, mask = super()._resumed(kernel, inputs, state, mask)
        if mask is None and old.device is not None:
            return old, None
        batch = TensorBatch(old, mask, False)
        if old.device is not None:
            return old, mask
        batch.fall_back_on(kernel.given(inputs))
        device, number = batch.working()
        kept = {
            variable: value.to(device, number if value.dtype.is_floating_point else value.dtype)
            for variable, value in old.kept.items()
        }
        steps = old.steps.to(device)
        return TorchState(old.size, steps, kept, old.reported, batch.device, old.dtype), mask

    @staticmethod
    def _as_mask(given: Any) -> tuple[Any, bool]:
        if isinstance(given, Tensor):
            return given, given.dtype == torch.bool
        mask = np.array(given)
        return (torch.from_numpy(mask), True) if mask.dtype == np.bool_ else (mask, False)
