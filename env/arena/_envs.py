"""The entry points behind `rewardlang/Arena-v0`."""

from rewardlang import Spec, load
from rewardlang.fields import Grid
from rewardlang.wrappers.mazes import shared_maze

from .._single import WorldEnv
from .._vector import WorldVectorEnv
from .._world import Info, SimulatedWorld
from . import WORLD
from ._settings import Settings
from ._simulation import Walks


class _Arena(SimulatedWorld):
    def _build(self, count: int, spec: Spec | None, settings: Info) -> tuple[Walks, Spec]:
        assert WORLD.maze
        checked, named = Settings.checked(settings), {"the reward": spec or load("arena/sparse")}
        specs, rows = shared_maze(named, checked.maze, WORLD.maze)
        self.maze = Grid.from_ascii(rows, diagonal=False)
        walks = Walks(checked, self.maze, count)
        self.finite_world = walks.table
        return walks, specs["the reward"]


class ArenaEnv(_Arena, WorldEnv):
    pass


class ArenaVectorEnv(_Arena, WorldVectorEnv):
    pass
