"""Mazes with a goal."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from rewardlang import World
from rewardlang.loading.map_rows import given_grid

from . import _baselines

__all__ = ["WORLD"]


def _facts(settings: Mapping[str, Any], maps: Mapping[str, Any]) -> dict[str, Any]:
    maze = settings.get("maze")
    grid = given_grid(next(iter(maps.values()), WORLD.maze) if maze is None else maze, Path())
    return {"has_pits": bool(settings.get("pits"))} | ({"maze_shape": grid.shape} if grid else {})


WORLD = World(
    inputs=files(__name__) / "inputs.reward",
    env_id="rewardlang/Arena-v0",
    baselines={"random": _baselines.random, "shortest": _baselines.shortest},
    maze="arena/four_rooms",
    measure="env_return",
    facts=_facts,
)
