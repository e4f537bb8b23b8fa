"""The compiled reward."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from rewardlang.ir.components import Input
from rewardlang.ir.formulas import COSTS, METRICS, TERMS
from rewardlang.runtime.array_kernel import ArrayKernel
from rewardlang.runtime.batch import Array, Batch, Inputs
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.kernel import Kernel, require_mapping
from rewardlang.runtime.open_params import check_range, opened
from rewardlang.runtime.plans import KEPT, REWARD, EpisodePlans, transition_plan
from rewardlang.runtime.state import State, key_of
from rewardlang.semantics.checker import Checked
from rewardlang.syntax.diagnostics import listing

# For each kind of output, such as `TERMS`, the value of each name.
Breakdown = dict[str, dict[str, Any]]
Named = dict[str, Any]
Params = Mapping[str, Any] | None
_BACKENDS = ("numpy", "numba", "torch", "jax")


class Reward:
    """A spec as a pure function of batches. Made by `Spec.compile`.

    Another array library subclasses it, with a kernel and a state of its own.
    """

    _kernel_type: type[Kernel] = ArrayKernel
    _state_type: type[State] = State

    def __init__(
        self,
        checked: Checked,
        backend: str = "numpy",
        metrics: bool = False,
        check_finite: bool = True,
    ) -> None:
        if backend not in _BACKENDS:
            raise ValueError(f"there is no backend {backend!r}; there is {listing(_BACKENDS)}")
        self.checked, self._backend, self._with_metrics = checked, backend, metrics
        self._check_finite = check_finite
        self._kernels: dict[str, Kernel] = {}
        self._variants: dict[tuple[str, ...], tuple[Reward, dict[str, Input]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.checked, self._backend, self._with_metrics, self._check_finite)

    @cached_property
    def plans(self) -> EpisodePlans:
        return EpisodePlans(self.checked, self._with_metrics)

    def __call__(self, inputs: Inputs, prev: Inputs | None = None, *, params: Params = None) -> Any:
        """The reward of each transition, of shape (B,).

        `params` hold for this call alone: one value, or one for each row, of a param or a weight.
        """
        if params:
            self, inputs, prev = self._given(params, inputs, prev)
        [reward], batch = (self._kernels.get(REWARD) or self._kernel(REWARD))(inputs, prev)
        return batch.paid(reward)

    def terms(self, inputs: Inputs, prev: Inputs | None = None, *, params: Params = None) -> Named:
        """Each leaf and potential, with every enclosing weight applied. They sum to the reward."""
        return self._transition(TERMS, inputs, prev, params)

    def metrics(
        self, inputs: Inputs, prev: Inputs | None = None, *, params: Params = None
    ) -> Named:
        """The value of each `metric`."""
        return self._transition(METRICS, inputs, prev, params)

    def costs(self, inputs: Inputs, prev: Inputs | None = None, *, params: Params = None) -> Named:
        """The value of each `cost`, with its weight applied."""
        return self._transition(COSTS, inputs, prev, params)

    def start(
        self,
        inputs: Inputs,
        state: State | None = None,
        mask: Any = None,
        *,
        ids: Any = None,
        params: Params = None,
    ) -> Any:
        """Begin episodes from the values at reset: all, or those of `state` in `mask` or `ids`."""
        if params:
            self, inputs, _ = self._given(params, inputs)
        kernel = self._kernel("start")
        if mask is None and ids is None:
            results, batch = kernel(inputs)
            return self._state(batch, batch.zeros(), kernel.plan.named(results)[KEPT], {})
        if not isinstance(state, State):
            raise RewardError("restarting some rows needs the state of the others")
        if ids is not None:
            if mask is not None:
                raise RewardError("give the rows to restart as `mask` or as `ids`, not as both")
            mask = self._mask_of(ids, state.steps, state.size)
        old, mask = self._resumed(kernel, inputs, state, mask)
        steps = old.steps * ~mask
        if not old.kept:
            return self._state_type(mask.shape[0], steps, {}, old.reported, old.device, old.dtype)
        results, batch = kernel(inputs, None, old, None, mask)
        kernel.agree(old, batch)
        kept = batch.merged(mask, kernel.plan.named(results)[KEPT], old.kept)
        return self._state(batch, steps, kept, old.reported)

    def step(
        self, state: State, inputs: Inputs, mask: Any = None, *, params: Params = None
    ) -> tuple[Any, Named, Any]:
        """The reward and terms of one step of each episode, and the state after it.

        Rows outside `mask` take no step: they pay 0 whatever their inputs, and keep their state.
        """
        reward, breakdown, state = self.advance(state, inputs, mask, params=params)
        return reward, breakdown[TERMS], state

    def advance(
        self, state: State, inputs: Inputs, mask: Any = None, *, params: Params = None
    ) -> tuple[Any, Breakdown, State]:
        """As `step`, with every kind of output beside the terms."""
        if params:
            self, inputs, _ = self._given(params, inputs)
        kernel = self._kernel("step")
        old, mask = self._resumed(kernel, inputs, state, mask)
        steps = old.steps + (1 if mask is None else mask)
        results, batch = kernel(inputs, None, old, steps, mask)
        named = kernel.plan.named(results)
        kept = named.pop(KEPT)
        if mask is not None:
            kept = batch.merged(mask, kept, old.kept)
        named = batch.reported(named, mask)
        after = self._state(
            batch, steps, kept, {k: named[k] for k in (METRICS, COSTS) if k in named}
        )
        return named.pop(REWARD)[REWARD], named, after

    def restore(self, arrays: Mapping[str, Any]) -> Any:
        """The state whose `state_dict()` this is, on any backend."""
        leaves = {key_of(variable): variable for variable in self.plans.kept}
        if odd := sorted({"step", *leaves}.symmetric_difference(arrays)):
            raise RewardError(f"this state is from a different spec: they differ in {listing(odd)}")
        kept, size = {}, max(len(array) for array in arrays.values())
        for key, variable in leaves.items():
            output, shape = self.plans.step.groups[KEPT][variable], tuple(arrays[key].shape)
            sizes = [
                axis.size or given for axis, given in zip(output.axes, shape[1:], strict=False)
            ]
            if len(sizes) < len(output.axes) or shape not in ((size, *sizes), (1, *sizes)):
                raise RewardError(f"this state is from a different spec: `{key}` has shape {shape}")
            kept[variable] = self._restored(arrays[key], bool if output.node.is_bool else float)
        return self._state(Batch(size), self._restored(arrays["step"], int), kept, {})

    def _given(
        self, params: Mapping[str, Any], inputs: Inputs, prev: Inputs | None = None
    ) -> tuple["Reward", Inputs, Inputs | None]:
        """The reward that takes these params as inputs, and the inputs with them."""
        require_mapping(inputs)
        reward, declared = self._opened(tuple(params))
        for name, value in params.items():
            if (known := self._known(value)) is not None:
                check_range(name, declared[name], known)
        values = {declared[name].name: value for name, value in params.items()}
        return reward, {**inputs, **values}, None if prev is None else {**prev, **values}

    def _opened(self, names: tuple[str, ...]) -> tuple["Reward", dict[str, Input]]:
        if names not in self._variants:
            checked, declared = opened(self.checked, names)
            reward = type(self)(checked, self._backend, self._with_metrics, self._check_finite)
            self._variants[names] = reward, declared
        return self._variants[names]

    def _transition(self, kind: str, inputs: Inputs, prev: Inputs | None, params: Params) -> Named:
        if params:
            self, inputs, prev = self._given(params, inputs, prev)
        kernel = self._kernel(kind)
        results, batch = kernel(inputs, prev)
        return batch.reported(kernel.plan.named(results), None)[kind]

    def _kernel(self, call: str) -> Kernel:
        """For `start`, for `step`, or for one kind of output of a single transition."""
        if call not in self._kernels:
            is_episode = call in ("start", "step")
            plan = getattr(self.plans, call) if is_episode else transition_plan(self.checked, call)
            kernel = self._kernel_type(self.checked, plan, self._backend, self._check_finite)
            self._kernels[call] = kernel
        return self._kernels[call]

    def _state(
        self, batch: Batch, steps: Array, kept: Mapping[Any, Any], reported: Mapping[str, Any]
    ) -> State:
        return self._state_type(batch.size, steps, kept, reported, batch.device, batch.dtype)

    def _resumed(self, kernel: Kernel, inputs: Inputs, state: Any, mask: Any) -> tuple[State, Any]:
        """The state and the mask, checked and ready to meet these inputs."""
        if type(state) is not self._state_type:
            if isinstance(state, State):
                raise RewardError("this state is from a different backend; call `start` again")
            raise RewardError("this needs the state that `start(inputs)` or `step` returned")
        if state.kept.keys() != self.plans.kept.keys():
            raise RewardError("this state is from a different spec; call `start` again")
        if mask is None:
            return state, None
        mask, is_bool = self._as_mask(mask)
        if not is_bool or mask.ndim != 1 or state.size not in (None, mask.shape[0]):
            wanted, given = f"({state.size or 'B'},)", f"{mask.dtype} of shape {tuple(mask.shape)}"
            raise RewardError(f"mask must be bools of shape {wanted}, not {given}")
        return state, mask

    @staticmethod
    def _as_mask(given: Any) -> tuple[Any, bool]:
        """As the library's array, and whether it holds bools."""
        mask = np.asarray(given)
        return mask, mask.dtype == np.bool_

    def _mask_of(self, ids: Any, steps: Any, size: int | None) -> Any:
        if size is None:
            raise RewardError("this state has no rows yet; start it from inputs with a batch axis")
        mask, rows = (
            np.zeros(size, np.bool_),
            np.arange(size)[ids] if isinstance(ids, slice) else np.asarray(ids),
        )
        if rows.size and (rows.dtype.kind not in "iu" or rows.min() < -size or rows.max() >= size):
            raise RewardError(f"`ids` must be whole numbers from 0 to {size - 1}, not {ids!r:.60}")
        mask[rows.astype(np.intp)] = True
        return mask

    @staticmethod
    def _restored(values: Any, dtype: type) -> Any:
        return np.array(values, float if dtype is int else dtype)

    def _known(self, value: Any) -> Any:
        """A param's value, or None where it cannot be looked at."""
        return value
