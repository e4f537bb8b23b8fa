"""The entry points behind `rewardlang/Epidemic-v0`."""

from rewardlang import Spec, load

from .._single import WorldEnv
from .._vector import WorldVectorEnv
from .._world import Info, SimulatedWorld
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


class _Epidemic(SimulatedWorld):
    reward_settings = ("reward_type", "reward_ablation")

    def _build(self, count: int, spec: Spec | None, settings: Info) -> tuple[Epidemics, Spec]:
        checked = Settings.checked(settings)
        return Epidemics(checked, count), _choose_spec(spec, checked)


class EpidemicEnv(_Epidemic, WorldEnv):
    pass


class EpidemicVectorEnv(_Epidemic, WorldVectorEnv):
    pass


def _choose_spec(reward: Spec | None, settings: Settings) -> Spec:
    """`reward` if it is given, so that it can stand beside a pasted configuration."""
    ablation = settings.reward_ablation
    if reward is not None:
        if ablation != "full":
            raise ValueError(
                f"reward_ablation={ablation!r} goes with reward_type, not with reward; "
                "pass one of spec.ablations() as the reward instead"
            )
        return reward
    spec = load(f"epidemic/{_REWARD_TYPES[settings.reward_type]}")
    if settings.reward_type != "potential_field" or ablation == "full":
        return spec
    return spec.ablations()[_RENAMED_ABLATIONS.get(ablation, ablation)]
