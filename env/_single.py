"""A simulation of one row as a Gymnasium Env."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from rewardlang import Spec
from rewardlang.wrappers.tally import TALLY, Tally

from ._actions import checked_actions
from ._episodes import Episodes, PaidWorld, checked_render_mode, observation_of
from ._simulation import Simulation


class WorldEnv(PaidWorld, gymnasium.Env[Any, ArrayLike]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 12}  # noqa: RUF012

    def __init__(
        self, simulation: Simulation, spec: Spec, render_mode: str | None, progress: float | None
    ) -> None:
        self.observation_space = simulation.observation_space
        self.action_space = simulation.action_space
        self.render_mode = checked_render_mode(render_mode)
        self._simulation = simulation
        self._episodes = Episodes(simulation, spec)
        self.progress = progress
        self._tally: Tally | None = None
        self._has_stepped = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._episodes.reset(np.ones(1, np.bool_), [self.np_random], self.progress)
        self._tally, self._has_stepped = self._tally and Tally(), False
        return observation_of(0, self._simulation.observe()), self._info()

    def step(self, action: ArrayLike) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = checked_actions(action, self.action_space)[None]
        reward, terminated, truncated, breakdown = self._episodes.step(actions, self._progress)
        info = self._info()
        for key, columns in breakdown.items():
            info[key] = {name: float(column[0]) for name, column in columns.items()}
        self._has_stepped = True
        if self._tally:
            self._tally = self._tally.after(info["reward_terms"], info.get("reward_metrics", {}))
            info[TALLY] = self._tally
        observation = observation_of(0, self._simulation.observe())
        return observation, float(reward[0]), bool(terminated[0]), bool(truncated[0]), info

    def keep_tally(self) -> None:
        """For a logger: put the episode's sums in each info."""
        self._tally = self._tally or Tally(is_whole=not self._has_stepped)

    def reward_inputs(self) -> dict[str, Any]:
        """What a spec sees of the current state, as a batch of one."""
        return self._episodes.inputs(self.progress)

    def render(self) -> NDArray[np.uint8] | None:
        return self._episodes.render(0) if self.render_mode else None

    def _info(self) -> dict[str, Any]:
        return {name: column.item() for name, column in self._simulation.info().items()}
