"""The entry points behind `rewardlang/Indoor-v0`."""

from typing import Any

from gymnasium.vector import AutoresetMode

import rewardlang

from .._episodes import RewardSource
from .._single import WorldEnv
from .._vector import WorldVectorEnv, checked_num_envs
from ._settings import Settings
from ._simulation import Households

DEFAULT_REWARD = "indoor/needs"


class IndoorEnv(WorldEnv):
    def __init__(
        self,
        *,
        reward: RewardSource = DEFAULT_REWARD,
        render_mode: str | None = None,
        progress: float | None = None,
        **settings: Any,
    ) -> None:
        simulation = Households(Settings.checked(settings), 1)
        if simulation.size > 1:
            raise ValueError(
                "a gymnasium.Env has one learner; for learners='all' use gymnasium.make_vec "
                "or rewardlang.env.indoor.parallel_env"
            )
        self.rooms = simulation.plan.names
        super().__init__(simulation, rewardlang.load(reward), render_mode, progress)


class IndoorVectorEnv(WorldVectorEnv):
    """`num_envs` counts homes. Where all residents learn, the batch has a row for each."""

    def __init__(
        self,
        num_envs: int = 1,
        *,
        reward: RewardSource = DEFAULT_REWARD,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        progress: float | None = None,
        **settings: Any,
    ) -> None:
        simulation = Households(Settings.checked(settings), checked_num_envs(num_envs))
        self.rooms = simulation.plan.names
        super().__init__(simulation, rewardlang.load(reward), render_mode, autoreset_mode, progress)
