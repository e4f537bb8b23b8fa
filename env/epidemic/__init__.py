"""The spatial SIRS+D epidemic of ContagionRL (Rakhshandehroo and Coombs, arXiv 2511.18000)."""

from importlib.resources import files

from rewardlang import World

from . import _baselines

__all__ = ["WORLD"]

WORLD = World(
    inputs=files(__name__) / "inputs.reward",
    env_id="rewardlang/Epidemic-v0",
    baselines={
        "stationary": _baselines.stationary,
        "random": _baselines.random,
        "still_adherent": _baselines.still_adherent,
        "greedy": _baselines.greedy,
    },
)
