"""A simulation of one row as a Gymnasium Env."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._actions import checked_actions
from ._world import Info, SimulatedWorld, observation_of


class WorldEnv(SimulatedWorld, gymnasium.Env[Any, ArrayLike]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 12}  # noqa: RUF012

    def __init__(self, **settings: Any) -> None:
        super().__init__(1, **settings)
        simulation = self._simulation
        if simulation.size > 1:
            raise ValueError(
                "a gymnasium.Env has one learner; for learners='all' use gymnasium.make_vec "
                f"or rewardlang.env.{simulation.world}.parallel_env"
            )
        self.observation_space = simulation.observation_space
        self.action_space = simulation.action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._restart([self.np_random])
        return observation_of(0, self._simulation.observe()), self._info()

    def step(self, action: ArrayLike) -> tuple[Any, float, bool, bool, Info]:
        reward, breakdown = self._advance(checked_actions(action, self.action_space)[None])
        observation = observation_of(0, self._simulation.observe())
        info = self._info() | self._paid.info(breakdown)
        return observation, reward.item(), self._terminated.item(), self._truncated.item(), info

    def render(self) -> NDArray[np.uint8] | None:
        return self._picture(0) if self.render_mode else None

    def _info(self) -> Info:
        return {name: column.item() for name, column in self._simulation.info().items()}
