"""Mazes with a goal."""

from importlib.resources import files

from rewardlang import World

__all__ = ["WORLD"]

WORLD = World(inputs=files(__name__) / "inputs.reward", env_id="rewardlang/Arena-v0")
