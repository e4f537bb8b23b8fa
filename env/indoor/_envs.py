"""The entry points behind `rewardlang/Indoor-v0`."""

from rewardlang import Spec, load

from .._single import WorldEnv
from .._vector import WorldVectorEnv
from .._world import Info, SimulatedWorld
from ._settings import Settings
from ._simulation import Households


class Indoor(SimulatedWorld):
    def _build(self, count: int, spec: Spec | None, settings: Info) -> tuple[Households, Spec]:
        homes = Households(Settings.checked(settings), count)
        self.rooms = homes.plan.names
        return homes, spec or load("indoor/needs")


class IndoorEnv(Indoor, WorldEnv):
    pass


class IndoorVectorEnv(Indoor, WorldVectorEnv):
    """`num_envs` counts homes. Where all residents learn, the batch has a row for each."""
