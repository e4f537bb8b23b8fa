"""Scripted policies to compare learners with. Each maps a spec's inputs to a batch of actions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = Mapping[str, Any]
Actions = NDArray[np.float64]

_INFECTED = 1  # Its place in the declaration in inputs.reward.
_ANGLES = np.arange(8) * np.pi / 4
# Staying put comes first, so that it wins a tie.
_MOVES = np.vstack([[0, 0], np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(15)])


def stationary(inputs: Inputs, rng: np.random.Generator) -> Actions:
    """Stand still, with no adherence."""
    return np.zeros((len(inputs["agent.position"]), 3))


def still_adherent(inputs: Inputs, rng: np.random.Generator) -> Actions:
    """Stand still, with full adherence."""
    return np.tile([0.0, 0.0, 1.0], (len(inputs["agent.position"]), 1))


def random(inputs: Inputs, rng: np.random.Generator) -> Actions:
    """Uniform over the action space."""
    return rng.uniform([-1, -1, 0], 1, (len(inputs["agent.position"]), 3))


def greedy(inputs: Inputs, rng: np.random.Generator) -> Actions:
    """Adhere fully, and make the move that ends farthest from the nearest infected human."""
    grid = np.reshape(inputs["grid_size"], (-1, 1, 1))
    infected = inputs["humans.state"] == _INFECTED
    ways = inputs["humans.position"] - inputs["agent.position"][:, None]
    nearest = np.where(infected, _squared_length(ways, grid), np.inf).argmin(axis=1)
    threat = ways[np.arange(len(ways)), nearest]
    best = _squared_length(threat[:, None] - _MOVES, grid).argmax(axis=1)
    moves = _MOVES[np.where(infected.any(axis=1), best, 0)]
    return np.column_stack([moves, np.ones(len(moves))])


def _squared_length(ways: NDArray[np.float64], grid: NDArray[Any]) -> NDArray[np.float64]:
    shortest = ways - grid * np.rint(ways / grid)
    squared: NDArray[np.float64] = shortest[..., 0] ** 2 + shortest[..., 1] ** 2
    return squared
