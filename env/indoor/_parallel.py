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

from .._actions import checked_actions
from ._envs import Indoor, IndoorEnv

ByAgent = dict[str, Any]


class IndoorParallelEnv(Indoor, ParallelEnv):  # type: ignore[misc]
    metadata = {**IndoorEnv.metadata, "name": "rewardlang_indoor_v0"}  # noqa: RUF012

    def __init__(self, **settings: Any) -> None:
        super().__init__(1, **{"learners": "all", **settings})
        simulation, self._generator = self._simulation, np.random.default_rng()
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
        self.agents = list(self.possible_agents)
        self._restart([self._generator, *self._generator.spawn(len(self.agents) - 1)])
        return self._by_agent(self._simulation.observe()), self._infos({})

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ...]:
        if not self.agents:
            raise ResetNeeded("call reset() before step()")
        if not isinstance(actions, Mapping) or actions.keys() != set(self.agents):
            raise ValueError(f"give one action for each of {self.agents}, not {actions!r}")
        space = self._simulation.action_space
        batch = checked_actions([actions[a] for a in self.agents], space, len(self.agents))
        reward, breakdown = self._advance(batch)
        if (self._terminated | self._truncated).all():
            self.agents = []
        outcome = (column.tolist() for column in (reward, self._terminated, self._truncated))
        return *map(self._by_agent, (self._simulation.observe(), *outcome)), self._infos(breakdown)

    def render(self) -> NDArray[np.uint8] | None:
        return self._picture(0) if self.render_mode else None

    def _by_agent(self, rows: Any) -> ByAgent:
        return dict(zip(self.possible_agents, rows, strict=True))

    def _infos(self, breakdown: dict[str, Any]) -> ByAgent:
        own = self._simulation.info().items()
        return self._by_agent(
            {name: column.item(row) for name, column in own} | self._paid.info(breakdown, row)
            for row in range(self._simulation.size)
        )
