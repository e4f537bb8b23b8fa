"""A household with needs, rooms and airborne infection."""

from importlib.resources import files

from rewardlang import World

__all__ = ["WORLD"]

WORLD = World(inputs=files(__name__) / "inputs.reward", env_id="rewardlang/Indoor-v0")
