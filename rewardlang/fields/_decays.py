"""Reward fields: arrays of the map's shape, NaN at walls and 0 where the goal is out of reach."""

from collections.abc import Mapping

import numpy as np

from rewardlang.fields._arguments import Floats, positive
from rewardlang.fields._diffusion import diffused
from rewardlang.fields._goals import Goals, goal_mask
from rewardlang.fields._grid import Grid

# For each decay, the optional parameters that it uses, and whether it needs them.
_GOAL_DECAYS = {"exponential": {}, "linear": {"max_distance": True}, "inverse": {}}
_REGION_DECAYS = {
    "constant": {},
    "linear": {"max_distance": False},
    "gaussian": {"bandwidth": True},
}
DECAYS = {"goal_reward_field": _GOAL_DECAYS, "region_reward_field": _REGION_DECAYS}


def goal_reward_field(
    grid: Grid,
    goals: Goals,
    *,
    decay: str = "exponential",
    scale: float = 1.0,
    max_distance: float | None = None,
) -> Floats:
    """A reward that falls with d, the distance round the walls to the nearest goal.

    exponential  scale · exp(−d / scale)
    linear       scale · max(0, 1 − d / max_distance)
    inverse      scale / (1 + d)
    """
    given = _parameters(decay, _GOAL_DECAYS, max_distance=max_distance)
    scale = positive("scale", scale)
    distance = grid.distance(goals)
    if decay == "linear":
        return scale * _ramp(distance, given["max_distance"])
    if decay == "inverse":
        return scale / (1 + distance)
    with np.errstate(over="ignore"):
        return scale * np.exp(-distance / scale)


def region_reward_field(
    grid: Grid,
    region: Goals,
    *,
    decay: str = "constant",
    reward_value: float = 1.0,
    max_distance: float | None = None,
    bandwidth: float | None = None,
) -> Floats:
    """A reward of `reward_value` in a region, and less around it.

    constant  0 outside
    linear    falls to 0 at max_distance, by default the farthest cell that can be reached
    gaussian  the region spread as heat for time bandwidth² / 2, so that it crosses no wall,
              and scaled so that its peak inside the region is reward_value
    """
    given = _parameters(decay, _REGION_DECAYS, max_distance=max_distance, bandwidth=bandwidth)
    reward_value = positive("reward_value", reward_value)
    inside = goal_mask(grid.floor, grid.regions, region)
    if decay == "linear":
        distance = grid.distance(inside)
        farthest = distance[np.isfinite(distance)].max() or grid.cell_size
        return reward_value * _ramp(distance, given.get("max_distance", farthest))
    heat = inside.astype(np.float64)
    if decay == "gaussian":
        heat = diffused(grid.floor, inside, given["bandwidth"] / grid.cell_size)
    return np.where(grid.floor, reward_value * (heat / heat[inside].max()), np.nan)


def _ramp(distance: Floats, end: float) -> Floats:
    return 1 - np.minimum(distance, end) / end


def _parameters(
    decay: str, decays: Mapping[str, Mapping[str, bool]], **optional: float | None
) -> dict[str, float]:
    if not isinstance(decay, str) or decay not in decays:
        raise ValueError(f"decay must be one of {', '.join(map(repr, decays))}, not {decay!r}")
    for name, value in optional.items():
        if value is None and decays[decay].get(name):
            raise ValueError(f"{name} is missing: decay={decay!r} needs it")
        if value is not None and name not in decays[decay]:
            user = next(other for other, used in decays.items() if name in used)
            raise ValueError(f"decay={decay!r} does not use {name}; only decay={user!r} does")
    return {name: positive(name, value) for name, value in optional.items() if value is not None}
