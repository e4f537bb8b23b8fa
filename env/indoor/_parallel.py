"""One home as a PettingZoo parallel environment: an agent for each row of the batch."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

import rewardlang

from .._actions import checked_actions
from .._episodes import Episodes, PaidWorld, RewardSource, checked_render_mode
from ._envs import DEFAULT_REWARD, IndoorEnv
from ._settings import Settings
from ._simulation import Households

ByAgent = dict[str, Any]


class IndoorParallelEnv(PaidWorld, ParallelEnv):  # type: ignore[misc]
    metadata = {**IndoorEnv.metadata, "name": "rewardlang_indoor_v0"}  # noqa: RUF012

    def __init__(
        self,
        *,
        reward: RewardSource = DEFAULT_REWARD,
        render_mode: str | None = None,
        progress: float | None = None,
        **settings: Any,
    ) -> None:
        checked = Settings.checked({"learners": "all", **settings})
        self._simulation = simulation = Households(checked, 1)
        self._episodes = Episodes(simulation, rewardlang.load(reward))
        self._generator = np.random.default_rng()
        self.render_mode, self.progress = checked_render_mode(render_mode), progress
        self.rooms = simulation.plan.names
        self.possible_agents = agents = [f"resident_{row}" for row in range(simulation.size)]
        self.agents: list[str] = []
        # Copies, so that seeding one agent's space leaves the others alone.
        self.observation_spaces = {a: deepcopy(simulation.observation_space) for a in agents}
        self.action_spaces = {a: deepcopy(simulation.action_space) for a in agents}

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            self._generator, _ = seeding.np_random(seed)
        self.agents, size = list(self.possible_agents), self._simulation.size
        generators = [self._generator, *self._generator.spawn(size - 1)]
        self._episodes.reset(np.ones(size, np.bool_), generators, self.progress)
        return self._by_agent(self._simulation.observe()), self._infos({})

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ...]:
        if not self.agents:
            raise ResetNeeded("call reset() before step()")
        if not isinstance(actions, Mapping) or actions.keys() != set(self.agents):
            raise ValueError(f"give one action for each of {self.agents}, not {actions!r}")
        space = self._simulation.action_space
        batch = checked_actions([actions[a] for a in self.agents], space, len(self.agents))
        *outcome, breakdown = self._episodes.step(batch, self._progress)
        if self._episodes.ended.all():
            self.agents = []
        columns = self._simulation.observe(), *(column.tolist() for column in outcome)
        return *map(self._by_agent, columns), self._infos(breakdown)

    def reward_inputs(self) -> dict[str, Any]:
        """What a spec sees of the current state, with a row for each agent."""
        return self._episodes.inputs(self.progress)

    def render(self) -> NDArray[np.uint8] | None:
        return self._episodes.render(0) if self.render_mode else None

    def _by_agent(self, rows: Any) -> ByAgent:
        return dict(zip(self.possible_agents, rows, strict=True))

    def _infos(self, breakdown: Mapping[str, Any]) -> ByAgent:
        columns = {**self._simulation.info(), **breakdown}
        return self._by_agent(_row(columns, row) for row in range(self._simulation.size))


def _row(columns: Mapping[str, Any], row: int) -> dict[str, Any]:
    return {
        key: _row(value, row) if isinstance(value, dict) else value[row].item()
        for key, value in columns.items()
    }
