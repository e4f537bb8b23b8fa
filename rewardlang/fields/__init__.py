"""Grids, regions, distances that go round walls, and reward fields."""

from rewardlang.fields._decays import goal_reward_field, region_reward_field
from rewardlang.fields._drawn import MapError
from rewardlang.fields._grid import Grid
from rewardlang.fields._slopes import field_gradient, local_maxima

__all__ = [
    "Grid",
    "MapError",
    "field_gradient",
    "goal_reward_field",
    "local_maxima",
    "region_reward_field",
]
