"""What the agent sees of the humans."""

from math import exp, sqrt

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from .._kernels import inlined, kernel
from ._settings import Settings
from ._state import DEAD, INFECTED, RECOVERED, SUSCEPTIBLE, Agents, Humans, Rules
from ._torus import offset

_NEARNESS_DECAY = 0.15

Features = NDArray[np.float32]


def features_space(settings: Settings) -> spaces.Box:
    if settings.observation == "nearest":
        low, high, count = [-2, -2, 0, 0], [2, 2, 1, 1], settings.nearest_count
    else:
        low = [0] * (settings.visibility_radius >= 0) + [-1, -1, 0, 0, 0, 0]
        high, count = [1] * len(low), settings.n_humans
    return spaces.Box(
        np.tile(low, count).astype(np.float32), np.tile(high, count).astype(np.float32)
    )


@inlined
def _way_to(
    human: int, row: int, rules: Rules, agents: Agents, humans: Humans
) -> tuple[float, float]:
    return (
        offset(agents.position[row, 0], humans.position[0, row, human], rules.grid),
        offset(agents.position[row, 1], humans.position[1, row, human], rules.grid),
    )


@inlined
def _describe(
    dx: float, dy: float, state: int, grid: float
) -> tuple[np.float32, np.float32, np.float32, np.float32, np.float32, np.float32]:
    x, y = np.float32(dx * (2 / grid)), np.float32(dy * (2 / grid))
    return (
        x,
        y,
        np.sqrt((x * x + y * y) * np.float32(0.5)),
        np.float32(state == DEAD),
        np.float32((state == SUSCEPTIBLE) | (state == RECOVERED)),
        np.float32(state == INFECTED),
    )


@kernel
def see_everyone(rules: Rules, agents: Agents, humans: Humans, features: Features) -> None:
    """The paper's observation: six numbers for each human."""
    for row in range(len(features)):
        for human in range(humans.state.shape[1]):
            dx, dy = _way_to(human, row, rules, agents, humans)
            values = _describe(dx, dy, humans.state[row, human], rules.grid)
            for feature in range(6):
                features[row, 6 * human + feature] = values[feature]


@kernel
def see_within_sight(rules: Rules, agents: Agents, humans: Humans, features: Features) -> None:
    """The same behind a flag for being in sight, and all zeros for a human that is not."""
    for row in range(len(features)):
        for human in range(humans.state.shape[1]):
            dx, dy = _way_to(human, row, rules, agents, humans)
            values = _describe(dx, dy, humans.state[row, human], rules.grid)
            visible = dx * dx + dy * dy <= rules.sight**2
            features[row, 7 * human] = visible
            for feature in range(6):
                features[row, 7 * human + 1 + feature] = values[feature] if visible else 0


@kernel
def see_nearest(
    rules: Rules, agents: Agents, humans: Humans, features: Features, squared: NDArray[np.float64]
) -> None:
    """The closest living humans in sight, closest first. `features` must start as zeros."""
    n_humans, count = humans.state.shape[1], features.shape[1] // 4
    for row in range(len(features)):
        for human in range(n_humans):
            dx, dy = _way_to(human, row, rules, agents, humans)
            value = dx * dx + dy * dy
            seen = (value <= rules.sight**2) & (humans.state[row, human] != DEAD)
            squared[human] = value if seen else np.inf
        # Numbers that are not negative sort as their bits do, and an integer minimum vectorises.
        keys = squared.view(np.int64)
        for rank in range(min(count, n_humans)):
            least = keys[0]
            for human in range(n_humans):
                least = min(least, keys[human])
            closest = n_humans
            for human in range(n_humans):
                closest = min(closest, human if keys[human] == least else n_humans)
            distance = sqrt(squared[closest])
            if distance == np.inf:
                break
            squared[closest] = np.inf
            dx, dy = _way_to(closest, row, rules, agents, humans)
            nearness = exp(-_NEARNESS_DECAY * distance)
            scale = 2 * nearness / distance if distance > 0 else 0.0
            features[row, 4 * rank], features[row, 4 * rank + 1] = scale * dx, scale * dy
            features[row, 4 * rank + 2] = nearness
            features[row, 4 * rank + 3] = humans.state[row, closest] == INFECTED
