"""A household with needs, rooms and airborne infection."""

from importlib.resources import files
from typing import TYPE_CHECKING, Any

from rewardlang import World

from . import _baselines

if TYPE_CHECKING:
    from ._optimum import Optimum
    from ._parallel import IndoorParallelEnv

__all__ = ["WORLD", "optimum", "parallel_env"]

WORLD = World(
    inputs=files(__name__) / "inputs.reward",
    env_id="rewardlang/Indoor-v0",
    baselines={
        "stationary": _baselines.stationary,
        "routine": _baselines.routine,
        "cautious": _baselines.cautious,
    },
    measure="env_return",
    file_settings=("layout",),
)


def parallel_env(**settings: Any) -> "IndoorParallelEnv":
    """A PettingZoo environment in which every resident is an agent."""
    from ._parallel import IndoorParallelEnv  # `check` imports this module, and needs no numba.

    return IndoorParallelEnv(**settings)


def optimum(**settings: Any) -> "Optimum":
    """The most needs that someone who lives alone can expect to meet, and a policy that does."""
    from ._optimum import solve

    return solve(settings)
