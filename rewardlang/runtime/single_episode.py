"""A batch of one, computed in plain Python where that is cheaper than numpy."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardlang.backends.scalar import FAILURES, scalar_program
from rewardlang.ir.components import BUILT_IN_INPUTS
from rewardlang.ir.formulas import COSTS
from rewardlang.ir.graph import Variable
from rewardlang.runtime.breakdowns import total_cost, with_cost
from rewardlang.runtime.episodes import Bound, Cohort, Episodes
from rewardlang.runtime.plans import KEPT, REWARD
from rewardlang.runtime.state import State


class _ScalarCohort(Cohort[Bound]):
    """Holds its state as the values that its program takes. `step` is given as an input."""

    @property
    def state(self) -> State:
        return State.of({variable: np.array([value]) for variable, value in self.kept.items()}, 1)

    @state.setter
    def state(self, state: State) -> None:
        self.kept = {k: v[0].tolist() if self.program else v[0] for k, v in state.kept.items()}

    def use(self, bound: Bound) -> None:
        plans, params = bound.reward.plans, bound.reward.checked.model.param_values
        self.names = [*(declared.name for declared in bound.after_step), *BUILT_IN_INPUTS]
        variables = [*map(Variable, self.names), *plans.kept]
        self.program = scalar_program(plans.step.groups, variables, params)
        super().use(bound)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "program": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.use(self.bound)


class SingleEpisode(Episodes[Bound]):
    _cohort_type = _ScalarCohort
    _steps = 0.0

    def step_one(
        self, values: Sequence[Any], terminated: bool, truncated: bool, env_reward: float
    ) -> tuple[float, dict[str, Any]]:
        """The reward and the `info` of a step. `values` are the running spec's `after_step`, as
        floats, bools and lists of them, or arrays for tables, and are not copied."""
        cohort: Any = self.running[0]
        if self._starts:
            self._steps, self._starts = 0.0, []
        self._steps += 1.0
        given = (*values, terminated, truncated, self._steps, env_reward, self.progress)
        if watched := cohort.bound.watched:
            known = dict(zip(map(Variable, cohort.names), given, strict=True)) | cohort.kept
            self.watched = {0: {name: np.array(known[key]) for name, key in watched.items()}}
        try:
            named = cohort.program(*given, *cohort.kept.values()) if cohort.program else None
        except FAILURES:
            named = None
        if named and math.isfinite(reward := named.pop(REWARD)[REWARD]):
            has_costs = COSTS in named
            if not has_costs or math.isfinite(total_cost(named)):
                cohort.kept = named.pop(KEPT)
                info = self._tallied(named) if self._tally else named
                return reward, with_cost(info) if has_costs else info
        inputs = {name: np.array([value]) for name, value in zip(cohort.names, given, strict=True)}
        rewards, breakdown = self.pay(inputs)
        return rewards.item(), self.info(breakdown)
