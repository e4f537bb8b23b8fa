"""Mazes with a goal."""

from importlib.resources import files

from rewardlang import World

from . import _baselines

__all__ = ["WORLD"]

WORLD = World(
    inputs=files(__name__) / "inputs.reward",
    env_id="rewardlang/Arena-v0",
    baselines={"random": _baselines.random, "shortest": _baselines.shortest},
    maze="arena/four_rooms",
    measure="env_return",
)
