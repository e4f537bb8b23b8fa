"""The episode of a single environment, on the cheap path for one transition where there is one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardlang.backends.scalar_program import FAILURES, scalar_program
from rewardlang.runtime.reward import Reward, State
from rewardlang.semantics.components import BUILT_IN_INPUTS, Input
from rewardlang.semantics.graph import Variable

Named = dict[str, float]


def sourced_inputs(reward: Reward) -> tuple[list[Input], list[Input]]:
    """What an environment must give at reset and after a step, beyond the built-in inputs."""
    model, plans = reward._checked.model, reward._plans
    at_reset, after_step = (
        [model.inputs[name] for name in plan.inputs(model) if name not in BUILT_IN_INPUTS]
        for plan in (plans.start, plans.step)
    )
    return at_reset, after_step


def names_read(reward: Reward) -> set[str]:
    """Every input, built in or not, that an episode reads."""
    return {
        leaf.data.name for plan in (reward._plans.start, reward._plans.step) for leaf in plan.leaves
    }


class Episode:
    """Values are floats, bools and lists of them, or arrays for tables, and are not copied."""

    def __init__(self, reward: Reward) -> None:
        self._reward, self._plans = reward, reward._plans
        self.at_reset, self.after_step = sourced_inputs(reward)
        self.reads = names_read(reward)
        self._names = [*(declared.name for declared in self.after_step), *BUILT_IN_INPUTS]
        outputs, model = self._plans.step.outputs, reward._checked.model
        variables = [*map(Variable, self._names), *self._plans.kept]
        self._fast = None
        if all(output.axes == output.node.axes for output in outputs):
            nodes = [output.node for output in outputs]
            names = self._plans.term_names, self._plans.metric_names
            self._fast = scalar_program(nodes, variables, model.param_values, *names)
        self._kept: Sequence[Any] = ()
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
        return given | dict(zip(self._plans.kept, self._kept, strict=True))

    def take_over(self, other: "Episode") -> None:
        """Carry on from the same spec with other params."""
        kept = dict(zip(other._plans.kept, other._kept, strict=False))
        self._kept = [kept[variable] for variable in self._plans.kept] if kept else ()
        self._steps, self._first = other._steps, other._first

    def step(
        self,
        values: Sequence[Any],
        terminated: bool,
        truncated: bool,
        env_reward: float,
        progress: float,
    ) -> tuple[float, Named, Named]:
        """The reward, the terms and the metrics."""
        self._steps += 1.0
        given = (*values, terminated, truncated, self._steps, env_reward, progress)
        if self._fast:
            try:
                reward, terms, metrics, kept = self._fast(*given, *self._kept)
            except FAILURES:
                return self._step_in_numpy(given)
            if math.isfinite(reward):
                self._kept = kept
                return reward, terms, metrics
        return self._step_in_numpy(given)

    def _step_in_numpy(self, given: Sequence[Any]) -> tuple[float, Named, Named]:
        kept = {
            key: np.array([value]) for key, value in zip(self._plans.kept, self._kept, strict=True)
        }
        inputs = {name: [value] for name, value in zip(self._names, given, strict=True)}
        reward, terms, state = self._reward.step(State(1, np.zeros(1), kept), _arrays(inputs))
        self._keep(state)
        named = (
            {key: float(value[0]) for key, value in part.items()} for part in (terms, state.metrics)
        )
        return float(reward[0]), next(named), next(named)

    def _keep(self, state: State) -> None:
        self._kept = [
            value[0].tolist() if self._fast else value[0] for value in state._kept.values()
        ]


def _arrays(inputs: dict[str, list[Any]]) -> dict[str, Any]:
    return {name: np.array(value) for name, value in inputs.items()}
