"""The entry points behind `rewardlang/Epidemic-v0`."""

from typing import Any

from gymnasium.vector import AutoresetMode

import rewardlang

from .._episodes import RewardSource
from .._single import WorldEnv
from .._vector import WorldVectorEnv, checked_num_envs
from ._settings import Settings
from ._simulation import Epidemics

# From ContagionRL's names to the library's.
_REWARD_TYPES = {
    "constant": "constant",
    "reduceInfectionProb": "reduce_infection",
    "reduceInfectionProbwithConstant": "combined",
    "max_nearest_distance": "max_distance",
    "potential_field": "potential_field",
}
_RENAMED_ABLATIONS = {"no_move": "no_movement", "no_S": "no_susceptible"}


class EpidemicEnv(WorldEnv):
    def __init__(
        self,
        *,
        reward: RewardSource | None = None,
        render_mode: str | None = None,
        progress: float | None = None,
        **settings: Any,
    ) -> None:
        checked = Settings.checked(settings)
        super().__init__(
            Epidemics(checked, 1), _choose_spec(reward, checked), render_mode, progress
        )


class EpidemicVectorEnv(WorldVectorEnv):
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
        checked = Settings.checked(settings)
        simulation = Epidemics(checked, checked_num_envs(num_envs))
        super().__init__(
            simulation, _choose_spec(reward, checked), render_mode, autoreset_mode, progress
        )


def _choose_spec(reward: RewardSource | None, settings: Settings) -> rewardlang.Spec:
    """`reward` if it is given, so that it can stand beside a pasted configuration."""
    ablation = settings.reward_ablation
    if reward is not None:
        if ablation != "full":
            raise ValueError(
                f"reward_ablation={ablation!r} goes with reward_type, not with reward; "
                "pass one of spec.ablations() as the reward instead"
            )
        return rewardlang.load(reward)
    spec = rewardlang.load(f"epidemic/{_REWARD_TYPES[settings.reward_type]}")
    if settings.reward_type != "potential_field" or ablation == "full":
        return spec
    return spec.ablations()[_RENAMED_ABLATIONS.get(ablation, ablation)]
