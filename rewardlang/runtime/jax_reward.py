"""The compiled reward on JAX arrays. Nothing here may depend on a value, which can be a tracer."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from inspect import signature
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rewardlang.backends.array.jax_program import JaxProgram
from rewardlang.ir.components import Input
from rewardlang.ir.formulas import COSTS, METRICS
from rewardlang.runtime.batch import Batch, Inputs, Named, convert, ndim_of
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.kernel import Kernel, require_mapping
from rewardlang.runtime.plans import Plan
from rewardlang.runtime.reward import Reward
from rewardlang.runtime.state import State
from rewardlang.semantics.checker import Checked


class JaxState(State):
    """A pytree, with the same leaves after `start` and after every `step`."""


jax.tree_util.register_pytree_node(
    JaxState,
    lambda state: ((state.steps, state.kept, state.reported), None),
    lambda _, leaves: JaxState(None, *leaves),
)


class _JaxBatch(Batch):
    where = staticmethod(jnp.where)

    @staticmethod
    def _convert(declared: Input, value: Any, label: str) -> Any:
        if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value)):
            return jnp.asarray(value)
        return convert(declared, value, label)

    def zeros(self) -> Any:
        return jnp.zeros(self.length, jnp.int32)

    def reported(self, named: Named, mask: Any) -> Named:
        if mask is None:
            return named
        return {k: {n: jnp.where(mask, v, 0) for n, v in each.items()} for k, each in named.items()}


class _JaxKernel(Kernel):
    def __init__(self, checked: Checked, plan: Plan, backend: str, check_finite: bool) -> None:
        super().__init__(checked, plan, backend, check_finite)
        self._program = JaxProgram(plan.outputs, checked.model.param_values)
        self._order = [self._variables.index(variable) for variable in self._program.variables]

    def __call__(
        self,
        inputs: Inputs,
        prev: Inputs | None = None,
        state: State | None = None,
        steps: Any = None,
        mask: Any = None,
    ) -> tuple[list[Any], Batch]:
        batch = _JaxBatch(mask.shape[0] if mask is not None else state.size if state else None)
        values = self._read(batch, inputs, prev, state, steps)
        self._settle(batch, inputs)
        results = self._program(batch.length, batch.rows, [values[i] for i in self._order])
        for index in self._checks:
            if isinstance(results[index], jax.core.Tracer):
                raise RewardError("`check_finite` needs values, so it cannot be used under `jit`")
            broken = ~np.isfinite(results[index]) & (True if mask is None else np.asarray(mask))
            if broken.any():
                row, dtype = int(broken.argmax()), results[index].dtype
                raise self._blame(index, row, [*map(np.asarray, values)], batch, dtype)
        return results, batch


def _or_one_transition(method: Callable[..., Any]) -> Callable[..., Any]:
    """If nothing has a batch axis, as under `vmap`, then neither has the result."""
    parameters = signature(method)

    @wraps(method)
    def call(*positional: Any, **named: Any) -> Any:
        bound = parameters.bind(*positional, **named)
        given = bound.arguments
        declared, state = given["self"].checked.model.inputs, given.get("state")
        mappings = {key: given[key] for key in ("inputs", "prev") if given.get(key) is not None}
        for mapping in mappings.values():
            require_mapping(mapping)
        is_batched = any(
            ndim_of(value) > declared[name].ndim
            for mapping in mappings.values()
            for name, value in mapping.items()
            if name in declared
        )
        is_batched |= any(
            ndim_of(value) > np.ndim(given["self"].checked.model.param_values.get(name, 0))
            for name, value in (given.get("params") or {}).items()
        )
        if is_batched or (isinstance(state, JaxState) and np.ndim(state.steps)):
            return method(*positional, **named)
        for key, mapping in mappings.items():
            given[key] = {k: _widened(v) for k, v in mapping.items() if k in declared} or mapping
        if isinstance(state, JaxState):
            given["state"] = jax.tree.map(_widened, state)
        if given.get("mask") is not None:
            given["mask"] = _widened(given["mask"])
        return _narrowed(method(*bound.args, **bound.kwargs))

    return call


def _widened(value: Any) -> Any:
    return value[None] if hasattr(value, "ndim") else [value]


def _narrowed(result: Any) -> Any:
    """`tree.map` would sort the terms."""
    if isinstance(result, tuple):
        return tuple(map(_narrowed, result))
    if isinstance(result, dict):
        return {name: _narrowed(value) for name, value in result.items()}
    return jax.tree.map(lambda leaf: leaf[0], result)


class JaxReward(Reward):
    """A spec as a pure function of JAX arrays. Made by `Spec.compile`."""

    _kernel_type, _state_type = _JaxKernel, JaxState

    __call__ = _or_one_transition(Reward.__call__)
    terms = _or_one_transition(Reward.terms)
    metrics = _or_one_transition(Reward.metrics)
    costs = _or_one_transition(Reward.costs)
    start = _or_one_transition(Reward.start)
    advance = _or_one_transition(Reward.advance)

    def restore(self, arrays: Mapping[str, Any]) -> Any:
        if np.ndim(arrays.get("step", [])):
            return super().restore(arrays)
        return _narrowed(super().restore({name: _widened(each) for name, each in arrays.items()}))

    def _state(
        self, batch: Batch, steps: Any, kept: Mapping[Any, Any], reported: Mapping[str, Any]
    ) -> State:
        groups = self.plans.step.groups
        reported = reported or {
            kind: dict.fromkeys(groups[kind], jnp.zeros(batch.length))
            for kind in (METRICS, COSTS)
            if kind in groups
        }
        # A restored state may hold one row for all.
        steps, kept = jax.tree.map(
            lambda a: jnp.broadcast_to(a, (batch.length, *a.shape[1:])), (steps, kept)
        )
        return JaxState(batch.length, steps, kept, reported)

    def _resumed(self, kernel: Kernel, inputs: Inputs, state: Any, mask: Any) -> tuple[State, Any]:
        if isinstance(state, JaxState):
            if not np.ndim(state.steps):
                raise RewardError("this state has no batch axis, but the inputs have one")
            state = replace(state, size=len(state.steps))
        return super()._resumed(kernel, inputs, state, mask)

    @staticmethod
    def _as_mask(given: Any) -> tuple[Any, bool]:
        mask = jnp.asarray(given)
        return mask, mask.dtype == jnp.bool_

    def _mask_of(self, ids: Any, steps: Any, size: int | None) -> Any:
        if not isinstance(ids, jax.core.Tracer):
            return super()._mask_of(ids, steps, len(steps))
        return jnp.zeros(len(steps), bool).at[ids].set(True)

    @staticmethod
    def _restored(values: Any, dtype: type) -> Any:
        return jnp.asarray(values, jnp.int32 if dtype is int else dtype)

    def _known(self, value: Any) -> Any:
        leaves = jax.tree.leaves(value)
        return None if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves) else value
