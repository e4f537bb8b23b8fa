"""The compiled reward."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from rewardlang.backends.program import Output
from rewardlang.runtime.batch import Array, Batch, Inputs, missing
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.kernel import Kernel
from rewardlang.runtime.plans import EpisodePlans, Plan
from rewardlang.runtime.reader import DEFAULTS, Reader
from rewardlang.semantics.checker import Checked
from rewardlang.semantics.formulas import Formulas, assemble
from rewardlang.semantics.graph import Node, Variable
from rewardlang.syntax.diagnostics import listing

STEP = Variable("step")
_BACKENDS = ("numpy", "numba", "torch")


@dataclass(frozen=True, eq=False)
class State:
    """What a batch of episodes carries from step to step. No call changes it."""

    _size: int | None
    _steps: Array
    _kept: Mapping[Variable, Array]
    metrics: Mapping[str, Array] = field(default_factory=dict)


class Reward:
    """A spec as a pure function of batches. Made by `Spec.compile`."""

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
        self._checked, self._backend, self._with_metrics = checked, backend, metrics
        self._check_finite = check_finite

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._checked, self._backend, self._with_metrics, self._check_finite)

    def __call__(self, inputs: Inputs, prev: Inputs | None = None) -> Array:
        """The reward of each transition, of shape (B,)."""
        return self._transition(self._reward_kernel, inputs, prev)[0]

    def terms(self, inputs: Inputs, prev: Inputs | None = None) -> dict[str, Array]:
        """Each leaf and potential, with every enclosing weight applied. They sum to the reward."""
        values = self._transition(self._terms_kernel, inputs, prev)[1:]
        return dict(zip(self._formulas.logged, values, strict=True))

    def metrics(self, inputs: Inputs, prev: Inputs | None = None) -> dict[str, Array]:
        """The value of each `metric`."""
        values = self._transition(self._metrics_kernel, inputs, prev)
        return dict(zip(self._formulas.metrics, values, strict=True))

    def start(self, inputs: Inputs, state: State | None = None, mask: Any = None) -> State:
        """Begin episodes from the values at reset: all, or the rows of `state` in `mask`."""
        if mask is not None:
            if state is None:
                raise RewardError("restarting some rows needs the state of the others")
            mask = _checked_mask(mask, self._own(state))
            if not self._plans.kept:
                return State(len(mask), np.where(mask, 0.0, state._steps), {}, state.metrics)
        kernel, size = self._start_kernel, None if mask is None else len(mask)
        note = ", which is needed at reset and has no `start` value,"
        values, batch = kernel(inputs, lambda b: kernel.read(inputs, b, note), size=size, mask=mask)
        kept = dict(zip(self._plans.kept, values[self._plans.start.checked :], strict=True))
        if state is None or mask is None:
            return State(batch.size, np.zeros(1), kept)
        self._agree(state, batch)
        kept = _merged(mask, kept, state._kept)
        return State(batch.size, np.where(mask, 0.0, state._steps), kept, state.metrics)

    def step(
        self, state: State, inputs: Inputs, mask: Any = None
    ) -> tuple[Array, dict[str, Array], State]:
        """The reward and terms of one step of each episode, and the state after it.

        Rows outside `mask` take no step: they pay 0 whatever their inputs, and keep their state.
        """
        plans, kernel = self._plans, self._step_kernel
        size = self._own(state)._size
        if mask is not None:
            mask = _checked_mask(mask, state)
            size = len(mask)
            if np.count_nonzero(mask) == size:
                mask = None
        steps = state._steps + (1.0 if mask is None else mask)
        counted = None if "step" in inputs else steps

        def read(batch: Batch) -> dict[Variable, Array]:
            arrays = kernel.read(inputs, batch, known={} if counted is None else {STEP: steps})
            self._agree(state, batch)
            return {**arrays, **state._kept}

        results, batch = kernel(inputs, read, None, state._kept, size, counted, mask)
        values = iter(results[1:])
        terms = dict(zip(plans.term_names, values, strict=False))
        metrics = dict(zip(plans.metric_names, values, strict=False))
        kept = dict(zip(plans.kept, values, strict=True))
        if mask is not None:
            [idle] = (~mask).nonzero()
            for column in results[: len(results) - len(kept)]:
                column[idle] = 0
            kept = _merged(mask, kept, state._kept)
        return results[0], terms, State(batch.size, steps, kept, metrics)

    def _own(self, state: Any) -> Any:
        if type(state) is not self._state_type:
            if isinstance(state, State):
                raise RewardError("this state is from a different backend; call `start` again")
            raise RewardError("this needs the state that `start(inputs)` or `step` returned")
        if state._kept.keys() != self._plans.kept.keys():
            raise RewardError("this state is from a different spec; call `start` again")
        return state

    def _agree(self, state: State, batch: Batch) -> None:
        for variable, axes in self._plans.kept.items():
            for axis, before in zip(axes, state._kept[variable].shape[1:], strict=True):
                if axis.table and batch.fix_rows(axis.table, before, "the state") != before:
                    raise RewardError(
                        f"`{axis.table}` had {before} rows and now has {batch.rows[axis.table]}; "
                        "a table read by `prev` or `once` must keep its length; "
                        "keep what you need of it in a `memory`"
                    )

    def _transition(self, kernel: Kernel, inputs: Inputs, prev: Inputs | None) -> Sequence[Array]:
        return kernel(inputs, partial(self._read, kernel, inputs, prev), prev)[0]

    def _read(
        self, kernel: Reader, inputs: Inputs, prev: Inputs | None, batch: Batch
    ) -> dict[Variable, Array]:
        declared = self._checked.model.inputs
        for name, lag in kernel.earlier:
            if lag > 1 or name not in declared:
                cause = "nested `prev`" if name in declared else "`memory` or `once`"
                raise RewardError(
                    f"this spec uses {cause}, so it needs state: use `start` and `step`"
                )
        if kernel.earlier and prev is None:
            names = listing(variable.name for variable in kernel.earlier)
            raise RewardError(f"this spec reads {names} before the step too: pass `prev`")
        arrays = kernel.read(inputs, batch)
        for variable in kernel.earlier:
            name, label = variable.name, f"input `{variable.name}` in `prev`"
            arrays[variable] = batch.read(
                declared[name], _before(name, label, inputs, prev or {}), label
            )
        return arrays

    def _kernel(self, plan: Plan) -> Any:
        return Kernel(self._checked, plan, self._backend, self._check_finite)

    def _stateless(self, nodes: Sequence[Node], checked: int = 1) -> Any:
        terms = {node: path for path, node in self._formulas.terms.items()}
        return self._kernel(Plan(list(map(Output, nodes)), terms, checked))

    @cached_property
    def _formulas(self) -> Formulas:
        return assemble(self._checked.model, self._checked.origins)

    @cached_property
    def _plans(self) -> EpisodePlans:
        return EpisodePlans(self._checked, self._with_metrics)

    @cached_property
    def _reward_kernel(self) -> Any:
        return self._stateless([self._formulas.reward])

    @cached_property
    def _terms_kernel(self) -> Any:
        return self._stateless([self._formulas.reward, *self._formulas.logged.values()])

    @cached_property
    def _metrics_kernel(self) -> Any:
        return self._stateless([*self._formulas.metrics.values()], checked=0)

    @cached_property
    def _start_kernel(self) -> Any:
        return self._kernel(self._plans.start)

    @cached_property
    def _step_kernel(self) -> Any:
        return self._kernel(self._plans.step)


def _checked_mask(given: Any, state: State) -> Array:
    mask = np.asarray(given)
    if mask.dtype != np.bool_ or mask.ndim != 1 or state._size not in (None, len(mask)):
        wanted = f"bools of shape ({state._size or 'B'},)"
        raise RewardError(f"mask must be {wanted}, not {mask.dtype} of shape {mask.shape}")
    return mask


def _merged(
    mask: Array, new: Mapping[Variable, Array], old: Mapping[Variable, Array]
) -> dict[Variable, Array]:
    return {
        variable: np.where(mask.reshape(-1, *[1] * (values.ndim - 1)), values, old[variable])
        for variable, values in new.items()
    }


def _before(name: str, label: str, inputs: Inputs, prev: Inputs) -> Any:
    if name in prev:
        return prev[name]
    if name == "step" and name in inputs:
        now = inputs[name]
        return np.subtract(now, 1) if isinstance(now, Sequence) else now - 1
    if name == "progress" and name in inputs:
        return inputs[name]
    if name in DEFAULTS:
        return DEFAULTS[name]
    raise missing(name, label, prev)
