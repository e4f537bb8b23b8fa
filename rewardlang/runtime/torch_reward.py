"""The compiled reward on tensors. Every call here must stay traceable by `torch.compile`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from rewardlang.runtime.batch import Inputs
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.plans import Plan
from rewardlang.runtime.reward import STEP, Reward, State
from rewardlang.runtime.torch_batch import TensorBatch
from rewardlang.runtime.torch_kernel import TorchKernel
from rewardlang.semantics.checker import Checked
from rewardlang.semantics.graph import Variable

# Built at once, because `torch.compile` cannot trace the building. Their code is still lazy.
_KERNELS = ("_reward_kernel", "_terms_kernel", "_metrics_kernel", "_start_kernel", "_step_kernel")


@dataclass(frozen=True, eq=False)
class TorchState(State):
    """`_device` and `_dtype` are None if no input has shown them yet."""

    _steps: Any
    _kept: Mapping[Variable, Any]
    metrics: Mapping[str, Any]
    _device: torch.device | None = None
    _dtype: torch.dtype | None = None

    def detach(self) -> "TorchState":
        """The same state, through which no gradient flows back to earlier steps."""
        kept = {variable: value.detach() for variable, value in self._kept.items()}
        metrics = {name: value.detach() for name, value in self.metrics.items()}
        return TorchState(self._size, self._steps, kept, metrics, self._device, self._dtype)


class TorchReward(Reward):
    """A spec as a pure, differentiable function of tensors. Made by `Spec.compile`."""

    _state_type = TorchState

    def __init__(self, checked: Checked, backend: str, metrics: bool, check_finite: bool) -> None:
        super().__init__(checked, backend, metrics, check_finite)
        for name in _KERNELS:
            getattr(self, name)

    if TYPE_CHECKING:

        def __call__(self, inputs: Inputs, prev: Inputs | None = None) -> Any: ...
        def terms(self, inputs: Inputs, prev: Inputs | None = None) -> dict[str, Any]: ...
        def metrics(self, inputs: Inputs, prev: Inputs | None = None) -> dict[str, Any]: ...

    def start(self, inputs: Inputs, state: State | None = None, mask: Any = None) -> TorchState:
        """Begin episodes from the values at reset: all, or the rows of `state` in `mask`."""
        batch, kernel = TensorBatch(None, self._check_finite), self._start_kernel
        if mask is not None:
            if state is None:
                raise RewardError("restarting some rows needs the state of the others")
            old = self._own(state)
            batch, mask = self._resumed(old, mask)
            batch.dtype = old._dtype
        note = ", which is needed at reset and has no `start` value,"
        results = kernel.run(kernel.read(inputs, batch, note), inputs, batch, mask)
        kept = dict(zip(self._plans.kept, results[self._plans.start.checked :], strict=True))
        if mask is None:
            size = 1 if batch.size is None else batch.size
            steps = torch.zeros(size, dtype=torch.int64, device=batch.working()[0])
            return TorchState(batch.size, steps, kept, {}, batch.device, batch.dtype)
        self._agree(old, batch)
        old = _moved(old, batch)
        steps, kept = old._steps * ~mask, _merged(mask, kept, old._kept)
        return TorchState(batch.size, steps, kept, old.metrics, batch.device, batch.dtype)

    def step(
        self, state: State, inputs: Inputs, mask: Any = None
    ) -> tuple[Any, dict[str, Any], TorchState]:
        """The reward and terms of one step of each episode, and the state after it.

        Rows outside `mask` take no step: they pay 0 whatever their inputs, and keep their state.
        """
        plans, kernel, old = self._plans, self._step_kernel, self._own(state)
        batch, mask = self._resumed(old, mask)
        values = kernel.read(inputs, batch, known={} if "step" in inputs else {STEP: None})
        batch.dtype = batch.dtype or old._dtype
        kernel.settle(inputs, batch)
        self._agree(old, batch)
        old = _moved(old, batch)
        steps = old._steps + (1 if mask is None else mask)
        if "step" not in inputs:
            values[STEP] = steps
        results = kernel.run({**values, **old._kept}, inputs, batch, mask)
        count = len(results) - len(plans.kept)
        shown, kept = results[:count], dict(zip(plans.kept, results[count:], strict=True))
        if mask is not None:
            shown = [torch.where(mask, column, 0) for column in shown]
            kept = _merged(mask, kept, old._kept)
        reward, *logged = batch.paid(shown)
        terms = dict(zip(plans.term_names, logged, strict=False))
        metrics = dict(zip(plans.metric_names, logged[len(terms) :], strict=True))
        return (
            reward,
            terms,
            TorchState(batch.size, steps, kept, metrics, batch.device, batch.dtype),
        )

    def _resumed(self, state: TorchState, mask: Any) -> tuple[TensorBatch, Any]:
        """A batch that must agree with the state and the mask, and the mask as a tensor."""
        if mask is not None:
            mask = _checked_mask(mask, state)
        batch = TensorBatch(state._size if mask is None else mask.shape[0], self._check_finite)
        if state._device is not None:
            batch.place(state._steps, "the state")
        if mask is not None:
            batch.place(mask, "the mask")
        return batch, mask

    def _transition(self, kernel: Any, inputs: Inputs, prev: Inputs | None) -> list[Any]:
        batch = TensorBatch(None, self._check_finite)
        return batch.paid(kernel.run(self._read(kernel, inputs, prev, batch), inputs, batch))

    def _kernel(self, plan: Plan) -> TorchKernel:
        return TorchKernel(self._checked, plan, self._check_finite)


def _checked_mask(given: Any, state: State) -> Tensor:
    mask = given if isinstance(given, Tensor) else np.array(given)
    is_bool = mask.dtype == (torch.bool if isinstance(mask, Tensor) else np.bool_)
    if not is_bool or mask.ndim != 1 or (state._size is not None and state._size != mask.shape[0]):
        wanted = f"bools of shape ({state._size or 'B'},)"
        raise RewardError(f"mask must be {wanted}, not {mask.dtype} of shape {tuple(mask.shape)}")
    return mask if isinstance(mask, Tensor) else torch.from_numpy(mask)


def _moved(state: TorchState, batch: TensorBatch) -> TorchState:
    """A state that was started from no tensor goes to the first device that it meets."""
    if state._device is not None or batch.device is None:
        return state
    device, number = batch.working()
    kept = {
        variable: value.to(device, number if value.dtype.is_floating_point else value.dtype)
        for variable, value in state._kept.items()
    }
    return replace(state, _steps=state._steps.to(device), _kept=kept)


def _merged(
    mask: Tensor, new: Mapping[Variable, Tensor], old: Mapping[Variable, Tensor]
) -> dict[Variable, Tensor]:
    return {
        variable: torch.where(mask[(..., *[None] * (values.ndim - 1))], values, old[variable])
        for variable, values in new.items()
    }
