"""The compiled reward on tensors. Every call here must stay traceable by `torch.compile`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rewardlang.ir.components import Input
from rewardlang.ir.formulas import KINDS
from rewardlang.runtime.batch import Inputs
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.kernel import Kernel
from rewardlang.runtime.plans import REWARD
from rewardlang.runtime.reward import Reward
from rewardlang.runtime.state import State
from rewardlang.runtime.torch_batch import TensorBatch, as_array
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

    def _mask_of(self, ids: Any, steps: Any, size: int | None) -> Any:
        if size is None or not isinstance(ids, Tensor):
            return torch.from_numpy(super()._mask_of(ids, steps, size)).to(steps.device)
        if ids.dtype.is_floating_point or ids.dtype == torch.bool:
            raise RewardError(f"`ids` must be whole numbers, not {ids.dtype}")
        return torch.zeros(size, dtype=torch.bool, device=ids.device).index_fill(
            0, ids.long(), True
        )

    @staticmethod
    def _restored(values: Any, dtype: type) -> Any:
        tensor = values.clone() if isinstance(values, Tensor) else torch.tensor(np.array(values))
        if dtype is float:
            return tensor if tensor.is_floating_point() else tensor.float()
        return tensor.bool() if dtype is bool else tensor.long()

    def _known(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        return as_array(value) if self._check_finite else None

    def _opened(self, names: tuple[str, ...]) -> tuple[Reward, dict[str, Input]]:
        if torch.compiler.is_dynamo_compiling():
            return getattr(self, _ready_to_trace(self, names))  # type: ignore[no-any-return]
        return super()._opened(names)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _ready_to_trace(reward: TorchReward, names: tuple[str, ...]) -> str:
    """`torch.compile` runs this instead of tracing it, and then watches the attribute it names."""
    name = "_with_" + "_and_".join(names).encode().hex()
    setattr(reward, name, Reward._opened(reward, names))  # noqa: SLF001
    return name
