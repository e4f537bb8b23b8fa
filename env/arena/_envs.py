"""The entry points behind `rewardlang/Arena-v0`."""

from collections.abc import Mapping
from typing import Any

from gymnasium.vector import AutoresetMode

import rewardlang
from rewardlang.fields import Grid
from rewardlang.wrappers.mazes import shared_maze

from .._episodes import RewardSource
from .._single import WorldEnv
from .._vector import WorldVectorEnv, checked_num_envs
from . import WORLD
from ._settings import Settings
from ._simulation import Walks


class ArenaEnv(WorldEnv):
    def __init__(
        self,
        *,
        reward: RewardSource | None = None,
        render_mode: str | None = None,
        progress: float | None = None,
        **settings: Any,
    ) -> None:
        walks, spec = _laid_out(reward, settings, 1)
        super().__init__(walks, spec, render_mode, progress)
        self.maze = walks.layout.grid
        self._finite_world = walks.table


class ArenaVectorEnv(WorldVectorEnv):
    def __init__(
        self,
        num_envs: int = 1,
        *,
        reward: RewardSource | None = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        progress: float | None = None,
        **settings: Any,
    ) -> None:
        walks, spec = _laid_out(reward, settings, checked_num_envs(num_envs))
        super().__init__(walks, spec, render_mode, autoreset_mode, progress)
        self.maze = walks.layout.grid


def _laid_out(
    reward: RewardSource | None, given: Mapping[str, Any], size: int
) -> tuple[Walks, rewardlang.Spec]:
    assert WORLD.maze
    settings = Settings.checked(given)
    spec = rewardlang.load("arena/sparse" if reward is None else reward)
    specs, rows = shared_maze({"the reward": spec}, settings.maze, WORLD.maze)
    return Walks(settings, Grid.from_ascii(rows, diagonal=False), size), specs["the reward"]
