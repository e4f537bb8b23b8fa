"""The episode of a single environment, on the cheap path for one transition where there is one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardlang.backends.scalar import FAILURES, scalar_program
from rewardlang.ir.components import BUILT_IN_INPUTS
from rewardlang.ir.graph import Variable
from rewardlang.runtime.plans import KEPT, REWARD
from rewardlang.runtime.reward import Breakdown, Reward
from rewardlang.runtime.state import State


class Episode:
    """Values are floats, bools and lists of them, or arrays for tables, and are not copied."""

    def __init__(self, reward: Reward) -> None:
        self._reward, self._plans = reward, reward.plans
        (self.at_reset, self.after_step), self.reads = reward.plans.sourced, reward.plans.reads
        self._names = [*(declared.name for declared in self.after_step), *BUILT_IN_INPUTS]
        variables = [*map(Variable, self._names), *self._plans.kept]
        params = reward.checked.model.param_values
        self._fast = scalar_program(self._plans.step.groups, variables, params)
        self._kept: dict[Variable, Any] = {}
        self._steps = 0.0
        self._first: dict[str, Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"_kept": self._kept, "_steps": self._steps, "_first": self._first}
        return Episode, (self._reward,), state

    def start(self, values: Sequence[Any], progress: float) -> None:
        inputs = {given.name: [value] for given, value in zip(self.at_reset, values, strict=True)}
        self._first, self._steps = _arrays(inputs), 0.0
        self.start_again(progress)

    def start_again(self, progress: float) -> None:
        """From the same values, unless a step has been taken."""
        if self._first is not None and not self._steps:
            self._keep(self._reward.start({**self._first, "progress": progress}))

    def before_step(self, values: Sequence[Any], truncated: bool) -> dict[Variable, Any]:
        """What the next step is given, and what it has from earlier ones."""
        given = {Variable(name): value for name, value in zip(self._names, values, strict=False)}
        given |= {Variable("step"): self._steps + 1, Variable("truncated"): truncated}
        return given | self._kept

    def take_over(self, other: "Episode") -> None:
        """Carry on from the same spec with other params."""
        self._kept = {key: other._kept[key] for key in self._plans.kept if other._kept}
        self._steps, self._first = other._steps, other._first

    def step(
        self,
        values: Sequence[Any],
        terminated: bool,
        truncated: bool,
        env_reward: float,
        progress: float,
    ) -> tuple[float, Breakdown]:
        self._steps += 1.0
        given = (*values, terminated, truncated, self._steps, env_reward, progress)
        if self._fast:
            try:
                named = self._fast(*given, *self._kept.values())
            except FAILURES:
                return self._step_in_numpy(given)
            if math.isfinite(reward := named.pop(REWARD)[REWARD]):
                self._kept = named.pop(KEPT)
                return reward, named
        return self._step_in_numpy(given)

    def _step_in_numpy(self, given: Sequence[Any]) -> tuple[float, Breakdown]:
        before = State(1, np.zeros(1), {k: np.array([v]) for k, v in self._kept.items()}, {})
        inputs = {name: [value] for name, value in zip(self._names, given, strict=True)}
        reward, named, state = self._reward.advance(before, _arrays(inputs))
        self._keep(state)
        return float(reward[0]), {
            kind: {name: float(value[0]) for name, value in group.items()}
            for kind, group in named.items()
        }

    def _keep(self, state: State) -> None:
        self._kept = {k: v[0].tolist() if self._fast else v[0] for k, v in state.kept.items()}


def _arrays(inputs: dict[str, list[Any]]) -> dict[str, Any]:
    return {name: np.array(value) for name, value in inputs.items()}
